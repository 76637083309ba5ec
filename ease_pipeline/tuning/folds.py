"""This module picks the held-out rows that tuning judges by."""

from dataclasses import replace
from functools import partial

import numpy as np

from ease_pipeline.compute.matrices import as_ones, column_sums, from_entries, row_sizes
from ease_pipeline.compute.overlap import in_two_threads
from ease_pipeline.core.settings import ModelSettings, Settings
from ease_pipeline.data.catalog import Catalog
from ease_pipeline.data.events import Events
from ease_pipeline.evaluation.splits import Fold, Split, make_fold, slices, split_rows

MOST_ITEMS, ENOUGH_ITEMS, FEWEST_ITEMS = 5000, 2500, 2000
CATALOG_SHARE = 1 / 8  # A fit takes the cube of its items, so all of tuning's then cost little beside the final one.
MOST_ROWS, ENOUGH_ROWS, ROWS_SHARE = 30_000_000, 2_000_000, 0.1  # Each fold holds its own R, baskets and habits.
LONG_TAIL = 1 / 3  # of the rows, beyond the most popular items
WALK_STARTS, WALK_STEPS = 5, 8
MODELS_AT_ONCE = 10  # The folds' trials keep this many models in memory.
USERS_IN_TENTHS = 4000
ENOUGH_USERS = (USERS_IN_TENTHS, USERS_IN_TENTHS, 300, 300, 0)  # After each tenth, this many users are enough.
SLICES, FEWEST_SLICES = 8, 4
USERS_IN_SLICE, USERS_IN_SLICES = 1500, 6000
SLICE_SHARES, FEWEST_SLICE_ROWS = (0.02, 0.07), 1000


def _most_items(settings: ModelSettings) -> int:
    if (limit := settings.memory_limit_bytes) is None:
        return MOST_ITEMS
    return int(np.clip(np.sqrt(limit / (4 * MODELS_AT_ONCE)), FEWEST_ITEMS, MOST_ITEMS))


def _enough_items(events: Events, settings: ModelSettings) -> int:
    """Say among how many items to tune. Ids that the store remembers, and that have no rows, do not count."""
    count = np.count_nonzero(np.bincount(events.item))
    return min(max(int(CATALOG_SHARE * count), ENOUGH_ITEMS), _most_items(settings))


def enough_rows(events: Events) -> Events:
    """Take a sample of the users of a large source."""
    return events.sample(int(np.clip(ROWS_SHARE * len(events), ENOUGH_ROWS, MOST_ROWS)))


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
    order = events.items.order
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


def _has_long_tail(events: Events, whole: Split, narrow: Split) -> bool:
    """Say whether rare items hold many of the rows. In a sample they would seem rarer than they are."""
    return events.share == 1 and bool(narrow.before.sum() < (1 - LONG_TAIL) * whole.before.sum())


def tenths(events: Events, settings: Settings, now: float, catalog: Catalog | None) -> list[Fold]:
    """Hold out whole tenths of the rows. They have many users, and W changes slowly, so they suit the choices of W."""
    count, folds = _enough_items(events, settings.model), list[Fold]()
    for step, enough in enumerate(ENOUGH_USERS):
        split = _most_popular(events, whole := split_rows(events, step, seed=1), count)
        # Rare items need other values than common ones. So where they hold many of the rows, some folds are theirs.
        has_long_tail = _has_long_tail(events, whole, split)
        if is_local := step % 2 == 1 and has_long_tail:
            split = _neighborhood(events, whole, count)
        if fold := make_fold(events, split, settings, now, USERS_IN_TENTHS // (2 if has_long_tail else 1), catalog):
            folds.append(replace(fold, is_local=is_local))
        if sum(len(fold.users) for fold in folds) >= enough:
            break
    return folds


def last_slices(events: Events, count: int) -> list[Split]:
    return slices(events, count, float(np.clip(FEWEST_SLICE_ROWS / len(events), *SLICE_SHARES)))


def narrow_fold(
    events: Events, split: Split, settings: Settings, now: float, users: int, catalog: Catalog | None, items: int = 0
) -> Fold | None:
    """Make a fold among that many of the most popular items, or among as many as tuning can ever afford."""
    narrow = _most_popular(events, split, items or _most_items(settings.model))
    return make_fold(events, narrow, settings, now, users, catalog)


def tomorrows(events: Events, settings: Settings, now: float, catalog: Catalog | None) -> list[Fold]:
    """Hold out short slices near the end. Lists live for a day, so these suit the choices of the signals."""
    splits = last_slices(events, SLICES)
    count, folds = _enough_items(events, settings.model), list[Fold]()
    # A mix that has seen only common items shows too few of the rare ones.
    if splits and _has_long_tail(events, splits[0], _most_popular(events, splits[0], count)):
        count = _most_items(settings.model)

    of_slice = partial(
        narrow_fold, events, settings=settings, now=now, users=USERS_IN_SLICE, catalog=catalog, items=count
    )
    for some in (splits[:FEWEST_SLICES], splits[FEWEST_SLICES:]):
        if sum(len(fold.users) for fold in folds) < USERS_IN_SLICES:
            folds += filter(None, in_two_threads(of_slice, some))
    return folds
