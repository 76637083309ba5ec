"""The history says which versions readers have had, in order. A rollback goes by it, and not by their numbers."""

from dataclasses import dataclass, replace
from typing import Self

REMEMBERED = 500


@dataclass(frozen=True)
class History:
    """This is the order in which versions were live.

    Attributes:
        live: The version that readers have, or None before the first.
        earlier: Those that they had before, the oldest first. A version that was promoted again stands here twice.
        undone: The versions of a rollback that still stands, in the order in which they were live.
    """

    live: int | None = None
    earlier: tuple[int, ...] = ()
    undone: tuple[int, ...] = ()

    @property
    def newest_first(self) -> list[int]:
        """Give the live version and those before it, each once."""
        return [] if self.live is None else list(dict.fromkeys([self.live, *reversed(self.earlier)]))

    def forward_to(self, version: int) -> Self:
        """Make that version live, with the one that was live behind it."""
        if self.live is None or self.live == version:
            return replace(self, live=version)
        return replace(self, live=version, earlier=(*self.earlier, self.live)[-REMEMBERED:])

    def back_to(self, version: int, was_rolled_back: bool) -> Self:
        """Undo every switch since that version was last live. Going to one that was rolled back is a step forward."""
        if version == self.live or self.live is None:
            return self
        if was_rolled_back:
            later = self.undone[self.undone.index(version) + 1 :] if version in self.undone else self.undone
            return replace(self.forward_to(version), undone=later)
        # A version that is not remembered is older than all that are.
        place = max((at for at, earlier in enumerate(self.earlier) if earlier == version), default=-1)
        staying = self.earlier[: max(place, 0)]
        passed = [number for number in (*self.earlier[place + 1 :], self.live) if number not in staying]
        return replace(self, live=version, earlier=staying, undone=tuple(dict.fromkeys([*passed, *self.undone])))
