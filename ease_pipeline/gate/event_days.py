"""This module measures one day of a kind of event against the accepted days that are nearest to it."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from statistics import median

import numpy as np

from ease_pipeline.core.durations import DAY
from ease_pipeline.data.streams.figures import Figures
from ease_pipeline.gate.check import Measure
from ease_pipeline.gate.new_rows import WEEK
from ease_pipeline.gate.stretches import DAYS_COMPARED, FEWEST_COMPARED

MOSTLY = 0.5
WEEKS_COMPARED = 2
REPEATS_DEVIATION = 0.4  # This is the deviation of one person's share of repeats. It is assumed, and not measured.
# Each of these counts falls to nearly nothing when its column breaks, and a crawler can only raise it.
IDS = {
    "rows": "events were missing, because their rows lack an item, or both a user and a visitor",
    "varied_rows": "events on the source's items were missing, or were all of one item",
    "lasting_visitors": "visitors with several events were missing, as when a tracker does not keep its cookie",
    "visitors": "visitors were missing",
    "users": "users were missing",
}


def day_in_words(day: int) -> str:
    date = np.datetime64(day, "D").item()
    return f"{date.day} {date:%B %Y}"


def error_of(observations: float) -> float:
    """Give the standard error of a share that rests on so many independent observations."""
    return float(1 / np.sqrt(max(observations, 1e-9)))


@dataclass(frozen=True)
class Usual:
    """This is what a stream's accepted days are like. Days count from 1970.

    Attributes:
        days: Their figures, the nearest to the judged day first.
        goal: The number of the source's rows on each day. It is empty if the source has no times.
        clock: The newest time that can be trusted, in seconds. Its day is not over.
    """

    days: dict[int, Figures]
    goal: dict[int, int]
    clock: float

    @classmethod
    def around(cls, day: int, history: dict[int, Figures], goal: dict[int, int], clock: float) -> "Usual":
        """Take the whole days that are nearest to that one, and have rows."""
        others = [other for other, figures in history.items() if figures.people and other not in (day, clock // DAY)]
        others.sort(key=lambda other: (abs(other - day), other))
        return cls(days={other: history[other] for other in others[:DAYS_COMPARED]}, goal=goal, clock=clock)

    @cached_property
    def _medians(self) -> dict[str, float]:
        return {name: median(getattr(day, name) for day in self.days.values()) for name in Figures.model_fields}

    @cached_property
    def _goal_median(self) -> float:
        return median(self.goal.get(day, 0) for day in self.days)

    def _goal_ratio(self, day: int) -> float | None:
        """Say how busy the source was on that day, with 1 for usual. None means that the source cannot tell."""
        return self.goal[day] / self._goal_median if self._goal_median and self.goal.get(day) else None

    def _same_weekday(self, day: int) -> list[int]:
        """Give the ordinary rows of the nearest days that are whole weeks away."""
        others = sorted((other for other in self.days if (other - day) % WEEK == 0), key=lambda other: abs(other - day))
        return [self.days[other].ordinary_rows for other in others if other != day][:WEEKS_COMPARED]

    def _ids(self, name: str, day: int, figures: Figures) -> Measure:
        """Measure how much of a count is missing. A quiet or an unfinished day lowers what is expected."""
        passed = self.clock / DAY - day
        activity = min(figures.total / self._medians["total"], self._goal_ratio(day) or passed or 1, 1)
        expected = self._medians[name] * activity
        if name == "lasting_visitors":  # On an unfinished day, a visitor's second event may be still to come.
            expected *= np.clip(passed, 0, 1)
        missing = 1 - getattr(figures, name) / expected if expected > 0 else 0
        finding = f"On {day_in_words(day)}, {missing:.0%} of the usual {IDS[name]}."
        observations = min(expected, self._medians["people"] * activity)
        return Measure("event_ids", missing, finding, subject=name, error=error_of(observations))

    def _repeats(self, day: int, figures: Figures) -> Measure:
        room = 1 - self._medians["repeats"]
        rise = (figures.repeats - self._medians["repeats"]) / room
        finding = f"On {day_in_words(day)}, people had the same item far more often than usual."
        return Measure("event_repeats", rise, finding, error=REPEATS_DEVIATION * error_of(figures.people) / room)

    def _volume(self, day: int, figures: Figures) -> Measure:
        """Measure the share of the rows that neither the last week, nor the weekday, nor the source explains."""
        nearest = sorted(self.days, key=lambda other: abs(other - day))[:WEEK]
        lately = median(self.days[other].ordinary_rows for other in nearest)
        with_goal = self._medians["ordinary_rows"] * (self._goal_ratio(day) or 1)
        expected = max(lately, with_goal, *self._same_weekday(day), 1)
        times = max(figures.ordinary_rows, 1) / expected
        finding = f"On {day_in_words(day)}, there were {times:.1f} times as many events as the source's rows explain."
        return Measure("event_volume", max(1 - 1 / times, 0), finding, error=error_of(self._medians["people"]))

    def _with_earlier(self, measure: Callable[[int, Figures], Measure], day: int, figures: Figures) -> Measure:
        earlier = [measure(other, theirs).value for other, theirs in self.days.items()]
        return replace(measure(day, figures), earlier=earlier)

    def measures(self, day: int, figures: Figures) -> Iterator[Measure]:
        """Measure a day's rows, if there is enough to compare them with."""
        if len(self.days) < FEWEST_COMPARED or not figures.total:
            return
        # Where the rows themselves cannot be used, every other count falls with them, and would name the wrong cause.
        are_usable = figures.rows / figures.total > MOSTLY * self._medians["rows"] / self._medians["total"]
        for name in IDS if are_usable else ["rows"]:
            yield self._with_earlier(partial(self._ids, name), day, figures)
        yield self._with_earlier(self._repeats, day, figures)
        if len(self.days) >= WEEK:  # Until then, nobody knows what a weekend is like.
            yield self._with_earlier(self._volume, day, figures)

    def shortfall(self, day: int, rows: int) -> Iterator[Measure]:
        """Measure how far a whole day's ordinary rows fall short of the least that could be expected."""
        if len(self.days) < WEEK or not self._medians["ordinary_rows"]:
            return
        usual = self._medians["ordinary_rows"]
        expected = max(min(usual, usual * (self._goal_ratio(day) or 1), *self._same_weekday(day)), 1)
        missing = 1 - rows / expected
        finding = f"On {day_in_words(day)}, {missing:.0%} of the usual events were missing."
        error = error_of(self._medians["people"] * expected / usual)
        yield Measure("stopped_events", missing, finding, error=error, earlier=(), only_warns=True)

    def is_mostly_there(self, figures: Figures) -> bool:
        """Say whether an unfinished day has enough rows to show that the tracker works."""
        return bool(self.days) and figures.rows > MOSTLY * self._medians["rows"]

    def _goal_since(self, since: float, newest: float) -> float:
        """Estimate the source's rows from that time on. A day's are spread evenly, but none comes after `newest`."""
        rows = 0.0
        for day, count in self.goal.items():
            end = min((day + 1) * DAY, newest)
            if end > since:
                rows += count * min((end - since) / max(end - day * DAY, 1), 1)
        return rows

    def longest_pause(self, refused: Collection[int]) -> float:
        """Give the longest silence, in seconds, that the stream has come back from at least twice.

        It is 0 unless whole days were silent. A day that was `refused` was not.
        """
        days = sorted({*self.days, *refused})
        steps = sorted(later - earlier for earlier, later in pairwise(days) if later > earlier + 1)
        return steps[-2] * DAY if len(steps) > 1 else 0

    def people_since(self, since: float, newest_of_goal: float) -> float:
        """Estimate how many people should have had events from that time on. If the source was quiet, few should."""
        if len(self.days) < FEWEST_COMPARED:
            return 0
        span = range(min(self.days), max(self.days) + 1)
        people = sum(figures.people for figures in self.days.values())
        by_time = people / len(span) * (self.clock - since) / DAY
        goal_then = sum(self.goal.get(day, 0) for day in span)
        if not goal_then:
            return by_time
        return min(by_time, people / goal_then * self._goal_since(since, newest_of_goal))
