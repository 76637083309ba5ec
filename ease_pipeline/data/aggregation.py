"""Aggregation turns rows into pairs, with one value and one time for each user and item."""

from typing import NamedTuple

import numpy as np

from ease_pipeline.compute.grouping import group
from ease_pipeline.compute.kernels import kernel, over_ranges
from ease_pipeline.core.arrays import Array

AGGREGATES = ("max", "sum", "last")
MAX, SUM, LAST = range(3)
EVENTS_IN_PIECE = 100_000
CANCELLED = 1e-12  # A sum this small beside its terms is rounding, and would depend on the order of the rows.


class Pairs(NamedTuple):
    """These are the pairs, in CSR order."""

    starts: Array
    items: Array
    values: Array
    seconds: Array  # of the latest row that added something; -inf if unknown. Empty without a time column.


@kernel
def _combine(columns: Array, seconds: Array, amounts: Array, starts: Array, aggregate: int) -> Pairs:
    """Combine each pair's events, which come sorted by row and column.

    The results overwrite the front of the same arrays.
    """
    counts, written = np.zeros(len(starts), np.int64), 0
    for row in range(len(starts) - 1):
        at = starts[row]
        while at < starts[row + 1]:
            column, value, size, latest, latest_gain = columns[at], 0.0, 0.0, -np.inf, -np.inf
            while at < starts[row + 1] and columns[at] == column:
                amount = amounts[at]
                moment = seconds[at] if len(seconds) and not np.isnan(seconds[at]) else -np.inf
                at += 1
                if np.isnan(amount):
                    continue
                if aggregate == SUM:
                    value, size = value + amount, size + abs(amount)
                elif aggregate == MAX or moment == latest:
                    value = max(value, amount)
                elif moment > latest:
                    value = amount
                latest, latest_gain = max(latest, moment), max(latest_gain, moment if amount > 0 else -np.inf)
            columns[written], amounts[written] = column, value if value > CANCELLED * size else 0.0
            if len(seconds):
                seconds[written] = latest_gain
            written += 1
        counts[row + 1] = written
    return Pairs(counts, columns[:written], amounts[:written].astype(np.float32), seconds[:written])


def aggregate_pairs(
    rows: Array, row_count: int, columns: Array, seconds: Array | None, amounts: Array | None, aggregate: str
) -> Pairs:
    starts, order = group(rows, row_count)

    def combine(first: int, last: int) -> Pairs:
        own_starts = starts[first : last + 1] - starts[first]
        events = order[starts[first] : starts[last]]
        keys = np.repeat(np.arange(last - first), np.diff(own_starts)) << 32 | columns[events]
        events = events[np.argsort(keys)]
        own_seconds = np.empty(0) if seconds is None else seconds[events]
        own_amounts = np.ones(len(events)) if amounts is None else amounts[events]
        return _combine(columns[events], own_seconds, own_amounts, own_starts, AGGREGATES.index(aggregate))

    pieces = over_ranges(combine, row_count, per_core=1 + len(rows) // EVENTS_IN_PIECE)
    counts = np.concatenate([[0], *(np.diff(piece.starts) for piece in pieces)])
    return Pairs(np.cumsum(counts), *(np.concatenate([piece[field] for piece in pieces]) for field in (1, 2, 3)))
