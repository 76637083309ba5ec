"""Interests are what people have viewed or saved lately, as matrices beside R."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Self

import numpy as np

from ease_pipeline.compute.matrices import (
    Matrix,
    as_ones,
    column_sums,
    entries_at,
    entries_of,
    entry_rows,
    from_named_parts,
    from_rows,
    keep_entries,
    named_parts,
    resized,
    row_minimums,
    row_sizes,
    with_values,
)
from ease_pipeline.core.arrays import Array, EntryValues, ItemValues, Keys, Mask, NamedArrays, Positions
from ease_pipeline.core.checksums import checksum, digest
from ease_pipeline.core.durations import DAY
from ease_pipeline.data.aggregation import aggregate_pairs
from ease_pipeline.data.signs import Signs
from ease_pipeline.data.viewed_together import ViewedTogether

TREND_SHARE = 0.5  # A kind's trend has this share of the mean age of its events as its half-life.
SHORTEST_TREND = 1 / 24  # That half-life is at least this many days.
FEWEST_TRENDING = 5.0  # The top item counts as having at least this many recent people, so one click makes no trend.
USUAL_TAKERS = 2.0  # An item's appeal is smoothed as if this many more users had taken it, and had been expected to.


def strength(times: Array, ages: Array, half_life: float | Array) -> Array:
    """Give how much some events of one kind say of an item, where one fresh event says 1.

    It fades slowly after its first half-life, since an old view is still the best guess for somebody who has no newer
    one. SQL has the same formula for visitors.

    Args:
        times: The number of events.
        ages: The days since the latest of them.
        half_life: The age, in days, at which they count half.
    """
    return np.asarray(np.sqrt(times) / (1 + ages / half_life), np.float32)


@dataclass(frozen=True, eq=False)
class KindInterests:
    """This is what one kind of event says. Its columns are R's, and then the items that have only signs.

    Attributes:
        times: It has R's rows, and counts the events of each item that the user has not had.
        ages: For each entry of `times`, the days from its latest event to the clock.
        trend: For each item, its recent people, visitors included, as a share of the top item's.
        trend_half_life: The days after which somebody counts half in that. It suits the span of the events.
        together: The items that the same people show interest in.
        takers: For each item, how many of the users with such an event have had it.
        expected_takers: How many would have, if all items were alike.
    """

    times: Matrix
    ages: EntryValues
    trend: ItemValues
    trend_half_life: float
    together: ViewedTogether
    takers: ItemValues
    expected_takers: ItemValues

    def strengths(self, users: Positions, half_life: float) -> Matrix:
        own = self.times[users]
        return with_values(own, strength(own.data, self.ages[entries_of(self.times, users)], half_life))

    def to_arrays(self) -> dict[str, Array]:
        arrays = {name: array for name, array in vars(self).items() if isinstance(array, np.ndarray)}
        arrays |= named_parts("times", self.times) | {"trend_half_life": np.array([self.trend_half_life])}
        return arrays | named_parts("shared", self.together.shared) | {"people": self.together.people}

    @classmethod
    def from_arrays(cls, arrays: NamedArrays) -> Self:
        return cls(
            times=from_named_parts("times", arrays),
            ages=arrays["ages"],
            trend=arrays["trend"],
            trend_half_life=float(arrays["trend_half_life"][0]),
            together=ViewedTogether(from_named_parts("shared", arrays), arrays["people"]),
            takers=arrays["takers"],
            expected_takers=arrays["expected_takers"],
        )


@dataclass(frozen=True, eq=False)
class Goal:
    """This is what interests need to know of the source's rows.

    Attributes:
        seen: All that each row of R has had.
        ages: R, with the age of each entry in days as its value. Without times, all are 0.
        row_keys: A hash of each row's id.
    """

    seen: Matrix
    ages: Matrix
    row_keys: Keys


def _of_kind(people: Positions, columns: Positions, ages: Array, goal: Goal, width: int, share: float) -> KindInterests:
    """Sum up the events of one kind.

    Args:
        people: For each event, a row of R, or a larger number for a visitor.
        columns: For each event, its item.
        ages: For each event, its age in days.
        goal: The source's rows.
        width: The number of items.
        share: The share of the visitors whose events are here.
    """
    rows = len(goal.row_keys)
    people_count = max(rows, int(people.max()) + 1)
    # A pair keeps its largest time, so ages go in with their sign turned.
    pairs = aggregate_pairs(people, people_count, columns, -ages, amounts=None, aggregate="sum")
    times = from_rows(pairs.starts, pairs.items, pairs.values, width)
    pair_ages = np.abs(pairs.seconds, dtype=np.float32)

    of_users = slice(times.indptr[rows])
    # It is rounded, so that the order of the events cannot change it.
    half_life = float(np.float32(max(TREND_SHARE * ages.mean(), SHORTEST_TREND)))
    freshness = np.exp2(-pair_ages / half_life)
    freshness[of_users] *= share
    recent = column_sums(times, freshness)

    own = times[:rows]
    is_open = entries_at(goal.seen, entry_rows(own), own.indices) < 0
    takers = column_sums(keep_entries(own, ~is_open))
    return KindInterests(
        times=keep_entries(own, is_open),
        ages=pair_ages[of_users][is_open],
        trend=(recent / max(recent.max(), FEWEST_TRENDING)).astype(np.float32),
        trend_half_life=half_life,
        together=ViewedTogether.of(
            with_values(times, pair_ages), resized(goal.ages, people_count, width), goal.row_keys
        ),
        takers=takers.astype(np.float32),
        expected_takers=(column_sums(own) * takers.sum() / max(own.nnz, 1)).astype(np.float32),
    )


@dataclass(frozen=True, eq=False)
class Interests:
    """These are the interests of R's users, by kind of event.

    Attributes:
        kinds: What each kind says, by its name. Only the kinds that have events are here.
        clock: The time from which ages count back, in seconds since 1970.
    """

    kinds: dict[str, KindInterests]
    clock: float

    @classmethod
    def of(cls, signs: Signs, rows: Positions, columns: Positions, goal: Goal, width: int) -> Self | None:
        """Sum the signs up, or return None if none of them has a column.

        Args:
            signs: The events.
            rows: For each of `signs.users`, its row of R.
            columns: For each of `signs.items`, its column, or -1 if it is left out.
            goal: The source's rows.
            width: The number of columns.
        """
        is_user = signs.person >= 0
        visitors = np.int32(len(goal.row_keys) - 1) - signs.person
        people = np.where(is_user, np.append(rows, np.int32(0))[np.maximum(signs.person, 0)], visitors)
        items = columns[signs.item]
        ages = (signs.clock - signs.seconds) / DAY
        kinds = {}
        for number, name in enumerate(signs.kinds):
            events = np.flatnonzero((signs.kind == number) & (items >= 0))
            if len(events):
                kinds[name] = _of_kind(people[events], items[events], ages[events], goal, width, signs.visitor_share)
        return cls(kinds, signs.clock) if kinds else None

    @property
    def width(self) -> int:
        return len(next(iter(self.kinds.values())).trend)

    @cached_property
    def has_any(self) -> Mask:
        """Mark the rows of R that have an interest."""
        return np.asarray(sum(row_sizes(kind.times) for kind in self.kinds.values()) > 0)

    def appeal(self, names: Collection[str]) -> ItemValues:
        """Give each item's factor as a reminder, by those kinds. It is above 1 if its viewers often take it."""
        takers = sum((self.kinds[name].takers for name in names), np.zeros(self.width))
        expected = sum((self.kinds[name].expected_takers for name in names), np.zeros(self.width))
        return np.asarray(np.sqrt((takers + USUAL_TAKERS) / (expected + USUAL_TAKERS)), np.float32)

    def viewed(self, users: Positions) -> Matrix:
        """Give a 1 for each item that those users have shown interest in, and not had."""
        return as_ones(reduce(Matrix.__add__, (kind.times[users] for kind in self.kinds.values())))

    def freshness(self, users: Positions) -> Matrix:
        """Give a value for each entry of `viewed`. It is 1 / (1 + the days since its latest event of any kind)."""
        by_kind = (
            with_values(kind.times[users], 1 / (1 + kind.ages[entries_of(kind.times, users)]))
            for kind in self.kinds.values()
        )
        return reduce(Matrix.maximum, by_kind)

    def latest(self) -> Array:
        """Give the days since each row's latest interest, or infinity if it has none."""
        latest = np.full(len(self.has_any), np.inf, np.float32)
        for kind in self.kinds.values():
            has_some = row_sizes(kind.times) > 0
            latest[has_some] = np.minimum(latest[has_some], row_minimums(kind.times, kind.ages))
        return latest

    def of_rows(self, keep: Mask) -> Self:
        """Keep only the rows of R that the mask marks."""
        kinds = {
            name: replace(kind, times=kind.times[keep], ages=kind.ages[np.repeat(keep, row_sizes(kind.times))])
            for name, kind in self.kinds.items()
        }
        return replace(self, kinds=kinds)

    @cached_property
    def fingerprint(self) -> str:
        sums = {
            name: [checksum(np.ascontiguousarray(array).data) for array in kind.to_arrays().values()]
            for name, kind in self.kinds.items()
        }
        return digest(sums, self.clock)
