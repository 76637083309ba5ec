"""What a signal is: something that is learned around the model, and changes its scores."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar, Self, TypeAlias

import numpy as np

from ease_pipeline.compute.matrices import Matrix, from_named_parts, named_parts
from ease_pipeline.core.arrays import Array, EntryValues, ItemValues, ListScores, NamedArrays, Positions
from ease_pipeline.data.dataset import Dataset

if TYPE_CHECKING:
    from ease_pipeline.scoring.scorer import Scorer

Values: TypeAlias = dict[str, object]  # some of the choices, by name
AGAIN = "again"  # the link from an item to itself


@dataclass(frozen=True, eq=False)
class Signal(ABC):
    """It may weigh the history, multiply each item's score, add to it, or link items. The
    scorer does the arithmetic.

    An instance's fields are arrays, and an artifact stores them under the signal's name.
    """

    name: ClassVar[str]
    part_name: ClassVar[str]  # what `explain` calls the part that its bias adds
    off: ClassVar[Values]
    needs_time: ClassVar[bool] = False
    needs_history: ClassVar[bool] = False

    scale: ItemValues | None = None
    bias: ItemValues | None = None
    links: dict[str, Matrix] = field(default_factory=dict)  # by name, sparse items × items matrices beside W

    @classmethod
    @abstractmethod
    def fit(cls, scorer: "Scorer") -> Self | None:
        """`scorer` has the signals that come before this one. None if its choices switch this one off."""

    @classmethod
    def mild(cls, data: Dataset) -> Values:
        """Where tuning starts: values that cost little if the signal tells nothing."""
        return cls.off

    @classmethod
    def candidates(cls, data: Dataset) -> list[Values]:
        """What tuning tries."""
        return []

    def history_weights(self, scorer: "Scorer", users: Positions) -> EntryValues | None:
        """A factor for each entry of those users' rows of R."""
        return None

    def link_weights(self, scorer: "Scorer", users: Positions, history: Matrix) -> list[EntryValues]:
        """For each link, what it starts from: a value for each entry of `history`, those users' weighted rows of R."""
        return []

    def to_arrays(self) -> dict[str, Array]:
        arrays = {name: array for name, array in vars(self).items() if isinstance(array, np.ndarray)}
        return arrays | {
            key: part for name, link in self.links.items() for key, part in named_parts(f"link-{name}", link).items()
        }

    @classmethod
    def from_arrays(cls, arrays: NamedArrays) -> Self:
        names = [key.removesuffix("_shape") for key in arrays if key.startswith("link-") and key.endswith("_shape")]
        links = {name.removeprefix("link-"): from_named_parts(name, arrays) for name in names}
        return cls(links=links, **{key: array for key, array in arrays.items() if not key.startswith("link-")})


def two_digits(value: float) -> float:
    """Tuned values are rounded, so that a little more data does not change them."""
    return float(f"{value:.2g}")


def days_of(data: Dataset, share: float) -> float | None:
    """A half-life that is that share of the data's pace."""
    return two_digits(data.timeline.pace * share) if data.timeline else None


def typical(scores: ListScores) -> float:
    useful = scores[scores > 0]
    return float(np.median(useful)) if len(useful) else 1.0
