"""Ids of users and items travel as int64 if they are integers, and otherwise as Postgres's text for them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from ease_pipeline.compute.hashing import scrambled
from ease_pipeline.core.arrays import Keys, Mask, Positions
from ease_pipeline.core.redaction import text_digest

BIGINT = "bigint"
TEXT = "text"
NUMERIC = "numeric"
TRAILING_ZEROS = r"(\.\d*[1-9])0+$|\.0+$"  # The group holds the decimals before them.
LONGEST_ID = 2600  # This is in bytes. An entry of an index in Postgres holds about 2,700.


@dataclass(frozen=True, eq=False)
class Ids:
    """This is a list of ids of one type. An id's position in it is its row or column.

    Attributes:
        type_name: The Postgres type that the ids are published in, such as bigint, text or uuid.
        values: The ids, as int64 for bigint and as large strings for every other type.
    """

    type_name: str
    values: pa.Array

    @classmethod
    def of(cls, type_name: str, values: pa.Array | pa.ChunkedArray | list[object] | list[str]) -> Self:
        """Make ids of that Postgres type from any values that can be cast to it."""
        if isinstance(values, list):
            element_type = None if values else pa.string()  # Arrow cannot infer that of an empty list.
            given = pa.array(values, element_type)
        else:
            given = values
        given = given.cast(pa.int64() if type_name == BIGINT else pa.large_string())
        return cls(type_name, given.combine_chunks() if isinstance(given, pa.ChunkedArray) else given)

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def _canonical(self) -> pa.Array:
        """Give the ids in a form that can be compared, since 1.50 and 1.5 are one id to Postgres.

        Each is published as it was first spelled.
        """
        if self.type_name != NUMERIC:
            return self.values
        return pc.replace_substring_regex(self.values, TRAILING_ZEROS, r"\1")

    @cached_property
    def keys(self) -> Keys:
        """Give a 64-bit hash of each id."""
        if self.type_name == BIGINT:
            return scrambled(self.values.to_numpy().view(np.uint64).copy())
        texts = self._canonical.cast(pa.large_binary()).to_pylist()
        return np.fromiter(map(xxhash.xxh3_64_intdigest, texts), np.uint64, len(self))

    def digests(self) -> list[str]:
        """Give a digest of each id, which is enough to know an erased one again without keeping it."""
        return [text_digest(str(value)) for value in self._canonical.to_pylist()]

    def erased(self, digests: frozenset[str]) -> Mask:
        """Mark the ids whose digest, as `digests` gives it, is among these."""
        if not digests:
            return np.zeros(len(self), bool)
        return np.array([digest in digests for digest in self.digests()], bool)

    def too_long(self) -> Mask:
        """Mark the ids that Postgres could not index."""
        if self.type_name == BIGINT:
            return np.zeros(len(self), bool)
        return np.asarray(pc.binary_length(self.values).to_numpy() > LONGEST_ID)

    def texts(self) -> list[str]:
        return [str(value) for value in self.values.to_pylist()]

    def take(self, positions: Positions) -> Self:
        return type(self)(self.type_name, self.values.take(positions))

    @cached_property
    def order(self) -> Positions:
        """Give the positions that sort the ids. Only bigint sorts as a number, and all other types sort as text."""
        return np.asarray(pc.sort_indices(self._canonical), np.int64)

    def positions(self, wanted: "Ids") -> Positions:
        """Give the position of each wanted id, or -1."""
        return np.array(pc.index_in(wanted._canonical, self._canonical).fill_null(-1), np.int32)

    def distinct(self) -> Self:
        """Keep the first of each id."""
        return self.take(np.unique(self.positions(self)))

    def including(self, more: "Ids") -> Self:
        """Append the ids that are new. No id moves."""
        new = more.take(np.flatnonzero(self.positions(more) < 0))
        return type(self)(self.type_name, pa.concat_arrays([self.values, new.distinct().values]))
