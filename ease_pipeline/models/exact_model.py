"""What the two exact forms of EASE have in common."""

from abc import abstractmethod

import numpy as np

from ease_pipeline.models.kernels import in_threads
from ease_pipeline.models.matrices import Array, Matrix
from ease_pipeline.models.panels import panel_groups
from ease_pipeline.models.ranking import Model


class ExactEase(Model):
    inverse_diagonal: Array  # diag(P), float64. With it, P = (I − W) · diag(P).

    @abstractmethod
    def columns(self, items: Array) -> Array:
        """W[:, items]ᵀ, for a few items."""

    @abstractmethod
    def diagonal(self) -> Array:
        """diag(W), as the scores use it."""

    @abstractmethod
    def weigh(self, vectors: Array) -> Array:
        """Wᵀ · vectors, in float64, for a few vectors."""

    @abstractmethod
    def largest_parts(self, history: Matrix, items: Array, users: Array, lanes: Array) -> Array:
        """For each pair of a user and items[lane], the history item with the largest part, or -1."""

    @property
    def item_count(self) -> int:
        return len(self.inverse_diagonal)

    def parts(self, history: Matrix, item: int) -> Array:
        return np.asarray(history.data * self.columns(np.array([item], np.int32))[0, history.indices])

    def reasons(self, history: Matrix, items: Array) -> Array:
        # Taken by recommended item, so that each column of W is fetched once.
        slots = np.argsort(items, axis=None, kind="stable")
        wanted = items.ravel()[slots]
        reasons = np.full(items.size, -1, np.int32)

        def explain(group: Array) -> None:
            first, last = np.searchsorted(wanted, np.array([group[0], group[-1] + 1], wanted.dtype))
            users, lanes = slots[first:last] // items.shape[1], np.searchsorted(group, wanted[first:last])
            reasons[slots[first:last]] = self.largest_parts(history, group, users, lanes)

        in_threads(explain, panel_groups(np.unique(wanted[wanted >= 0])))
        return reasons.reshape(items.shape)
