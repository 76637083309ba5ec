"""A visit in progress is scored from four things, each with a gain of its own.

They are its items' weights, their similar items, what is bought together with them, and what is popular.
"""

from dataclasses import replace

import numpy as np

from ease_pipeline.compute.matrices import Matrix, from_lists, row_sizes
from ease_pipeline.core.arrays import Array
from ease_pipeline.scoring.live import LiveScorer, in_range

TERMS = ("weights", "similar", "together", "popular")  # The SQL functions know them by their places.
UNTUNED = dict.fromkeys(TERMS, 1.0)
DEPTH = 50  # of an item's two lists
TYPICAL_ITEMS = 512


def item_tables(live: LiveScorer, stop: int) -> list[Matrix]:
    """Give what each of the first items adds to every other, for each term but the last."""
    rules, width = replace(live.rules, k=DEPTH), len(live.rules.eligible)
    lists = live.weights(0, stop)[0], live.items.similar(0, stop, rules), live.items.together(0, stop, rules)[0]
    return [from_lists(*found, width) for found in lists]


def units(live: LiveScorer) -> Array:
    """Give the most that each term typically adds to an item. Gains are multiples of these, so they suit any night."""
    stop, found = min(TYPICAL_ITEMS, len(live.scorer.data.items)), []
    for table in item_tables(live, stop):
        users = live.scorer.data.item_users[:stop] * (row_sizes(table) > 0)
        found.append(table.max(axis=1).toarray().ravel() @ users / max(users.sum(), 1))
    sizes = np.array([*found, (live.popularity * live.rules.eligible).max()])
    return np.where(sizes > 0, sizes, 1)


def visit_gains(live: LiveScorer) -> list[float] | None:
    """Give the factor on each term as it is published, or None if a visit counts only as the model says."""
    gains = live.scorer.choices.visit
    return in_range(np.array([gains[term] for term in TERMS]) / units(live)).tolist() if gains else None
