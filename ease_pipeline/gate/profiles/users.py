"""This module finds users who have the same items, or nearly the same."""

import numpy as np

from ease_pipeline.compute.hashing import row_hashes, scrambled
from ease_pipeline.compute.matrices import as_ones, row_minimums, row_sizes
from ease_pipeline.core.arrays import Array
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.gate.profiles.sketch import short_keys

SMALLEST_GROUP = 5
MOST_GROUPS = 1000
SIGNATURE_HASHES = 3
FEWEST_TWIN_ITEMS = 3


def lookalike_groups(data: Dataset) -> dict[int, int]:
    """Group users by a MinHash of their items, which a few added items seldom change, and return the largest groups'
    sizes.
    """
    sizes, keys = row_sizes(data.matrix), data.items.keys
    signatures: Array = np.zeros(np.count_nonzero(sizes), np.uint64)
    for _ in range(SIGNATURE_HASHES):
        keys = scrambled(keys)
        lowest = row_minimums(data.matrix, keys.astype(np.uint32)[data.matrix.indices])
        signatures = scrambled(signatures + lowest.astype(np.uint64))
    groups, counts = np.unique(signatures[sizes[sizes > 0] > 1], return_counts=True)
    largest = np.argsort(-counts, kind="stable")[:MOST_GROUPS]
    largest = largest[counts[largest] >= SMALLEST_GROUP]
    return dict(zip(short_keys(groups[largest]), counts[largest].tolist(), strict=True))


def count_twins(data: Dataset) -> int:
    """Count the sets of items that belong to more than one user."""
    sets = row_hashes(as_ones(data.matrix), data.items.keys)[row_sizes(data.matrix) >= FEWEST_TWIN_ITEMS]
    return int(np.count_nonzero(np.unique(sets, return_counts=True)[1] > 1))
