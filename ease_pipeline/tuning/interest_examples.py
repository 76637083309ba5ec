"""What each kind of event is worth is learned from these examples.

For each user of a slice, those are some items with all that speaks for them, and which of them the user took next.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from ease_pipeline.compute.matrices import (
    Matrix,
    as_ones,
    entries_at,
    entries_of,
    entry_rows,
    from_lists,
    from_rows,
    resized,
    row_sizes,
    values_at,
    with_values,
)
from ease_pipeline.core.arrays import Array, Mask, Positions
from ease_pipeline.evaluation.splits import Fold
from ease_pipeline.scoring.scorer import Scorer
from ease_pipeline.scoring.signals.interest import Units, goal_trends

WITH_SIGNS = 100  # A user's candidates include this many of their best items under the untuned values.
WITHOUT_SIGNS = 50  # They include this many of the best by the goal alone.


@dataclass(frozen=True, eq=False)
class InterestExamples:
    """These are the candidates of some users, one user after the other. Scores are in the units of `Units`.

    Attributes:
        sizes: Each user's number of candidates.
        is_hit: For each candidate, whether the user went on to take it.
        base: For each candidate, its score by the goal alone.
        trends: Each candidate's trend, in one row for each kind and then two for the goal.
        from_had: For each kind, what the user's history adds to each candidate through what is viewed together.
        times: For each kind, the number of events of each of the users' strongest interests.
        ages: The days since the latest of those events, in the same shape.
        itself: Candidates × interests, with the item's appeal where they are the same item of the same user.
        by_model: The same shape. It has the model's weight from each interest to each candidate of its user.
        together: For each kind, the same with the cosines of what is viewed together.
    """

    sizes: Array
    is_hit: Mask
    base: Array
    trends: Array
    from_had: Array
    times: Array
    ages: Array
    itself: Matrix
    by_model: Matrix
    together: list[Matrix]

    @classmethod
    def of(cls, fold: Fold, base: Scorer, untuned: Scorer, kinds: Sequence[str]) -> Self:
        """Gather a fold's examples. A user who took none of their candidates gives none.

        Args:
            fold: The users, their past with its interests, and what they went on to take.
            base: A scorer of that past for which no sign counts.
            untuned: The same with the values that learning starts from.
            kinds: The kinds to learn. The fold may lack some.
        """
        data = fold.past
        assert data.interests is not None
        assert untuned.interest is not None
        width = len(data.offered)
        units = Units.of(base)
        chosen = _best(fold, untuned, WITH_SIGNS) + _best(fold, base, WITHOUT_SIGNS)
        has_hit = row_sizes(chosen.multiply(fold.truth)) > 0
        users = fold.users[has_hit]
        chosen = chosen[has_hit]
        rows = entry_rows(chosen)
        items = chosen.indices

        # Each candidate is paired with each of its user's interests.
        strongest, _ = untuned.interest.strongest(data.interests, users)
        partners = entries_of(strongest, rows)
        partner_counts = row_sizes(strongest)[rows]
        pairs = from_rows(np.append(0, np.cumsum(partner_counts)), partners, partners, strongest.nnz)
        sources = strongest.indices[partners]
        targets = np.repeat(items, partner_counts)

        def of_pairs(values: Array) -> Matrix:
            matrix = with_values(pairs, values.astype(np.float32)).copy()
            matrix.eliminate_zeros()
            return matrix

        history = resized(base.history(users), columns=width) / np.float32(units.weight)
        trends = np.zeros((len(kinds), len(items)), np.float32)
        from_had = np.zeros((len(kinds), len(items)), np.float32)
        times = np.zeros((len(kinds), strongest.nnz), np.float32)
        ages = np.zeros_like(times)
        together = [of_pairs(np.zeros(len(partners)))] * len(kinds)
        for number, name in enumerate(kinds):
            kind = data.interests.kinds.get(name)
            if kind is None:
                continue
            cosines = resized(kind.together.cosines(len(data.items)), width, width)
            trends[number] = _padded(kind.trend[: len(data.items)], width)[items]
            from_had[number] = values_at((history @ cosines).sorted_indices(), rows, items)
            entries = entries_at(kind.times, users[entry_rows(strongest)], strongest.indices)
            times[number] = np.append(kind.times.data, 0)[entries]
            ages[number] = np.append(kind.ages, 0)[entries]
            together[number] = of_pairs(values_at(cosines, sources, targets))
        return cls(
            sizes=row_sizes(chosen),
            is_hit=values_at(fold.truth[has_hit], rows, items) > 0,
            base=base.scores_at(users, rows, items) / units.score,
            trends=np.vstack([trends, *(_padded(trend, width)[items] for trend in goal_trends(untuned))]),
            from_had=from_had,
            times=times,
            ages=ages,
            itself=of_pairs((sources == targets) * untuned.interest.appeal[sources]),
            by_model=of_pairs(_weights(base, sources, targets) * (units.weight / units.score)),
            together=together,
        )

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Put several folds' examples one after the other."""

        def side_by_side(name: str) -> Array:
            return np.concatenate([getattr(part, name) for part in parts], axis=-1)

        def diagonal(blocks: Sequence[Matrix]) -> Matrix:
            return sparse.block_diag(blocks, format="csr")

        return cls(
            sizes=side_by_side("sizes"),
            is_hit=side_by_side("is_hit"),
            base=side_by_side("base"),
            trends=side_by_side("trends"),
            from_had=side_by_side("from_had"),
            times=side_by_side("times"),
            ages=side_by_side("ages"),
            itself=diagonal([part.itself for part in parts]),
            by_model=diagonal([part.by_model for part in parts]),
            together=[diagonal(blocks) for blocks in zip(*(part.together for part in parts), strict=True)],
        )


def _padded(values: Array, width: int) -> Array:
    return np.pad(values, (0, width - len(values)))


def _best(fold: Fold, scorer: Scorer, count: int) -> Matrix:
    """Put a 1 at each user's best items, however many of them are reminders."""
    lists = scorer.lists(fold.users, replace(fold.rules, k=count, reminders=None))
    return as_ones(from_lists(*lists, len(fold.past.offered)))


def _weights(scorer: Scorer, sources: Positions, targets: Positions) -> Array:
    """Give the model's weight for each pair of items, times the target's scale. A new item has no weights."""
    known = scorer.model.item_count
    is_known = np.maximum(sources, targets) < known
    distinct, rows = np.unique(sources[is_known], return_inverse=True)
    alone = from_rows(np.arange(len(distinct) + 1), distinct, np.ones(len(distinct), np.float32), known)
    weights = np.zeros(len(sources), np.float32)
    if len(distinct):
        weights[is_known] = (scorer.model.scores(alone) * scorer.scale)[rows, targets[is_known]]
    return weights
