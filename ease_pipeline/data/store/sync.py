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
from ease_pipeline.data.rows.encoding import Encoder
from ease_pipeline.data.rows.visitors import without_visitors
from ease_pipeline.data.source import sanity
from ease_pipeline.data.source.currencies import Currencies
from ease_pipeline.data.source.fingerprints import event_counts, read_fingerprints
from ease_pipeline.data.source.incomplete import IncompleteRows, read_incomplete_rows
from ease_pipeline.data.source.relation import Relation
from ease_pipeline.data.source.schema import source_schema
from ease_pipeline.data.source.snapshot import Snapshot, snapshot
from ease_pipeline.data.source.spellings import Comparisons
from ease_pipeline.data.source.times import END_OF_TIME, TimeColumn
from ease_pipeline.data.store.segments import InteractionStore, Manifest
from ease_pipeline.data.streams.kept import KeptKind
from ease_pipeline.postgres.address import Address
from ease_pipeline.postgres.queries import query

log = logging.getLogger(__name__)

STRAY_ROWS = 20  # The watermark is this many rows behind the newest, so that a few wrong dates cannot move it.


@dataclass(frozen=True)
class Extraction:
    """This is what one reading of the source has found.

    Attributes:
        manifest: The interaction store's new manifest, which is not committed yet.
        method: "rebuild", "verify" or "append".
        rows_read: How many rows were fetched, which are those of the partitions that differed.
        rows_skipped: How many rows of the whole source lack a usable user or item.
        now: The source's clock, in seconds since 1970.
        event_counts: The rows of each event in each partition, if source.event is set.
        probe: It writes queries that show a person the source's rows.
        relation: The source, put into SQL.
        comparisons: How the source decides that two ids are equal.
        rows_too_long: How many of the skipped rows have an id that is too long.
        groups: For "user" and "item", each spelling's group, where several spellings are one id.
        currencies: The values of a column that names the revenue's currency, if there is one.
        incomplete: The rows that lack a user or an item. They are read only for the ledger.
        rows_by_partition: The number of usable rows in each partition.
        kinds: The accepted rows of each further kind of event, by its name.
        troubles: What is wrong with each kind that has a fault, by its name.
        refused_days_until: How far the last day that the gate refuses for a kind has been read, in seconds since 1970.
    """

    manifest: Manifest
    method: str
    rows_read: int
    rows_skipped: int
    now: float
    event_counts: EventCounts | None
    probe: Probe
    relation: Relation
    comparisons: Comparisons
    rows_too_long: int = 0
    groups: dict[str, Positions] = field(default_factory=dict)
    time: TimeColumn | None = None
    currencies: Currencies | None = None
    incomplete: IncompleteRows | None = None
    rows_by_partition: dict[int, int] = field(default_factory=dict)
    kinds: dict[str, KeptKind] = field(default_factory=dict)
    troubles: dict[str, str] = field(default_factory=dict)
    refused_days_until: float | None = None

    def read_events(self, store: InteractionStore, cleaning: Cleaning | None = None) -> Events:
        """Read the stored rows, with all spellings of an id merged."""
        events = store.read_events(self.manifest).merged(self.groups.get("user"), self.groups.get("item"))
        return replace(events, cleaning=cleaning) if cleaning else events

    def newest_times(self, store: InteractionStore, count: int) -> list[float]:
        """Give that many of the newest times that are not in the future. Only the last days' files are opened."""
        today = self.now // DAY
        days = set()
        rows = 0
        for day in sorted((day for day in self.rows_by_partition if day <= today), reverse=True):
            days.add(day)
            rows += self.rows_by_partition[day] if day < today else 0  # Today's rows may all be still to come.
            if rows >= count:
                break
        segments = [segment for segment in self.manifest.segments if days.intersection(segment.partitions)]
        if not self.time or not segments:
            return []
        seconds = store.read_events(self.manifest.model_copy(update={"segments": segments})).seconds
        assert seconds is not None
        return list(np.sort(seconds[seconds <= self.now])[-count:].tolist())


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
    """List the partitions whose fingerprints differ between two tables of them."""

    def entries(table: pa.Table) -> set[tuple[int, int, str]]:
        columns = [table[name].to_pylist() for name in ("partition", "rows", "hash")]
        return {(partition, rows, total) for partition, rows, total in zip(*columns, strict=True) if rows}

    partitions = [partition for partition, _, _ in entries(old) ^ entries(new)]
    return np.unique(np.array(partitions, np.int32))


def _check_not_empty(fingerprints: pa.Table, relation: Relation, settings: SourceSettings) -> int:
    """Refuse a source with nothing usable, and return the number of rows without a user or an item."""
    partition = fingerprints["partition"].to_numpy()
    total = fingerprints["total"].to_numpy()
    usable = fingerprints["rows"].to_numpy()
    if not total.any():
        filters = [f"source.{key}" for key in ("where", "window") if getattr(settings, key)]
        hint = " (a window counts back from today)" if settings.window else ""
        passing = f" that pass {' and '.join(filters)}" if filters else ""
        raise DataError(f"The source has no rows{passing}{hint}.\nFill it, or correct [source].")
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
    *,
    erased: frozenset[str],
    erased_visitors: frozenset[int],
    now: float,
    verify: bool,
    ledger_start: float | None,
) -> Extraction:
    """Read the partitions that differ from the manifest `base`, and write them to the store."""
    since = now - parse_duration(settings.window) if settings.window else None
    sanity.check_event_names(source, relation, settings, since)
    old = store.folder.read_table(base.fingerprints) if base.fingerprints else None
    verify = verify or settings.sync == "verify" or now >= base.verified_at + parse_duration(settings.verify_every)
    looked_at = None  # the partitions to compare. None stands for all of them.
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

    manifest = store.without_visitors(base, erased_visitors).model_copy(deep=True)
    rows_read = 0
    changed = _differing(fingerprints.slice(0, 0) if old is None else old, fingerprints)
    if len(changed):
        known = store.read_ids(manifest)
        encoder = Encoder(known, partial(relation.comparisons.user.erased, digests=erased), erased_visitors)
        is_wanted = np.isin(fingerprints["partition"].to_numpy(), changed)
        expected = fingerprints["rows"].to_numpy()[is_wanted].sum()
        rows = []
        for piece in source.pieces(relation.select(since, None if old is None else changed)):
            rows.append(encoder.encode(piece))
            show_progress(encoder.rows_read, expected, "reading rows")
        manifest.segments = store.replace_partitions(manifest.segments, changed, rows)
        rows_read = encoder.rows_read
        manifest.id_files = store.write_grown_ids(manifest, known, encoder.ids)
    manifest.fingerprints = store.folder.write_table("partitions", fingerprints.sort_by("partition"))
    if looked_at is None:
        manifest.verified_at = now
    if settings.sync == "append" and relation.updated_at:
        manifest.watermark = _watermark(source, relation, relation.updated_at, now)
    if old is None:
        method = "rebuild"
    elif looked_at is None:
        method = "verify"
    else:
        method = "append"
    comparisons = relation.comparisons
    stored = store.read_ids(manifest) if comparisons.templates else {}
    groups = {role: getattr(comparisons, role).groups(stored[f"{role}_id"]) for role in comparisons.templates}
    too_long = int(fingerprints["too_long"].to_numpy().sum())
    incomplete = None
    if relation.time and ledger_start is not None:
        incomplete = read_incomplete_rows(
            source, relation, fingerprints, since=ledger_start, window_start=since, is_whole=looked_at is None
        )
        if incomplete.table:
            incomplete = replace(incomplete, table=without_visitors(incomplete.table, erased_visitors))
    return Extraction(
        manifest=manifest,
        method=method,
        rows_read=rows_read,
        rows_skipped=skipped,
        now=now,
        event_counts=event_counts(fingerprints, relation),
        probe=relation.probe,
        relation=relation,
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
    erased_visitors: frozenset[int] = frozenset(),
) -> Extraction:
    """Read what changed. The caller must commit the result's manifest.

    Args:
        store: The interaction store. It is rebuilt if it is damaged, or was made from something else.
        address: The source's database.
        settings: Which rows to read.
        erased: The digests of the ids of users whose rows must not be stored.
        verify: Compare every partition, even under `sync = "append"`.
        ledger_start: From this time on, in seconds, the rows that lack a user or an item are read too.
        erased_visitors: The keys of the visitors that no stored row may have.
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

        def update(base: Manifest) -> Extraction:
            return _update(
                store,
                base,
                source,
                relation,
                settings,
                erased=erased,
                erased_visitors=erased_visitors,
                now=now,
                verify=verify,
                ledger_start=ledger_start,
            )

        try:
            stored = store.read_manifest() if store.folder.names() else None
            if stored is None:
                reason = "The interaction store is empty."
            elif stored.identity != identity:
                reason = "[source], its database or the erased users changed."
            else:
                return update(stored)
        except DamagedFileError as damage:
            reason = str(damage)
        log.info("%s Rebuilding the interaction store from the whole source.", reason)
        return update(blank)
