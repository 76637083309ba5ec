"""The nightly measure: hide a fifth of some users' items, and see whether each model finds them again.

It compares tonight's model with last night's. It is no forecast of what users will do next.
"""

from dataclasses import dataclass

import numpy as np

from ease_pipeline.errors import PrecisionError, TooLargeError
from ease_pipeline.interactions.matrix import Interactions
from ease_pipeline.models.baselines import fit_item_knn
from ease_pipeline.models.exact_model import ExactEase
from ease_pipeline.models.hashing import pair_keys
from ease_pipeline.models.matrices import (
    Array,
    Matrix,
    column_sums,
    entry_rows,
    from_entries,
    keep_entries,
    row_sizes,
    stacked,
    with_values,
    without,
)
from ease_pipeline.models.ranking import Model, Ranking, best_columns
from ease_pipeline.models.sparse_solver import SparseEase, fit_sparse
from ease_pipeline.models.woodbury import SMALLEST_PIVOT
from ease_pipeline.models.workers import Workers
from ease_pipeline.settings import ModelSettings
from ease_pipeline.validation.fitting import KINDS, fit_kind
from ease_pipeline.validation.metrics import CUTOFF, Measured, measure
from ease_pipeline.validation.splits import lowest_keys

SAMPLED_USERS = 1000
HIDDEN_SHARE = 0.2
SCORES_AT_ONCE = 25_000_000


@dataclass(frozen=True)
class Sample:
    users: Array
    visible: Matrix
    hidden: Matrix
    blocked: Matrix


def draw_sample(data: Interactions) -> Sample:
    """Users and hidden items are picked by hashes of their ids, so that nights differ only as the data does."""
    candidates = row_sizes(data.training) >= 2
    candidates[len(data.users) :] &= not candidates[: len(data.users)].any()  # guests, only for want of users
    users = lowest_keys(data.row_keys, candidates, SAMPLED_USERS)
    history = data.matrix[users]
    rows = entry_rows(history)
    order = np.lexsort((pair_keys(data.row_keys[users][rows], data.items.keys[history.indices]), rows))
    hide = np.empty(history.nnz, bool)
    hide[order] = np.arange(history.nnz) - history.indptr[rows] < np.ceil(HIDDEN_SHARE * row_sizes(history))[rows]
    hidden = keep_entries(history, hide)
    seen = data.seen[users]
    return Sample(users, keep_entries(history, ~hide), hidden, without(with_values(seen, seen.data + 1), hidden))


def scores_without_user(model: ExactEase, trained_on: Matrix, queries: Matrix) -> tuple[Array, Array]:
    """Each query's scores under the exact model that never saw that row x, and which rows that could be done for.

    That model's inverse is P + (Px)(Px)ᵀ / (1 − xᵀPx), so no second fit is needed.
    """
    both = stacked([trained_on, queries])
    through_inverse = model.scores(both)
    through_inverse[entry_rows(both), both.indices] -= both.data
    through_inverse *= -model.inverse_diagonal.astype(np.float32)
    own, asked = np.split(through_inverse, 2)

    def dot(rows: Matrix) -> Array:
        return np.bincount(entry_rows(rows), rows.data * own[entry_rows(rows), rows.indices], len(own))

    pivots = 1 - dot(trained_on)
    usable = pivots >= SMALLEST_PIVOT
    pivots[~usable] = 1
    asked += own * (dot(queries) / pivots).astype(np.float32)[:, None]
    own *= own / pivots.astype(np.float32)[:, None]
    own += model.inverse_diagonal.astype(np.float32)
    asked /= -own
    asked[entry_rows(queries), queries.indices] += queries.data
    return asked, usable


def _exact_lists(model: ExactEase, data: Interactions, sample: Sample) -> tuple[Array, Array]:
    step = max(1, SCORES_AT_ONCE // model.item_count)
    lists, usable = [], []
    for start in range(0, len(sample.users), step):
        part = slice(start, start + step)
        scores, fine = scores_without_user(model, data.training[sample.users[part]], sample.visible[part])
        lists.append(best_columns(scores, sample.blocked[part], CUTOFF).items)
        usable.append(fine)
    return np.vstack(lists), np.concatenate(usable)


def measure_holdout(
    model: Model, data: Interactions, regularization: float, settings: ModelSettings, workers: Workers
) -> dict[str, Measured]:
    """Plain scores, for every kind of model. Empty if no user has two items."""
    sample = draw_sample(data)
    if not len(sample.users):
        return {}
    hidden = from_entries(sample.users[entry_rows(sample.hidden)], sample.hidden.indices, None, data.matrix.shape)
    rest = without(data.training, hidden)
    lists, usable = {}, np.ones(len(sample.users), bool)
    if isinstance(model, ExactEase):
        found, fine = _exact_lists(model, data, sample)
        if fine.any():
            lists["ease"], usable = found, fine
    for kind in (kind for kind in KINDS if kind not in lists):
        try:
            if kind == "item-knn":
                other: Model = fit_item_knn(
                    rest, settings.neighbors, settings.shrinkage, column_sums(sample.visible) > 0
                )
            elif kind == "ease" and isinstance(model, SparseEase):
                other = fit_sparse(rest, regularization, model.shape, workers)  # the plan left room for it
            else:
                other = fit_kind(kind, rest, regularization, settings, workers)
        except (TooLargeError, PrecisionError):
            continue  # a model that cannot be fitted a second time goes unmeasured
        lists[kind] = other.rank(sample.visible, sample.blocked, Ranking.plain(len(data.items), CUTOFF)).items
        del other
    popularity = data.item_users / len(data.row_keys)
    return {kind: measure(items[usable], sample.hidden[usable], popularity) for kind, items in lists.items()}
