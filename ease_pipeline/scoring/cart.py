"""A cart's list adds up what is bought with its items and their weights, and holds their substitutes back.

This module makes the parts that a version publishes. sql/functions/sources/cart.sql adds them up.
"""

from dataclasses import replace

import numpy as np

from ease_pipeline.compute.matrices import entry_rows, from_lists, keep_entries, with_values
from ease_pipeline.compute.topk.lists import Lists, Ranking
from ease_pipeline.compute.topk.sparse_product import heaviest_entries
from ease_pipeline.core.score_constants import CART_DOUBT
from ease_pipeline.scoring.live import LiveScorer, in_range

GAINS = {"together": 1.0, "weights": 0.5}  # Each is a multiple of the most that its term typically adds.
MOST_SUBSTITUTES = 30
MOST_VIEWED = 10  # So many of the items that are viewed with an item count as its substitutes.
# By their words, two items are not alike up to the first of these cosines, and wholly alike from the second.
COSINES = (0.3, 0.7)
# Like words raise less doubt than views do, since they also mark the parts of a set, such as a teapot and its cups.
DOUBT_BY_WORDS = 0.02


def cart_gains(sizes: dict[str, float]) -> dict[str, float]:
    """Give the factor on each term as it is published. `sizes` has the most that each typically adds."""
    return {term: float(in_range(np.array(gain / sizes[term]))) for term, gain in GAINS.items()}


def substitutes(live: LiveScorer, start: int, stop: int, similar: Lists) -> Lists:
    """List the items that could stand in for each item of a range, each with its doubt.

    Those are described in the same words, or the same people view them, as they do when they compare.

    Args:
        start: The first item. The range must hold only known items, or only new ones.
        stop: The item after the last.
        similar: The items' lists of similar items.
    """
    items = live.items
    if start >= len(items.data.items):
        # A new item's similar items come from words and views alone.
        nearest = similar.items[:, :MOST_SUBSTITUTES]
        return Lists(nearest, np.full(nearest.shape, CART_DOUBT, np.float32))

    width = len(live.rules.eligible)
    any_item = replace(live.rules, k=MOST_SUBSTITUTES, eligible=np.ones(width, bool), caps=None, boost=None)
    by_words = from_lists(*items.word_cosines(start, stop, any_item), width)
    by_words = with_values(by_words, np.interp(by_words.data, COSINES, (0, DOUBT_BY_WORDS)).astype(np.float32))

    viewed = heaviest_entries(items.view_cosines[start:stop], Ranking.plain(width, MOST_VIEWED))
    by_views = from_lists(*viewed, width)
    by_views = with_values(by_views, CART_DOUBT * by_views.data / viewed.scores[entry_rows(by_views), 0])

    doubts = by_words.maximum(by_views)
    return heaviest_entries(keep_entries(doubts, doubts.data > 0), Ranking.plain(width, MOST_SUBSTITUTES))
