"""This module sets the ledger's entries beside the source's rows, and finds what became of each.

Rows have no key that we could rely on, so they are known again by their content. Both sides are frames with the columns
user, visitor, item, at and revenue.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ease_pipeline.core.arrays import Mask, Positions
from ease_pipeline.data.streams.kept import NO_VISITOR


class Matches(NamedTuple):
    """These are positions in the two frames.

    Attributes:
        entries: The entries that were found again.
        rows: The row that each of those is now.
        vanished: The entries that were not found.
        new: The rows that are no entry yet.
    """

    entries: Positions
    rows: Positions
    vanished: Positions
    new: Positions


def _pairs(entries: pd.DataFrame, rows: pd.DataFrame, keys: list[str]) -> tuple[Positions, Positions]:
    """Pair the lines that agree in those columns, each at most once. Return their labels."""

    def numbered(frame: pd.DataFrame) -> pd.DataFrame:
        return frame[keys].assign(copy=frame.groupby(keys, sort=False).cumcount(), label=frame.index)

    both = numbered(entries).merge(numbered(rows), on=[*keys, "copy"])
    return both.label_x.to_numpy(np.intp), both.label_y.to_numpy(np.intp)


def match(entries: pd.DataFrame, rows: pd.DataFrame, *, lost_user: Mask, lost_item: Mask, are_dates: bool) -> Matches:
    """Find each entry among the rows, also if its revenue was corrected or one of its ids was replaced.

    `lost_user` and `lost_item` mark the entries whose id the source no longer has anywhere, as after a merge or a
    deletion. Two people can well buy the same thing on one date, so other entries are looked for under another id
    only if their time tells whose they are.
    """
    entries = entries.reset_index(drop=True)
    rows = rows.reset_index(drop=True)
    everything = np.ones(len(entries), bool)
    is_telling = (entries.groupby("at").user.transform("nunique") == 1).to_numpy() & (not are_dates)
    attempts = [
        (["visitor", "user", "item", "at", "revenue"], entries.visitor.to_numpy() != NO_VISITOR),
        (["user", "item", "at", "revenue"], everything),
        (["user", "item", "at"], everything),
        (["item", "at", "revenue"], lost_user | is_telling),
        (["user", "at", "revenue"], lost_item | is_telling),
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
    return Matches(
        entries=matched, rows=row_of[matched], vanished=np.flatnonzero(row_of < 0), new=np.flatnonzero(is_new)
    )


def moved(vanished: pd.DataFrame, new: pd.DataFrame) -> Mask:
    """Mark the entries that have vanished, and are back at another time."""
    vanished = vanished.reset_index(drop=True)
    back, _ = _pairs(vanished, new.reset_index(drop=True), ["user", "item"])
    return np.isin(np.arange(len(vanished)), back)
