"""This module learns how a visit in progress is scored: given its first items, how is the rest best foreseen?"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np

from ease_pipeline.compute.matrices import Matrix, as_ones, is_stored, keep_entries, row_sizes
from ease_pipeline.compute.overlap import in_two_threads
from ease_pipeline.compute.topk.lists import Ranking, best_columns
from ease_pipeline.core.arrays import Array, UserValues
from ease_pipeline.evaluation.metrics import CUTOFF, ndcg_of_hits, standard_error
from ease_pipeline.scoring.choices import Choices, Coefficients
from ease_pipeline.scoring.live import LiveScorer
from ease_pipeline.scoring.similar import ItemScorer
from ease_pipeline.scoring.visits import TERMS, UNTUNED, item_tables, units
from ease_pipeline.tuning.trials import Trials

GIVEN_ITEMS = (1, 3)  # The rest of a visit is foreseen from this many of its first items.
CANDIDATES = 15  # Each term names this many.
ENOUGH_VISITS = 1200
FEWEST_VISITS = 100
MOST_FOLDS = 4
# Only the ratios matter, so the first gain has fewer values. None is 0, so that every term can fill a list.
TRIED_GAINS = {
    "weights": (0.1, 1.0),
    "similar": (0.1, 0.3, 1.0, 3.0),
    "together": (0.1, 0.3, 1.0, 3.0),
    "popular": (0.03, 0.1, 0.3, 1.0, 3.0),
}
GRID = [dict(zip(TRIED_GAINS, gains, strict=True)) for gains in product(*TRIED_GAINS.values())]


@dataclass(frozen=True)
class _Questions:
    """Each visit has a few dozen candidates, which are all that any gains would put first.

    Attributes:
        terms: Visits × candidates × terms, in the order of TERMS.
        is_hit: Whether the rest of the visit held the candidate.
        is_repeated: Whether an earlier candidate of the visit is the same item.
        wanted: For each visit, the number of its further items.
    """

    terms: Array
    is_hit: Array
    is_repeated: Array
    wanted: Array

    @classmethod
    def of(cls, given: Matrix, rest: Matrix, scores: dict[str, Array]) -> Self:
        """Pick the candidates from each term's scores, which are visits × items."""
        ranking = Ranking.plain(given.shape[1], CANDIDATES)
        best = [best_columns(scores[term], given, ranking).items for term in TERMS]
        items = np.sort(np.hstack(best), axis=1)
        return cls(
            terms=np.stack([np.take_along_axis(scores[term], items, axis=1) for term in TERMS], axis=2),
            is_hit=is_stored(items, rest),
            is_repeated=np.diff(items, prepend=-1) == 0,
            wanted=row_sizes(rest),
        )

    def ndcg(self, gains: Coefficients) -> UserValues:
        factors = np.array([gains[term] for term in TERMS], np.float32)
        scores = np.where(self.is_repeated, -np.inf, self.terms @ factors)
        best = np.argsort(-scores, axis=1, kind="stable")[:, :CUTOFF]
        return ndcg_of_hits(np.take_along_axis(self.is_hit & ~self.is_repeated, best, axis=1), self.wanted)


def _questions(trial: Trials, choices: Choices, min_shared_users: int) -> Iterator[_Questions]:
    visits = trial.fold.visits  # Each entry is the item's place in its visit.
    scorer = trial.scorer(choices)
    live = LiveScorer(scorer, ItemScorer.of(scorer, min_shared_users), trial.fold.rules)
    tables = item_tables(live, visits.shape[1], visit_length=max(GIVEN_ITEMS))
    sizes = units(live, tables)
    for count in GIVEN_ITEMS:
        longer = visits[row_sizes(visits) > count]
        if not longer.nnz:
            continue
        given = as_ones(keep_entries(longer, longer.data <= count))
        rest = keep_entries(longer, longer.data > count)
        scores = {term: (given @ table).toarray() for term, table in tables.items()}
        scores["popular"] = np.tile(live.popularity, (given.shape[0], 1))
        yield _Questions.of(given, rest, {term: scores[term] / np.float32(sizes[term]) for term in TERMS})


def learn_visit(trials: list[Trials], choices: Choices, min_shared_users: int) -> Coefficients:
    """Find the best gain for each term. They replace the untuned ones only if they are clearly better."""
    trials = [trial for trial in trials if trial.fold.visits.nnz][:MOST_FOLDS]
    visits = np.cumsum([0, *(trial.fold.visits.shape[0] for trial in trials)])
    if visits[-1] < FEWEST_VISITS:
        return UNTUNED
    enough = trials[: np.searchsorted(visits, ENOUGH_VISITS)]
    by_fold = in_two_threads(lambda trial: list(_questions(trial, choices, min_shared_users)), enough)
    questions = [part for parts in by_fold for part in parts]

    def ndcg(gains: Coefficients) -> UserValues:
        return np.concatenate([part.ndcg(gains) for part in questions])

    best = max(GRID, key=lambda gains: ndcg(gains).mean())
    lead: UserValues = ndcg(best) - ndcg(UNTUNED)
    return best if lead.mean() > standard_error(lead) else UNTUNED
