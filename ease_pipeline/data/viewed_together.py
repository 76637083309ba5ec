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
    identity_rows,
    keep_entries,
    row_sizes,
    stacked,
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
FEWEST_PEOPLE = 2  # What one person alone has viewed together may be chance.
SHRINKAGE = 20.0  # This is added to each item's people, so that two rare items are not taken to be twins.


def _latest(ages: Matrix) -> Matrix:
    """Put a 1 at each person's latest items. The result has the people in another order."""
    is_long = row_sizes(ages) > LATEST_ITEMS
    long = ages[is_long]
    newest = heaviest_entries(with_values(long, 1 / (1 + long.data)), Ranking.plain(ages.shape[1], LATEST_ITEMS))
    return as_ones(stacked([ages[~is_long], from_lists(*newest, ages.shape[1])]))


@dataclass(frozen=True, eq=False)
class ViewedTogether:
    """This holds each item's nearest items, by the cosine of their people.

    Attributes:
        shared: Items × items. An entry counts the people who have both.
        people: Each item's number of people.
    """

    shared: Matrix
    people: ItemValues

    @classmethod
    def of(cls, ages: Matrix, row_keys: Keys) -> Self:
        """Count the pairs.

        Args:
            ages: People × items, with the age of each pair's latest event. R's rows come first, and then visitors.
            row_keys: A hash of each row of R, by which the same users are sampled each night.
        """
        entries = np.minimum(row_sizes(ages), LATEST_ITEMS).sum()
        if entries > MOST_ENTRIES:
            keys = np.append(row_keys, scrambled(np.arange(ages.shape[0] - len(row_keys), dtype=np.uint64)))
            ages = ages[keys / KEY_RANGE < MOST_ENTRIES / entries]
        by_person = _latest(ages)

        width = ages.shape[1]
        people = column_sums(by_person).astype(np.float32)
        scale = 1 / np.sqrt(people + np.float32(SHRINKAGE))
        ranking = replace(Ranking.plain(width, NEIGHBORS), scale=scale, eligible=people >= FEWEST_PEOPLE)
        found = rank_product(transposed(by_person), by_person, identity_rows(0, width, width), ranking, fills=False)
        scaled = from_lists(*found, width)
        shared = with_values(scaled, np.rint(scaled.data / scale[scaled.indices]))
        return cls(keep_entries(shared, shared.data >= FEWEST_PEOPLE), people)

    def cosines(self) -> Matrix:
        lengths = np.sqrt(self.people + np.float32(SHRINKAGE))
        shared = self.shared
        return with_values(shared, shared.data / (lengths[entry_rows(shared)] * lengths[shared.indices]))
