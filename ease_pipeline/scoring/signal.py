"""A signal is something that is learned around the model, and changes its scores."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import ClassVar, NamedTuple, Protocol, Self, TypeAlias

import numpy as np

from ease_pipeline.compute.matrices import Matrix, from_named_parts, named_parts, scaled_columns
from ease_pipeline.compute.topk.lists import Lists
from ease_pipeline.core.arrays import Array, EntryValues, ItemTotals, ItemValues, ListScores, NamedArrays, Positions
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.scoring.choices import Choices
from ease_pipeline.scoring.rules import ListRules

Values: TypeAlias = dict[str, object]  # These are some of the choices, by name.
AGAIN = "again"  # This names the link from an item to itself.
VIEWED = "viewed"  # This names the link from an item that was viewed or saved to itself.
VIEWED_TOGETHER = "viewed_together"  # This names the link to the items that the same people view or save.
LINK_PREFIX = "link-"  # The names of a link's stored arrays begin with this.


class Further(NamedTuple):
    """These are items beyond some users' rows of R that count in their scores. Columns are those of all items.

    Attributes:
        history: Their weights, with which they join the history that the model is given.
        starts: For some of the links, by name, the weights with which they start it.
    """

    history: Matrix
    starts: dict[str, Matrix]


class Scores(Protocol):
    """This is what a signal may ask of the scorer that it belongs to."""

    @property
    def data(self) -> Dataset: ...

    @property
    def choices(self) -> Choices: ...

    @property
    def scale(self) -> ItemValues: ...

    @property
    def recent_users(self) -> ItemTotals: ...

    def history(self, users: Positions) -> Matrix: ...

    def lists(self, users: Positions, rules: ListRules) -> Lists: ...


@dataclass(frozen=True, eq=False)
class Signal(ABC):
    """A signal may weigh the history, multiply each item's score, add to it, or link items.

    The scorer does the arithmetic. An instance's fields are arrays, which an artifact stores under the signal's name.

    Attributes:
        name: The name under which it is stored.
        part_name: What `explain` calls the part that its bias adds.
        off: The choices that switch it off.
        needs_time: Whether it is off for a source without times.
        needs_history: Whether it is off for a model that ignores the history.
        scales_all: Whether its scale also multiplies the biases and links of the signals before it.
        scale: A factor on the model's score of each known item, or None.
        bias: What it adds to the score of each known item, or None.
        links: Sparse matrices of items × items that stand beside W, by name.
    """

    name: ClassVar[str]
    part_name: ClassVar[str]
    off: ClassVar[Values]
    needs_time: ClassVar[bool] = False
    needs_history: ClassVar[bool] = False
    scales_all: ClassVar[bool] = False

    scale: ItemValues | None = None
    bias: ItemValues | None = None
    links: dict[str, Matrix] = field(default_factory=dict)

    @classmethod
    @abstractmethod
    def fit(cls, scorer: Scores) -> Self | None:
        """Fit the signal to a scorer that has the signals before it. Return None if the choices switch it off."""

    @classmethod
    def mild(cls, data: Dataset) -> Values:
        """Give the values from which tuning starts. They cost little if the signal tells nothing."""
        return cls.off

    @classmethod
    def candidates(cls, data: Dataset) -> list[Values]:
        """List the values that tuning tries."""
        return []

    def under(self, scorer: Scores, rules: ListRules) -> Self:
        """Give the signal as it is under those rules. `scorer` has the signals before it."""
        return self

    def times(self, factors: ItemValues) -> Self:
        """Give the signal with all that it adds to each item multiplied by that item's factor."""
        links = {name: scaled_columns(link, factors) for name, link in self.links.items()}
        bias = None if self.bias is None else self.bias * factors
        return replace(self, bias=bias, links=links)

    def history_weights(self, scorer: Scores, users: Positions) -> EntryValues | None:
        """Give a factor for each entry of those users' rows of R, or None to leave them as they are."""
        return None

    def link_weights(self, scorer: Scores, users: Positions, history: Matrix) -> list[EntryValues]:
        """Give what each of this signal's links starts from, which is a value for each entry of `history`.

        Args:
            scorer: The scorer that this signal belongs to.
            users: Rows of R.
            history: Those rows, as all signals weigh them.
        """
        return []

    def further(self, scorer: Scores, users: Positions) -> Further | None:
        """Give the items that count for those users although they have not had them, or None if there are none."""
        return None

    def request_links(self) -> dict[str, Matrix]:
        """Give the links as SQL adds them to W's weights during a request."""
        return self.links

    def to_arrays(self) -> dict[str, Array]:
        arrays = {name: array for name, array in vars(self).items() if isinstance(array, np.ndarray)}
        for name, link in self.links.items():
            arrays |= named_parts(LINK_PREFIX + name, link)
        return arrays

    @classmethod
    def from_arrays(cls, arrays: NamedArrays) -> Self:
        links = {}
        plain = {}
        for key, array in arrays.items():
            if not key.startswith(LINK_PREFIX):
                plain[key] = array
            elif key.endswith("_shape"):  # A link is stored as several arrays, and exactly one is its shape.
                stored_name = key.removesuffix("_shape")
                links[stored_name.removeprefix(LINK_PREFIX)] = from_named_parts(stored_name, arrays)
        return cls(links=links, **plain)


def two_digits(value: float) -> float:
    """Round a tuned value, so that a little more data does not change it."""
    return float(f"{value:.2g}")


def days_of(data: Dataset, share: float) -> float | None:
    """Give the half-life, in days, that is that share of the data's pace. Return None if the data has no times."""
    return two_digits(data.timeline.pace * share) if data.timeline else None


def typical(scores: ListScores) -> float:
    """Give the median of the positive scores, or 1 if there are none."""
    useful = scores[scores > 0]
    return float(np.median(useful)) if len(useful) else 1.0
