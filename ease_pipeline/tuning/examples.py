"""The mix learns from examples.

For each user of a slice, those are a few hundred items with their signals, and which of them the user took.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ease_pipeline.compute.matrices import (
    Matrix,
    as_ones,
    entries_at,
    entry_rows,
    from_lists,
    keep_rows,
    row_sizes,
    values_at,
    with_values,
)
from ease_pipeline.compute.topk.lists import Ranking, best_columns
from ease_pipeline.core.arrays import Array, Mask, ScoreTable
from ease_pipeline.evaluation.splits import Fold
from ease_pipeline.scoring.features import WEIGHTINGS, Features, Histories, at_rows, item_features, recent_shares
from ease_pipeline.scoring.scorer import Scorer
from ease_pipeline.scoring.signals.mix import available_links

BY_FORMULA = 100  # A user's candidates include this many of their best items by the tuned formula.
BY_OTHERS = 30  # They include this many by each weighting of the history, by each link, and by what is trending.
OWN_ITEMS = 100  # Where lists may repeat, they include this many of the user's own items.


@dataclass(frozen=True, eq=False)
class Examples:
    """These are the candidates of some users, one user after the other.

    Attributes:
        starts: Where each user's candidates start, with one more value for the end.
        items: For each candidate, its row of `item_features`, `shares` and `formula_bias`.
        is_hit: For each candidate, whether the user went on to take it.
        formula: For each candidate, its score by the tuned formula.
        pairs: For each candidate, a row of its scores by each weighting and each link. They include the formula's
            trend factor, and no gain yet.
        repeats: For each candidate, its row of `repeat_features`, or -1 if the user has not had it.
        user_features: The features of each user.
        item_features: The features of each item.
        repeat_features: The features of each candidate that its user has had.
        shares: For each item, its share of the recent users, of which its bias is a multiple.
        formula_bias: For each item, its bias by the tuned formula.
    """

    starts: Array
    items: Array
    is_hit: Mask
    formula: Array
    pairs: Array
    repeats: Array
    user_features: Features
    item_features: Features
    repeat_features: Features
    shares: Array
    formula_bias: Array

    @classmethod
    def of(cls, fold: Fold, scorer: Scorer, pace: float, with_repeats: bool) -> Self:
        """Gather a fold's examples. A user who took none of their candidates gets none.

        Args:
            fold: The users, their past, and what they went on to take.
            scorer: A scorer of the fold's past that has the tuned formula.
            pace: The days against which features measure time.
            with_repeats: Whether a user's own items are candidates too.
        """
        data = fold.past
        choices = scorer.choices
        blocked = fold.rules.blocked[fold.users]
        histories = Histories.of(data, fold.users, pace)
        links = available_links(data)
        matrix = histories.matrix
        shares = recent_shares(data, choices.trend_half_life)

        def table(name: str) -> ScoreTable:
            weighted = with_values(matrix, matrix.data * histories.weights(name, choices.recency_half_life))
            scores = (weighted @ links[name]).toarray() if name in links else scorer.model.scores(weighted)
            return np.asarray(np.multiply(scores, scorer.scale, out=scores))

        def best(scores: ScoreTable, count: int) -> Matrix:
            found = best_columns(scores, blocked, Ranking.plain(len(shares), count))
            return as_ones(from_lists(np.where(found.scores > 0, found.items, -1), found.scores, len(shares)))

        tables = [table(name) for name in (*WEIGHTINGS, *links)]
        formula = tables[WEIGHTINGS.index("formula")] + scorer.bias
        trending = np.broadcast_to(shares.astype(np.float32), formula.shape)
        chosen = best(formula, BY_FORMULA)
        for scores in [*tables, trending]:
            chosen += best(scores, BY_OTHERS)
        if with_repeats:
            often_and_lately = with_values(matrix, histories.habits.count / (histories.habits.since + 1))
            chosen += best(often_and_lately.toarray(), OWN_ITEMS)
        has_hit = row_sizes(chosen.multiply(fold.truth)) > 0
        chosen = keep_rows(chosen, has_hit)

        rows = entry_rows(chosen)
        items = chosen.indices
        entries = entries_at(matrix, rows, items)
        is_own = entries >= 0
        features = item_features(data, pace)
        own = at_rows(histories.repeat_features(), entries[is_own]) | at_rows(features, items[is_own])
        return cls(
            starts=chosen.indptr,
            items=items,
            is_hit=values_at(fold.truth, rows, items) > 0,
            formula=formula[rows, items],
            pairs=np.column_stack([scores[rows, items] for scores in tables]),
            repeats=np.where(is_own, np.cumsum(is_own) - 1, -1),
            user_features=histories.user_features,
            item_features=features,
            repeat_features=own,
            shares=shares,
            formula_bias=scorer.bias,
        )

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Put several folds' examples one after the other."""
        item_counts = [len(part.shares) for part in parts]
        repeat_counts = [(part.repeats >= 0).sum() for part in parts]
        candidate_counts = np.concatenate([np.diff(part.starts) for part in parts])
        return cls(
            starts=np.concatenate([[0], np.cumsum(candidate_counts)]),
            items=_joined_rows([part.items for part in parts], item_counts),
            is_hit=np.concatenate([part.is_hit for part in parts]),
            formula=np.concatenate([part.formula for part in parts]),
            pairs=np.concatenate([part.pairs for part in parts]),
            repeats=_joined_rows([part.repeats for part in parts], repeat_counts),
            user_features=_joined_features([part.user_features for part in parts]),
            item_features=_joined_features([part.item_features for part in parts]),
            repeat_features=_joined_features([part.repeat_features for part in parts]),
            shares=np.concatenate([part.shares for part in parts]),
            formula_bias=np.concatenate([part.formula_bias for part in parts]),
        )


def _joined_rows(pieces: list[Array], table_sizes: list[int]) -> Array:
    """Join numbers of rows, so that they point into the folds' tables once those are joined too. A -1 stays."""
    offsets = np.cumsum([0, *table_sizes[:-1]])
    moved = [np.where(rows >= 0, rows + offset, -1) for rows, offset in zip(pieces, offsets, strict=True)]
    return np.concatenate(moved)


def _joined_features(pieces: list[Features]) -> Features:
    return {name: np.concatenate([features[name] for features in pieces]) for name in pieces[0]}
