"""Aggregation turns rows into pairs, with one value and one time for each user and item."""

from typing import NamedTuple

import numpy as np

from ease_pipeline.compute.grouping import group
from ease_pipeline.compute.kernels import kernel, over_ranges
from ease_pipeline.core.arrays import Array

AGGREGATES = ("max", "sum", "last")
MAX, SUM, LAST = range(3)  # Kernels know an aggregate by its place in AGGREGATES.
EVENTS_IN_PIECE = 100_000
CANCELLED = 1e-12  # A sum this small beside its terms is rounding, and would depend on the order of the rows.


class Pairs(NamedTuple):
    """These are the pairs of a user and an item, in CSR order.

    Attributes:
        starts: Where each user's pairs begin, and then where the last ends.
        items: Each pair's column.
        values: Each pair's aggregate, or 0 if that is not positive.
        seconds: The time of the latest row that added something, or -inf if that is unknown. The array is empty if the
            source has no time column.
    """

    starts: Array
    items: Array
    values: Array
    seconds: Array


@kernel
def _combine(columns: Array, seconds: Array, amounts: Array, starts: Array, aggregate: int) -> Pairs:
    """Combine each pair's events, which come sorted by row and column.

    The results overwrite the front of the same arrays.
    """
    pair_starts = np.zeros(len(starts), np.int64)
    written = 0
    for row in range(len(starts) - 1):
        at = starts[row]
        while at < starts[row + 1]:
            column = columns[at]
            value = 0.0
            magnitude = 0.0
            latest = -np.inf
            latest_gain = -np.inf
            while at < starts[row + 1] and columns[at] == column:
                amount = amounts[at]
                moment = seconds[at] if len(seconds) and not np.isnan(seconds[at]) else -np.inf
                at += 1
                if np.isnan(amount):
                    continue
                if aggregate == SUM:
                    value += amount
                    magnitude += abs(amount)
                elif aggregate == MAX or moment == latest:
                    value = max(value, amount)
                elif moment > latest:
                    value = amount
                latest = max(latest, moment)
                latest_gain = max(latest_gain, moment if amount > 0 else -np.inf)
            columns[written] = column
            amounts[written] = value if value > CANCELLED * magnitude else 0.0
            if len(seconds):
                seconds[written] = latest_gain
            written += 1
        pair_starts[row + 1] = written
    return Pairs(
        starts=pair_starts,
        items=columns[:written],
        values=amounts[:written].astype(np.float32),
        seconds=seconds[:written],
    )


def aggregate_pairs(
    rows: Array, row_count: int, columns: Array, seconds: Array | None, amounts: Array | None, aggregate: str
) -> Pairs:
    """Combine the events of each user and item into one pair.

    Args:
        rows: Each event's row of R.
        row_count: The number of rows of R.
        columns: Each event's column of R.
        seconds: Each event's time, with NaN where it is unknown. None if the source has no time column.
        amounts: Each event's amount, with NaN where it only counts as seen. None if every event counts 1.
        aggregate: One of AGGREGATES.
    """
    starts, order = group(rows, row_count)

    def combine(first: int, last: int) -> Pairs:
        own_starts = starts[first : last + 1] - starts[first]
        events = order[starts[first] : starts[last]]
        # With the row in the high half and the column in the low half, one sort orders by both.
        keys = np.repeat(np.arange(last - first), np.diff(own_starts)) << 32 | columns[events]
        events = events[np.argsort(keys)]
        own_seconds = np.empty(0) if seconds is None else seconds[events]
        own_amounts = np.ones(len(events)) if amounts is None else amounts[events]
        return _combine(columns[events], own_seconds, own_amounts, own_starts, AGGREGATES.index(aggregate))

    pieces = over_ranges(combine, row_count, per_core=1 + len(rows) // EVENTS_IN_PIECE)
    counts = np.concatenate([[0], *(np.diff(piece.starts) for piece in pieces)])
    return Pairs(
        starts=np.cumsum(counts),
        items=np.concatenate([piece.items for piece in pieces]),
        values=np.concatenate([piece.values for piece in pieces]),
        seconds=np.concatenate([piece.seconds for piece in pieces]),
    )
