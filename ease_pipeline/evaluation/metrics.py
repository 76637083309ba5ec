"""This module computes ranking metrics with binary relevance, as trec_eval defines them, and their
bootstrap intervals.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import BaseModel
from scipy import sparse

from ease_pipeline.compute.matrices import Matrix, from_lists, is_stored, row_sizes
from ease_pipeline.core.arrays import Array, ItemTotals, ListItems, UserValues

CUTOFF = 10
NDCG = f"ndcg@{CUTOFF}"
RESAMPLES = 200
CLEAR = 2.0  # A difference of this many standard errors is taken for real.
DISCOUNTS = 1 / np.log2(np.arange(2, CUTOFF + 2))


@dataclass(frozen=True)
class Measured:
    values: dict[str, float]
    intervals: dict[str, tuple[float, float]]  # 95%
    ndcg_by_user: UserValues


def ndcg_of_hits(hits: Array, relevant: Array) -> Array:
    return np.asarray((hits * DISCOUNTS).sum(axis=1) / np.cumsum(DISCOUNTS)[np.minimum(relevant, CUTOFF) - 1])


def ndcg(items: ListItems, truth: Matrix) -> UserValues:
    return ndcg_of_hits(is_stored(items, truth), row_sizes(truth))


def standard_error(values: UserValues) -> float:
    return float(values.std(ddof=1) / np.sqrt(len(values))) if len(values) > 1 else 0.0


def measure(items: ListItems, truth: Matrix, popularity: ItemTotals) -> Measured:
    """Measure top tens, one in each row of `items`. Every user must have something in `truth`.

    `popularity` is each item's share of all users. Its mean over the lists is their popularity bias.
    """
    hits, relevant, ranks = is_stored(items, truth), row_sizes(truth), np.arange(1, CUTOFF + 1)
    listed = items >= 0
    by_user = {
        "ndcg": ndcg_of_hits(hits, relevant),
        "recall": hits.sum(axis=1) / relevant,
        "precision": hits.sum(axis=1) / CUTOFF,
        "map": (hits * hits.cumsum(axis=1) / ranks).sum(axis=1) / relevant,
        "mrr": (hits / ranks).max(axis=1),
        "hit_rate": hits.any(axis=1),
        "popularity_bias": (popularity[items] * listed).sum(axis=1) / np.maximum(listed.sum(axis=1), 1),
    }
    users = len(items)
    draws = np.random.default_rng(0).multinomial(users, np.full(users, 1 / users), RESAMPLES).astype(np.float32)
    values = {name: float(np.mean(values_by_user)) for name, values_by_user in by_user.items()}
    resampled = {name: draws @ values_by_user.astype(np.float64) / users for name, values_by_user in by_user.items()}

    shown, columns = np.unique(items[listed], return_inverse=True)
    compact = np.full(items.shape, -1)
    compact[listed] = columns
    reached = np.count_nonzero(draws @ from_lists(compact, listed.astype(np.float32), len(shown)), axis=1)
    values["coverage"] = len(shown) / len(popularity)
    # A resample repeats users and so reaches fewer items: only its spread is used.
    resampled["coverage"] = np.clip((reached - reached.mean() + len(shown)) / len(popularity), 0, 1)

    bounds = {name: np.quantile(means, [0.025, 0.975]) for name, means in resampled.items()}
    return Measured(
        {f"{name}@{CUTOFF}": value for name, value in values.items()},
        {f"{name}@{CUTOFF}": (float(low), float(high)) for name, (low, high) in bounds.items()},
        by_user["ndcg"],
    )


def values_and_intervals(
    models: Mapping[str, Measured],
) -> tuple[dict[str, dict[str, float]], dict[str, dict[str, tuple[float, float]]]]:
    """Arrange measures as versions and `--json` hold them: by model, and then by metric."""
    return {name: measured.values for name, measured in models.items()}, {
        name: measured.intervals for name, measured in models.items()
    }


def measure_together(parts: Sequence[tuple[ListItems, Matrix, ItemTotals]]) -> Measured:
    """Measure several slices as one, given the arguments of `measure` for each.

    Each pair of a user and a slice counts once.
    """
    lists, truths, shares = zip(*parts, strict=True)
    offsets = np.cumsum([0, *map(len, shares)], dtype=np.int32)
    items = np.vstack(
        [np.where(fold_items >= 0, fold_items + at, fold_items) for fold_items, at in zip(lists, offsets, strict=False)]
    )
    return measure(items, sparse.block_diag(truths, format="csr"), np.concatenate(shares))


class AgainstTrending(BaseModel):
    """This says how personal lists did beside trending items, by the NDCG of the same users."""

    users: int
    ndcg: float
    ndcg_margin: float
    trending: float
    difference: float
    margin: float  # A difference within it may be chance.
    coverage: float | None = None  # the share of the items that are in any top ten

    @classmethod
    def of(cls, own: UserValues, trending: UserValues) -> Self:
        return cls(
            users=len(own),
            ndcg=own.mean(),
            ndcg_margin=CLEAR * standard_error(own),
            trending=trending.mean(),
            difference=(own - trending).mean(),
            margin=CLEAR * standard_error(own - trending),
        )

    def __str__(self) -> str:
        figures = f"NDCG@10 {self.ndcg:.3f} against {self.trending:.3f}"
        figures += f", a difference of {self.difference:+.3f} ± {self.margin:.3f}"
        shown = "" if self.coverage is None else f" The top tens show {self.coverage:.1%} of the items."
        if self.difference > self.margin:
            return f"Personal lists are better than trending items ({figures}).{shown}"
        how = "worse than" if -self.difference > self.margin else "no better than"
        return f"Personal lists are {how} trending items, as far as this data can tell ({figures}).{shown}"
