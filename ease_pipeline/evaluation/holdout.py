"""The nightly measure hides a fifth of some users' items, and sees whether each model finds them again.

It compares tonight's model with last night's. It is no forecast of what users will do next.
"""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from ease_pipeline.compute.hashing import pair_keys
from ease_pipeline.compute.matrices import (
    Matrix,
    column_sums,
    entry_rows,
    from_entries,
    keep_entries,
    resized,
    row_sizes,
    with_values,
    without,
)
from ease_pipeline.compute.topk.lists import Ranking, best_columns
from ease_pipeline.core.arrays import ListItems, Mask, Positions
from ease_pipeline.core.errors import PrecisionError, TooLargeError
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.evaluation.metrics import CUTOFF, Measured, measure
from ease_pipeline.models.kinds import KINDS, Fit, FitOptions
from ease_pipeline.models.model import SCORES_AT_ONCE, Hidden, Model

SAMPLED_USERS = 1000
HIDDEN_SHARE = 0.2


@dataclass(frozen=True)
class Sample:
    users: Positions
    visible: Matrix
    hidden: Matrix
    blocked: Matrix

    def hidden_in(self, data: Dataset) -> Hidden:
        entries = from_entries(self.users[entry_rows(self.hidden)], self.hidden.indices, None, data.matrix.shape)
        return Hidden(entries, column_sums(self.visible) > 0)


def draw_sample(data: Dataset) -> Sample:
    """Pick users and hidden items by hashes of their ids, so that nights differ only as the data does."""
    candidates = row_sizes(data.training) >= 2
    candidates[len(data.users) :] &= not candidates[: len(data.users)].any()  # guests, only for want of users
    users = data.sample(SAMPLED_USERS, candidates)
    history = data.matrix[users]
    rows = entry_rows(history)
    order = np.lexsort((pair_keys(data.row_keys[users][rows], data.items.keys[history.indices]), rows))
    hide = np.empty(history.nnz, bool)
    hide[order] = np.arange(history.nnz) - history.indptr[rows] < np.ceil(HIDDEN_SHARE * row_sizes(history))[rows]
    hidden = keep_entries(history, hide)
    seen = data.seen[users]
    return Sample(users, keep_entries(history, ~hide), hidden, without(with_values(seen, seen.data + 1), hidden))


def _lists_without_refit(
    model: Model, fitted: Matrix, sample: Sample, ranking: Ranking
) -> tuple[ListItems, Mask] | None:
    """Get the lists of a model that never saw the hidden items, without fitting one.

    Return them with the users for whom that worked.
    """
    step = max(1, SCORES_AT_ONCE // model.item_count)
    lists, usable = [], []
    for start in range(0, len(sample.users), step):
        part = slice(start, start + step)
        if (found := model.scores_without(fitted[sample.users[part]], sample.visible[part])) is None:
            return None
        lists.append(best_columns(found[0], sample.blocked[part], ranking).items)
        usable.append(found[1])
    return (np.vstack(lists), np.concatenate(usable)) if any(part.any() for part in usable) else None


def measure_holdout(own_kind: str, fit: Fit, fitted: Matrix, data: Dataset, options: FitOptions) -> dict[str, Measured]:
    """Measure each kind of model by its own scores, with no signal, if any user has two items.

    `fitted` holds the rows that `fit` came from.
    """
    sample, ranking = draw_sample(data), Ranking.plain(len(data.items), CUTOFF)
    if not len(sample.users):
        return {}
    hidden = sample.hidden_in(data)
    rest, options = without(data.training, hidden.entries), replace(options, history_items=hidden.history_items)
    lists, usable = {}, np.ones(len(sample.users), bool)
    if fit.without_hidden:
        lists[own_kind] = fit.without_hidden.rank(sample.visible, sample.blocked, ranking).items
    elif found := _lists_without_refit(fit.model, fitted, sample, ranking):
        lists[own_kind], usable = found
    for name in (name for name in KINDS if name not in lists):
        with suppress(TooLargeError, PrecisionError):  # A model that cannot be fitted again goes unmeasured.
            rows = without(fitted, resized(hidden.entries, fitted.shape[0])) if name == own_kind else rest
            lists[name] = KINDS[name].fit(rows, options).model.rank(sample.visible, sample.blocked, ranking).items
    return {name: measure(items[usable], sample.hidden[usable], data.item_shares) for name, items in lists.items()}
