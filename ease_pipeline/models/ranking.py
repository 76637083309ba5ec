"""What every model is asked, and what it answers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import ClassVar, NamedTuple, Self

import numpy as np

from ease_pipeline.models import shortlist
from ease_pipeline.models.kernels import over_ranges
from ease_pipeline.models.matrices import Array, Matrix, identity_rows, rows_of

ENTRIES_IN_BLOCK = 14_000_000  # of the lists ranked at once: each block costs a pass over W


class Lists(NamedTuple):
    """One row a user, best first. Item -1 and score -inf pad a short list."""

    items: Array
    scores: Array


@dataclass(frozen=True)
class Ranking:
    """An item's final score is `scale` × the model's score + `bias`. Each array has one value an item."""

    k: int
    eligible: Array
    scale: Array
    bias: Array
    categories: Array = field(default_factory=lambda: np.empty(0, np.int32))
    category_cap: int = 0

    @classmethod
    def plain(cls, items: int, k: int) -> Self:
        return cls(k, np.ones(items, bool), np.ones(items, np.float32), np.zeros(items, np.float32))


def new_heaps(users: int, k: int) -> Array:
    return np.full((users, k), shortlist.VACANT, np.int64)


def lists_from(heaps: Array) -> Lists:
    lists = Lists(np.empty(heaps.shape, np.int32), np.empty(heaps.shape, np.float32))

    def finish(start: int, stop: int) -> None:
        heaps[start:stop].sort(axis=1)
        shortlist.unpack(heaps[start:stop], lists.items[start:stop], lists.scores[start:stop])

    over_ranges(finish, len(heaps), per_core=2)
    return lists


def best_columns(
    scores: Array, blocked: Matrix, k: int, scale: Array | None = None, bias: Array | None = None
) -> Lists:
    """The top k of each row of scores · scale + bias, less the blocked entries: for a sample of users."""
    heaps, plain = new_heaps(len(scores), k), Ranking.plain(scores.shape[1], k)
    adjustments = (plain.scale if scale is None else scale, plain.bias if bias is None else bias)
    arguments = (heaps, np.ascontiguousarray(scores, np.float32), *adjustments, rows_of(blocked))
    over_ranges(partial(shortlist.offer_rows, *arguments), len(scores), per_core=1)
    return lists_from(heaps)


class Model(ABC):
    """A trained model. `history` is always a matrix with one row for each user to be served."""

    layout: ClassVar[str]  # its name in stored artifacts

    @property
    @abstractmethod
    def item_count(self) -> int: ...

    @abstractmethod
    def rank(self, history: Matrix, blocked: Matrix, ranking: Ranking) -> Lists:
        """Each user's best eligible items, less the entries of their row of `blocked`."""

    @abstractmethod
    def scores(self, history: Matrix) -> Array:
        """Every score, dense: for a sample of users."""

    @abstractmethod
    def parts(self, history: Matrix, item: int) -> Array:
        """For a one-row history, what each of its entries adds to the model's score for `item`."""

    @abstractmethod
    def reasons(self, history: Matrix, items: Array) -> Array:
        """For each of users' `items`, the history item with the largest part, or -1."""

    @abstractmethod
    def to_arrays(self) -> dict[str, Array]: ...

    @classmethod
    @abstractmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self: ...

    def strongest_weights(self, start: int, stop: int, ranking: Ranking) -> Lists:
        """The largest positive weights from each of a range of items."""
        items = identity_rows(start, stop, self.item_count)
        lists = self.rank(items, items, ranking)
        lists.items[lists.scores <= 0] = -1
        return lists
