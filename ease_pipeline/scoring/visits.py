"""A visit in progress is scored from four terms, each with a gain of its own.

They are its items' weights, their similar items, what is bought together with them, and what is popular. The table
version_scoring has a column for each gain, named after its term.
"""

from dataclasses import replace

import numpy as np

from ease_pipeline.compute.matrices import Matrix, from_lists, row_sizes
from ease_pipeline.core.score_constants import visit_depth
from ease_pipeline.scoring.live import LiveScorer, in_range

TERMS = ("weights", "similar", "together", "popular")
UNTUNED = dict.fromkeys(TERMS, 1.0)
TYPICAL_ITEMS = 512  # This many of the first items stand for all, in the size of a term.


def item_tables(live: LiveScorer, stop: int, visit_length: int) -> dict[str, Matrix]:
    """Give what each item adds to every other, for each term but `popular`.

    Args:
        stop: The tables have a row for each item before this one.
        visit_length: The number of items in the visit. The tables are cut as a request cuts them for such a visit.
    """
    depth = visit_depth(visit_length)
    width = len(live.rules.eligible)
    weights = live.weights(0, stop, depth)
    together, _ = live.items.together(0, stop, replace(live.rules, k=depth))
    return {
        "weights": from_lists(*weights.outward, width),
        "similar": from_lists(*weights.similar, width),
        "together": from_lists(*together, width),
    }


def units(live: LiveScorer, tables: dict[str, Matrix]) -> dict[str, float]:
    """Give the most that each term typically adds to an item. Gains are multiples of these, so they suit any night."""
    sizes = {"popular": (live.popularity * live.rules.eligible).max()}
    for term, table in tables.items():
        typical = table[: min(TYPICAL_ITEMS, table.shape[0])]
        users = live.scorer.data.item_users[: typical.shape[0]] * (row_sizes(typical) > 0)
        largest = typical.max(axis=1).toarray().ravel()
        sizes[term] = largest @ users / max(users.sum(), 1)
    return {term: float(size) if size > 0 else 1.0 for term, size in sizes.items()}


def visit_gains(live: LiveScorer) -> dict[str, float]:
    """Give the factor on each term as it is published. There are none if a visit counts only as the model says."""
    gains = live.scorer.choices.visit
    if not gains:
        return {}
    tables = item_tables(live, min(TYPICAL_ITEMS, len(live.scorer.data.items)), visit_length=1)
    sizes = units(live, tables)
    return {term: float(in_range(np.array(gains[term] / sizes[term]))) for term in TERMS}
