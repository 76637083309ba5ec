"""This module computes ranking metrics, and their bootstrap intervals.

Relevance is binary, and the metrics are defined as in trec_eval.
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
INTERVAL = (0.025, 0.975)  # These quantiles of the resamples bound a 95% interval.
CLEAR = 2.0  # A difference of this many standard errors is taken for real.
DISCOUNTS = 1 / np.log2(np.arange(2, CUTOFF + 2))


@dataclass(frozen=True)
class Measured:
    """These are the measures of one model.

    Attributes:
        values: Each metric's value, under a name such as "ndcg@10".
        intervals: The low and the high end of each metric's 95% interval, under the same names.
        ndcg_by_user: Each user's own NDCG, by which two models can be compared user by user.
    """

    values: dict[str, float]
    intervals: dict[str, tuple[float, float]]
    ndcg_by_user: UserValues


def ndcg_of_hits(hits: Array, relevant: Array) -> Array:
    """Give the NDCG of each list.

    Args:
        hits: Whether each entry is relevant, in the shape (users, CUTOFF).
        relevant: How many items are relevant for each user, listed or not. It must be at least 1.
    """
    ideal = np.cumsum(DISCOUNTS)[np.minimum(relevant, CUTOFF) - 1]
    return np.asarray((hits * DISCOUNTS).sum(axis=1) / ideal)


def ndcg(items: ListItems, truth: Matrix) -> UserValues:
    """Give the NDCG of each top ten. `truth` has a row for each, with an entry for every relevant item."""
    return ndcg_of_hits(is_stored(items, truth), row_sizes(truth))


def standard_error(values: UserValues) -> float:
    """Give the standard error of the values' mean, or 0 if there are fewer than two."""
    return float(values.std(ddof=1) / np.sqrt(len(values))) if len(values) > 1 else 0.0


def measure(items: ListItems, truth: Matrix, popularity: ItemTotals) -> Measured:
    """Measure top tens.

    Args:
        items: One top ten in each row.
        truth: A row for each list, with an entry for every relevant item. No row may be empty.
        popularity: Each item's share of all users. Its mean over the lists is their popularity bias.
    """
    hits = is_stored(items, truth)
    relevant = row_sizes(truth)
    ranks = np.arange(1, CUTOFF + 1)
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
    # Each row of the draws is one resample, and says how often it holds each user.
    draws = np.random.default_rng(0).multinomial(users, np.full(users, 1 / users), RESAMPLES).astype(np.float32)
    values = {name: float(np.mean(values_by_user)) for name, values_by_user in by_user.items()}
    resampled = {name: draws @ values_by_user.astype(np.float64) / users for name, values_by_user in by_user.items()}

    shown, columns = np.unique(items[listed], return_inverse=True)
    among_shown = np.full(items.shape, -1)
    among_shown[listed] = columns
    shown_by_user = from_lists(among_shown, listed.astype(np.float32), len(shown))
    reached = np.count_nonzero(draws @ shown_by_user, axis=1)
    values["coverage"] = len(shown) / len(popularity)
    # A resample repeats users and so reaches fewer items: only its spread is used.
    resampled["coverage"] = np.clip((reached - reached.mean() + len(shown)) / len(popularity), 0, 1)

    intervals = {}
    for name, means in resampled.items():
        low, high = np.quantile(means, INTERVAL)
        intervals[f"{name}@{CUTOFF}"] = (float(low), float(high))
    return Measured(
        values={f"{name}@{CUTOFF}": value for name, value in values.items()},
        intervals=intervals,
        ndcg_by_user=by_user["ndcg"],
    )


def values_and_intervals(
    models: Mapping[str, Measured],
) -> tuple[dict[str, dict[str, float]], dict[str, dict[str, tuple[float, float]]]]:
    """Arrange measures as versions and `--json` hold them: by model, and then by metric."""
    values = {name: measured.values for name, measured in models.items()}
    intervals = {name: measured.intervals for name, measured in models.items()}
    return values, intervals


def measure_together(parts: Sequence[tuple[ListItems, Matrix, ItemTotals]]) -> Measured:
    """Measure several slices as one, given the arguments of `measure` for each.

    Each pair of a user and a slice counts once.
    """
    lists, truths, shares = zip(*parts, strict=True)
    # Each slice numbers its own items, so its numbers are moved past those of the slices before it.
    offsets = np.cumsum([0, *map(len, shares[:-1])], dtype=np.int32)
    moved = [np.where(items >= 0, items + offset, items) for items, offset in zip(lists, offsets, strict=True)]
    return measure(np.vstack(moved), sparse.block_diag(truths, format="csr"), np.concatenate(shares))


class AgainstTrending(BaseModel):
    """This says how personal lists did beside trending items, by the NDCG of the same users.

    Attributes:
        users: How many users were judged.
        ndcg: The mean NDCG of the personal lists.
        ndcg_margin: How far that mean may be off by chance.
        trending: The mean NDCG of trending items.
        difference: By how much the personal lists lead.
        margin: A difference within this may be chance.
        coverage: The share of the items that are in any top ten, or None if that was not measured.
        without_reminders: The mean NDCG of the personal lists if they hold no reminder. None if no sign counts.
    """

    users: int
    ndcg: float
    ndcg_margin: float
    trending: float
    difference: float
    margin: float
    coverage: float | None = None
    without_reminders: float | None = None

    @classmethod
    def of(cls, own: UserValues, trending: UserValues, without_reminders: UserValues | None = None) -> Self:
        return cls(
            users=len(own),
            ndcg=own.mean(),
            ndcg_margin=CLEAR * standard_error(own),
            trending=trending.mean(),
            difference=(own - trending).mean(),
            margin=CLEAR * standard_error(own - trending),
            without_reminders=None if without_reminders is None else without_reminders.mean(),
        )

    def __str__(self) -> str:
        figures = f"NDCG@10 {self.ndcg:.3f} against {self.trending:.3f}"
        figures += f", a difference of {self.difference:+.3f} ± {self.margin:.3f}"
        shown = "" if self.coverage is None else f" The top tens show {self.coverage:.1%} of the items."
        if self.without_reminders is not None:
            shown += f" Without reminders the lists score {self.without_reminders:.3f}."
            shown += " Such scores flatter reminders, since some people would have come back anyway."
        if self.difference > self.margin:
            return f"Personal lists are better than trending items ({figures}).{shown}"
        how = "worse than" if -self.difference > self.margin else "no better than"
        return f"Personal lists are {how} trending items, as far as this data can tell ({figures}).{shown}"
