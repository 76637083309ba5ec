"""This module tells crawlers from people by what they do in a day.

A crawler that keeps its cookie has far more events than people have. One that does not is a swarm of visitors who each
come once, and who together walk the catalogue.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ease_pipeline.core.arrays import Array, EventPositions, Mask, Positions
from ease_pipeline.core.durations import DAY
from ease_pipeline.data.strays import chance_of_repeat
from ease_pipeline.data.streams.kept import NO_VISITOR, DayRows
from ease_pipeline.data.visitor_keys import numbered

# A crawler has both this many events of one kind in a day, and this multiple of the median person's.
FEWEST_EVENTS = 100
TIMES_USUAL = 10
# It also reaches one of these limits. The busiest people that we have seen had about 300 events, each of another item.
MOST_EVENTS = 1000
MOST_ITEMS = 500
MOST_HOURS = 22
CATALOG_SHARE = 0.5  # This counts only from FEWEST_EVENTS items on.
FASTEST_PACE = 2.0  # This is in seconds for an event.
# A pace needs this many items and moments. A reloaded page has few items, and an imported list has few moments.
FEWEST_STEPS = 20
LONGEST_PAUSE = 60.0  # A longer pause counts as this many seconds.
NOBODYS_EVENTS = 10_000  # No visitor with so many events in a day is one person, whatever it has bought.

# A swarm has this many visitors, who spread over this multiple of the effective number of items that people do.
FEWEST_IN_SWARM = 500
TIMES_WIDER = 4
FEWEST_TO_COMPARE = 100

HOUR = 3600


class Actors(NamedTuple):
    """An actor is a user, or a visitor in the rows that have no user.

    Attributes:
        of_row: Each row's actor, or 0 if it has none.
        user: Each actor's user, or -1.
        visitor: Each actor's visitor, or NO_VISITOR.
        events: Each actor's number of rows.
    """

    of_row: EventPositions
    user: Positions
    visitor: Array
    events: Array

    @classmethod
    def of(cls, rows: DayRows) -> Self:
        with_user = np.flatnonzero(rows.user >= 0)
        keys = np.append(NO_VISITOR, rows.visitor)  # The first key gets the number 0.
        keys[with_user + 1] = NO_VISITOR
        numbers, visitors = numbered(keys)
        user_numbers, users = numbered(rows.user[with_user])
        of_row = numbers[1:].astype(np.intp)
        of_row[with_user] = len(visitors) + user_numbers
        events = np.bincount(of_row, minlength=1)
        events[0] = 0
        return cls(
            of_row=of_row,
            user=np.append(np.full(len(visitors), -1), users),
            visitor=np.append(visitors, np.full(len(users), NO_VISITOR)),
            events=events,
        )

    @property
    def lone_rows(self) -> Mask:
        """Mark the rows that are their visitor's only one."""
        return np.asarray(((self.events == 1) & (self.user < 0))[self.of_row])


class Busy(NamedTuple):
    """Each array has one value for each actor with at least FEWEST_EVENTS in a day.

    Attributes:
        user: The user, or -1.
        visitor: The visitor, or NO_VISITOR.
        events: The number of events.
        items: The number of distinct items. It is 0 where the events alone are too many.
        is_inhuman: Whether they came too fast, or round the clock.
    """

    user: Positions
    visitor: Array
    events: Array
    items: Array
    is_inhuman: Mask


def _distinct(actor: Array, values: Array, actor_count: int) -> Array:
    """Count each actor's distinct values, which are whole numbers from 0 that fit 32 bits."""
    pairs = np.sort(actor << 32 | values.astype(np.int64))
    is_first = np.diff(pairs, prepend=-1) > 0
    return np.bincount(pairs[is_first] >> 32, minlength=actor_count)


def _busy(rows: DayRows, actors: Actors) -> Busy:
    busy = np.flatnonzero(actors.events >= FEWEST_EVENTS)
    events = actors.events[busy]
    is_doubtful = (actors.events >= FEWEST_EVENTS) & (actors.events < MOST_EVENTS)
    theirs = np.flatnonzero(is_doubtful[actors.of_row])
    actor = np.searchsorted(busy, actors.of_row[theirs])
    seconds = rows.seconds[theirs] % DAY
    items = _distinct(actor, rows.item[theirs], len(busy))
    hours = _distinct(actor, seconds // HOUR, len(busy))
    moments = _distinct(actor, seconds, len(busy))
    # With a day of their own for each actor, one sort puts all their times in order.
    times = np.sort(actor * 2 * DAY + seconds)
    pauses = np.minimum(np.diff(times, prepend=-np.inf), LONGEST_PAUSE)
    active_seconds = np.bincount(np.sort(actor), pauses, minlength=len(busy))
    is_hasty = (active_seconds <= FASTEST_PACE * events) & (np.minimum(items, moments) >= FEWEST_STEPS)
    return Busy(
        user=actors.user[busy],
        visitor=actors.visitor[busy],
        events=events,
        items=items,
        is_inhuman=is_hasty | (hours >= MOST_HOURS),
    )


def _has_swarm(rows: DayRows, actors: Actors, item_events: Array) -> bool:
    """Say whether the visitors with one event cover the catalogue far more evenly than everybody else does."""
    lone = np.bincount(rows.item[actors.lone_rows], minlength=len(item_events))
    if lone.sum() < FEWEST_IN_SWARM:
        return False
    is_busy = (actors.events >= FEWEST_EVENTS)[actors.of_row]
    others = item_events - lone - np.bincount(rows.item[is_busy], minlength=len(item_events))
    if others.sum() < FEWEST_TO_COMPARE or np.count_nonzero(lone) < np.count_nonzero(others):
        return False
    return chance_of_repeat(others) > TIMES_WIDER * chance_of_repeat(lone)


@dataclass(frozen=True, eq=False)
class Behaviour:
    """This sums up one day of one kind.

    Attributes:
        actors_by_events: How many actors had 0 events, 1 event and so on. The last entry also counts all with more.
        items: The items that have events.
        busy: The actors who could be crawlers.
        has_swarm: Whether the visitors with one event are mostly a crawler that keeps no cookie.
        visitor_events: The events without a user, less those of a swarm and of visitors with MOST_EVENTS.
    """

    actors_by_events: Array
    items: Positions
    busy: Busy
    has_swarm: bool
    visitor_events: int

    @classmethod
    def of(cls, rows: DayRows) -> Self:
        actors = Actors.of(rows)
        item_events = np.bincount(rows.item)
        has_swarm = _has_swarm(rows, actors, item_events)
        events = actors.events[actors.user < 0]
        fewest = 2 if has_swarm else 1
        return cls(
            actors_by_events=np.bincount(np.minimum(actors.events, MOST_EVENTS), minlength=MOST_EVENTS + 1),
            items=np.flatnonzero(item_events),
            busy=_busy(rows, actors),
            has_swarm=has_swarm,
            visitor_events=int(events[(events >= fewest) & (events < MOST_EVENTS)].sum()),
        )


def suspects_in(days: list[Behaviour], catalog_size: int) -> Busy:
    """Pick the actors who behaved like a crawler on any of one kind's days. One may be given several times."""
    actors_up_to = np.cumsum(np.sum([day.actors_by_events[1:] for day in days], axis=0))
    usual = 1 + np.searchsorted(actors_up_to, actors_up_to[-1] / 2)
    busy = Busy(*map(np.concatenate, zip(*(day.busy for day in days), strict=True)))
    most_items = min(MOST_ITEMS, max(FEWEST_EVENTS, CATALOG_SHARE * catalog_size))
    is_past_limit = (busy.events >= MOST_EVENTS) | (busy.items >= most_items) | busy.is_inhuman
    is_suspect = is_past_limit & (busy.events >= TIMES_USUAL * usual)
    return Busy(*(column[is_suspect] for column in busy))
