"""What a signal is: something that is learned around the model, and changes its scores."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Self, TypeAlias

from ease_pipeline.core.arrays import Array, EntryValues, ItemValues, Positions
from ease_pipeline.core.durations import DAY
from ease_pipeline.data.dataset import Dataset

if TYPE_CHECKING:
    from ease_pipeline.scoring.scorer import Scorer

Values: TypeAlias = dict[str, float | None]  # some of the choices, by name


@dataclass(frozen=True, eq=False)
class Signal(ABC):
    """It may weigh the history, multiply each item's score, or add to it. The scorer does the arithmetic.

    An instance's fields are arrays, and an artifact stores them under the signal's name.
    """

    name: ClassVar[str]
    part_name: ClassVar[str]  # what `explain` calls the part that its bias adds
    off: ClassVar[Values]
    needs_time: ClassVar[bool] = False
    needs_history: ClassVar[bool] = False

    scale: ItemValues | None = None
    bias: ItemValues | None = None

    @classmethod
    @abstractmethod
    def fit(cls, scorer: "Scorer") -> Self | None:
        """`scorer` has the signals that come before this one. None if its choices switch this one off."""

    @classmethod
    @abstractmethod
    def mild(cls, data: Dataset) -> Values:
        """Where tuning starts: values that cost little if the signal tells nothing."""

    @classmethod
    @abstractmethod
    def candidates(cls, data: Dataset) -> list[Values]:
        """What tuning tries."""

    def history_weights(self, scorer: "Scorer", users: Positions) -> EntryValues | None:
        """A factor for each entry of those users' rows of R."""
        return None

    def to_arrays(self) -> dict[str, Array]:
        return {name: array for name, array in vars(self).items() if array is not None}


def two_digits(value: float) -> float:
    """Tuned values are rounded, so that a little more data does not change them."""
    return float(f"{value:.2g}")


def days_of(data: Dataset, share: float) -> float | None:
    """Half-lives are shares of the time that the data covers, so they suit a news site as well as a film archive."""
    return two_digits(data.timeline.span * share / DAY) if data.timeline else None
