"""`ease events` reads today's rows and events once."""

from dataclasses import asdict
from typing import Any

from ease_pipeline.core.durations import format_moment, iso_moment
from ease_pipeline.core.settings import Settings
from ease_pipeline.jobs.session.our_schema import hide_erased_ids, our_database
from ease_pipeline.jobs.today.reader import Reader
from ease_pipeline.jobs.today.reading import Reading
from ease_pipeline.jobs.today.standing import Standing
from ease_pipeline.jobs.today.troubles import Troubles, advice_of, is_reader_wanted, troubles_of
from ease_pipeline.registry.versions import Registry


def _what_was_read(reading: Reading) -> str:
    if reading.note:
        return reading.note
    count = f"Read {reading.new_rows:,} new row(s)." if reading.new_rows else "Read no new rows."
    return count if reading.newest is None else f"{count} The newest is from {format_moment(reading.newest)}."


def read_events(settings: Settings) -> dict[str, Any]:
    """Read what is new, and give what `ease events --json` prints. That gets no line in the run history."""
    database = our_database(settings)
    with database.transaction() as transaction:
        registry = Registry.read(transaction, database)
        live = registry.require_live()
        standing = Standing.read(transaction, live)
    try:
        with Reader(settings) as reader:
            reading = reader.read(thorough=True)
    except Exception as error:
        hide_erased_ids(error, settings, registry.erased)
        raise
    found = troubles_of(reading)
    if is_reader_wanted(settings):
        troubles = Troubles(settings)
        troubles.after_reading(found)
        troubles.announce()
    status = "done" if reading.new_rows else "unchanged"
    return {
        "status": "failed" if found else status,
        "detail": "\n".join([_what_was_read(reading), *standing.sentences, *found.values(), *advice_of(reading)]),
        "new_rows": reading.new_rows,
        "newest": iso_moment(reading.newest),
        **standing.as_json(),
        "origins": {name: asdict(origin) for name, origin in reading.origins.items()},
    }
