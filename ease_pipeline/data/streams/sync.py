"""This module reads the days of a stream that differ from what is stored. They then wait for the gate."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from ease_pipeline.core.arrays import Array, Mask
from ease_pipeline.core.durations import DAY, parse_duration
from ease_pipeline.core.errors import DataError
from ease_pipeline.core.progress import show_progress
from ease_pipeline.core.settings import SourceSettings
from ease_pipeline.data.ids import Ids
from ease_pipeline.data.rows.encoding import Encoder
from ease_pipeline.data.source.fingerprints import read_fingerprints
from ease_pipeline.data.source.relation import Relation, has_both
from ease_pipeline.data.source.schema import SourceSchema
from ease_pipeline.data.source.snapshot import ROWS_AT_ONCE, Snapshot
from ease_pipeline.data.streams.figures import Figures
from ease_pipeline.data.streams.manifest import Day, StreamManifest
from ease_pipeline.data.streams.origins import ID_FIELDS, Stream
from ease_pipeline.data.streams.store import NO_ITEM, NO_USER, Erased, StreamStore

log = logging.getLogger(__name__)

SMALL_STREAM = 3_000_000  # A stream of at most so many rows is compared whole every night.
ALMOST_NONE = 0.01  # If a smaller share of a column's values fit, it is the wrong column.
FEWEST_TO_TELL = 100  # Fewer rows may all be of items that nobody has had yet.
GROWTH_OF_IDS = 2  # The id maps are cleared of expired ids once they have grown by this factor.


@dataclass(frozen=True)
class Reading:
    """This is what one reading of a stream has found.

    Attributes:
        manifest: It has each day that differs under `waiting`, and is not committed yet.
        new_days: Those of them that were read tonight.
        compared_from: The first day that was compared with the table.
        rows_read: How many rows were fetched.
    """

    manifest: StreamManifest
    new_days: frozenset[int]
    compared_from: int
    rows_read: int


def warn_of_missing_index(schema: SourceSchema, stream: Stream, relation: Relation, now: float) -> None:
    """Say which index to make, if a large table has none on its time."""
    time = relation.time
    assert time is not None
    every_row = f"SELECT FROM {relation.source}"
    is_large = schema.estimated_rows(every_row) > SMALL_STREAM
    if is_large and not schema.uses_index(f"{every_row} WHERE {time.compare('>=', now)}"):
        log.warning(
            "[%s] has no index on its time to use, so each run scans the whole table. On the table that holds the "
            "rows, run: CREATE INDEX CONCURRENTLY ON ... (%s);",
            stream.table.section,
            time.column.sql,
        )


def _check_fit(stream: Stream, relation: Relation, fingerprints: pa.Table) -> None:
    """Count the values that can be no ids of the source's, and refuse a column that has hardly any others."""
    for field, key in ID_FIELDS.items():
        if f"given_{key}" not in relation.tallies:
            continue
        given = fingerprints[f"given_{key}"].to_numpy().sum()
        fitting = fingerprints[f"fitting_{key}"].to_numpy().sum()
        setting = f"{stream.table.section}.{key}"
        finding = (
            f"{given - fitting:,} of {given:,} values of {setting} cannot be ids of the source's {key}s, "
            f"which have the type {relation.id_types[field]}."
        )
        if fitting < ALMOST_NONE * given:
            raise DataError(f"{finding}\nCorrect {setting}, or convert its values in {stream.table.section}.query.")
        if fitting < given:
            log.warning("%s They count as NULL.", finding)


def _check_items(stream: Stream, days: list[Day]) -> None:
    """Refuse a table's first rows if hardly any has an item of the source's."""
    rows = sum(day.rows for day in days)
    known = sum(day.figures.known_rows for day in days)
    if rows >= FEWEST_TO_TELL and known < ALMOST_NONE * rows:
        section = stream.table.section
        raise DataError(
            f"Only {known:,} of the {rows:,} rows of [{section}] have an item that is in the source.\n"
            f"Correct {section}.item, or convert its values in {section}.query."
        )


def _found_days(fingerprints: pa.Table, first_day: int) -> dict[int, Day]:
    """Give an entry with the fingerprint, and no file yet, for each day that the table has."""
    days = {}
    for row in fingerprints.to_pylist():
        if row["partition"] >= first_day:
            logins = row.get("logins", 0)
            figures = Figures(total=row["total"] - row.get("after_clock", 0))
            days[row["partition"]] = Day(usable=row["rows"] - logins, logins=logins, hash=row["hash"], figures=figures)
    return days


def _in_pieces(days: dict[int, Day]) -> Iterator[Array]:
    """Yield the days that have events or logins, in order, and as many at a time as may be in memory together."""
    piece: list[int] = []
    rows = 0
    sizes = {number: day.usable + day.logins for number, day in days.items()}
    for number in sorted(number for number, size in sizes.items() if size):
        if piece and rows + sizes[number] > ROWS_AT_ONCE:
            yield np.array(piece)
            piece = []
            rows = 0
        piece.append(number)
        rows += sizes[number]
    if piece:
        yield np.array(piece)


def _by_day(encoded: pa.Table) -> Iterator[tuple[int, pa.Table]]:
    """Split encoded rows by their day, and give them the columns that a stream's files have."""
    days = encoded["partition"].to_numpy()
    has_visitors = "visitor" in encoded.column_names
    columns = {
        "user": np.maximum(encoded["user"].to_numpy(), NO_USER),
        "visitor": encoded["visitor"] if has_visitors else np.zeros(len(encoded), np.int64),
        "item": encoded["item"],
        "seconds": encoded["seconds"],
    }
    rows = pa.table(columns).combine_chunks()
    order = np.argsort(days, kind="stable")
    for positions in np.split(order, np.flatnonzero(np.diff(days[order])) + 1):
        if len(positions):
            yield int(days[positions[0]]), rows.take(positions)


@dataclass(frozen=True)
class StreamReader:
    """This holds what the readings of one night share.

    Attributes:
        settings: Their `lookback` and `verify_every` hold for large streams too.
        items: The source's items, in their comparable form.
        erased: The people whose rows must not be stored.
        now: The source's own clock, in seconds since 1970.
        clock: The newest time that can be trusted. Later rows are no events.
        verify: Compare every day, even of a large stream.
    """

    settings: SourceSettings
    items: Ids
    erased: Erased
    now: float
    clock: float
    verify: bool

    def _first_compared(self, base: StreamManifest, first_day: int) -> int:
        """Choose the day from which the table is compared. Of a large stream, only the recent days usually are."""
        is_small = sum(day.usable for day in base.days.values()) <= SMALL_STREAM
        is_due = self.now >= base.verified_at + parse_duration(self.settings.verify_every)
        if self.verify or is_small or is_due or base.first_day != first_day or base.newest is None:
            return first_day
        recent = int((min(base.newest, self.clock) - parse_duration(self.settings.lookback)) // DAY)
        return max(min([recent, *base.waiting]), first_day)

    def _are_known(self, items: Ids, relation: Relation) -> Mask:
        return np.asarray(self.items.positions(relation.comparisons.item.comparable(items)) >= 0)

    def _up_to_clock(self, relation: Relation) -> tuple[Relation, dict[str, str]]:
        """Keep the events up to the clock, and the logins up to now. Also give what the fingerprints must count.

        A login is a row that has a user and a visitor, and is no event: it lacks an item, or comes after the clock.
        """
        seconds = relation.fields["seconds"]
        is_in_time = f"{seconds} <= {self.clock}"
        counted = {}
        if "visitor" in relation.fields:
            relation = relation.with_logins()
            is_linking = f"{has_both(relation.fields)} AND {relation.usable(relation.fields)}"
            is_in_time = f"({is_in_time} OR {seconds} <= {self.now} AND {is_linking})"
            counted["after_clock"] = f"seconds > {self.clock}"
            counted["logins"] = f"(item_id IS NULL OR seconds > {self.clock})"
        return replace(relation, condition=f"{relation.condition} AND {is_in_time}"), counted

    def _stored(self, store: StreamStore, rows: pa.Table, day: Day, is_known: Mask) -> Day:
        """Store a day's logins and its events apart, and count the events for the gate."""
        if day.logins:
            is_login = (rows["item"].to_numpy() == NO_ITEM) | (rows["seconds"].to_numpy() > self.clock)
            day = store.write_logins(rows.filter(is_login), day)
            rows = rows.filter(~is_login)
        figures = Figures.of(rows, day.figures.total, is_known)
        return store.write_day(rows, day.model_copy(update={"figures": figures}))

    def _fetch(
        self,
        stream: Stream,
        store: StreamStore,
        encoder: Encoder,
        table: Snapshot,
        relation: Relation,
        wanted: dict[int, Day],
    ) -> dict[int, Day]:
        """Read and store those days, a few at a time. Return their entries."""
        days = dict(wanted)
        expected = sum(day.usable + day.logins for day in wanted.values())
        for numbers in _in_pieces(wanted):
            stream.table.limit_next_query(table.values)
            encoded = pa.concat_tables(map(encoder.encode, table.pieces(relation.select(None, numbers))))
            is_known = self._are_known(encoder.ids["item_id"], relation)
            for number, rows in _by_day(encoded):
                days[number] = self._stored(store, rows, wanted[number], is_known)
            show_progress(encoder.rows_read, expected, "reading events")
        return days

    def read(self, stream: Stream, relation: Relation, store: StreamStore, base: StreamManifest) -> Reading:
        """Compare a stream's table with the manifest `base`, and store the days that differ."""
        first_day = int((self.clock - stream.keep) // DAY)
        base = base.as_of(self.clock, stream.keep)
        start = self._first_compared(base, first_day)
        relation, counted = self._up_to_clock(relation)
        known = store.read_ids(base)
        encoder = Encoder(known, self.erased.among, self.erased.visitors)
        with stream.table.snapshot() as table:
            fingerprints = read_fingerprints(table, relation, start * DAY, only=None, counted=counted)
            _check_fit(stream, relation, fingerprints)
            found = {number: Day() for number in base.days if number >= start} | _found_days(fingerprints, start)
            waiting = {}
            wanted = {}
            for number, day in found.items():
                if number in base.waiting and base.waiting[number].fingerprint == day.fingerprint:
                    waiting[number] = base.waiting[number]
                elif base.days.get(number, Day()).fingerprint != day.fingerprint:
                    wanted[number] = day
            waiting |= self._fetch(stream, store, encoder, table, relation, wanted)
        if stream.origin == "table" and not base.record.history:
            _check_items(stream, list(waiting.values()))

        id_count = sum(map(len, encoder.ids.values()))
        assert relation.time is not None
        times = np.array([day.newest for day in (base.days | waiting).values()], float)
        changes = {
            "vagueness": relation.time.vagueness(times),
            "waiting": waiting,
            "id_files": store.write_grown_ids(base, known, encoder.ids),
            "ids_in_use": base.ids_in_use or id_count,
            "first_day": first_day,
            "verified_at": self.now if start == first_day else base.verified_at,
        }
        manifest = base.model_copy(update=changes)
        if id_count > GROWTH_OF_IDS * manifest.ids_in_use:
            manifest = store.without_expired_ids(manifest)
        return Reading(manifest=manifest, new_days=frozenset(wanted), compared_from=start, rows_read=encoder.rows_read)
