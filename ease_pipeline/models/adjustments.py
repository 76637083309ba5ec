"""What time adds to the textbook scores. All three act when scoring, so they cost no inversion.

score(u, j) = trend_j · Σ_i recency_ui · R_ui · W_ij + blend · (a typical best score) · recent_j / max(recent)
"""

from dataclasses import dataclass, replace

import numpy as np

from ease_pipeline.models.matrices import Array, Matrix, column_sums, row_minimums, row_sizes, with_values

OLDEST_WEIGHT = 0.05  # old history fades, but never to nothing
TREND_SMOOTHING = 25.0  # in users: an item with fewer is taken to trend much as the average one does


@dataclass(frozen=True)
class Choices:
    """All that tuning decides. Half-lives are in days."""

    regularization: float
    recency_half_life: float | None = None
    trend: float = 0.0
    trend_half_life: float | None = None
    blend: float = 0.0

    def __str__(self) -> str:
        recency = f"recency half-life {self.recency_half_life:g} days" if self.recency_half_life else "no recency"
        window = (
            f" (half-life {self.trend_half_life:g} days)" if self.trend_half_life and self.trend + self.blend else ""
        )
        return f"λ {self.regularization:g}, {recency}, trend {self.trend:g}, blend {self.blend:g}{window}"

    def plain(self) -> "Choices":
        return replace(self, recency_half_life=None, trend=0.0, blend=0.0)


def recency_weighted(matrix: Matrix, ages: Array | None, half_life: float | None) -> Matrix:
    """Age counts back from each user's own latest item, so someone who was away keeps their taste."""
    if ages is None or half_life is None:
        return matrix
    sizes = row_sizes(matrix)
    latest = np.repeat(row_minimums(matrix, ages), sizes[sizes > 0])
    weights = OLDEST_WEIGHT + (1 - OLDEST_WEIGHT) * np.exp2((latest - ages) / np.float32(half_life))
    return with_values(matrix, matrix.data * weights)


def recent_users(matrix: Matrix, ages: Array | None, half_life: float | None) -> Array:
    """Each item's users, every one counting half as much for each half-life since they last had it."""
    if ages is None or half_life is None:
        return column_sums(matrix)
    return column_sums(matrix, np.exp2(np.maximum(-ages / np.float32(half_life), -100)))


def trend_factors(recent: Array, total: Array, strength: float) -> Array:
    """An item's recent share of its own users, over the average item's, to a power."""
    average = recent.sum() / total.sum()
    return np.asarray(((recent / average + TREND_SMOOTHING) / (total + TREND_SMOOTHING)) ** strength, np.float32)


def blend_bias(recent: Array, best_scores: Array, blend: float) -> Array:
    """Measured against users' best scores, so that `blend` means the same for any model and any scale of R."""
    useful = best_scores[best_scores > 0]
    typical = float(np.median(useful)) if len(useful) else 1.0
    return np.asarray(blend * typical * recent / recent.max(), np.float32)
