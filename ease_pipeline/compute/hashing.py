"""64-bit hashes that are the same on every machine. Stored profiles depend on them: never change the constants."""

import numpy as np

from ease_pipeline.compute.kernels import kernel
from ease_pipeline.compute.matrices import Matrix, Rows, rows_of
from ease_pipeline.core.arrays import Array, Keys


@kernel
def mix(key: np.uint64) -> np.uint64:
    """The SplitMix64 finaliser."""
    key = key + np.uint64(0x9E3779B97F4A7C15)
    key = (key ^ (key >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    key = (key ^ (key >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return key ^ (key >> np.uint64(31))


@kernel
def scrambled(keys: Array) -> Keys:
    mixed = np.empty(len(keys), np.uint64)
    for at in range(len(keys)):
        mixed[at] = mix(np.uint64(keys[at]))
    return mixed


def pair_keys(user_keys: Keys, item_keys: Keys) -> Keys:
    return scrambled(user_keys * np.uint64(3) + item_keys)


@kernel
def entry_keys(rows: Rows, row_keys: Keys, column_keys: Keys) -> Keys:
    """The `pair_keys` of a matrix's entries."""
    starts, indices, _ = rows
    keys = np.empty(len(indices), np.uint64)
    for row in range(len(starts) - 1):
        for entry in range(starts[row], starts[row + 1]):
            keys[entry] = mix(row_keys[row] * np.uint64(3) + column_keys[indices[entry]])
    return keys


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
    """Equal for rows that hold the same values under the same column keys."""
    return _hash_rows(rows_of(matrix), column_keys)
