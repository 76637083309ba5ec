"""This module compares a stretch of an origin with the marks that a reader has, and fetches only what differs."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa

from ease_pipeline.core.arrays import Array, EventValues
from ease_pipeline.data.source.schema import SourceSchema
from ease_pipeline.data.today.marks import Marks, just_before, unmatched
from ease_pipeline.data.today.rows import OriginRows

# A stretch is cut into buckets of about equal size, and each that differs is fetched whole.
MOST_BUCKETS = 256
FEWEST_ROWS_IN_BUCKET = 200


def _buckets(marks: Marks, edges: EventValues) -> Array:
    return np.searchsorted(edges, marks.seconds, side="right")


@dataclass(frozen=True, eq=False)
class Change:
    """This is what brings one origin's rows in today_events up to date.

    Attributes:
        origin: The origin's name.
        lost: All rows with these marks go.
        added: These rows come afterwards, the oldest first. None if there are none.
        vagueness: How many seconds after its time each of them may have happened.
    """

    origin: str
    lost: Marks
    added: pa.Table | None = None
    vagueness: float = 0.0

    def __len__(self) -> int:
        return len(self.lost) + len(self.added or ())

    def adding_after(self, floor: float) -> Self:
        """Add only the rows after that time."""
        if not self.added:
            return self
        first = np.searchsorted(self.added["seconds"].to_numpy(), floor, side="right")
        return replace(self, added=self.added.slice(first))


@dataclass(frozen=True, eq=False)
class Difference:
    """These are an origin's rows in the buckets that differ.

    Attributes:
        start: The first of those buckets starts here.
        stop: The last of them stops here.
        edges: A row's bucket is the number of these times up to its own.
        buckets: The numbers of those buckets.
        rows: Their rows, the oldest first.
        growth: How many more rows those are than the reader had, or 0.
    """

    start: float
    stop: float
    edges: EventValues
    buckets: Array
    rows: pa.Table
    growth: int

    def applied_to(self, marks: Marks, origin: str) -> tuple[Marks, Change]:
        """Give the marks with these rows in place of the earlier ones, and what that changes."""
        within = marks.after(self.start).up_to(self.stop)
        differs = np.isin(_buckets(within, self.edges), self.buckets)
        earlier = within.subset(differs)
        found = Marks(seconds=self.rows["seconds"].to_numpy(), hashes=self.rows["row_hash"].to_numpy())
        # Rows that are alike can only be deleted together. Those of them that remain are added again.
        is_lost = np.isin(earlier.hashes, earlier.hashes[unmatched(earlier.hashes, found.hashes)])
        is_added = unmatched(found.hashes, earlier.hashes[~is_lost])
        within = within.subset(~differs).including(found)
        change = Change(origin=origin, lost=earlier.subset(is_lost), added=self.rows.filter(is_added))
        return marks.up_to(self.start).followed_by(within, marks.after(self.stop)), change


def _edges(marks: Marks) -> EventValues:
    """Cut some marks into buckets. One more follows them, so that new rows alone make no old ones be fetched."""
    step = max(len(marks) // MOST_BUCKETS, FEWEST_ROWS_IN_BUCKET)
    return np.unique(np.append(marks.seconds[step::step], np.nextafter(marks.seconds[-1:], np.inf)))


def _fingerprints(marks: Marks, edges: EventValues) -> tuple[Array, Array]:
    """Work out what `OriginRows.fingerprints` gives if nothing has changed."""
    bounds = np.concatenate([[0], np.searchsorted(marks.seconds, edges), [len(marks)]])
    totals = np.append(np.int64(0), np.cumsum(marks.hashes))
    return np.diff(bounds), np.diff(totals[bounds])


def compare(
    schema: SourceSchema, rows: OriginRows, marks: Marks, *, start: float, stop: float, room: int
) -> Difference | None:
    """Find what differs in a stretch. The result is None if nothing does.

    Args:
        schema: The origin's database.
        rows: The origin's rows.
        marks: Those that the reader has.
        start: The stretch has the rows after this time.
        stop: It has none after this one.
        room: How many rows can be kept. One more is fetched at most, and shows that the older ones do not fit.
    """
    known = marks.after(start).up_to(stop)
    edges = _edges(known)
    buckets = np.arange(len(edges) + 1)
    if len(known):
        limit = len(known) + room + 1
        counts, sums = rows.fingerprints(schema, start, stop, edges, limit)
        if counts.sum() < limit:
            known_counts, known_sums = _fingerprints(known, edges)
            buckets = buckets[(counts != known_counts) | (sums != known_sums)]
    if not len(buckets):
        return None
    stops = [*map(just_before, edges), stop]
    starts = [start, *stops]
    start = starts[buckets[0]]
    stop = stops[buckets[-1]]
    found = rows.fetch(schema, start, stop, edges, buckets, room + 1)
    if not len(known) and not len(found):
        return None
    replaced = np.count_nonzero(np.isin(_buckets(known.after(start), edges), buckets))
    growth = max(len(found) - int(replaced), 0)
    return Difference(start=start, stop=stop, edges=edges, buckets=buckets, rows=found, growth=growth)
