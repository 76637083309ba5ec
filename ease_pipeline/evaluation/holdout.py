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
FEWEST_ITEMS = 2  # A user needs one item to hide, and one to find it by.


@dataclass(frozen=True)
class Sample:
    """These are the users whom the nightly measure judges. Each matrix has one row for each of them.

    Attributes:
        users: Their rows of R.
        visible: The part of their history that the models may see.
        hidden: The part that the models should find.
        blocked: What they have seen, apart from the hidden items.
    """

    users: Positions
    visible: Matrix
    hidden: Matrix
    blocked: Matrix

    def hidden_in(self, data: Dataset) -> Hidden:
        """Give the hidden entries at their places in all of R."""
        entries = from_entries(self.users[entry_rows(self.hidden)], self.hidden.indices, None, data.matrix.shape)
        return Hidden(entries, column_sums(self.visible) > 0)


def draw_sample(data: Dataset) -> Sample:
    """Pick users and hidden items by hashes of their ids, so that nights differ only as the data does."""
    candidates = row_sizes(data.training) >= FEWEST_ITEMS
    first_guest = len(data.users)
    if candidates[:first_guest].any():  # Guests are judged only where no user can be.
        candidates[first_guest:] = False
    users = data.sample(SAMPLED_USERS, candidates)
    history = data.matrix[users]

    # Each user's items are shuffled by their hashes, and the first few are hidden.
    rows = entry_rows(history)
    hashes = pair_keys(data.row_keys[users][rows], data.items.keys[history.indices])
    shuffled = np.lexsort((hashes, rows))
    places = np.arange(history.nnz) - history.indptr[rows]
    hidden_counts = np.ceil(HIDDEN_SHARE * row_sizes(history))
    is_hidden = np.empty(history.nnz, bool)
    is_hidden[shuffled] = places < hidden_counts[rows]
    hidden = keep_entries(history, is_hidden)

    seen = data.seen[users]
    seen = with_values(seen, seen.data + 1)  # A pair that was only seen may hold a 0, which `without` would drop.
    return Sample(users=users, visible=keep_entries(history, ~is_hidden), hidden=hidden, blocked=without(seen, hidden))


def _lists_without_refit(
    model: Model, fitted: Matrix, sample: Sample, ranking: Ranking
) -> tuple[ListItems, Mask] | None:
    """Get the lists of a model that never saw the hidden items, without fitting one.

    Return them with the users for whom that worked.
    """
    step = max(1, SCORES_AT_ONCE // model.item_count)
    lists = []
    usable = []
    for start in range(0, len(sample.users), step):
        part = slice(start, start + step)
        found = model.scores_without(fitted[sample.users[part]], sample.visible[part])
        if found is None:
            return None
        scores, has_worked = found
        lists.append(best_columns(scores, sample.blocked[part], ranking).items)
        usable.append(has_worked)
    is_usable = np.concatenate(usable)
    if not is_usable.any():
        return None
    return np.vstack(lists), is_usable


def measure_holdout(own_kind: str, fit: Fit, fitted: Matrix, data: Dataset, options: FitOptions) -> dict[str, Measured]:
    """Measure each kind of model by its own scores, with no signal. The result is empty if no user has two items.

    Args:
        own_kind: The name of the kind that was trained tonight.
        fit: Tonight's fit.
        fitted: The rows that `fit` came from, which may be weighted and hold words.
        data: Tonight's dataset.
        options: The options with which the other kinds are fitted.
    """
    sample = draw_sample(data)
    if not len(sample.users):
        return {}
    hidden = sample.hidden_in(data)
    ranking = Ranking.plain(len(data.items), CUTOFF)
    rest = without(data.training, hidden.entries)
    options = replace(options, history_items=hidden.history_items)

    lists = {}
    usable = np.ones(len(sample.users), bool)
    if fit.without_hidden:
        lists[own_kind] = fit.without_hidden.rank(sample.visible, sample.blocked, ranking).items
    elif found := _lists_without_refit(fit.model, fitted, sample, ranking):
        lists[own_kind], usable = found

    for name, kind in KINDS.items():
        if name in lists:
            continue
        with suppress(TooLargeError, PrecisionError):  # A model that cannot be fitted again goes unmeasured.
            rows = without(fitted, resized(hidden.entries, fitted.shape[0])) if name == own_kind else rest
            # The model gets no name, so that it is freed before the next one is fitted.
            lists[name] = kind.fit(rows, options).model.rank(sample.visible, sample.blocked, ranking).items
    return {name: measure(items[usable], sample.hidden[usable], data.item_shares) for name, items in lists.items()}
