"""A sketch samples a set of ids by their hashes."""

from typing import Self

import numpy as np
from pydantic import BaseModel

from ease_pipeline.compute.hashing import pair_keys
from ease_pipeline.compute.matrices import row_sizes
from ease_pipeline.core.arrays import Keys
from ease_pipeline.data.dataset import Dataset

SKETCH_SIZE = 500


def short_keys(keys: Keys) -> list[int]:
    return list(keys.astype(np.uint32).tolist())


class Sketch(BaseModel):
    """This holds the members of a set whose hashes are lowest.

    Unlike a random sample, they can be looked for in a later set.
    """

    ceiling: int
    members: list[int]

    @classmethod
    def of(cls, keys: Keys) -> Self:
        lowest = np.partition(keys, SKETCH_SIZE - 1)[:SKETCH_SIZE] if len(keys) > SKETCH_SIZE else keys
        return cls(ceiling=int(lowest.max(initial=0)), members=sorted(short_keys(lowest)))

    def lost_from(self, keys: Keys) -> float:
        """Give the share of the members that are missing from a later set."""
        present = set(short_keys(keys[keys <= np.uint64(self.ceiling)]))
        return sum(member not in present for member in self.members) / max(len(self.members), 1)


def id_keys(data: Dataset) -> dict[str, Keys]:
    pairs = pair_keys(np.repeat(data.row_keys, row_sizes(data.matrix)), data.items.keys[data.matrix.indices])
    return {"item": data.items.keys, "user": data.row_keys[row_sizes(data.matrix) > 0], "pair": pairs}
