"""What the mix learns from: for each user of a slice, a few hundred items, their signals, and what came true."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from ease_pipeline.compute.matrices import (
    Matrix,
    as_ones,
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
from ease_pipeline.scoring.features import WEIGHTINGS, Histories, item_features, recent_shares
from ease_pipeline.scoring.scorer import Scorer
from ease_pipeline.scoring.signals.mix import available_links

BY_FORMULA, BY_OTHERS, OWN_ITEMS = 100, 30, 100  # candidates for each user


@dataclass(frozen=True, eq=False)
class Examples:
    starts: Array  # of each user's candidates
    items: Array  # for each candidate, its row of the items' tables
    is_hit: Mask
    formula: Array  # for each candidate, its score by the tuned formula
    pairs: Array  # candidates × gains, before any gain, with the formula's trend factor
    repeats: Array  # for each candidate, its row of `repeat_features`, or -1
    user_features: Array
    item_features: Array
    repeat_features: Array
    shares: Array  # for each item, what its bias is a multiple of
    formula_bias: Array

    @classmethod
    def of(cls, fold: Fold, scorer: Scorer, pace: float, with_repeats: bool) -> Self:
        """`scorer` has the tuned formula."""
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
        chosen = sum((best(each, BY_OTHERS) for each in [*tables, trending]), best(formula, BY_FORMULA))
        if with_repeats:
            chosen += best(
                with_values(matrix, histories.habits.count / (histories.habits.since + 1)).toarray(), OWN_ITEMS
            )
        chosen = keep_rows(chosen, row_sizes(chosen.multiply(fold.truth)) > 0)
        rows, items = entry_rows(chosen), chosen.indices
        entries = values_at(with_values(matrix, np.arange(1, matrix.nnz + 1)), rows, items) - 1
        is_own, features = entries >= 0, item_features(data, pace)
        own = (
            histories.pair_features()[entries[is_own]],
            histories.user_features[rows[is_own], 1:],
            features[items[is_own], 1:],
        )
        return cls(
            starts=chosen.indptr,
            items=items,
            is_hit=values_at(fold.truth, rows, items) > 0,
            formula=formula[rows, items],
            pairs=np.column_stack([each[rows, items] for each in tables]),
            repeats=np.where(is_own, np.cumsum(is_own) - 1, -1),
            user_features=histories.user_features,
            item_features=features,
            repeat_features=np.hstack(own),
            shares=shares,
            formula_bias=scorer.bias,
        )

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        arrays = {field.name: [getattr(part, field.name) for part in parts] for field in fields(cls)}
        for name, table in (("items", "shares"), ("repeats", "repeat_features")):
            offsets = np.cumsum([0, *map(len, arrays[table])])
            arrays[name] = [np.where(each >= 0, each + at, -1) for each, at in zip(arrays[name], offsets, strict=False)]
        arrays["starts"] = [[0], np.cumsum(np.concatenate([np.diff(each) for each in arrays["starts"]]))]
        return cls(**{name: np.concatenate(each) for name, each in arrays.items()})
