"""This module divides rows into those that a model learns from and those that it is judged on."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from ease_pipeline.compute.hashing import pair_keys
from ease_pipeline.compute.matrices import (
    Matrix,
    entry_rows,
    keep_entries,
    move_columns,
    row_sizes,
    with_values,
    without,
)
from ease_pipeline.core.arrays import ListItems, Mask, Positions
from ease_pipeline.core.settings import ModelSettings, Settings
from ease_pipeline.data.building import build_dataset
from ease_pipeline.data.catalog import Catalog
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.data.events import Events
from ease_pipeline.evaluation.metrics import CUTOFF
from ease_pipeline.scoring.rules import ListRules
from ease_pipeline.scoring.scorer import Scorer

PARTS = 10
MOST_VISITS = 800
LEAST_PAST = 0.3  # At least this share of the rows comes before any slice.


@dataclass(frozen=True)
class Split:
    """A split is two masks over the rows. With a time column, every row of `before` precedes every row of `after`."""

    before: Mask
    after: Mask
    cutoff: float | None


def split_rows(events: Events, step: int = 0, seed: int = 0) -> Split:
    """Hold out a tenth: the last by time, or the one `step` tenths before it.

    Without times, pairs are picked at random.
    """
    if events.seconds is not None:
        known = events.seconds[~np.isnan(events.seconds)]
        if len(known):
            shares = [1 - (step + 1) / PARTS, 1 - step / PARTS]
            start, stop = np.quantile(known, shares, method="higher")
            if known.min() < start:
                later = events.seconds >= start
                return Split(~later, later & (events.seconds < stop) if step else later, float(start))
    user_keys = events.user_keys + np.uint64(seed)
    after = pair_keys(user_keys[events.user], events.items.keys[events.item]) % np.uint64(PARTS) == step
    return Split(~after, after, None)


def slices(events: Events, count: int, share: float) -> list[Split]:
    """Hold out short stretches at the end, newest first. Each ends where the next begins.

    Rows with the same time stay together, so dates and bursts make a slice larger, and leave fewer slices.
    """
    if events.seconds is None:
        return []
    known, found, stop = events.seconds[~np.isnan(events.seconds)], list[Split](), np.inf
    size, least = max(round(share * len(known)), 1), LEAST_PAST * len(known)
    while len(found) < count and len(known) > size:
        known.partition(-size)
        if len(known := known[known < (start := known[-size])]) < least:
            break
        later = events.seconds >= start
        found.append(Split(~later, later & (events.seconds < stop), float(start)))
        stop = start
    return found


@dataclass(frozen=True)
class Fold:
    """A fold judges known users on known items. Those must be new to the user, unless lists may repeat."""

    past: Dataset
    users: Positions
    truth: Matrix  # one row for each of `users`
    rules: ListRules
    returning: Positions  # users who came back for an item that they had
    repeats: Matrix  # those items, in one row for each of them
    visits: Matrix  # of anybody, in a sample. Each entry is its item's place in the visit, from 1.
    is_local: bool = False  # If it has one neighbourhood's items alone, its best sellers are not the shop's.

    def top_tens(self, scorer: Scorer) -> ListItems:
        return scorer.lists(self.users, self.rules).items


def _visits(future: Dataset, past: Dataset) -> Matrix:
    """Take what people did within a day of their first held-out row. Items of one moment stand in a random order."""
    columns, rows = past.items.positions(future.items), future.sample(MOST_VISITS, row_sizes(future.matrix) > 1)
    ages = np.zeros(future.matrix.nnz, np.float32) if future.ages is None else future.ages
    known = move_columns(with_values(future.matrix, ages)[rows], columns, len(past.items))
    first = np.zeros(len(rows), np.float32)
    np.maximum.at(first, entry_rows(known), known.data)
    known = keep_entries(known, known.data > first[entry_rows(known)] - 1)
    users, places = entry_rows(known), np.empty(known.nnz, np.float32)
    order = np.lexsort((pair_keys(future.row_keys[rows][users], past.items.keys[known.indices]), -known.data, users))
    places[order] = np.arange(known.nnz) - known.indptr[users] + 1
    return with_values(known, places)[row_sizes(known) > 1]


def make_fold(
    events: Events, split: Split, settings: Settings, now: float, most_users: int, catalog: Catalog | None = None
) -> Fold | None:
    """Build the past and the truth of a split, or return None if it leaves nobody to judge."""
    if not split.before.any() or not split.after.any():
        return None
    past = build_dataset(partial(events.subset, split.before), settings.source, settings.model, now)
    if not past.training.nnz:
        return None
    past = past.described_by(catalog, with_new_items=False)
    future = build_dataset(partial(events.subset, split.after), settings.source, ModelSettings(), now)
    known = np.flatnonzero(row_sizes(past.matrix)[: len(past.users)])
    rules = ListRules.unseen(past, CUTOFF, settings.publish.exclude_seen)
    later = future.aligned(future.matrix, past, known)

    def sampled(wanted: Matrix) -> tuple[Positions, Matrix]:
        has_any = np.zeros(len(past.row_keys), bool)
        has_any[known] = row_sizes(wanted) > 0
        users = past.sample(most_users, has_any)
        return users, wanted[np.searchsorted(known, users)]

    judged, truth = sampled(without(later, past.seen[known]) if settings.publish.exclude_seen else later)
    if not len(judged):
        return None
    return Fold(past, judged, truth, rules, *sampled(later.multiply(past.matrix[known])), _visits(future, past))
