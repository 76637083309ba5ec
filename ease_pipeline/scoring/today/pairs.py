"""A pair is two items that one person met within a few steps of each other. It says what people go on to."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from ease_pipeline.compute.grouping import group
from ease_pipeline.compute.hashing import mix
from ease_pipeline.compute.kernels import kernel, kernel_part
from ease_pipeline.core.arrays import Array, EventPositions, EventValues, Keys, Positions
from ease_pipeline.scoring.today.screening import Counted
from ease_pipeline.scoring.today.strangers import FREE_STRANGERS, TIMES_USUAL

MOST_STEPS = 3  # A pair weighs 1 / its steps.
BACKWARDS = 0.2  # It weighs this share of that toward the item that came first.
LONGEST_PAUSE = 3 * 3600.0  # Its two events are at most so many seconds apart.
LATEST_PEOPLE = 500  # An item's pairs come from so many of its latest people.
# On one day, a pair's strangers count up to what its known people allow, plus this share of its earlier people.
PAIR_GROWTH = 0.5
PAIRS_KEPT = 24  # An item keeps this many of its heaviest pairs at each half-life.

KNOWN = 0
STRANGER = 1
DOUBTED = 2


class Chains(NamedTuple):
    """These are the events by person, and each person's by time.

    Attributes:
        person: Each event's person.
        item: Its item.
        seconds: Its time.
        day: Its day.
        role: KNOWN, STRANGER or DOUBTED.
        item_starts: Where each item's events start in `by_item`.
        by_item: The events' places here, by item, and each item's by time.
        trusted_since: For each item, the time of its first trusted event, or infinity.
        for_known: How many of a pair's strangers count on a day, for each of its known people.
    """

    person: EventPositions
    item: EventPositions
    seconds: EventValues
    day: Array
    role: Array
    item_starts: Array
    by_item: Array
    trusted_since: Array
    for_known: float

    @classmethod
    def of(cls, counted: Counted) -> Self:
        _, order = group(counted.person, counted.people)
        places = np.empty(len(order), np.int32)
        places[order] = np.arange(len(order))
        item_starts, by_item = group(counted.item, counted.width)
        trusted_since = np.full(counted.width, np.inf)
        is_trusted = counted.is_trusted
        np.minimum.at(trusted_since, counted.item[is_trusted], counted.seconds[is_trusted])
        role = np.where(counted.is_known, KNOWN, np.where(counted.credence.is_doubted, DOUBTED, STRANGER))
        return cls(
            person=counted.person[order],
            item=counted.item[order],
            seconds=counted.seconds[order],
            day=counted.day[order],
            role=role.astype(np.uint8)[order],
            item_starts=item_starts,
            by_item=places[by_item],
            trusted_since=trusted_since,
            for_known=TIMES_USUAL * counted.strangers,
        )


@kernel_part
def _are_paired(person: Array, seconds: Array, event: int, other: int) -> bool:
    if other == event or other < 0 or other >= len(person):
        return False
    return bool(person[other] == person[event] and abs(seconds[other] - seconds[event]) <= LONGEST_PAUSE)


@kernel
def _sign(chains: tuple[Any, ...], item_keys: Array) -> Array:
    person, item, seconds, _, role, _, _, trusted_since, _ = chains
    time_bits = seconds.view(np.uint64)
    marks = np.empty(len(item), np.uint64)
    for event in range(len(item)):
        standing = np.uint64(2 * role[event] + (trusted_since[item[event]] < np.inf))
        marks[event] = mix(mix(item_keys[item[event]] + time_bits[event]) + standing)
    signatures = np.zeros(len(item_keys), np.uint64)
    for event in range(len(item)):
        mark = marks[event]
        for other in range(event - MOST_STEPS, event + MOST_STEPS + 1):
            if _are_paired(person, seconds, event, other):
                mark += marks[other] * np.uint64(2 * (other - event + MOST_STEPS) + 1)
        signatures[item[event]] += mix(mark)
    return signatures


def signatures_of(chains: Chains, item_keys: Keys) -> Keys:
    """Hash all that each item's pairs depend on, given the hashes of the items' ids. An item without events has 0."""
    return _sign(tuple(chains), item_keys)


@kernel_part
def _count_up_to(events: Array, seconds: Array, until: float) -> int:
    """Count those of an item's events that had happened by then."""
    low = 0
    high = len(events)
    while low < high:
        middle = (low + high) // 2
        if seconds[events[middle]] <= until:
            low = middle + 1
        else:
            high = middle
    return low


@kernel_part
def _heaviest(met: Array, sums: Array, is_listed: Array) -> Array:
    """Pick those of the met items that are among the heaviest at any half-life, from those that `is_listed` marks."""
    candidates = met[is_listed]
    if len(candidates) <= PAIRS_KEPT:
        return candidates
    is_kept = np.zeros(len(candidates), np.bool_)
    for column in range(sums.shape[1]):
        is_kept[np.argsort(-sums[:, column][candidates], kind="mergesort")[:PAIRS_KEPT]] = True
    return candidates[is_kept]


@kernel
def _gather(
    chains: tuple[Any, ...], origins: Array, untils: Array, half_lives: Array, fewest_people: int
) -> tuple[Array, Array, Array, Array, Array]:
    person, item, seconds, day, role, item_starts, by_item, trusted_since, for_known = chains
    columns = len(half_lives)
    starts = np.zeros(len(origins) + 1, np.int64)
    targets = np.empty(len(origins) * PAIRS_KEPT * columns, np.int32)
    weights = np.empty((len(targets), columns), np.float32)
    totals = np.zeros((len(origins), columns))
    clocks = np.zeros(len(origins))

    sums = np.zeros((len(trusted_since), columns))
    people = np.zeros(len(trusted_since), np.int32)
    last_day = np.zeros(len(people), np.int32)
    room = np.zeros(len(people))  # So many more of a pair's strangers may count on its last day.
    met = np.empty(2 * MOST_STEPS * LATEST_PEOPLE, np.int32)
    is_listed = np.empty(len(met), np.bool_)
    for row, origin in enumerate(origins):
        events = by_item[item_starts[origin] : item_starts[origin + 1]]
        count = _count_up_to(events, seconds, untils[row])
        starts[row + 1] = starts[row]
        if count < fewest_people:
            continue
        clocks[row] = seconds[events[count - 1]]
        met_count = 0
        for event in events[max(count - LATEST_PEOPLE, 0) : count]:
            for other in range(event - MOST_STEPS, event + MOST_STEPS + 1):
                if not _are_paired(person, seconds, event, other) or seconds[other] > untils[row]:
                    continue
                if max(role[event], role[other]) == DOUBTED:
                    continue
                target = item[other]
                if not people[target] or last_day[target] != day[event]:
                    last_day[target] = day[event]
                    room[target] = FREE_STRANGERS + PAIR_GROWTH * people[target]
                if role[event] == STRANGER and room[target] < 1:
                    continue
                room[target] += for_known if role[event] == KNOWN else -1

                if not people[target]:
                    met[met_count] = target
                    met_count += 1
                people[target] += 1
                weight = (1.0 if other > event else BACKWARDS) / abs(other - event)
                for column in range(columns):
                    faded = weight * np.exp2((seconds[event] - clocks[row]) / half_lives[column])
                    sums[target, column] += faded
                    totals[row, column] += faded

        for place, target in enumerate(met[:met_count]):
            is_listed[place] = people[target] >= fewest_people and trusted_since[target] <= untils[row]
        for target in _heaviest(met[:met_count], sums, is_listed[:met_count]):
            targets[starts[row + 1]] = target
            for column in range(columns):
                weights[starts[row + 1], column] = sums[target, column]
            starts[row + 1] += 1
        for target in met[:met_count]:
            people[target] = 0
            sums[target] = 0
    return starts, targets[: starts[-1]], weights[: starts[-1]], totals, clocks


@dataclass(frozen=True, eq=False)
class Pairs:
    """These are the heaviest pairs of some origins. Weights and totals have a column for each half-life.

    Attributes:
        starts: Where each origin's pairs start, with one more value for the end.
        targets: The item that each pair leads to.
        weights: Its weight, faded to its origin's clock.
        totals: For each origin, the weight of all its pairs, also of those that are not listed.
        clocks: For each origin, the time of its newest event.
    """

    starts: Array
    targets: Positions
    weights: Array
    totals: Array
    clocks: Array

    @classmethod
    def of(cls, chains: Chains, origins: Positions, untils: Array, half_lives: Array, fewest_people: int) -> Self:
        """Gather pairs.

        Args:
            chains: The events.
            origins: The items that the pairs lead from. One may be given several times.
            untils: For each origin, the time up to which events count.
            half_lives: Each is in seconds. A pair is as old as its origin's event.
            fewest_people: A pair needs so many, and its target needs a trusted event.
        """
        starts, targets, weights, totals, clocks = _gather(
            tuple(chains), origins.astype(np.int32), untils, half_lives, fewest_people
        )
        return cls(starts=starts, targets=targets, weights=weights, totals=totals, clocks=clocks)

    @property
    def sizes(self) -> Array:
        return np.diff(self.starts)
