"""This module sets the ledger's entries beside the source's rows, and finds what became of each.

Rows have no key that we could rely on, so they are known again by their content. Both sides are frames with the columns
user, item, at and revenue.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ease_pipeline.core.arrays import Array, Mask, Positions
from ease_pipeline.core.durations import DAY

LOOK_BACK = 14 * DAY
SURVIVOR_WEIGHT = 4  # A purge may spare a fifth of the old rows, such as orders that are still open.


class Matches(NamedTuple):
    """These are positions in the two frames."""

    entries: Positions
    rows: Positions  # the row that each of `entries` is now
    vanished: Positions  # entries
    new: Positions  # rows


def _pairs(entries: pd.DataFrame, rows: pd.DataFrame, keys: list[str]) -> tuple[Positions, Positions]:
    """Pair the lines that agree in those columns, each at most once. Return their labels."""

    def numbered(frame: pd.DataFrame) -> pd.DataFrame:
        return frame[keys].assign(copy=frame.groupby(keys, sort=False).cumcount(), label=frame.index)

    both = numbered(entries).merge(numbered(rows), on=[*keys, "copy"])
    return both.label_x.to_numpy(np.intp), both.label_y.to_numpy(np.intp)


def match(entries: pd.DataFrame, rows: pd.DataFrame, *, lost_user: Mask, lost_item: Mask) -> Matches:
    """Find each entry among the rows, also if its revenue was corrected or one of its ids was replaced.

    `lost_user` and `lost_item` mark the entries whose id the source no longer has anywhere, as after a merge or a
    deletion. Only those may be found under another id, since two people can well buy the same thing on one date.
    """
    entries = entries.reset_index(drop=True)
    rows = rows.reset_index(drop=True)
    everything = np.ones(len(entries), bool)
    attempts = [
        (["user", "item", "at", "revenue"], everything),
        (["user", "item", "at"], everything),
        (["item", "at", "revenue"], lost_user),
        (["user", "at", "revenue"], lost_item),
        (["at", "revenue"], lost_user & lost_item),
    ]
    row_of = np.full(len(entries), -1)
    is_new = np.ones(len(rows), bool)
    for keys, may_match in attempts:
        is_open = may_match & (row_of < 0)
        if is_open.any() and is_new.any():
            found, as_rows = _pairs(entries[is_open], rows[is_new], keys)
            row_of[found] = as_rows
            is_new[as_rows] = False
    matched = np.flatnonzero(row_of >= 0)
    return Matches(matched, row_of[matched], np.flatnonzero(row_of < 0), np.flatnonzero(is_new))


def end_of_purge(vanished: Array, present: Array) -> float | None:
    """Find the time up to which rows left the source because they were old, or return None if none did.

    Both arguments are times in seconds. A purge takes nearly all rows up to some time. A cancelled row has many before
    it that are still there.
    """
    if not len(vanished):
        return None
    present = np.sort(present[(present > vanished.min() - LOOK_BACK) & (present <= vanished.max())])
    times, counts = np.unique(vanished, return_counts=True)
    evidence = np.cumsum(counts) - SURVIVOR_WEIGHT * np.searchsorted(present, times, side="right")
    return float(times[evidence.argmax()]) if evidence.max() > 0 else None
