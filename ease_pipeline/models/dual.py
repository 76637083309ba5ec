"""Exact EASE through the users × users form, for catalogues far larger than their audience. W is never built.

With K = (RRᵀ + λI)⁻¹ and S = RᵀKR, P = (I − S) / λ, so W_ij = S_ij / (1 − S_jj).
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ease_pipeline.models import cholesky
from ease_pipeline.models.gram import mirror, upper_gram
from ease_pipeline.models.kernels import in_threads
from ease_pipeline.models.matrices import Array, Matrix, from_named_parts, named_parts, rows_of, transposed
from ease_pipeline.models.panels import PanelModel, multiply_panel, new_panel, panel_groups


@dataclass(frozen=True, eq=False)
class DualEase(PanelModel):
    layout = "dual"

    user_inverse: Array  # K, float64: 1 − S_jj loses digits for a popular item
    by_item: Matrix  # Rᵀ
    inverse_diagonal: Array
    regularization: float

    @classmethod
    def fit(cls, matrix: Matrix, regularization: float) -> Self:
        by_item = transposed(matrix)
        inverse = upper_gram(by_item, regularization, np.float64)
        cholesky.invert(inverse.T)
        mirror(inverse)

        def explained(items: Array) -> Array:
            rows = by_item[items]
            return np.asarray(rows.multiply(rows @ inverse).sum(axis=1))

        diagonal = np.concatenate(in_threads(explained, panel_groups(np.arange(matrix.shape[1]))))
        return cls(inverse, by_item, (1 - diagonal) / regularization, regularization)

    @cached_property
    def item_count(self) -> int:
        return int(self.by_item.shape[0])

    def fill_panel(self, items: Array, scale: Array, panel: Array) -> None:
        through_users = new_panel(len(self.user_inverse))
        factors = scale / (self.regularization * self.inverse_diagonal[items])
        through_users[:, : len(items)] = (self.by_item[items] @ self.user_inverse).T * factors
        multiply_panel(through_users, rows_of(self.by_item), panel, 0, self.item_count)
        panel[items, np.arange(len(items))] = 0

    def columns(self, items: Array) -> Array:
        panel = new_panel(self.item_count)
        self.fill_panel(items, np.ones(len(items), np.float32), panel)
        return np.ascontiguousarray(panel[:, : len(items)].T)

    def to_arrays(self) -> dict[str, Array]:
        return named_parts("by_item", self.by_item) | {
            "user_inverse": self.user_inverse,
            "inverse_diagonal": self.inverse_diagonal,
            "regularization": np.array([self.regularization]),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        by_item = from_named_parts("by_item", arrays)
        return cls(arrays["user_inverse"], by_item, arrays["inverse_diagonal"], float(arrays["regularization"][0]))
