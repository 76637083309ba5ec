"""The mix learns from examples: for each user of a slice, a few hundred items with their signals, and which of them the
user took.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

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

BY_FORMULA, BY_OTHERS, OWN_ITEMS = 100, 30, 100  # Each user gets this many candidates from each way of choosing them.


@dataclass(frozen=True, eq=False)
class Examples:
    starts: Array  # of each user's candidates
    items: Array  # for each candidate, its row of the items' tables
    is_hit: Mask
    formula: Array  # for each candidate, its score by the tuned formula
    pairs: Array  # candidates × gains, before any gain, with the formula's trend factor
    repeats: Array  # for each candidate, its row of `repeat_features`, or -1
    user_features: Features
    item_features: Features
    repeat_features: Features
    shares: Array  # for each item, what its bias is a multiple of
    formula_bias: Array

    @classmethod
    def of(cls, fold: Fold, scorer: Scorer, pace: float, with_repeats: bool) -> Self:
        """Gather a fold's examples, where `scorer` has the tuned formula.

        Users who took none of their candidates are left out.
        """
        data, choices, blocked = fold.past, scorer.choices, fold.rules.blocked[fold.users]
        histories, links = Histories.of(data, fold.users, pace), available_links(data)
        matrix, shares = histories.matrix, recent_shares(data, choices.trend_half_life)

        def table(name: str) -> ScoreTable:
            weighted = with_values(matrix, matrix.data * histories.weights(name, choices.recency_half_life))
            scores = (weighted @ links[name]).toarray() if name in links else scorer.model.scores(weighted)
            return np.asarray(np.multiply(scores, scorer.scale, out=scores))

        def best(scores: ScoreTable, count: int) -> Matrix:
            found = best_columns(scores, blocked, Ranking.plain(len(shares), count))
            return as_ones(from_lists(np.where(found.scores > 0, found.items, -1), found.scores, len(shares)))

        tables = [table(name) for name in (*WEIGHTINGS, *links)]
        formula, trending = tables[0] + scorer.bias, np.broadcast_to(shares.astype(np.float32), tables[0].shape)
        chosen = sum((best(table, BY_OTHERS) for table in [*tables, trending]), best(formula, BY_FORMULA))
        if with_repeats:
            chosen += best(
                with_values(matrix, histories.habits.count / (histories.habits.since + 1)).toarray(), OWN_ITEMS
            )
        chosen = keep_rows(chosen, row_sizes(chosen.multiply(fold.truth)) > 0)
        rows, items = entry_rows(chosen), chosen.indices
        entries = entries_at(matrix, rows, items)
        is_own, features = entries >= 0, item_features(data, pace)
        own = at_rows(histories.repeat_features(), entries[is_own]) | at_rows(features, items[is_own])
        return cls(
            starts=chosen.indptr,
            items=items,
            is_hit=values_at(fold.truth, rows, items) > 0,
            formula=formula[rows, items],
            pairs=np.column_stack([table[rows, items] for table in tables]),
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
        arrays = {field.name: [getattr(part, field.name) for part in parts] for field in fields(cls)}
        sizes = {
            "items": [len(part.shares) for part in parts],
            "repeats": [(part.repeats >= 0).sum() for part in parts],
        }
        for name, counts in sizes.items():
            offsets = np.cumsum([0, *counts[:-1]])
            arrays[name] = [np.where(rows >= 0, rows + at, -1) for rows, at in zip(arrays[name], offsets, strict=True)]
        arrays["starts"] = [[0], np.cumsum(np.concatenate([np.diff(starts) for starts in arrays["starts"]]))]
        return cls(**{name: _concatenated(pieces) for name, pieces in arrays.items()})


def _concatenated(pieces: list[Any]) -> Any:
    if isinstance(pieces[0], dict):
        return {name: np.concatenate([features[name] for features in pieces]) for name in pieces[0]}
    return np.concatenate(pieces)
