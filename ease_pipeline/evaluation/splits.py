"""This module divides rows into those that a model learns from and those that it is judged on."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from ease_pipeline.compute.hashing import pair_keys
from ease_pipeline.compute.matrices import (
    Matrix,
    entry_rows,
    keep_entries,
    move_columns,
    resized,
    row_sizes,
    with_values,
    without,
)
from ease_pipeline.core.arrays import Array, ListItems, Mask, Positions
from ease_pipeline.core.settings import ModelSettings, Settings
from ease_pipeline.data.building import build_dataset
from ease_pipeline.data.catalog import Catalog
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.data.events import Events
from ease_pipeline.data.signs import Signs
from ease_pipeline.evaluation.metrics import CUTOFF
from ease_pipeline.scoring.rules import ListRules
from ease_pipeline.scoring.scorer import Scorer

PARTS = 10  # A split holds out one of this many parts of the rows.
MOST_VISITS = 800  # A fold keeps at most this many held-out visits.
VISIT_DAYS = 1  # A held-out visit is what somebody did within this many days of their first held-out row.
FEWEST_ROWS_WITH_SIGNS = 100
LEAST_PAST = 0.3  # At least this share of the rows comes before any slice.


@dataclass(frozen=True)
class Split:
    """A split is two masks over the source's rows. With times, every row of `before` precedes every row of `after`.

    Attributes:
        before: The rows to learn from.
        after: The rows to judge on.
        cutoff: The time at which `after` begins, in seconds since 1970. It is None if rows were picked at random.
    """

    before: Mask
    after: Mask
    cutoff: float | None


def _tenth_by_time(seconds: Array, step: int) -> Split | None:
    """Hold out a tenth by time, or return None if no row is known to be older than that tenth."""
    known = seconds[~np.isnan(seconds)]
    if not len(known):
        return None
    shares = [1 - (step + 1) / PARTS, 1 - step / PARTS]
    start, stop = np.quantile(known, shares, method="higher")
    if known.min() >= start:
        return None
    later = seconds >= start
    after = later & (seconds < stop) if step else later  # The last tenth includes the very newest rows.
    return Split(before=~later, after=after, cutoff=float(start))


def split_rows(events: Events, step: int = 0, seed: int = 0) -> Split:
    """Hold out a tenth of the rows: by time if they have times, and else by picking pairs at random.

    Args:
        events: The source's rows.
        step: Which tenth to hold out. By time, 0 is the last and 1 the one before it.
        seed: Another seed picks other pairs. It changes nothing about a split by time.
    """
    if events.seconds is not None:
        by_time = _tenth_by_time(events.seconds, step)
        if by_time:
            return by_time
    user_keys = events.user_keys + np.uint64(seed)
    after = pair_keys(user_keys[events.user], events.items.keys[events.item]) % np.uint64(PARTS) == step
    return Split(before=~after, after=after, cutoff=None)


def slices(events: Events, count: int, share: float) -> list[Split]:
    """Hold out short stretches at the end, newest first. Each ends where the next begins.

    Rows with the same time stay together, so dates and bursts make a slice larger, and leave fewer slices.

    Args:
        events: The source's rows. Without times, there are no slices.
        count: The most slices to make.
        share: The share of the rows that each slice should hold.
    """
    if events.seconds is None:
        return []
    earlier = events.seconds[~np.isnan(events.seconds)]  # These are the times that no slice has taken yet.
    size = max(round(share * len(earlier)), 1)
    fewest_earlier = LEAST_PAST * len(earlier)
    found: list[Split] = []
    stop = np.inf
    while len(found) < count and len(earlier) > size:
        earlier.partition(-size)
        start = earlier[-size]
        earlier = earlier[earlier < start]
        if len(earlier) < fewest_earlier:
            break
        later = events.seconds >= start
        found.append(Split(before=~later, after=later & (events.seconds < stop), cutoff=float(start)))
        stop = start
    return found


def share_with_signs(events: Events, signs: Signs | None) -> float:
    """Give the largest share of the rows that can be held out, so that half of the signs still come before them.

    Signs are kept for weeks, while a tenth of the rows may take months. If there are no signs, or too few rows are
    new enough to be judged, there is no such limit and the share is 1.
    """
    if signs is None or events.seconds is None:
        return 1.0
    later_rows = np.count_nonzero(events.seconds > np.median(signs.seconds))
    return later_rows / len(events) if later_rows >= FEWEST_ROWS_WITH_SIGNS else 1.0


@dataclass(frozen=True)
class Fold:
    """A fold judges known users on known items. Those must be new to the user, unless lists may repeat.

    Attributes:
        past: The dataset of the rows before the split. All positions and columns below are its own.
        users: The rows of the users who are judged.
        truth: What they went on to take, with one row for each of `users`.
        rules: The rules under which their top tens are made.
        returning: The rows of users who came back for an item that they had.
        repeats: Those items, with one row for each of `returning`.
        visits: A sample of anybody's held-out visits, one in a row. An entry is its item's place in it, from 1.
        is_local: Whether it has one neighbourhood's items alone, so that its best sellers are not the shop's.
    """

    past: Dataset
    users: Positions
    truth: Matrix
    rules: ListRules
    returning: Positions
    repeats: Matrix
    visits: Matrix
    is_local: bool = False

    def top_tens(self, scorer: Scorer) -> ListItems:
        """Make the judged users' top tens. Those of whom the scorer knows nothing get trending items."""
        items = scorer.lists(self.users, self.rules).items
        is_stranger = ~scorer.knows[self.users]
        if is_stranger.any():
            items[is_stranger] = (
                Scorer.trending(self.past, scorer.choices).lists(self.users[is_stranger], self.rules).items
            )
        return items

    def without_reminders(self) -> Self:
        return replace(self, rules=replace(self.rules, reminders=0))


def _visits(future: Dataset, past: Dataset) -> Matrix:
    """Take what people did within a day of their first held-out row. Items of one moment stand in a random order."""
    rows = future.sample(MOST_VISITS, row_sizes(future.matrix) > 1)
    columns = past.items.positions(future.items)
    all_ages = np.zeros(future.matrix.nnz, np.float32) if future.ages is None else future.ages
    ages = move_columns(with_values(future.matrix, all_ages)[rows], columns, len(past.items))

    oldest = np.zeros(len(rows), np.float32)
    np.maximum.at(oldest, entry_rows(ages), ages.data)
    ages = keep_entries(ages, ages.data > oldest[entry_rows(ages)] - VISIT_DAYS)

    users = entry_rows(ages)
    tie_breakers = pair_keys(future.row_keys[rows][users], past.items.keys[ages.indices])
    oldest_first = np.lexsort((tie_breakers, -ages.data, users))
    places = np.empty(ages.nnz, np.float32)
    places[oldest_first] = np.arange(ages.nnz) - ages.indptr[users] + 1
    return with_values(ages, places)[row_sizes(ages) > 1]


def _signs_before(signs: Signs | None, events: Events, split: Split) -> Signs | None:
    """Give the signs that a split's past may know. They lack the items that the split has been narrowed to exclude."""
    if signs is None or split.cutoff is None or events.seconds is None:
        return None
    is_excluded = np.zeros(len(events.items), bool)
    is_excluded[events.item[~split.before & ~(events.seconds >= split.cutoff)]] = True
    return signs.before(split.cutoff).without_items(events.items.take(np.flatnonzero(is_excluded)))


def make_past(
    events: Events, split: Split, settings: Settings, now: float, catalog: Catalog | None, signs: Signs | None
) -> Dataset | None:
    """Build the dataset of the rows before a split, or return None if they teach nothing. See `make_fold`."""
    if not split.before.any():
        return None
    earlier_signs = _signs_before(signs, events, split)
    past = build_dataset(
        partial(events.subset, split.before), settings.source, settings.model, now, signs=earlier_signs
    )
    return past.described_by(catalog, with_new_items=False) if past.training.nnz else None


def make_fold(
    events: Events,
    split: Split,
    settings: Settings,
    now: float,
    most_users: int,
    catalog: Catalog | None = None,
    signs: Signs | None = None,
) -> Fold | None:
    """Build the past and the truth of a split, or return None if it leaves nobody to judge.

    Args:
        events: The source's rows.
        split: Which of them to learn from, and which to judge on.
        settings: These say how rows become R, and whether lists may repeat what a user has seen.
        now: The time of the run, in seconds since 1970.
        most_users: If more users could be judged, a sample of this many is taken.
        catalog: The items' words, or None.
        signs: The signs of interest of the same users, or None. A user or an item that has one is known too.
    """
    past = make_past(events, split, settings, now, catalog, signs) if split.after.any() else None
    if past is None:
        return None
    future = build_dataset(partial(events.subset, split.after), settings.source, ModelSettings(), now)
    is_known = row_sizes(past.matrix) > 0
    if past.interests:
        is_known |= past.interests.has_any
    known = np.flatnonzero(is_known[: len(past.users)])
    width = len(past.offered)
    rules = ListRules.unseen(past, CUTOFF, exclude_seen=settings.publish.exclude_seen)
    later = future.aligned(future.matrix, past, known, past.offered)

    def sampled(wanted: Matrix) -> tuple[Positions, Matrix]:
        """Sample the known users who have an entry in `wanted`, and return them with their rows of it."""
        has_any = np.zeros(len(past.row_keys), bool)
        has_any[known] = row_sizes(wanted) > 0
        users = past.sample(most_users, has_any)
        return users, wanted[np.searchsorted(known, users)]

    if settings.publish.exclude_seen:
        judged, truth = sampled(without(later, resized(past.seen[known], columns=width)))
    else:
        judged, truth = sampled(later)
    if not len(judged):
        return None
    returning, repeats = sampled(later[:, : len(past.items)].multiply(past.matrix[known]))
    return Fold(
        past=past,
        users=judged,
        truth=truth,
        rules=replace(rules, reminders=settings.publish.reminders),
        returning=returning,
        repeats=repeats,
        visits=_visits(future, past),
    )
