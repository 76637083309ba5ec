"""This module asks whether the lists are any use. That takes no earlier version, so it judges the first one too."""

from collections.abc import Iterator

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
FEWEST_ITEMS, FEWEST_DAYS, NEARLY_ALL = 50, 28, 0.95
WIDTH_IN_ERRORS = 2 * 1.96  # of a 95% interval


def _ndcg(version: Version, kind: str) -> tuple[float, float]:
    return version.metrics[kind][NDCG], float(np.ptp(version.intervals[kind][NDCG])) / WIDTH_IN_ERRORS


def measure_quality(now: Version, then: Version, left: float) -> Iterator[Measure]:
    """Compare the two on hidden items. Tuned values suit the next days and not those, so they must be the same."""
    kind, is_comparable = now.training.kind, now.choices.of_model == then.choices.of_model
    if is_comparable and kind in now.metrics and kind in then.metrics and then.metrics[kind][NDCG]:
        (after, error), (before, earlier_error) = _ndcg(now, kind), _ndcg(then, kind)
        finding = f"The model's score for foreseeing what customers take went from {before:.3f} to {after:.3f}."
        yield Measure("metric_drop", 1 - after / before - left, finding, error=np.hypot(error, earlier_error) / before)


def _faults(version: Version, data: Dataset, published: Published) -> Iterator[tuple[str, bool]]:
    """Yield each fault with whether it only warns, as it does where these may still be the best lists to be had."""
    kind, lists = version.training.kind, [items[:CUTOFF] for items in published.tables["personal"].values() if items]
    if kind in version.metrics:
        (own, error), (popular, popular_error) = _ndcg(version, kind), _ndcg(version, "popularity")
        if popular - own > 2 * np.hypot(error, popular_error):
            yield "The model foresees what customers take less well than a plain list of best sellers.", True
    is_large = len(published.boosts) >= FEWEST_ITEMS and len(lists) >= FEWEST_USERS
    if kind != "popularity" and is_large and concentration(lists) >= NEARLY_ALL:
        yield "Everybody gets nearly the same list.", True
    if data.timeline and data.timeline.span > FEWEST_DAYS * DAY and data.habits.visits.max() < 2:
        yield "Nobody has come back for a second order, so nobody is likely to see their own list.", True
    only_warns = len(data.row_keys) < FEWEST_USERS or version.choices.new_items  # Words need no users.
    if data.item_users.max() < 2:
        yield "No product has a second customer, so there is nothing to learn from.", only_warns
    if row_sizes(data.matrix).max() < 2 and kind != "popularity":
        yield "Nobody has taken a second product, so there is nothing to learn from.", only_warns


def measure_use(version: Version, data: Dataset, published: Published) -> Measure:
    """Report the last fault, which is the gravest."""
    faults = list(_faults(version, data, published))
    finding, only_warns = faults[-1] if faults else ("Nothing shows the lists to be useless.", False)
    return Measure("useful_lists", bool(faults), finding, earlier=(), only_warns=only_warns)
