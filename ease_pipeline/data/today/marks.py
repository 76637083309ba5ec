"""A row's mark is its time and its hash. The marks are all that a reader needs to tell which rows have changed."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from ease_pipeline.core.arrays import Array, EventValues, Mask
from ease_pipeline.data.streams.clock import TIMES_NEEDED, trusted_time


def just_before(seconds: float) -> float:
    """Give the latest earlier time. A stretch lacks its start, so one that starts there has the rows of `seconds`."""
    return float(np.nextafter(seconds, -np.inf))


def start_of_news(seconds: float, vagueness: float) -> float:
    """Give the start of the stretch that has every row from that moment on, if rows' times are so vague."""
    return seconds - vagueness if vagueness else just_before(seconds)


def unmatched(keys: Array, among: Array) -> Mask:
    """Pair each key off with an equal one of `among`, and mark those that are left over."""
    order = np.argsort(keys, kind="stable")
    ordered = keys[order]
    earlier_copies = np.arange(len(keys)) - np.searchsorted(ordered, ordered)
    others = np.sort(among)
    partners = np.searchsorted(others, ordered, side="right") - np.searchsorted(others, ordered)
    is_left_over = np.empty(len(keys), bool)
    is_left_over[order] = earlier_copies >= partners
    return is_left_over


@dataclass(frozen=True, eq=False)
class Marks:
    """Each array has one value for each row, and the oldest comes first. Rows that are alike have equal marks."""

    seconds: EventValues = field(default_factory=lambda: np.zeros(0))
    hashes: Array = field(default_factory=lambda: np.zeros(0, np.int64))

    def __len__(self) -> int:
        return len(self.seconds)

    def subset(self, keep: Array | slice) -> Self:
        return type(self)(seconds=self.seconds[keep], hashes=self.hashes[keep])

    def _count_up_to(self, seconds: float) -> int:
        return int(np.searchsorted(self.seconds, seconds, side="right"))

    def up_to(self, stop: float) -> Self:
        return self.subset(slice(self._count_up_to(stop)))

    def after(self, start: float) -> Self:
        return self.subset(slice(self._count_up_to(start), None))

    def followed_by(self, *later: "Marks") -> Self:
        parts: list[Marks] = [self, *later]
        return type(self)(
            seconds=np.concatenate([part.seconds for part in parts]),
            hashes=np.concatenate([part.hashes for part in parts]),
        )

    def including(self, more: "Marks") -> Self:
        """Add further marks, which may come in any order."""
        both = self.followed_by(more)
        return both.subset(np.argsort(both.seconds, kind="stable"))


def clock_of(origins: list[Marks], night_clock: float) -> float:
    """Give the newest trusted time of some origins' rows. It is no earlier than the night's, which is trusted."""
    times = [night_clock] * TIMES_NEEDED
    for marks in origins:
        times += marks.after(night_clock).seconds[-TIMES_NEEDED:].tolist()
    return trusted_time(times) or night_clock


def newest_left_out(origins: list[Marks], room: int) -> float:
    """Fill the room with the newest rows, and give the time of the next. It is -inf if all fit."""
    excess = sum(map(len, origins)) - room
    if excess <= 0:
        return -np.inf
    oldest = np.concatenate([marks.seconds[:excess] for marks in origins])
    return float(np.partition(oldest, excess - 1)[excess - 1])
