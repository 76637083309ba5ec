"""These 64-bit hashes are the same on every machine. Stored profiles depend on them, so never change the constants."""

from typing import Any

import numpy as np

from ease_pipeline.compute.kernels import kernel
from ease_pipeline.compute.matrices import Matrix, Rows, rows_of
from ease_pipeline.core.arrays import Array, Keys

USER_KEY_FACTOR = np.uint64(3)  # With it, a pair gets another key than the pair with user and item swapped.


def scrambled(keys: Array) -> Keys:
    """Spread whole numbers evenly over 64 bits, with the finaliser of SplitMix64."""
    mixed: Any = np.uint64(keys) + np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return mixed ^ (mixed >> np.uint64(31))  # type: ignore[no-any-return]


# Kernels call the same function on one number at a time.
mix: Any = kernel(scrambled)


def pair_keys(user_keys: Keys, item_keys: Keys) -> Keys:
    """Hash each pair of a user and an item, given their own keys."""
    return scrambled(user_keys * USER_KEY_FACTOR + item_keys)


@kernel
def _hash_rows(rows: Rows, column_keys: Array) -> Array:
    indptr, indices, values = rows
    bits = values.view(np.uint32)
    hashes = np.zeros(len(indptr) - 1, np.uint64)
    for row in range(len(hashes)):
        for entry in range(indptr[row], indptr[row + 1]):
            hashes[row] += mix(column_keys[indices[entry]] + np.uint64(bits[entry]))
    return hashes


def row_hashes(matrix: Matrix, column_keys: Keys) -> Keys:
    """Hash each row, so that rows with the same values under the same column keys get the same hash."""
    return _hash_rows(rows_of(matrix), column_keys)
