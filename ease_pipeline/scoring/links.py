"""Links are the sparse part of a score: what a user's items add to others, beside W."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from ease_pipeline.compute.matrices import Matrix, keep_entries, resized, stacked, values_at, with_values
from ease_pipeline.core.arrays import Array, EntryValues, ListItems, Positions
from ease_pipeline.models.sparse_weights import SparseWeights
from ease_pipeline.scoring.signal import AGAIN


@dataclass(frozen=True, eq=False)
class Links:
    """This holds all links as one product.

    Each takes as many columns of the left factor, and rows of `matrix`, as R has items.
    """

    names: list[str]
    matrix: Matrix

    @classmethod
    def of(cls, links: dict[str, Matrix], width: int) -> Self:
        return cls(list(links), stacked([resized(link, columns=width) for link in links.values()]))

    def starts(self, history: Matrix, weights: list[EntryValues]) -> Matrix:
        """Make the left factor of the product. `weights` has each link's value for each entry of `history`."""
        parts = [keep_entries(with_values(history, values.astype(np.float32)), values != 0) for values in weights]
        return sparse.hstack(parts, format="csr")

    def strongest(self, starts: Matrix, items: ListItems) -> ListItems:
        """Find, for each of users' `items`, the other item of theirs that adds most through one link, or -1."""
        size = self.matrix.shape[0] // len(self.names)
        is_other = np.array([name != AGAIN for name in self.names])[starts.indices // size]
        found = SparseWeights(self.matrix).reasons(keep_entries(starts, is_other), items)
        return np.where(found >= 0, found % np.int32(size), found)

    def parts(self, starts: Matrix, rows: Positions, sources: Positions, targets: Positions) -> Array:
        """Give, for each link and each triple of a row, a source and a target, what the source adds to the target."""
        offsets = range(0, self.matrix.shape[0], self.matrix.shape[0] // len(self.names))
        return np.array(
            [values_at(starts, rows, sources + at) * values_at(self.matrix, sources + at, targets) for at in offsets]
        )
