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

GIVEN_ITEMS = (1, 3)
CANDIDATES = 15  # from each term
ENOUGH_VISITS, FEWEST_VISITS, MOST_FOLDS = 1200, 100, 4
# Only the ratios matter, so the first gain has fewer values. None is 0, so that every term can fill a list.
GRID = list[tuple[float, ...]](
    product((0.1, 1.0), (0.1, 0.3, 1.0, 3.0), (0.1, 0.3, 1.0, 3.0), (0.03, 0.1, 0.3, 1.0, 3.0))
)


@dataclass(frozen=True)
class _Questions:
    """Each visit has a few dozen candidates, which are all that any gains would put first."""

    terms: Array  # visits × candidates × terms
    is_hit: Array
    is_repeated: Array
    wanted: Array  # for each visit, the number of its further items

    @classmethod
    def of(cls, given: Matrix, rest: Matrix, tables: list[Array]) -> Self:
        ranking = Ranking.plain(given.shape[1], CANDIDATES)
        items = np.sort(np.hstack([best_columns(table, given, ranking).items for table in tables]), axis=1)
        terms = np.stack([np.take_along_axis(table, items, axis=1) for table in tables], axis=2)
        return cls(terms, is_stored(items, rest), np.diff(items, prepend=-1) == 0, row_sizes(rest))

    def ndcg(self, gains: tuple[float, ...]) -> UserValues:
        scores = np.where(self.is_repeated, -np.inf, self.terms @ np.array(gains, np.float32))
        best = np.argsort(-scores, axis=1, kind="stable")[:, :CUTOFF]
        return ndcg_of_hits(np.take_along_axis(self.is_hit & ~self.is_repeated, best, axis=1), self.wanted)


def _questions(trial: Trials, choices: Choices, min_shared_users: int) -> Iterator[_Questions]:
    visits, scorer = trial.fold.visits, trial.scorer(choices)
    live = LiveScorer(scorer, ItemScorer.of(scorer, min_shared_users), trial.fold.rules)
    weights = item_tables(live, visits.shape[1])
    sizes = units(live, weights).astype(np.float32)
    for count in GIVEN_ITEMS:
        if (longer := visits[row_sizes(visits) > count]).nnz:
            given, rest = as_ones(keep_entries(longer, longer.data <= count)), keep_entries(longer, longer.data > count)
            tables = [*((given @ table).toarray() for table in weights), np.tile(live.popularity, (given.shape[0], 1))]
            yield _Questions.of(given, rest, [table / size for table, size in zip(tables, sizes, strict=True)])


def learn_visit(trials: list[Trials], choices: Choices, min_shared_users: int) -> Coefficients:
    """Find the best gains. They replace the untuned ones only if they are clearly better."""
    trials = [trial for trial in trials if trial.fold.visits.nnz][:MOST_FOLDS]
    visits = np.cumsum([0, *(trial.fold.visits.shape[0] for trial in trials)])
    if visits[-1] < FEWEST_VISITS:
        return UNTUNED
    enough = trials[: np.searchsorted(visits, ENOUGH_VISITS)]
    by_fold = in_two_threads(lambda trial: list(_questions(trial, choices, min_shared_users)), enough)
    questions = [part for parts in by_fold for part in parts]
    results = {gains: np.concatenate([part.ndcg(gains) for part in questions]) for gains in GRID}
    best = max(GRID, key=lambda gains: results[gains].mean())
    lead: UserValues = results[best] - results[tuple(UNTUNED.values())]
    return dict(zip(TERMS, best, strict=True)) if lead.mean() > standard_error(lead) else UNTUNED
