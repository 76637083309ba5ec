"""This module says what every trained model can be asked."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np

from ease_pipeline.compute.matrices import Matrix, empty, from_rows, identity_rows
from ease_pipeline.compute.topk.lists import Lists, Ranking, lists_from, new_heaps
from ease_pipeline.compute.topk.product_ranking import Addition
from ease_pipeline.compute.topk.shortlist import best_of, shortlist
from ease_pipeline.core.arrays import (
    Array,
    EntryValues,
    ItemMask,
    ListItems,
    ListScores,
    Mask,
    NamedArrays,
    Positions,
    ScoreTable,
)

SCORES_AT_ONCE = 25_000_000
FEWEST_RIVALS = 50  # A sparse product shortlists at least this many items, beside the best by the rest of the score.


@dataclass(frozen=True)
class Diagnosis:
    """This is what a model finds when it examines its own weights. None marks a finding that does not apply to it."""

    not_finite: int | None = None
    residual: float | None = None  # of the optimality condition, in the worst column
    is_approximate: bool = False


@dataclass(frozen=True)
class Hidden:
    """These are the entries of R by which a model will be judged, so a second model without them is needed too."""

    entries: Matrix
    history_items: ItemMask  # no other item will be in a history, so that model may skip their rows


class ItemWeights(NamedTuple):
    """Each item has a row in each of these.

    The last two hold the largest weights whatever their sign. A ranking's scale helps to choose those, but they stand
    as they are.
    """

    similar: Lists  # the item's list, as for a user who had nothing else. Scores of 0 may be left out.
    outward: Lists
    inward: Lists


class Model(ABC):
    """A model scores items for histories.

    `history` is always a matrix with one row for each user, and one column for each item.
    """

    layout: ClassVar[str]  # its name in stored artifacts
    holds_rows: ClassVar[bool] = False  # whether its arrays hold the rows of R, and so each user's history

    @property
    @abstractmethod
    def item_count(self) -> int: ...

    @abstractmethod
    def rank(self, history: Matrix, blocked: Matrix, ranking: Ranking) -> Lists:
        """List each user's best eligible items, except the entries of their row of `blocked`."""

    @abstractmethod
    def scores(self, history: Matrix) -> ScoreTable:
        """Give every score as a dense table. This is meant for a sample of users."""

    @abstractmethod
    def parts(self, history: Matrix, item: int) -> EntryValues:
        """Give what each entry of a one-row history adds to the model's score for `item`."""

    @abstractmethod
    def reasons(self, history: Matrix, items: ListItems) -> ListItems:
        """Find, for each of users' `items`, the history item with the largest part above 0, or -1."""

    @abstractmethod
    def to_arrays(self) -> dict[str, Array]: ...

    @classmethod
    def from_arrays(cls, arrays: NamedArrays) -> Self:
        """Open a stored model. Only the classes that name a layout of their own can."""
        raise NotImplementedError

    def rank_with(self, history: Matrix, blocked: Matrix, ranking: Ranking, plus: Addition) -> Lists:
        """Rank by the sum of the scores and a sparse product.

        `ranking.eligible` covers that product's further columns too.
        """
        lists, k = (
            self.rank(history, blocked, replace(ranking, eligible=ranking.eligible[: self.item_count])),
            ranking.k,
        )
        found = shortlist(plus, lists.items, blocked, ranking, max(k, FEWEST_RIVALS))
        found.scores[:, :k] += lists.scores
        if (rivals := found.items[:, k : -plus.others]).max(initial=-1) >= 0:
            rest = self.scores_at(history, rivals) * ranking.scale[rivals] + ranking.bias[rivals]
            found.scores[:, k : -plus.others] += rest
        return best_of(found, blocked, ranking)

    def scores_at(self, history: Matrix, items: ListItems) -> ListScores:
        """Give each user's scores for their own few items. The score at an item of -1 means nothing."""
        step, scores = max(1, SCORES_AT_ONCE // self.item_count), np.zeros(items.shape, np.float32)
        for part in (slice(start, start + step) for start in range(0, len(items), step)):
            scores[part] = np.take_along_axis(self.scores(history[part]), items[part], axis=1)
        return scores

    def weights_at(self, sources: Positions, targets: Positions) -> Array:
        """Give, for each pair, what a history entry of 1 for the source adds to the target's score."""
        alone = from_rows(np.arange(len(sources) + 1), sources, np.ones(len(sources), np.float32), self.item_count)
        return np.asarray(
            self.scores_at(alone, targets[:, None].astype(np.int32))[:, 0]
            - self.scores(empty(1, self.item_count))[0, targets]
        )

    def item_weights(
        self, start: int, stop: int, of_similar: Ranking, of_targets: Ranking, of_sources: Ranking
    ) -> ItemWeights:
        """List the weights of a range of items in three ways. It is one call, since W may have to be worked out."""
        items, nothing = identity_rows(start, stop, self.item_count), lists_from(new_heaps(stop - start, 0))
        return ItemWeights(self.rank(items, items, of_similar), nothing, nothing)

    def with_rows(self, matrix: Matrix) -> "Model":
        """Give a model that holds only these rows of R, which are what an erasure left.

        A model that holds no rows stays as it is.
        """
        return self

    def between_items(self, matrix: Matrix) -> "Model":
        """Give the model that similar items come from. `matrix` is the R that this one was trained on."""
        return self

    def largest_diagonal(self) -> float | None:
        """Give the most that any item adds to its own score, or None for a model that has no weights between items."""
        return None

    def diagnose(self, matrix: Matrix, regularization: float) -> Diagnosis:
        return Diagnosis()

    def scores_without(self, trained_on: Matrix, queries: Matrix) -> tuple[ScoreTable, Mask] | None:
        """Score each query as if the model had never seen that row of `trained_on`, and mark the rows for which this
        worked.

        Return None if it would take a second fit.
        """
        return None
