"""This module replays a day. A moment is just before somebody meets an item that is new to them,
and that they take then or later that day.

It works out what a request at that moment would have added up, for every half-life that tuning tries.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ease_pipeline.compute.hashing import pair_keys
from ease_pipeline.compute.matrices import Matrix, as_ones, from_entries
from ease_pipeline.core.arrays import Array, Keys, Mask, Positions
from ease_pipeline.core.score_constants import LATEST_ORIGINS, PAIR_DOUBT, STEP_BACK, TREND_DOUBT, VISIT_PAUSE
from ease_pipeline.data.activity import MOST_EVENTS, Activity
from ease_pipeline.data.events import KEY_RANGE
from ease_pipeline.data.visitor_keys import positions_in
from ease_pipeline.evaluation.metrics import CUTOFF
from ease_pipeline.scoring.live import LiveScorer
from ease_pipeline.scoring.today.pairs import Chains, Pairs
from ease_pipeline.scoring.today.screening import Counted
from ease_pipeline.scoring.today.trend import Trend
from ease_pipeline.scoring.visits import NightScores

DELAY = 10.0  # Everybody's events count once they are so many seconds old.
MOST_MOMENTS = 1200  # in one day
MOST_ITEMS = 2000  # Lists are made among so many of the items that are most active.
MOMENTS_AT_ONCE = 100
CANDIDATES = 60
LONGEST_VISIT = 50  # A request scores no more of a visit's items.


@dataclass(frozen=True, eq=False)
class Moments:
    """Each moment has a few dozen candidates, which are those that any term puts first.

    Attributes:
        night: Moments × candidates. It is the score without today's terms, as a share of the asker's unit.
        terms: The trend, the fast pairs and the slow ones, each as half-lives × moments × candidates.
        target: For each moment, the candidate that the person went on to, or -1 if it was none of them.
        person: For each moment, the key of its person.
        has_history: Whether the night has a history of that person.
    """

    night: Array
    terms: Array
    target: Positions
    person: Array
    has_history: Mask

    def __len__(self) -> int:
        return len(self.target)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(
            night=np.concatenate([part.night for part in parts]),
            terms=np.concatenate([part.terms for part in parts], axis=2),
            target=np.concatenate([part.target for part in parts]),
            person=np.concatenate([part.person for part in parts]),
            has_history=np.concatenate([part.has_history for part in parts]),
        )


def _candidates(tables: Array) -> Positions:
    """Pick each moment's candidates: the items that come nearest to the top ten in any table of moments × items."""
    tenth = -np.partition(-tables, CUTOFF - 1, axis=2)[:, :, CUTOFF - 1 : CUTOFF]
    nearness = (tables / np.maximum(tenth, 0.01 * tables.max(axis=2, keepdims=True) + 1e-30)).max(axis=0)
    return np.argpartition(-nearness, CANDIDATES - 1, axis=1)[:, :CANDIDATES]


@dataclass(frozen=True, eq=False)
class Day:
    """This is the day after a night.

    Attributes:
        activity: The events up to the day's end.
        night_clock: The time of the night's newest row.
        strangers: How many strangers an item usually has for each known person.
        share: The share of the users that the night was made for. Only so many people are judged.
    """

    activity: Activity
    night_clock: float
    strangers: float
    share: float

    @cached_property
    def _counted(self) -> Counted:
        return Counted.of(self.activity, self.night_clock, self.strangers)

    @cached_property
    def _chains(self) -> Chains:
        return Chains.of(self._counted)

    @cached_property
    def moments(self) -> Positions:
        """Pick the counted events that are judged, by hashes of their ids."""
        counted = self._counted
        person = self.activity.person[counted.event].view(np.uint64)
        is_judged = (counted.seconds > self.night_clock) & (person / KEY_RANGE <= self.share)
        if len(self.activity) >= MOST_EVENTS:  # The first of so many events would have too short a past.
            is_judged &= counted.event >= MOST_EVENTS // 2
        events = np.flatnonzero(is_judged)
        keys = self._keys(counted.event[events])
        # A view counts only if it led to the goal. Otherwise the terms would learn to show what is merely looked at.
        of_goal = np.flatnonzero(self.activity.is_goal & (self.activity.seconds > self.night_clock))
        is_taken = np.isin(keys, self._keys(of_goal))
        return np.sort(events[is_taken][np.argsort(keys[is_taken])[:MOST_MOMENTS]])

    def _keys(self, events: Positions) -> Keys:
        """Hash the person and the item of some of the activity's events."""
        activity = self.activity
        return pair_keys(activity.person[events].view(np.uint64), activity.items.keys[activity.item[events]])

    @property
    def event_count(self) -> int:
        """Count the events of this day that count."""
        return int(np.count_nonzero(self._counted.day > 0))

    @cached_property
    def _items(self) -> Positions:
        """Pick the items that lists are made among. The day's events weigh as much as all earlier ones."""
        counted = self._counted
        is_today = counted.seconds > self.night_clock
        shares = np.bincount(counted.item, minlength=counted.width) / len(counted)
        shares += np.bincount(counted.item[is_today], minlength=counted.width) / is_today.sum()
        return np.lexsort((self.activity.items.keys, -shares))[: min(MOST_ITEMS, np.count_nonzero(shares))]

    @cached_property
    def _width(self) -> int:
        """Count the columns of a table. The last ones are empty, and the very last takes all other items."""
        return max(len(self._items), CANDIDATES) + 1

    @cached_property
    def _columns(self) -> Positions:
        columns = np.full(self._counted.width, self._width - 1, np.int32)
        columns[self._items] = np.arange(len(self._items))
        return columns

    def _earlier_events(self, moments: Positions) -> tuple[Positions, Positions]:
        """Give the places in the chains of each moment's own earlier events, newest first, and that moment's row."""
        chains = self._chains
        people = self._counted.person[moments]
        starts = np.searchsorted(chains.person, people)
        stops = np.searchsorted(chains.person, people, side="right")
        events = np.concatenate([np.arange(start, stop)[::-1] for start, stop in zip(starts, stops, strict=True)])
        rows = np.repeat(np.arange(len(moments)), stops - starts)
        is_earlier = chains.seconds[events] < self._counted.seconds[moments][rows]
        return events[is_earlier], rows[is_earlier]

    def _trend_tables(self, trend: Trend, untils: Array, is_arriving: Mask, half_lives: Array) -> Array:
        tables = np.zeros((len(half_lives), len(untils), self._width), np.float32)
        for row, until in enumerate(untils):
            trend.move_to(until)
            people = trend.people(is_arriving=is_arriving[row])
            tables[:, row] = people / (people.sum(axis=1, keepdims=True) + TREND_DOUBT)
        return tables

    def _pair_tables(
        self, events: Positions, rows: Positions, times: Array, half_lives: Array, fewest_people: int
    ) -> tuple[Array, Array]:
        """Add up the fast and the slow pairs of some origins.

        Args:
            events: The origins' places in the chains.
            rows: Each one's moment, with a moment's newest origin first.
            times: Each moment's time.
            half_lives: Those that tuning tries, in seconds.
            fewest_people: A pair needs so many.
        """
        chains = self._chains
        untils = times[rows] - DELAY
        pairs = Pairs.of(chains, chains.item[events], untils, half_lives, fewest_people)
        steps = np.arange(len(rows)) - np.searchsorted(rows, rows)
        fading = np.exp2((pairs.clocks - untils)[:, None] / half_lives)
        factors = STEP_BACK ** steps[:, None] * fading / (pairs.totals * fading + PAIR_DOUBT)
        ages = (times[rows] - chains.seconds[events])[:, None]

        origins = np.repeat(np.arange(len(rows)), pairs.sizes)
        places = (rows[origins], self._columns[pairs.targets])
        fast = np.zeros((len(half_lives), len(times), self._width), np.float32)
        slow = np.zeros_like(fast)
        for column, half_life in enumerate(half_lives):
            weights = pairs.weights[:, column] * factors[origins, column]
            np.add.at(fast[column], places, (weights / (1 + ages[origins, 0] / half_life)).astype(np.float32))
            np.add.at(slow[column], places, weights.astype(np.float32))
        return fast, slow

    def _night_table(self, night: NightScores, users: Positions, visits: Matrix) -> tuple[Array, Mask]:
        """Give the night's scores as shares of each asker's unit, and what each has had. `visits` has all items."""
        data = night.live.scorer.data
        known = data.items.positions(self.activity.items)
        rows, items = visits.nonzero()
        is_known = known[items] >= 0
        visits = from_entries(rows[is_known], known[items][is_known], None, (len(users), len(data.items)))
        scores, has_had = night.shares(users, as_ones(visits))

        columns = np.flatnonzero(known[self._items] >= 0)
        table = np.zeros((len(users), self._width), np.float32)
        table[:, columns] = scores[:, known[self._items][columns]].clip(0)
        is_blocked = np.zeros(table.shape, bool)
        is_blocked[:, columns] = has_had[:, known[self._items][columns]]
        return table, is_blocked

    def replayed(self, live: LiveScorer, half_lives: Array, fewest_people: int) -> Moments:
        """Replay the day's moments.

        Args:
            live: The night's scorer.
            half_lives: Those that tuning tries, in seconds.
            fewest_people: A pair needs so many.
        """
        counted = self._counted
        chains = self._chains
        night = NightScores(live)
        narrowed = replace(counted, item=self._columns[counted.item], width=self._width)
        trend = Trend(narrowed, half_lives, fewest_people)
        parts = []
        for moments in np.array_split(self.moments, 1 + len(self.moments) // MOMENTS_AT_ONCE):
            times = counted.seconds[moments]
            events, rows = self._earlier_events(moments)
            steps = np.arange(len(rows)) - np.searchsorted(rows, rows)
            is_today = chains.seconds[events] > self.night_clock
            in_visit = is_today & (steps < LONGEST_VISIT)
            visits = from_entries(rows[in_visit], chains.item[events[in_visit]], None, (len(moments), counted.width))
            person = self.activity.person[counted.event[moments]]
            users = positions_in(person, live.scorer.data.row_keys.view(np.int64))
            of_night, is_blocked = self._night_table(night, users, visits)
            is_origin = is_today & (steps < LATEST_ORIGINS)
            fast, slow = self._pair_tables(events[is_origin], rows[is_origin], times, half_lives, fewest_people)
            is_arriving = np.ones(len(moments), bool)
            is_arriving[rows[is_today & (times[rows] - chains.seconds[events] < VISIT_PAUSE)]] = False
            of_trend = self._trend_tables(trend, times - DELAY, is_arriving, half_lives)
            tables = np.concatenate([of_trend, fast, slow, of_night[None]])

            targets = self._columns[counted.item[moments]]
            is_new = ~is_blocked[np.arange(len(moments)), targets]
            is_blocked[rows, self._columns[chains.item[events]]] = True
            is_blocked[:, -1] = True
            tables *= ~is_blocked
            candidates = _candidates(tables)
            picked = np.take_along_axis(tables, candidates[None], axis=2)[:, is_new]
            is_target = (candidates == targets[:, None])[is_new]
            part = Moments(
                night=picked[-1],
                terms=np.stack(np.split(picked[:-1], len(picked) // len(half_lives))),
                target=np.where(is_target.any(axis=1), is_target.argmax(axis=1), -1),
                person=person[is_new],
                has_history=night.has_history(users[is_new]),
            )
            parts.append(part)
        return Moments.joined(parts)
