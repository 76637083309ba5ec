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
    similar, outward, _ = live.weights(0, stop, DEPTH)
    lists = outward, similar, live.items.together(0, stop, rules)[0]
    return [from_lists(*found, width) for found in lists]


def units(live: LiveScorer, tables: list[Matrix]) -> Array:
    """Give the most that each term typically adds to an item. Gains are multiples of these, so they suit any night."""
    found = []
    for table in (table[: min(TYPICAL_ITEMS, table.shape[0])] for table in tables):
        users = live.scorer.data.item_users[: table.shape[0]] * (row_sizes(table) > 0)
        found.append(table.max(axis=1).toarray().ravel() @ users / max(users.sum(), 1))
    sizes = np.array([*found, (live.popularity * live.rules.eligible).max()])
    return np.where(sizes > 0, sizes, 1)


def visit_gains(live: LiveScorer) -> list[float] | None:
    """Give the factor on each term as it is published, or None if a visit counts only as the model says."""
    if not (gains := live.scorer.choices.visit):
        return None
    tables = item_tables(live, min(TYPICAL_ITEMS, len(live.scorer.data.items)))
    return [float(gain) for gain in in_range(np.array([gains[term] for term in TERMS]) / units(live, tables))]
