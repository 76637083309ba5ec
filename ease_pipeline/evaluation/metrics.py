"""Ranking metrics with binary relevance, as trec_eval defines them, and their bootstrap intervals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ease_pipeline.compute.matrices import Matrix, from_lists, is_stored, row_sizes
from ease_pipeline.core.arrays import Array, ItemTotals, ListItems, UserValues

CUTOFF = 10
NDCG = f"ndcg@{CUTOFF}"
RESAMPLES = 200
CLEAR = 2.0  # standard errors
DISCOUNTS = 1 / np.log2(np.arange(2, CUTOFF + 2))


@dataclass(frozen=True)
class Measured:
    values: dict[str, float]
    intervals: dict[str, tuple[float, float]]  # 95%
    ndcg_by_user: UserValues


def _ndcg(hits: Array, relevant: Array) -> Array:
    return np.asarray((hits * DISCOUNTS).sum(axis=1) / np.cumsum(DISCOUNTS)[np.minimum(relevant, CUTOFF) - 1])


def ndcg(items: ListItems, truth: Matrix) -> UserValues:
    return _ndcg(is_stored(items, truth), row_sizes(truth))


def standard_error(values: UserValues) -> float:
    return float(values.std(ddof=1) / np.sqrt(len(values))) if len(values) > 1 else 0.0


def measure(items: ListItems, truth: Matrix, popularity: ItemTotals) -> Measured:
    """`items` holds each user's top ten, and every user has something in `truth`.

    `popularity` is each item's share of all users; its mean over the lists is their popularity bias.
    """
    hits, relevant, ranks = is_stored(items, truth), row_sizes(truth), np.arange(1, CUTOFF + 1)
    listed = items >= 0
    by_user = {
        "ndcg": _ndcg(hits, relevant),
        "recall": hits.sum(axis=1) / relevant,
        "precision": hits.sum(axis=1) / CUTOFF,
        "map": (hits * hits.cumsum(axis=1) / ranks).sum(axis=1) / relevant,
        "mrr": (hits / ranks).max(axis=1),
        "hit_rate": hits.any(axis=1),
        "popularity_bias": (popularity[items] * listed).sum(axis=1) / np.maximum(listed.sum(axis=1), 1),
    }
    users = len(items)
    draws = np.random.default_rng(0).multinomial(users, np.full(users, 1 / users), RESAMPLES).astype(np.float32)
    values = {name: float(np.mean(each)) for name, each in by_user.items()}
    resampled = {name: draws @ each.astype(np.float64) / users for name, each in by_user.items()}

    shown, columns = np.unique(items[listed], return_inverse=True)
    compact = np.full(items.shape, -1)
    compact[listed] = columns
    reached = np.count_nonzero(draws @ from_lists(compact, listed.astype(np.float32), len(shown)), axis=1)
    values["coverage"] = len(shown) / len(popularity)
    # A resample repeats users and so reaches fewer items: only its spread is used.
    resampled["coverage"] = np.clip((reached - reached.mean() + len(shown)) / len(popularity), 0, 1)

    bounds = {name: np.quantile(each, [0.025, 0.975]) for name, each in resampled.items()}
    return Measured(
        {f"{name}@{CUTOFF}": value for name, value in values.items()},
        {f"{name}@{CUTOFF}": (float(low), float(high)) for name, (low, high) in bounds.items()},
        by_user["ndcg"],
    )


def values_and_intervals(
    models: Mapping[str, Measured],
) -> tuple[dict[str, dict[str, float]], dict[str, dict[str, tuple[float, float]]]]:
    """As versions and `--json` hold them: by model, and then by metric."""
    return {name: each.values for name, each in models.items()}, {name: each.intervals for name, each in models.items()}


def measure_together(parts: Sequence[tuple[ListItems, Matrix, ItemTotals]]) -> Measured:
    """The arguments of `measure` for several slices. Each pair of a user and a slice counts once."""
    lists, truths, shares = zip(*parts, strict=True)
    offsets = np.cumsum([0, *map(len, shares)], dtype=np.int32)
    items = np.vstack([np.where(each >= 0, each + at, each) for each, at in zip(lists, offsets, strict=False)])
    return measure(items, sparse.block_diag(truths, format="csr"), np.concatenate(shares))


def against_trending(own: UserValues, trending: UserValues) -> str:
    """In words, from the NDCG of the same users."""
    gain, figures = own - trending, f"NDCG@10 {own.mean():.3f} against {trending.mean():.3f}"
    figures += f", a difference of {gain.mean():+.3f} ± {CLEAR * standard_error(gain):.3f}"
    if gain.mean() > CLEAR * standard_error(gain):
        return f"Personal lists are better than trending items ({figures})."
    how = "worse than" if -gain.mean() > CLEAR * standard_error(gain) else "no better than"
    return f"Personal lists are {how} trending items, as far as this data can tell ({figures})."
