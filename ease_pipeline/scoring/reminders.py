"""A reminder is an entry that its user has viewed or saved, and not had. This module holds a list to a few of them."""

from collections.abc import Callable

import numpy as np

from ease_pipeline.compute.matrices import Matrix, from_lists, is_stored, without
from ease_pipeline.compute.topk.lists import Lists, only
from ease_pipeline.core.arrays import Positions
from ease_pipeline.core.score_constants import STRONGEST_INTERESTS

# A list is ranked this much deeper, so that it is most often still full without its surplus reminders.
SPARE_PLACES = STRONGEST_INTERESTS + 10

# This ranks some of the users, to a length, and without some further items for each of them.
Rank = Callable[[Positions, int, Matrix | None], Lists]


def with_few_reminders(rank: Rank, viewed: Matrix, k: int, most: int) -> Lists:
    """List the best k items of each user, of which at most so many are reminders.

    Args:
        rank: It is given rows of `viewed`. It is asked again for the users whose lists would stay short.
        viewed: For each user, the items that would be reminders.
        k: The length of the lists.
        most: The most reminders in one list.
    """
    deep = rank(np.arange(viewed.shape[0]), k + SPARE_PLACES, None)
    is_reminder = is_stored(deep.items, viewed)
    is_surplus = is_reminder & (np.cumsum(is_reminder, axis=1) > most)
    kept = only(deep, (deep.items >= 0) & ~is_surplus)
    lists = Lists(kept.items[:, :k].copy(), kept.scores[:, :k].copy())

    short = np.flatnonzero((lists.items[:, -1] < 0) & is_surplus.any(axis=1))
    if len(short):
        chosen = np.where(is_reminder & ~is_surplus, deep.items, np.int32(-1))[short]
        others = without(viewed[short], from_lists(chosen, np.ones(chosen.shape, np.float32), viewed.shape[1]))
        lists.items[short], lists.scores[short] = rank(short, k, others)
    return lists
