"""This module picks the held-out rows that tuning judges by."""

from dataclasses import replace
from functools import partial

import numpy as np

from ease_pipeline.compute.matrices import as_ones, column_sums, from_entries, row_sizes
from ease_pipeline.compute.overlap import in_two_threads
from ease_pipeline.core.arrays import Mask
from ease_pipeline.core.settings import ModelSettings, Settings
from ease_pipeline.data.catalog import Catalog
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.data.events import Events
from ease_pipeline.data.signs import Signs
from ease_pipeline.evaluation.splits import Fold, Split, make_fold, make_past, share_with_signs, slices, split_rows

# Tuning takes a share of the catalogue. A fit takes the cube of its items, so all of tuning's then cost little beside
# the final one.
CATALOG_SHARE = 1 / 8
ENOUGH_ITEMS = 2500  # That share is raised to this many items.
MOST_ITEMS = 5000  # It is cut to this many, or to fewer under a memory limit.
FEWEST_ITEMS = 2000  # No memory limit cuts it below this.
MODELS_AT_ONCE = 10  # The folds' trials keep this many models in memory.

# Tuning takes this share of the rows, within these bounds, since each fold holds its own R, baskets and habits.
ROWS_SHARE = 0.1
ENOUGH_ROWS = 2_000_000
MOST_ROWS = 30_000_000

LATELY = 0.9  # The rows after this quantile of the times show which items are popular now.
LONG_TAIL = 1 / 3  # A catalogue has a long tail if more than this share of the rows lies beyond the most popular items.
WALK_STARTS = 5  # The walk that finds a neighbourhood starts from this many items.
WALK_STEPS = 8

TENTHS_SEED = 1  # Without times, tuning then holds out other pairs than evaluation does, whose seed is 0.
USERS_IN_TENTHS = 4000
ENOUGH_USERS = (USERS_IN_TENTHS, USERS_IN_TENTHS, 300, 300, 0)  # After each tenth, this many users are enough.

SLICES = 8
FEWEST_SLICES = 4  # The further slices are used only if these have fewer users than USERS_IN_SLICES.
USERS_IN_SLICE = 1500
USERS_IN_SLICES = 6000
# A slice aims at this many rows, but its share of all rows stays within these bounds.
FEWEST_SLICE_ROWS = 1000
SMALLEST_SLICE_SHARE = 0.02
LARGEST_SLICE_SHARE = 0.07


def _most_items(settings: ModelSettings) -> int:
    """Say among how many items tuning can afford to fit its dense models."""
    limit = settings.memory_limit_bytes
    if limit is None:
        return MOST_ITEMS
    weights_in_model = limit / (np.dtype(np.float32).itemsize * MODELS_AT_ONCE)
    return int(np.clip(np.sqrt(weights_in_model), FEWEST_ITEMS, MOST_ITEMS))


def enough_items(events: Events, settings: ModelSettings) -> int:
    """Say among how many items to tune. Ids that the store remembers, and that have no rows, do not count."""
    count = np.count_nonzero(np.bincount(events.item))
    return min(max(int(CATALOG_SHARE * count), ENOUGH_ITEMS), _most_items(settings))


def enough_rows(events: Events) -> Events:
    """Take a sample of the users of a large source."""
    return events.sample(int(np.clip(ROWS_SHARE * len(events), ENOUGH_ROWS, MOST_ROWS)))


def _among(split: Split, is_chosen: Mask) -> Split:
    """Narrow both sides of a split to the chosen rows."""
    return Split(before=split.before & is_chosen, after=split.after & is_chosen, cutoff=split.cutoff)


def _most_popular(events: Events, split: Split, count: int) -> Split:
    """Narrow a big catalogue to the items that fill most lists, judged by the rows before the cutoff."""
    if len(events.items) <= count:
        return split
    item = events.item[split.before]
    share = np.bincount(item, minlength=len(events.items)) / max(len(item), 1)
    if split.cutoff is not None and events.seconds is not None:
        seconds = events.seconds[split.before]
        lately_from = np.quantile(seconds[~np.isnan(seconds)], LATELY, overwrite_input=True)
        lately = item[seconds >= lately_from]
        share += np.bincount(lately, minlength=len(share)) / len(lately)
    by_id = events.items.order  # Ties go by the ids, and not by the order in which the store met them.
    by_share = by_id[np.argsort(-share[by_id], kind="stable")]
    chosen = np.zeros(len(share), bool)
    chosen[by_share[:count]] = True
    return _among(split, chosen[events.item])


def _neighborhood(events: Events, split: Split, count: int) -> Split:
    """Narrow a big catalogue to items that share users with each other, rare ones too, found by a random walk."""
    users = events.user[split.before] + len(events.guests)  # Guests have negative numbers.
    items = events.item[split.before]
    matrix = as_ones(from_entries(users, items, None, (len(events.user_keys), len(events.items))))
    sizes = row_sizes(matrix).clip(1)
    totals = column_sums(matrix)
    # The walk starts from the items with the lowest hashes, among those that have rows.
    by_hash = np.argsort(np.where(totals > 0, events.items.keys, np.iinfo(np.uint64).max))
    nearness = np.zeros(len(totals))
    nearness[by_hash[:WALK_STARTS]] = 1
    for _ in range(WALK_STEPS):
        nearness = matrix.T @ (matrix @ nearness / sizes) / totals.clip(1)
    nearest = np.lexsort((events.items.keys, -nearness))[:count]
    return _among(split, np.isin(events.item, nearest))


def _has_long_tail(events: Events, whole: Split, narrow: Split) -> bool:
    """Say whether rare items hold many of the rows. In a sample they would seem rarer than they are."""
    return events.share == 1 and bool(narrow.before.sum() < (1 - LONG_TAIL) * whole.before.sum())


def tenths(events: Events, settings: Settings, now: float, catalog: Catalog | None) -> list[Fold]:
    """Hold out whole tenths of the rows. They have many users, and W changes slowly, so they suit the choices of W."""
    count = enough_items(events, settings.model)
    folds: list[Fold] = []
    for step, enough in enumerate(ENOUGH_USERS):
        whole = split_rows(events, step, seed=TENTHS_SEED)
        split = _most_popular(events, whole, count)
        # Rare items need other values than common ones. So where they hold many of the rows, some folds are theirs.
        has_long_tail = _has_long_tail(events, whole, split)
        is_local = has_long_tail and step % 2 == 1
        if is_local:
            split = _neighborhood(events, whole, count)
        most_users = USERS_IN_TENTHS // 2 if has_long_tail else USERS_IN_TENTHS
        fold = make_fold(events, split, settings, now, most_users, catalog)
        if fold:
            folds.append(replace(fold, is_local=is_local))
        if sum(len(fold.users) for fold in folds) >= enough:
            break
    return folds


def last_slices(events: Events, count: int, signs: Signs | None = None) -> list[Split]:
    """Hold out up to that many short slices at the end, newest first. With signs, all lie within their reach."""
    share = float(np.clip(FEWEST_SLICE_ROWS / len(events), SMALLEST_SLICE_SHARE, LARGEST_SLICE_SHARE))
    return slices(events, count, min(share, share_with_signs(events, signs) / count))


def narrow_fold(
    events: Events,
    split: Split,
    settings: Settings,
    now: float,
    users: int,
    catalog: Catalog | None,
    items: int = 0,
    signs: Signs | None = None,
) -> Fold | None:
    """Make a fold among the most popular items, or return None if that leaves nobody to judge.

    Args:
        events: The source's rows.
        split: Which of them to learn from, and which to judge on.
        settings: These say how rows become R, and limit the memory.
        now: The time of the run, in seconds since 1970.
        users: The most users to judge.
        catalog: The items' words, or None.
        items: How many items to keep. 0 means as many as tuning can ever afford.
        signs: The signs of interest of the same users, or None.
    """
    narrow = _most_popular(events, split, items or _most_items(settings.model))
    return make_fold(events, narrow, settings, now, users, catalog, signs)


def past_until(
    clock: float, events: Events, settings: Settings, now: float, catalog: Catalog | None, signs: Signs | None
) -> Dataset | None:
    """Build the dataset of a night whose newest row had that time, among the most popular items.

    The other arguments are those of `narrow_fold`. Return None if the rows up to then teach nothing.
    """
    assert events.seconds is not None
    is_later = events.seconds > clock
    split = Split(before=~is_later, after=is_later, cutoff=float(np.nextafter(clock, np.inf)))
    if not (events.seconds <= clock).any():
        return None
    narrow = _most_popular(events, split, enough_items(events, settings.model))
    return make_past(events, narrow, settings, now, catalog, signs)


def tomorrows(events: Events, settings: Settings, now: float, catalog: Catalog | None) -> list[Fold]:
    """Hold out short slices near the end. Lists live for a day, so these suit the choices of the signals."""
    splits = last_slices(events, SLICES)
    count = enough_items(events, settings.model)
    folds: list[Fold] = []
    # A mix that has seen only common items shows too few of the rare ones.
    if splits and _has_long_tail(events, splits[0], _most_popular(events, splits[0], count)):
        count = _most_items(settings.model)

    of_slice = partial(
        narrow_fold, events, settings=settings, now=now, users=USERS_IN_SLICE, catalog=catalog, items=count
    )
    for some in (splits[:FEWEST_SLICES], splits[FEWEST_SLICES:]):
        if sum(len(fold.users) for fold in folds) < USERS_IN_SLICES:
            folds += [fold for fold in in_two_threads(of_slice, some) if fold]
    return folds
