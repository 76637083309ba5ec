"""A visit in progress is scored from four terms, each with a gain of its own.

They are its items' weights, their similar items, what is bought together with them, and what is popular. The table
version_scoring has a column for each gain, named after its term.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ease_pipeline.compute.matrices import Matrix, as_ones, from_lists, row_sizes
from ease_pipeline.core.arrays import Array, Mask, Positions
from ease_pipeline.core.score_constants import KNOWN_SHARE, visit_depth
from ease_pipeline.scoring.live import SMALLEST, LiveScorer, in_range

TERMS = ("weights", "similar", "together", "popular")
UNTUNED = dict.fromkeys(TERMS, 1.0)
TYPICAL_ITEMS = 512  # This many of the first items stand for all, in the size of a term.
USUAL_VISIT = 3  # A replay cuts the tables as a request does for a visit of this many items.


def item_tables(live: LiveScorer, stop: int, visit_length: int) -> dict[str, Matrix]:
    """Give what each item adds to every other, for each term but `popular`.

    Args:
        stop: The tables have a row for each item before this one.
        visit_length: The number of items in the visit. The tables are cut as a request cuts them for such a visit.
    """
    depth = visit_depth(visit_length)
    width = len(live.rules.eligible)
    weights = live.weights(0, stop, depth)
    together, _ = live.items.bought(0, stop, replace(live.rules, k=depth))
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


def typical_sizes(live: LiveScorer) -> dict[str, float]:
    """Give the `units` of a version's terms."""
    return units(live, item_tables(live, min(TYPICAL_ITEMS, len(live.scorer.data.items)), visit_length=1))


def visit_gains(live: LiveScorer, sizes: dict[str, float]) -> dict[str, float]:
    """Give the factor on each term as it is published. There are none if a visit counts only as the model says."""
    gains = live.scorer.choices.visit
    if not gains:
        return {}
    return {term: float(in_range(np.array(gains[term] / sizes[term]))) for term in TERMS}


def popular_unit(live: LiveScorer) -> float:
    """Give the best score of a stranger who has done nothing."""
    return float((live.popularity * live.rules.eligible).max()) or 1.0


def visit_unit(live: LiveScorer) -> float:
    """Give the most that a stranger's visit typically scores, which is the sum of its gains."""
    return sum((live.scorer.choices.visit or UNTUNED).values())


@dataclass(frozen=True, eq=False)
class NightScores:
    """This gives what a request has from the night, for tuning. It is the sum that SQL works out in parts."""

    live: LiveScorer

    @cached_property
    def _tables(self) -> dict[str, Matrix]:
        known = len(self.live.scorer.data.items)
        return {term: table[:, :known] for term, table in item_tables(self.live, known, USUAL_VISIT).items()}

    @cached_property
    def _gains(self) -> dict[str, float]:
        sizes = units(self.live, self._tables)
        gains = self.live.scorer.choices.visit or UNTUNED
        return {term: gains[term] / sizes[term] for term in TERMS}

    def has_history(self, users: Positions) -> Mask:
        """Mark those of some rows of R that have an entry. A row of -1 has none."""
        return np.asarray(np.append(row_sizes(self.live.scorer.data.matrix), 0)[users] > 0)

    def shares(self, users: Positions, visits: Matrix) -> tuple[Array, Mask]:
        """Give some askers' scores of R's items as shares of their units, and mark what each of them has had.

        Args:
            users: For each asker, their row of R, or -1.
            visits: For each asker, a 1 for each of R's items that they have met since the night.
        """
        live = self.live
        scorer = live.scorer
        gains = self._gains
        popularity = live.popularity[: visits.shape[1]]
        weights = (visits @ self._tables["weights"]).toarray()
        near = gains["similar"] * (visits @ self._tables["similar"]).toarray()
        near += gains["together"] * (visits @ self._tables["together"]).toarray()
        has_visit = (row_sizes(visits) > 0)[:, None]
        of_visit = gains["weights"] * weights + near + gains["popular"] * popularity
        shares = np.where(has_visit, of_visit / visit_unit(live), popularity / popular_unit(live))

        has_had = np.zeros(shares.shape, bool)
        rows = np.flatnonzero(self.has_history(users))
        if len(rows):
            has_had[rows] = as_ones(scorer.data.seen[users[rows]]).toarray()
            scores = np.where(has_had[rows], 0, scorer.known_scores(users[rows]))
            best = scores.max(axis=1, keepdims=True).clip(SMALLEST)
            visit = live.visit(users[rows])
            after = (
                visit.fade[:, None] * scores + visit.weight[:, None] * weights[rows] + KNOWN_SHARE * best * near[rows]
            )
            shares[rows] = np.where(has_visit[rows], after, scores) / best
        return shares, has_had
