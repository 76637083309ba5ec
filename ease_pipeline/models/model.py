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

SCORES_AT_ONCE = 25_000_000  # A dense table of scores is worked out in pieces of this many.
FEWEST_RIVALS = 50  # A sparse product shortlists at least this many items, beside the best by the rest of the score.


@dataclass(frozen=True)
class Diagnosis:
    """This is what a model finds when it examines its own weights. None marks a finding that does not apply to it.

    Attributes:
        not_finite: How many of its numbers are NaN or infinite.
        residual: How far the worst column of W is from the condition for the optimum.
        is_approximate: Whether W only approximates the exact one, so that the residual covers only the systems solved.
    """

    not_finite: int | None = None
    residual: float | None = None
    is_approximate: bool = False


@dataclass(frozen=True)
class Hidden:
    """These are the entries of R by which a model will be judged, so a second model without them is needed too.

    Attributes:
        entries: A matrix of users × items, with an entry for each hidden pair.
        history_items: No other item will be in a history, so the second model may skip their rows of W.
    """

    entries: Matrix
    history_items: ItemMask


class ItemWeights(NamedTuple):
    """These are three lists for each item of a range.

    The last two hold the largest weights whatever their sign. A ranking's scale helps to choose those, but they stand
    as they are.

    Attributes:
        similar: The item's list, as for a user who had nothing else. Scores of 0 may be left out.
        outward: The weights from the item to others, which are its row of W.
        inward: The weights from others into the item, which are its column of W.
    """

    similar: Lists
    outward: Lists
    inward: Lists


def empty_lists(rows: int) -> Lists:
    return lists_from(new_heaps(rows, 0))


class Model(ABC):
    """A model scores items for histories.

    `history` is always a matrix with one row for each user, and one column for each item.

    Attributes:
        layout: The model's name in stored artifacts.
        holds_rows: Whether its arrays hold the rows of R, and so each user's history.
    """

    layout: ClassVar[str]
    holds_rows: ClassVar[bool] = False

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
        k = ranking.k
        lists = self.rank(history, blocked, replace(ranking, eligible=ranking.eligible[: self.item_count]))
        # The shortlist holds the model's best k, their rivals and the further columns, each with its sparse part.
        found = shortlist(plus, lists.items, blocked, ranking, max(k, FEWEST_RIVALS))
        found.scores[:, :k] += lists.scores
        rival_slots = slice(k, -plus.others)
        rivals = found.items[:, rival_slots]
        if rivals.max(initial=-1) >= 0:
            dense_parts = self.scores_at(history, rivals) * ranking.scale[rivals] + ranking.bias[rivals]
            found.scores[:, rival_slots] += dense_parts
        return best_of(found, blocked, ranking)

    def scores_at(self, history: Matrix, items: ListItems) -> ListScores:
        """Give each user's scores for their own few items. The score at an item of -1 means nothing."""
        step = max(1, SCORES_AT_ONCE // self.item_count)
        scores = np.zeros(items.shape, np.float32)
        for start in range(0, len(items), step):
            part = slice(start, start + step)
            scores[part] = np.take_along_axis(self.scores(history[part]), items[part], axis=1)
        return scores

    def weights_at(self, sources: Positions, targets: Positions) -> Array:
        """Give, for each pair, what a history entry of 1 for the source adds to the target's score."""
        alone = from_rows(np.arange(len(sources) + 1), sources, np.ones(len(sources), np.float32), self.item_count)
        with_source = self.scores_at(alone, targets[:, None].astype(np.int32))[:, 0]
        without_history = self.scores(empty(1, self.item_count))[0, targets]
        return np.asarray(with_source - without_history)

    def item_weights(
        self, start: int, stop: int, of_similar: Ranking, of_targets: Ranking, of_sources: Ranking
    ) -> ItemWeights:
        """List the weights of a range of items in three ways. It is one call, since W may have to be worked out.

        Args:
            start: The first item.
            stop: The item after the last.
            of_similar: How each item's similar items are ranked.
            of_targets: How the weights that lead from each item are chosen.
            of_sources: How the weights that lead into each item are chosen.
        """
        items = identity_rows(start, stop, self.item_count)
        nothing = empty_lists(stop - start)
        return ItemWeights(similar=self.rank(items, items, of_similar), outward=nothing, inward=nothing)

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
        """Examine the weights, given the rows and the λ that they were fitted with."""
        return Diagnosis()

    def scores_without(self, trained_on: Matrix, queries: Matrix) -> tuple[ScoreTable, Mask] | None:
        """Score each query as if the model had never seen one of its rows.

        Args:
            trained_on: For each query, the row to forget, as the model was fitted to it.
            queries: The histories to score.

        Returns:
            The scores, and a mask of the queries for which this worked. It is None if that would take a second fit.
        """
        return None
