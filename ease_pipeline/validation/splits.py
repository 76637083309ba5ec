"""Dividing rows into those that a model learns from and those that it is judged on."""

from dataclasses import dataclass

import numpy as np

from ease_pipeline.interactions.events import Events
from ease_pipeline.interactions.matrix import Interactions, build_interactions
from ease_pipeline.models.hashing import pair_keys
from ease_pipeline.models.matrices import Array, Matrix, empty, row_sizes, without
from ease_pipeline.settings import ModelSettings, Settings

PARTS = 10


@dataclass(frozen=True)
class Split:
    """Masks over the rows. With a time column, every row of `before` precedes every row of `after`."""

    before: Array
    after: Array
    cutoff: float | None


def split_rows(events: Events, step: int = 0, seed: int = 0) -> Split:
    """Hold out a tenth: the last by time, or the one `step` tenths before it. Without times, random pairs."""
    if events.seconds is not None:
        known = events.seconds[~np.isnan(events.seconds)]
        if len(known):
            shares = [1 - (step + 1) / PARTS, 1 - step / PARTS]
            start, stop = np.quantile(known, shares, method="higher")
            if known.min() < start:
                later = events.seconds >= start
                return Split(~later, later & (events.seconds < stop) if step else later, float(start))
    user_keys = np.append(events.users.keys, events.guests.keys[::-1]) + np.uint64(seed)
    after = pair_keys(user_keys[events.user], events.items.keys[events.item]) % np.uint64(PARTS) == step
    return Split(~after, after, None)


@dataclass(frozen=True)
class Fold:
    """Known users, judged on known items that were new to them."""

    past: Interactions
    users: Array
    truth: Matrix
    blocked: Matrix


def lowest_keys(keys: Array, candidates: Array, count: int) -> Array:
    """A sample that depends on the ids alone, so that it is nearly the same every night."""
    rows = np.flatnonzero(candidates)
    return np.sort(rows[np.argsort(keys[rows], kind="stable")[:count]])


def make_fold(events: Events, split: Split, settings: Settings, now: float, most_users: int) -> Fold | None:
    if not split.before.any() or not split.after.any():
        return None
    past = build_interactions(events.subset(split.before), settings.source, settings.model, now)
    if not past.training.nnz:
        return None
    future = build_interactions(events.subset(split.after), settings.source, ModelSettings(), now)
    known = np.flatnonzero(row_sizes(past.matrix)[: len(past.users)])
    blocked = past.seen[known] if settings.publish.exclude_seen else empty(len(known), len(past.items))
    truth = without(future.aligned(future.matrix, past, known), blocked)
    judged = lowest_keys(past.row_keys[known], row_sizes(truth) > 0, most_users)
    return Fold(past, known[judged], truth[judged], blocked[judged]) if len(judged) else None
