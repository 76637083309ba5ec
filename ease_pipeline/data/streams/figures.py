"""A day's events are summed up in a few counts as they are stored, so that the gate never reads them again."""

from typing import Self

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from ease_pipeline.compute.hashing import pair_keys, scrambled
from ease_pipeline.core.arrays import Keys, Mask
from ease_pipeline.data.rows.visitors import NO_VISITOR

SAMPLED_ROWS = 200_000  # A busier day is counted on a sample of its people.
# Somebody is taken for a crawler who has more rows in a day than both of these.
BUSY_ROWS = 30
BUSY_TIMES_MEDIAN = 10


def _is_sampled(keys: Keys, one_in: int) -> Mask:
    return np.asarray(keys % np.uint64(one_in) == 0)


class Figures(BaseModel):
    """These describe one day of one stream. They name nobody.

    Attributes:
        total: The rows that the table has, usable or not.
        rows: Those of them that were stored.
        people: The visitors, and the users of rows that have no visitor.
        ordinary_rows: The rows of those people, less the few who have very many.
        users: The different users.
        visitors: The different visitors.
        lasting_visitors: Those of them who have several rows.
        known_rows: The rows whose item is in the source.
        varied_rows: Those of them that are not of the day's commonest item.
        repeats: The share of a person's rows that repeat an item of theirs, on average over the people.
    """

    total: int = 0
    rows: int = 0
    people: int = 0
    ordinary_rows: int = 0
    users: int = 0
    visitors: int = 0
    lasting_visitors: int = 0
    known_rows: int = 0
    varied_rows: int = 0
    repeats: float = 0.0

    @classmethod
    def of(cls, rows: pa.Table, total: int, is_known: Mask) -> Self:
        """Count a day's encoded rows.

        Args:
            rows: The rows, with the columns user, visitor and item.
            total: How many the table has on that day, usable or not.
            is_known: Marks the positions of the items that the source has.
        """
        user = rows["user"].to_numpy()
        visitor = rows["visitor"].to_numpy()
        item = rows["item"].to_numpy()
        by_item = np.bincount(item, minlength=len(is_known))[is_known]

        one_in = 1 + len(rows) // SAMPLED_ROWS
        has_visitor = visitor != NO_VISITOR
        person = scrambled(np.where(has_visitor, visitor, user).astype(np.uint64))
        sampled = np.flatnonzero(_is_sampled(person, one_in))
        _, first, own, sizes = np.unique(person[sampled], return_index=True, return_inverse=True, return_counts=True)
        _, pairs = np.unique(pair_keys(person[sampled], scrambled(item[sampled].astype(np.uint64))), return_index=True)
        items_of_each = np.bincount(own[pairs], minlength=len(sizes))
        most_rows = max(BUSY_ROWS, BUSY_TIMES_MEDIAN * np.median(sizes)) if len(sizes) else 0
        is_visitor = has_visitor[sampled[first]]
        return cls(
            total=total,
            rows=len(rows),
            people=one_in * len(sizes),
            ordinary_rows=one_in * int(sizes[sizes <= most_rows].sum()),
            users=int(np.count_nonzero(np.bincount(user[user >= 0]))),
            visitors=one_in * int(is_visitor.sum()),
            lasting_visitors=one_in * int(np.count_nonzero(sizes[is_visitor] > 1)),
            known_rows=int(by_item.sum()),
            varied_rows=int(by_item.sum() - by_item.max(initial=0)),
            repeats=float((1 - items_of_each / sizes).sum() / max(len(sizes), 1)),
        )
