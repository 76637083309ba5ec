"""This module asks whether the lists are any use. That takes no earlier version, so it judges the first one too."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ease_pipeline.compute.matrices import row_sizes
from ease_pipeline.core.durations import DAY
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.evaluation.metrics import CUTOFF, NDCG
from ease_pipeline.gate.check import Measure
from ease_pipeline.gate.lists import concentration
from ease_pipeline.publishing.reading import Published
from ease_pipeline.registry.versions import Version

FEWEST_USERS = 20  # A smaller table is a trial, whose lists are published with a warning.
FEWEST_ITEMS = 50  # With fewer on offer, all lists may well be alike.
FEWEST_DAYS = 28  # In a shorter time, it is no surprise if nobody has come back.
NEARLY_ALL = 0.95
WIDTH_IN_ERRORS = 2 * 1.96  # of a 95% interval


class _Fault(NamedTuple):
    finding: str
    only_warns: bool  # These may still be the best lists to be had.


def _ndcg(version: Version, kind: str) -> tuple[float, float]:
    """Return a model's NDCG on hidden items, and its standard error."""
    return version.metrics[kind][NDCG], float(np.ptp(version.intervals[kind][NDCG])) / WIDTH_IN_ERRORS


def measure_quality(now: Version, then: Version, left: float) -> Iterator[Measure]:
    """Compare the two on hidden items. Tuned values suit the next days and not those, so they must be the same.

    Args:
        now: Tonight's version.
        then: The accepted one.
        left: The share of its rows that have aged out or were erased, which excuses as large a drop.
    """
    kind = now.training.kind
    is_comparable = now.choices.of_model == then.choices.of_model
    if is_comparable and kind in now.metrics and kind in then.metrics and then.metrics[kind][NDCG]:
        after, error = _ndcg(now, kind)
        before, earlier_error = _ndcg(then, kind)
        finding = f"The model's score for foreseeing what customers take went from {before:.3f} to {after:.3f}."
        yield Measure("metric_drop", 1 - after / before - left, finding, error=np.hypot(error, earlier_error) / before)


def _faults(version: Version, data: Dataset, published: Published) -> Iterator[_Fault]:
    """Yield the signs that the lists are useless, the gravest last."""
    kind = version.training.kind
    if kind in version.metrics:
        own, error = _ndcg(version, kind)
        popular, popular_error = _ndcg(version, "popularity")
        if popular - own > 2 * np.hypot(error, popular_error):
            finding = "The model foresees what customers take less well than a plain list of best sellers."
            yield _Fault(finding, only_warns=True)
    lists = [items[:CUTOFF] for items in published.tables["personal"].values() if items]
    is_large = len(published.boosts) >= FEWEST_ITEMS and len(lists) >= FEWEST_USERS
    if kind != "popularity" and is_large and concentration(lists) >= NEARLY_ALL:
        yield _Fault("Everybody gets nearly the same list.", only_warns=True)
    if data.timeline and data.timeline.span > FEWEST_DAYS * DAY and data.habits.visits.max() < 2:
        finding = "Nobody has come back for a second order, so nobody is likely to see their own list."
        yield _Fault(finding, only_warns=True)
    needs_no_customers = version.choices.new_items or version.choices.interest is not None  # It has words or signs.
    only_warns = len(data.row_keys) < FEWEST_USERS or needs_no_customers
    if data.item_users.max() < 2:
        yield _Fault("No product has a second customer, so there is nothing to learn from.", only_warns)
    if row_sizes(data.matrix).max() < 2 and kind != "popularity":
        yield _Fault("Nobody has taken a second product, so there is nothing to learn from.", only_warns)


def measure_use(version: Version, data: Dataset, published: Published) -> Measure:
    """Report the gravest sign that the lists are useless."""
    faults = list(_faults(version, data, published))
    if not faults:
        return Measure("useful_lists", False, "Nothing shows the lists to be useless.", earlier=())
    return Measure("useful_lists", True, faults[-1].finding, earlier=(), only_warns=faults[-1].only_warns)
