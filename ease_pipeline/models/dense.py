"""Exact EASE in one items × items buffer: W_ij = −P_ij / P_jj, with P = (RᵀR + λI)⁻¹."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import numpy.typing as npt

from ease_pipeline.models import cholesky
from ease_pipeline.models.gram import mirror, upper_gram
from ease_pipeline.models.kernels import kernel
from ease_pipeline.models.matrices import Array, Matrix
from ease_pipeline.models.panels import PanelModel

TRANSPOSE_TILE = 64


@kernel
def gather_panel(source: Array, rows: Array, scale: Array, panel: Array) -> None:
    """Set panel[:, lane] = scale[lane] · source[rows[lane]]."""
    for top in range(0, len(panel), TRANSPOSE_TILE):
        tile = panel[top : top + TRANSPOSE_TILE]
        for lane in range(len(rows)):
            piece, factor = source[rows[lane], top : top + TRANSPOSE_TILE], scale[lane]
            for at in range(len(piece)):
                tile[at, lane] = factor * piece[at]


@dataclass(frozen=True, eq=False)
class DenseEase(PanelModel):
    layout = "dense"

    by_column: Array  # Wᵀ, so that each column of W is contiguous
    inverse_diagonal: Array

    @classmethod
    def fit(cls, matrix: Matrix, regularization: float, dtype: npt.DTypeLike = np.float32) -> Self:
        buffer = upper_gram(matrix, regularization, dtype)
        cholesky.invert(buffer.T)
        return cls.from_inverse(buffer)

    @classmethod
    def from_inverse(cls, buffer: Array) -> Self:
        """Turn P, given as an upper triangle, into Wᵀ in the same memory."""
        diagonal = buffer.diagonal().astype(np.float64)
        with np.errstate(divide="ignore", over="ignore"):  # a broken inverse is for the checks to report
            mirror(buffer, -1 / diagonal)
        np.fill_diagonal(buffer, 0)
        return cls(buffer if buffer.dtype == np.float32 else _narrow_in_place(buffer), diagonal)

    @property
    def item_count(self) -> int:
        return len(self.by_column)

    def fill_panel(self, items: Array, scale: Array, panel: Array) -> None:
        gather_panel(self.by_column, items, scale, panel)

    def columns(self, items: Array) -> Array:
        return np.asarray(self.by_column[items])

    def to_arrays(self) -> dict[str, Array]:
        return {"by_column": self.by_column, "inverse_diagonal": self.inverse_diagonal}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        return cls(arrays["by_column"], arrays["inverse_diagonal"])


def _narrow_in_place(wide: Array) -> Array:
    narrow = wide.reshape(-1).view(np.float32)[: wide.size].reshape(wide.shape)
    for row in range(len(wide)):
        narrow[row] = wide[row].astype(np.float32)
    return narrow
