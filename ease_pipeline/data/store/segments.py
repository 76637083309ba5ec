"""The interaction store holds Parquet segments of whole partitions, id maps, and a manifest that names them.

Files are never changed. A sync writes new ones and then the manifest, so a crash leaves the old store whole.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa
from pydantic import BaseModel, Field

from ease_pipeline.compute.kernels import in_threads
from ease_pipeline.core.arrays import Array, Mask
from ease_pipeline.core.errors import DamagedFileError
from ease_pipeline.data.events import Events
from ease_pipeline.data.ids import TEXT, Ids
from ease_pipeline.data.rows.folder import MANIFEST, Listing, RowFolder
from ease_pipeline.data.rows.visitors import ONLY_VISITOR, as_guests, visitors_digest, without_visitors
from ease_pipeline.data.source.times import END_OF_TIME, NO_TIME

FORMAT = 2
SEGMENT_ROWS = 500_000
SMALL_SHARE = 0.25  # A segment with less than this share of those rows joins the next rows that are written.


class Segment(BaseModel):
    file: str
    rows: int
    partitions: list[int]


class Manifest(Listing):
    """The manifest names the files that make up the store.

    Attributes:
        fingerprints: The file of the partitions' fingerprints. None in a new store.
        segments: The files of rows.
        watermark: A time near that of the newest change, in seconds since 1970. `sync = "append"` looks back from it.
        erased_visitors: A digest of the visitors that have been taken out of the rows.
    """

    format: int = FORMAT
    fingerprints: str | None = None
    segments: list[Segment] = Field(default_factory=list)
    watermark: float | None = None
    erased_visitors: str = ""

    @property
    def files(self) -> set[str]:
        return {*self.id_files.values(), *(segment.file for segment in self.segments), self.fingerprints or MANIFEST}


class InteractionStore(RowFolder):
    """The store keeps a copy of the source's rows, so that a night reads only what has changed."""

    def read_manifest(self) -> Manifest:
        return self._read_manifest(Manifest, FORMAT)

    def replace_partitions(self, segments: list[Segment], partitions: Array, new_rows: list[pa.Table]) -> list[Segment]:
        """Put new rows in place of those partitions.

        Only the segments that hold them are rewritten, and the smallest, so that none stays tiny.
        """
        stale = {segment.file for segment in segments if np.isin(segment.partitions, partitions).any()}
        smallest = min(segments, key=lambda segment: segment.rows, default=None)
        if smallest and smallest.rows < SMALL_SHARE * SEGMENT_ROWS:
            stale.add(smallest.file)

        def survivors(file: str) -> pa.Table:
            table = self.folder.read_table(file)
            return table.filter(~np.isin(table["partition"].to_numpy(), partitions))

        tables = [table for table in (*in_threads(survivors, sorted(stale)), *new_rows) if len(table)]
        kept = [segment for segment in segments if segment.file not in stale]
        if not tables:
            return kept
        rows = pa.concat_tables(tables)
        return kept + in_threads(lambda piece: self._write_segment(rows, *piece), _split(rows["partition"].to_numpy()))

    def _write_segment(self, rows: pa.Table, positions: Array, partitions: Array) -> Segment:
        # Taking from a whole chunked table would first join its chunks, once for every segment.
        positions = np.sort(positions)
        batches = rows.to_batches()
        starts = np.cumsum([0, *map(len, batches)])
        edges = np.searchsorted(positions, starts)
        pieces = [batch.take(positions[edges[at] : edges[at + 1]] - starts[at]) for at, batch in enumerate(batches)]
        file = self.folder.write_table("rows", pa.Table.from_batches(pieces))
        return Segment(file=file, rows=len(positions), partitions=partitions.tolist())

    def _staying_guests(self, manifest: Manifest, guests: Ids, erased: frozenset[int]) -> Mask:
        """Mark the guests' ids that have a row of somebody who is not erased."""
        is_staying = np.zeros(len(guests), bool)

        def mark(segment: Segment) -> None:
            user = without_visitors(self.folder.read_table(segment.file), erased)["user"].to_numpy()
            is_staying[-1 - user[_has_guest_id(user)]] = True

        if len(guests):
            in_threads(mark, manifest.segments)
        return is_staying

    def without_visitors(self, manifest: Manifest, erased: frozenset[int]) -> Manifest:
        """Rewrite the files that hold an erased visitor, and return a manifest that is not committed yet.

        A guest's id may be the visitor's own or their order's, so each that has no row left goes too. The fingerprints
        stay those of the source, so nothing is read from it again.
        """
        if manifest.erased_visitors == visitors_digest(erased):
            return manifest
        guests = self.read_ids(manifest).get("guest_id", Ids.of(TEXT, []))
        is_staying = self._staying_guests(manifest, guests, erased)
        id_files = dict(manifest.id_files)
        if not is_staying.all():
            id_files["guest_id"] = self.write_ids("guest_id", guests.take(np.flatnonzero(is_staying)))
        places = np.cumsum(is_staying) - 1

        def rewritten(segment: Segment) -> Segment:
            rows = self.folder.read_table(segment.file)
            kept = _with_guests_at(without_visitors(rows, erased), places)
            if kept is rows:
                return segment
            return Segment(file=self.folder.write_table("rows", kept), rows=len(kept), partitions=segment.partitions)

        segments = [segment for segment in in_threads(rewritten, manifest.segments) if segment.rows]
        changes = {"segments": segments, "id_files": id_files, "erased_visitors": visitors_digest(erased)}
        return manifest.model_copy(update=changes)

    def erase_visitors(self, erased: frozenset[int]) -> None:
        """Take visitors out of the files. A store that cannot be read is removed, and the next run rebuilds it."""
        try:
            self.commit(self.without_visitors(self.read_manifest(), erased))
        except DamagedFileError:
            self.clear()

    def read_events(self, manifest: Manifest, with_revenue: bool = False) -> Events:
        """Read the rows into memory.

        Args:
            manifest: It names the segments to read, and must have at least one.
            with_revenue: Whether to keep each row's revenue. Refunds count against their items either way.
        """
        starts = np.cumsum([0, *(segment.rows for segment in manifest.segments)])
        # Every segment has the same columns, so the smallest is read to learn them.
        smallest = self.folder.read_table(min(manifest.segments, key=lambda segment: segment.rows).file)
        unwanted = ("partition",) if with_revenue else ("partition", "revenue")
        columns = {
            name: np.empty(starts[-1], smallest[name].to_numpy().dtype)
            for name in smallest.column_names
            if name not in unwanted
        }

        is_refund = np.zeros(starts[-1], bool)

        def load(number: int) -> None:
            table = self.folder.read_table(manifest.segments[number].file)
            own = slice(starts[number], starts[number + 1])
            if "revenue" in table.column_names:
                is_refund[own] = table["revenue"].to_numpy() < 0
            for name, column in columns.items():
                column[own] = table[name].to_numpy()

        in_threads(load, range(len(manifest.segments)))
        seconds = columns.get("seconds")
        if seconds is not None:
            seconds[(seconds <= NO_TIME) | (seconds >= END_OF_TIME)] = np.nan
        ids = self.read_ids(manifest)
        guests = ids.get("guest_id", Ids.of(TEXT, []))
        if "visitor" in columns:
            guests = as_guests(columns["user"], columns["visitor"], guests)
        events = Events(
            users=ids["user_id"],
            guests=guests,
            items=ids["item_id"],
            user=columns["user"],
            item=columns["item"],
            seconds=seconds,
            amount=columns.get("amount"),
            basket=columns.get("basket"),
            revenue=columns.get("revenue"),
            visitor=columns.get("visitor"),
        )
        return events.with_refunds(is_refund)


def _has_guest_id(user: Array) -> Mask:
    return np.asarray((user < 0) & (user != ONLY_VISITOR))


def _with_guests_at(rows: pa.Table, places: Array) -> pa.Table:
    """Move each guest to their place in a new id map. If none moves, the result is the very same table."""
    user = rows["user"].to_numpy()
    is_guest = _has_guest_id(user)
    moved = user.copy()
    moved[is_guest] = -1 - places[-1 - user[is_guest]]
    if np.array_equal(moved, user):
        return rows
    return rows.set_column(rows.column_names.index("user"), "user", pa.array(moved))


def _split(partition: Array) -> Iterator[tuple[Array, Array]]:
    """Yield the row positions and the partitions of each segment.

    Neighbouring partitions go together, and none is divided.
    """
    lowest = partition.min()
    counts = np.bincount(partition - lowest)
    present = np.flatnonzero(counts)
    # The rows before a partition decide its segment. NumPy sorts 16-bit numbers by radix, which is much faster.
    _, segment_of = np.unique((np.cumsum(counts) - counts) // SEGMENT_ROWS, return_inverse=True)
    order = np.argsort(segment_of.astype(np.uint16)[partition - lowest], kind="stable")
    edges = np.cumsum([0, *np.bincount(segment_of, counts).astype(np.int64)])
    for segment, (start, stop) in enumerate(pairwise(edges)):
        if stop > start:
            yield order[start:stop], present[segment_of[present] == segment] + lowest
