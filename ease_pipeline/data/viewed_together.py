"""This module finds the items that the same people view or save. Views outnumber orders, so they link rare items."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ease_pipeline.compute.hashing import scrambled
from ease_pipeline.compute.matrices import (
    Matrix,
    as_ones,
    column_sums,
    entry_rows,
    from_lists,
    from_rows,
    identity_rows,
    keep_entries,
    keep_rows,
    row_sizes,
    transposed,
    with_values,
)
from ease_pipeline.compute.topk.lists import Ranking
from ease_pipeline.compute.topk.product_ranking import rank_product
from ease_pipeline.compute.topk.sparse_product import heaviest_entries
from ease_pipeline.core.arrays import ItemValues, Keys
from ease_pipeline.data.events import KEY_RANGE

NEIGHBORS = 50  # Each item keeps this many.
LATEST_ITEMS = 50  # Only this many of a person's items count, so that nobody links everything with everything.
MOST_ENTRIES = 3_000_000  # Beyond this many pairs of a person and an item, a sample of the people is taken.
SHRINKAGE = 20.0  # This is added to each item's people, so that two rare items are not taken to be twins.


def _latest(ages: Matrix) -> Matrix:
    """Put a 1 at each person's latest items."""
    is_long = row_sizes(ages) > LATEST_ITEMS
    long = ages[is_long]
    newest = heaviest_entries(with_values(long, 1 / (1 + long.data)), Ranking.plain(ages.shape[1], LATEST_ITEMS))
    kept = from_lists(*newest, ages.shape[1])
    starts = np.append(0, np.cumsum(is_long * LATEST_ITEMS))
    return as_ones(keep_rows(ages, ~is_long)) + as_ones(from_rows(starts, kept.indices, kept.data, ages.shape[1]))


@dataclass(frozen=True, eq=False)
class ViewedTogether:
    """This holds each item's nearest items, by the cosine of their people.

    Attributes:
        shared: Items × items. An entry counts the people who viewed its row's item, and viewed or had its column's.
        people: Each item's number of people, among those who have viewed anything.
    """

    shared: Matrix
    people: ItemValues

    @classmethod
    def of(cls, ages: Matrix, goal_ages: Matrix, row_keys: Keys) -> Self:
        """Count the pairs.

        Args:
            ages: People × items, with the age of each pair's latest event. R's rows come first, and then visitors.
            goal_ages: The same for what those people have had.
            row_keys: A hash of each row of R, by which the same users are sampled each night.
        """
        entries = np.minimum(row_sizes(ages), LATEST_ITEMS).sum()
        if entries > MOST_ENTRIES:
            keys = np.append(row_keys, scrambled(np.arange(ages.shape[0] - len(row_keys), dtype=np.uint64)))
            is_sampled = keys / KEY_RANGE < MOST_ENTRIES / entries
            ages = ages[is_sampled]
            goal_ages = goal_ages[is_sampled]
        viewed = _latest(ages)
        viewed_or_had = as_ones(viewed + _latest(keep_rows(goal_ages, row_sizes(ages) > 0)))

        width = ages.shape[1]
        people = column_sums(viewed_or_had).astype(np.float32)
        scale = 1 / np.sqrt(people + np.float32(SHRINKAGE))
        ranking = replace(Ranking.plain(width, NEIGHBORS), scale=scale)
        found = rank_product(transposed(viewed), viewed_or_had, identity_rows(0, width, width), ranking, fills=False)
        scaled = from_lists(*found, width)
        return cls(with_values(scaled, np.rint(scaled.data / scale[scaled.indices])), people)

    def cosines(self, known: int) -> Matrix:
        """Give the links. Only the first `known` items have been had, so one person alone leads to no other."""
        lengths = np.sqrt(self.people + np.float32(SHRINKAGE))
        shared = keep_entries(self.shared, (self.shared.indices < known) | (self.shared.data > 1))
        return with_values(shared, shared.data / (lengths[entry_rows(shared)] * lengths[shared.indices]))
