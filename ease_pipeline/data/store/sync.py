"""This module brings the interaction store up to date with the source, reading only the partitions that differ."""

import logging
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pyarrow as pa

from ease_pipeline.core.arrays import Array, Positions
from ease_pipeline.core.checksums import digest
from ease_pipeline.core.durations import DAY, parse_duration
from ease_pipeline.core.errors import DamagedFileError, DataError
from ease_pipeline.core.progress import show_progress
from ease_pipeline.core.roles import Changes
from ease_pipeline.core.settings import SourceSettings
from ease_pipeline.data.events import Cleaning, EventCounts, Events
from ease_pipeline.data.ids import LONGEST_ID
from ease_pipeline.data.probe import Probe
from ease_pipeline.data.source import sanity
from ease_pipeline.data.source.currencies import Currencies
from ease_pipeline.data.source.fingerprints import event_counts, read_fingerprints
from ease_pipeline.data.source.incomplete import IncompleteRows, read_incomplete_rows
from ease_pipeline.data.source.relation import Relation
from ease_pipeline.data.source.schema import source_schema
from ease_pipeline.data.source.snapshot import Snapshot, snapshot
from ease_pipeline.data.source.spellings import Comparisons
from ease_pipeline.data.source.times import END_OF_TIME, TimeColumn
from ease_pipeline.data.store.encoding import Encoder
from ease_pipeline.data.store.segments import InteractionStore, Manifest
from ease_pipeline.postgres.address import Address
from ease_pipeline.postgres.queries import query

log = logging.getLogger(__name__)

STRAY_ROWS = 20  # The watermark is this many rows behind the newest, so that a few wrong dates cannot move it.


@dataclass(frozen=True)
class Extraction:
    manifest: Manifest
    method: str  # rebuild, verify or append
    rows_read: int
    rows_skipped: int  # in the whole source, for want of a usable user or item
    now: float  # by the source's clock
    event_counts: EventCounts | None
    probe: Probe
    comparisons: Comparisons
    rows_too_long: int = 0  # among the skipped ones
    groups: dict[str, Positions] = field(default_factory=dict)  # by role, where several spellings are one id
    time: TimeColumn | None = None
    currencies: Currencies | None = None
    incomplete: IncompleteRows | None = None  # They are read only for the ledger.
    rows_by_partition: dict[int, int] = field(default_factory=dict)

    def read_events(self, store: InteractionStore, cleaning: Cleaning | None = None) -> Events:
        events = store.read_events(self.manifest).merged(self.groups.get("user"), self.groups.get("item"))
        return replace(events, cleaning=cleaning) if cleaning else events


def _watermark(source: Snapshot, relation: Relation, column: TimeColumn, now: float) -> float | None:
    newest = source.values(
        f"SELECT {column.seconds} FROM {relation.source} WHERE {column.compare('<=', now)} "
        f"ORDER BY {column.column.sql} DESC OFFSET {STRAY_ROWS} LIMIT 1"
    )
    return float(newest[0]) if newest else None


def _recent_partitions(source: Snapshot, relation: Relation, stored: Array, after: float, since: float | None) -> Array:
    """List the partitions that `sync = "append"` looks at: those with recent rows, and those that leave the window."""
    assert relation.updated_at is not None
    # Without source.where: a row that was edited to fail it must be noticed too.
    touched = (
        f"SELECT DISTINCT {relation.partition(relation.fields)} FROM {relation.source} "
        f"WHERE {relation.updated_at.compare('>=', after)}"
    )
    partitions = np.array(source.values(touched), np.int32)
    if relation.time:
        expiring = stored <= since // DAY if since is not None else False
        partitions = np.append(partitions, stored[(stored >= after // DAY) | expiring])
    return np.unique(partitions)


def _differing(old: pa.Table, new: pa.Table) -> Array:
    def entries(table: pa.Table) -> set[tuple[int, int, str]]:
        listed = zip(*(table[name].to_pylist() for name in ("partition", "rows", "hash")), strict=True)
        return {entry for entry in listed if entry[1]}

    return np.unique(np.array([entry[0] for entry in entries(old) ^ entries(new)], np.int32))


def _check_not_empty(fingerprints: pa.Table, relation: Relation, settings: SourceSettings) -> int:
    """Refuse a source with nothing usable, and return the number of rows without a user or an item."""
    partition, total, usable = (fingerprints[name].to_numpy() for name in ("partition", "total", "rows"))
    if not total.any():
        filters = [f"source.{key}" for key in ("where", "window") if getattr(settings, key)]
        hint = " (a window counts back from today)" if settings.window else ""
        raise DataError(
            f"The source has no rows{' that pass ' + ' and '.join(filters) if filters else ''}{hint}.\n"
            "Fill it, or correct [source]."
        )
    if not usable.any():
        raise DataError(
            f"All {total.sum():,} rows have a NULL user or item, or an id of over {LONGEST_ID:,} bytes.\n"
            "Check source.user and source.item."
        )
    if relation.time and usable[partition >= END_OF_TIME // DAY].sum() > usable.sum() / 2:
        raise DataError(
            f"Most values of {relation.time.column.name} lie thousands of years ahead, read as {relation.time.unit}.\n"
            "Set source.time_unit, or convert them in source.query."
        )
    return int(total.sum() - usable.sum())


def _update(
    store: InteractionStore,
    base: Manifest,
    source: Snapshot,
    relation: Relation,
    settings: SourceSettings,
    erased: frozenset[str],
    now: float,
    verify: bool,
    ledger_start: float | None,
) -> Extraction:
    since = now - parse_duration(settings.window) if settings.window else None
    sanity.check_event_names(source, relation, settings, since)
    old = store.folder.read_table(base.fingerprints) if base.fingerprints else None
    verify = verify or settings.sync == "verify" or now >= base.verified_at + parse_duration(settings.verify_every)
    looked_at = None
    if old is not None and not verify and base.watermark is not None:
        after = base.watermark - parse_duration(settings.lookback)
        looked_at = _recent_partitions(source, relation, old["partition"].to_numpy(), after, since)
        if relation.time and ledger_start is not None:  # A deleted row has no time of an edit, and may have earned.
            looked_at = np.union1d(looked_at, np.arange(ledger_start // DAY, now // DAY + 1, dtype=np.int32))
    fingerprints = read_fingerprints(source, relation, since, looked_at)
    if old is not None and looked_at is not None:
        others = old.filter(~np.isin(old["partition"].to_numpy(), looked_at))
        fingerprints = pa.concat_tables([others, fingerprints])
    skipped = _check_not_empty(fingerprints, relation, settings)

    manifest, rows_read = base.model_copy(deep=True), 0
    changed = _differing(fingerprints.slice(0, 0) if old is None else old, fingerprints)
    if len(changed):
        known = store.read_ids(base)
        encoder = Encoder(known, partial(relation.comparisons.user.erased, digests=erased))
        is_wanted = np.isin(fingerprints["partition"].to_numpy(), changed)
        rows, expected = [], fingerprints["rows"].to_numpy()[is_wanted].sum()
        for piece in source.pieces(relation.select(since, None if old is None else changed)):
            rows.append(encoder.encode(piece))
            show_progress(encoder.rows_read, expected, "reading rows")
        manifest.segments, rows_read = store.replace_partitions(base.segments, changed, rows), encoder.rows_read
        for name, ids in encoder.ids.items():
            if ids is not known[name] or name not in manifest.id_files:
                manifest.id_files[name] = store.write_ids(name, ids)
    manifest.fingerprints = store.folder.write_table("partitions", fingerprints.sort_by("partition"))
    if looked_at is None:
        manifest.verified_at = now
    if settings.sync == "append" and relation.updated_at:
        manifest.watermark = _watermark(source, relation, relation.updated_at, now)
    method = "rebuild" if old is None else "verify" if looked_at is None else "append"
    comparisons, counts = relation.comparisons, event_counts(fingerprints, relation)
    stored = store.read_ids(manifest) if comparisons.templates else {}
    groups = {role: getattr(comparisons, role).groups(stored[f"{role}_id"]) for role in comparisons.templates}
    too_long = int(fingerprints["too_long"].to_numpy().sum())
    incomplete = None
    if relation.time and ledger_start is not None:
        incomplete = read_incomplete_rows(
            source, relation, fingerprints, since=ledger_start, window_start=since, is_whole=looked_at is None
        )
    return Extraction(
        manifest=manifest,
        method=method,
        rows_read=rows_read,
        rows_skipped=skipped,
        now=now,
        event_counts=counts,
        probe=relation.probe,
        comparisons=comparisons,
        rows_too_long=too_long,
        groups=groups,
        time=relation.time,
        currencies=Currencies(relation.currency.name, fingerprints) if relation.currency else None,
        incomplete=incomplete,
        rows_by_partition=dict(
            zip(fingerprints["partition"].to_pylist(), fingerprints["rows"].to_pylist(), strict=True)
        ),
    )


def _description(settings: SourceSettings, relation: Relation) -> list[object]:
    """Give all that decides how the source's rows are stored. The store is rebuilt if any of it changes."""
    keys = settings.values_that_change(Changes.STORED_ROWS | Changes.R, with_defaults=True)
    time_unit = relation.time.unit if relation.time else None
    description: list[object] = [keys, time_unit, relation.comparisons.templates]
    if relation.currency:  # The fingerprints have more columns then.
        description.append(relation.currency.name)
    return description


def synchronize(
    store: InteractionStore,
    address: Address,
    settings: SourceSettings,
    erased: frozenset[str] = frozenset(),
    verify: bool = False,
    ledger_start: float | None = None,
) -> Extraction:
    """Read what changed. The caller must commit the result's manifest.

    `erased` holds digests of user ids. From `ledger_start` on, the rows that lack a user or an item are read too.
    """
    with source_schema(address, settings.allow_row_security) as described:
        relation = Relation.describe(described, settings)
        [(now, *database)] = described.run(query("source_identity")).fetchall()
        sanity.check_settings(described, relation, settings, now)
    identity = digest(
        _description(settings, relation), str(address), database, relation.source, relation.id_types, sorted(erased)
    )
    blank = Manifest(identity=identity, id_types=relation.id_types)
    with snapshot(address, settings.allow_row_security) as source:
        try:
            if not store.folder.names():
                reason = "The interaction store is empty."
            elif (base := store.read_manifest()).identity != identity:
                reason = "[source], its database or the erased users changed."
            else:
                return _update(store, base, source, relation, settings, erased, now, verify, ledger_start)
        except DamagedFileError as damage:
            reason = str(damage)
        log.info("%s Rebuilding the interaction store from the whole source.", reason)
        return _update(store, blank, source, relation, settings, erased, now, verify, ledger_start)
