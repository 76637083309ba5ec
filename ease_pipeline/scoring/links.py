"""Links are the sparse part of a score: what a user's items add to others, beside W."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from ease_pipeline.compute.matrices import Matrix, keep_entries, resized, stacked, values_at, with_values
from ease_pipeline.core.arrays import Array, EntryValues, ListItems, Positions
from ease_pipeline.models.sparse_weights import SparseWeights
from ease_pipeline.scoring.signal import AGAIN, VIEWED


@dataclass(frozen=True, eq=False)
class Links:
    """This holds all links as one product, whose left factor comes from `starts`.

    Each link takes as many columns of the left factor, and rows of `matrix`, as there are items, known or new.

    Attributes:
        names: The links' names, in the order in which they are stacked.
        matrix: The links, one below the other. It has a column for each item, known or new.
    """

    names: list[str]
    matrix: Matrix

    @classmethod
    def of(cls, links: dict[str, Matrix], width: int) -> Self:
        """Stack those links. `width` is the number of all items, known and new."""
        return cls(list(links), stacked([resized(link, width, width) for link in links.values()]))

    @property
    def _rows_in_link(self) -> int:
        return int(self.matrix.shape[0]) // len(self.names)

    def starts(self, history: Matrix, weights: list[EntryValues], further: dict[str, Matrix]) -> Matrix:
        """Make the left factor of the product.

        Args:
            history: Some users' rows of R.
            weights: Each link's value for each entry of `history`.
            further: For some links, by name, the values of further items.
        """
        parts = []
        for name, values in zip(self.names, weights, strict=True):
            own = keep_entries(with_values(history, values.astype(np.float32)), values != 0)
            part = resized(own, columns=self._rows_in_link)
            parts.append(part + further[name] if name in further else part)
        return sparse.hstack(parts, format="csr")

    def sources(self, starts: Matrix) -> Positions:
        """Give the item of each entry of the left factor."""
        return np.asarray(starts.indices % self._rows_in_link)

    def to_itself(self, name: str) -> Array:
        """Give what each item adds to itself through one link."""
        return np.asarray(self.matrix.diagonal(-self.names.index(name) * self._rows_in_link))

    def strongest(self, starts: Matrix, items: ListItems) -> ListItems:
        """Find, for each of users' `items`, the other item of theirs that adds most through one link, or -1."""
        size = self._rows_in_link
        leads_to_others = np.array([name not in (AGAIN, VIEWED) for name in self.names])
        is_other = leads_to_others[starts.indices // size]
        found = SparseWeights(self.matrix).reasons(keep_entries(starts, is_other), items)
        return np.where(found >= 0, found % np.int32(size), found)

    def parts(self, starts: Matrix, rows: Positions, sources: Positions, targets: Positions) -> Array:
        """Give what each source adds to its target through each link, in the shape (links, pairs).

        Args:
            starts: The left factor of the product.
            rows: For each pair, the user's row of `starts`.
            sources: For each pair, the item of the history.
            targets: For each pair, the item that is scored.
        """
        parts = []
        for offset in range(0, self.matrix.shape[0], self._rows_in_link):
            stacked_sources = sources + offset
            parts.append(values_at(starts, rows, stacked_sources) * values_at(self.matrix, stacked_sources, targets))
        return np.array(parts)
