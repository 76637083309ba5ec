"""This module picks the held-out rows that tuning judges by."""

from dataclasses import replace

import numpy as np

from ease_pipeline.compute.matrices import as_ones, column_sums, from_entries, row_sizes
from ease_pipeline.compute.overlap import in_two_threads
from ease_pipeline.core.settings import ModelSettings, Settings
from ease_pipeline.data.catalog import Catalog
from ease_pipeline.data.events import Events
from ease_pipeline.evaluation.splits import Fold, Split, make_fold, slices, split_rows

MOST_ITEMS, FEWEST_ITEMS = 5000, 2000
LONG_TAIL = 1 / 3  # of the rows, beyond the most popular items
WALK_STARTS, WALK_STEPS = 5, 8
MODELS_AT_ONCE = 10  # The folds' trials keep this many models in memory.
USERS_IN_TENTH = 2000
ENOUGH_USERS = {1: 4000, 2: 4000, 3: 300, 4: 300, 5: 0}  # After each number of tenths, this many users are enough.
SLICES, SLICES_OF_MANY_ROWS, MANY_ROWS = 8, 4, 3_000_000
USERS_IN_SLICES = 8000
SLICE_SHARES, FEWEST_SLICE_ROWS = (0.02, 0.07), 1000


def _most_items(settings: ModelSettings) -> int:
    if (limit := settings.memory_limit_bytes) is None:
        return MOST_ITEMS
    return int(np.clip(np.sqrt(limit / (4 * MODELS_AT_ONCE)), FEWEST_ITEMS, MOST_ITEMS))


def _most_popular(events: Events, split: Split, count: int) -> Split:
    """Narrow a big catalogue to the items that fill most lists, judged by the rows before the cutoff."""
    if len(events.items) <= count:
        return split
    item = events.item[split.before]
    share = np.bincount(item, minlength=len(events.items)) / max(len(item), 1)
    if split.cutoff is not None and events.seconds is not None:
        seconds = events.seconds[split.before]
        lately = item[seconds >= np.quantile(seconds[~np.isnan(seconds)], 0.9, overwrite_input=True)]
        share += np.bincount(lately, minlength=len(share)) / len(lately)
    order = events.items.order()
    chosen = np.zeros(len(share), bool)
    chosen[order[np.argsort(-share[order], kind="stable")[:count]]] = True
    is_chosen = chosen[events.item]
    return Split(split.before & is_chosen, split.after & is_chosen, split.cutoff)


def _neighborhood(events: Events, split: Split, count: int) -> Split:
    """Narrow a big catalogue to items that share users with each other, rare ones too, found by a random walk."""
    users, items = events.user[split.before] + len(events.guests), events.item[split.before]
    matrix = as_ones(from_entries(users, items, None, (len(events.user_keys), len(events.items))))
    sizes, totals = row_sizes(matrix).clip(1), column_sums(matrix)
    nearness = np.zeros(len(totals))
    nearness[np.argsort(np.where(totals > 0, events.items.keys, np.iinfo(np.uint64).max))[:WALK_STARTS]] = 1
    for _ in range(WALK_STEPS):
        nearness = matrix.T @ (matrix @ nearness / sizes) / totals.clip(1)
    is_chosen = np.isin(events.item, np.lexsort((events.items.keys, -nearness))[:count])
    return Split(split.before & is_chosen, split.after & is_chosen, split.cutoff)


def tenths(events: Events, settings: Settings, now: float, catalog: Catalog | None) -> list[Fold]:
    """Hold out whole tenths of the rows. They have many users, and W changes slowly, so they suit the choices of W."""
    folds, has_many_rows = list[Fold](), len(events) >= MANY_ROWS
    users = USERS_IN_TENTH * (2 if has_many_rows else 1)  # Fits are then dear, so one tenth serves for two.
    for step in range(max(ENOUGH_USERS)):
        whole, count = split_rows(events, step, seed=1), _most_items(settings.model)
        split = _most_popular(events, whole, count)
        # Rare items need other values than common ones. So where they hold many of the rows, some folds are theirs.
        if is_local := step % 2 == 1 and bool(split.before.sum() < (1 - LONG_TAIL) * whole.before.sum()):
            split = _neighborhood(events, whole, count)
        if fold := make_fold(events, split, settings, now, users, catalog):
            folds.append(replace(fold, is_local=is_local))
        if sum(len(fold.users) for fold in folds) >= ENOUGH_USERS.get(step + 1, np.inf):
            break
    return folds


def last_slices(events: Events, count: int) -> list[Split]:
    return slices(events, count, float(np.clip(FEWEST_SLICE_ROWS / len(events), *SLICE_SHARES)))


def narrow_fold(
    events: Events, split: Split, settings: Settings, now: float, users: int, catalog: Catalog | None
) -> Fold | None:
    return make_fold(events, _most_popular(events, split, _most_items(settings.model)), settings, now, users, catalog)


def tomorrows(events: Events, settings: Settings, now: float, catalog: Catalog | None) -> list[Fold]:
    """Hold out short slices near the end. Lists live for a day, so these suit the choices of the signals."""
    splits = last_slices(events, SLICES if len(events) < MANY_ROWS else SLICES_OF_MANY_ROWS)
    users = USERS_IN_SLICES // max(len(splits), 1)
    folds = in_two_threads(lambda split: narrow_fold(events, split, settings, now, users, catalog), splits)
    return list(filter(None, folds))
