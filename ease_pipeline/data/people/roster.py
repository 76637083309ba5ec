"""The source and each kind of event have id maps of their own. A roster gives an id one number in all of them."""

from dataclasses import dataclass
from functools import reduce
from typing import Self

import numpy as np

from ease_pipeline.core.arrays import EventPositions, Mask, Positions
from ease_pipeline.data.ids import Ids
from ease_pipeline.data.source.spellings import Comparison


def marked(positions: EventPositions, size: int) -> Mask:
    """Mark each of `size` places that some position names. A negative one names none."""
    is_named = np.zeros(size + 1, bool)
    is_named[np.maximum(positions, -1)] = True
    return is_named[:-1]


@dataclass(frozen=True, eq=False)
class Roster:
    """An id's number is the position of the first spelling that equals it.

    Attributes:
        spellings: Every spelling that has been met.
        forms: The comparable form of each.
        groups: The number of each.
    """

    spellings: Ids
    forms: Ids
    groups: Positions

    @classmethod
    def of(cls, comparison: Comparison, id_maps: list[Ids]) -> Self:
        spellings = reduce(Ids.including, id_maps)
        forms = comparison.comparable(spellings)
        groups = forms.positions(forms) if comparison.template else np.arange(len(spellings), dtype=np.int32)
        return cls(spellings=spellings, forms=forms, groups=groups)

    def __len__(self) -> int:
        return len(self.spellings)

    @property
    def has_synonyms(self) -> bool:
        """Say whether any id is spelled in several ways."""
        return bool((self.groups != np.arange(len(self))).any())

    def numbers(self, ids: Ids) -> Positions:
        """Give each id's number, or -1 if it has not been met."""
        return np.asarray(np.append(self.groups, np.int32(-1))[self.spellings.positions(ids)])

    def spelled(self, preferred: list[Ids]) -> Ids:
        """Give a spelling for each number. It is the first in order, of the first of these lists that has any."""
        chosen = np.arange(len(self))
        for ids in reversed(preferred):
            positions = self.spellings.positions(ids)[ids.order]
            numbers, first = np.unique(self.groups[positions], return_index=True)
            chosen[numbers] = positions[first]
        return self.spellings.take(chosen)
