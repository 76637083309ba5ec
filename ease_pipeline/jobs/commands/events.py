"""`ease events` reads today's rows and events once, or switches everybody's events off or on."""

from dataclasses import asdict
from typing import Any

from ease_pipeline.core.durations import format_moment, iso_moment
from ease_pipeline.jobs.session.job import Job
from ease_pipeline.jobs.session.runner import Runner
from ease_pipeline.jobs.today.reader import Reader
from ease_pipeline.jobs.today.reading import Reading
from ease_pipeline.jobs.today.standing import Standing
from ease_pipeline.jobs.today.troubles import Troubles, is_reader_wanted, troubles_of
from ease_pipeline.publishing.today_state import changing_today


def _what_was_read(reading: Reading) -> str:
    if reading.note:
        return reading.note
    count = f"Read {reading.new_rows:,} new row(s)." if reading.new_rows else "Read no new rows."
    return count if reading.newest is None else f"{count} The newest is from {format_moment(reading.newest)}."


def read_events(job: Job) -> dict[str, Any]:
    """Read what is new, and give what `ease events --json` prints. That gets no line in the run history."""
    live = job.registry.require_live()
    with Reader(job.written_settings) as reader:
        reading = reader.read(thorough=True)
    found = troubles_of(reading)
    if is_reader_wanted(job.settings):
        troubles = Troubles(job.database, job.settings)
        troubles.after_reading(found)
        troubles.announce()
    with job.database.transaction() as transaction:
        standing = Standing.read(transaction, live)
    advice = dict.fromkeys(origin.advice for origin in reading.origins.values() if origin.advice)
    status = "done" if reading.new_rows else "unchanged"
    return {
        "status": "failed" if found else status,
        "detail": "\n".join([_what_was_read(reading), *standing.sentences, *found.values(), *advice]),
        "new_rows": reading.new_rows,
        "newest": iso_moment(reading.newest),
        **standing.as_json(),
        "origins": {name: asdict(origin) for name, origin in reading.origins.items()},
    }


def switch_events(job: Job, runner: Runner, *, is_on: bool) -> dict[str, Any]:
    """Let everybody's events into the lists or take them out, and give what `--json` prints."""
    job.registry.require_installed()
    with job.lock.transaction() as transaction:
        with changing_today(transaction):
            transaction.run("switch_today", is_on=is_on)
        standing = Standing.read(transaction, job.registry.live)
        if not is_on:
            detail = "Everybody's events are out of the lists until `ease events --on`. People's own still count."
        elif standing.why_not:
            detail = f"Everybody's events are switched on, but do not move the lists, because {standing.why_not}."
        else:
            detail = "Everybody's events move the lists again from the next reading on."
        job.run_line(runner).record(transaction, status="done", detail=detail)
    return {"status": "done", "detail": detail, **standing.as_json()}
