"""This module looks visitors' keys up in sets of them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ease_pipeline.core.arrays import Array, Mask, Positions


def positions_in(keys: Array, among: Array) -> Positions:
    """Give the position of each key's first occurrence in `among`, or -1."""
    return np.asarray(pc.index_in(keys, pa.array(among, pa.int64())).fill_null(-1))


def is_among(keys: Array, among: Array | frozenset[int]) -> Mask:
    return np.asarray(pc.is_in(keys, pa.array(among, pa.int64())))


def numbered(keys: Array) -> tuple[Positions, Array]:
    """Give each key's position among the distinct ones, and those. Nothing is sorted."""
    encoded = pa.array(keys).dictionary_encode()
    return encoded.indices.to_numpy(), encoded.dictionary.to_numpy()
