"""This module reads the source's time column as seconds since 1970, and writes conditions that can use its index."""

import logging
import math
import re
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from statistics import median
from typing import Self
from zoneinfo import ZoneInfo

import numpy as np

from ease_pipeline.core.arrays import Array
from ease_pipeline.core.durations import DAY
from ease_pipeline.core.errors import UsageError
from ease_pipeline.core.zones import for_postgres
from ease_pipeline.data.source.schema import Category, Column, SourceSchema, pick_column, section_of
from ease_pipeline.postgres.queries import literal

log = logging.getLogger(__name__)

# Times are held between these bounds, the years 68 and 4981. A NULL time lands on the first, and NaN on the last.
NO_TIME = -60_000_000_000
ZONE_STEP = 900  # Every zone is a whole number of quarter hours from UTC.
FEWEST_DATES = 5  # Fewer times may share a time of day by chance.
END_OF_TIME = 95_000_000_000
LONGEST_CLOCK_CHANGE = 3 * 3600  # No zone puts its clocks forward or back by more.
MOST_GAPS = 40  # A condition on many days skips only so many of the gaps between them, so that it stays short.
MOMENTS = ("timestamp with time zone", "timestamp without time zone", "date")
PER_SECOND = {"seconds": 1, "milliseconds": 10**3, "microseconds": 10**6, "nanoseconds": 10**9}
DIGITS = "yyyymmdd"  # This is the unit of a date that is written as one number.
DIGITS_AS_FLOAT = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])\.0")
NEARLY_ALL = 0.9
# A unit is guessed from so many values, and must put their median between these seconds, the years 1973 and 2286.
SAMPLED_VALUES = 1000
EARLIEST_LIKELY = 1e8
LATEST_LIKELY = 1e10


def _unit_of(values: list[float]) -> str:
    """Guess the unit of a numeric time. If none gives a likely year, it is seconds."""
    if not values:
        return "seconds"
    dates = sum(bool(DIGITS_AS_FLOAT.fullmatch(str(value))) for value in values)
    if dates > NEARLY_ALL * len(values):
        return DIGITS
    middle = median(values)
    for unit, factor in PER_SECOND.items():
        if EARLIEST_LIKELY <= middle / factor < LATEST_LIKELY:
            return unit
    return "seconds"


@dataclass(frozen=True)
class TimeColumn:
    """This is a column that holds times, and the way to read it.

    Attributes:
        column: It holds timestamps, dates or numbers.
        unit: What a number counts: a key of PER_SECOND, or DIGITS.
        zone: The time zone of values that have none. With None they are read as UTC.
    """

    column: Column
    unit: str = "seconds"
    zone: str | None = None

    @classmethod
    def pick(
        cls,
        schema: SourceSchema,
        source: str,
        columns: list[Column],
        name: str | None,
        *,
        setting: str,
        unit: str,
        zone: str | None,
    ) -> Self | None:
        """Find a time column, and refuse one of another type.

        Args:
            schema: The source's database.
            source: What follows FROM.
            columns: The source's columns.
            name: The column's name. With None, the result is None.
            setting: The setting that names it, for error messages.
            unit: What a number counts, or "auto" to guess that from some values.
            zone: The time zone of values that have none.
        """
        if name is None:
            return None
        column = pick_column(columns, name, setting)
        is_number = column.category == Category.NUMBER and column.type_name != "money"
        if column.type_name not in MOMENTS and not is_number:
            raise UsageError(
                f"{setting} names {column.name}, whose type {column.type_name} is no time.\n"
                f"Choose a timestamptz, timestamp, date or number, or cast it in {section_of(setting)}.query."
            )
        if column.type_name in MOMENTS:
            return cls(column, zone=zone)
        if unit == "auto":
            sample = schema.run(
                f"SELECT CAST({column.sql} AS float8) FROM {source} WHERE {column.sql} > 0 LIMIT {SAMPLED_VALUES}"
            )
            unit = _unit_of([value for (value,) in sample])
            log.log(
                logging.DEBUG if schema.is_quiet else logging.INFO,
                "The numbers in %s are read as %s. %s.time_unit overrides that.",
                column.name,
                unit,
                section_of(setting),
            )
        return cls(column, unit=unit, zone=zone)

    @property
    def holds_dates(self) -> bool:
        return self.column.type_name == "date" or self.unit == DIGITS

    def vagueness(self, sample: Array) -> float:
        """Say how many seconds after its time a row may have happened. That is a day if the rows tell only their date.

        Dates may have any type and zone, so a sample of the times, in seconds since 1970, is looked at too.
        """
        moments = np.unique(sample[np.isfinite(sample)])
        times_of_day, counts = np.unique(moments % DAY, return_counts=True)
        at_midnight = counts[times_of_day % ZONE_STEP == 0].max(initial=0)
        are_dates = len(moments) >= FEWEST_DATES and 2 * at_midnight >= len(moments)
        return DAY if self.holds_dates or are_dates else 0

    @property
    def needs_zone(self) -> bool:
        """Say whether the values are what a clock or a calendar showed, and so are no instants by themselves."""
        return self.holds_dates or self.column.type_name == "timestamp without time zone"

    @property
    def _is_shifted(self) -> bool:
        return self.needs_zone and self.zone not in (None, "UTC")

    @property
    def _in_zone(self) -> str:
        return f"AT TIME ZONE {literal(for_postgres(self.zone or 'UTC'))}"

    def _epoch(self, moment: str) -> str:
        instant = f"CAST({moment} AS timestamp) {self._in_zone}" if self._is_shifted else moment
        return f"date_part('epoch', {instant})"

    @property
    def _exact(self) -> str:
        """Write the SQL for the seconds since 1970, which may be NULL or out of bounds."""
        sql = self.column.sql
        if self.column.type_name in MOMENTS:
            return self._epoch(sql)
        if self.unit != DIGITS:
            number = f"CAST({sql} AS float8)"
            return number if self.unit == "seconds" else f"{number} / {PER_SECOND[self.unit]}"
        # A number that is no date must not stop the night, so it counts as no time.
        digits = f"CAST(CASE WHEN {sql} BETWEEN 10000101 AND 49801231 THEN {sql} END AS integer)"
        year = f"{digits} / 10000"
        month = f"mod({digits} / 100, 100)"
        day = f"mod({digits}, 100)"
        moment = f"make_date({year}, 1, 1) + make_interval(months => {month} - 1, days => {day} - 1)"
        is_date = f"{month} BETWEEN 1 AND 12 AND date_part('day', {moment}) = {day}"
        return f"CASE WHEN {is_date} THEN {self._epoch(moment)} END"

    @property
    def seconds(self) -> str:
        """Write the SQL for the seconds since 1970, held between NO_TIME and END_OF_TIME."""
        return f"greatest(least(coalesce({self._exact}, {NO_TIME}), {END_OF_TIME}), {NO_TIME})"

    @property
    def date(self) -> str:
        """Write the SQL for the day, in a form that people can read."""
        if self.column.type_name in MOMENTS:
            return f"{self.column.sql}::date"
        return f"to_timestamp({replace(self, zone=None)._exact})::date"

    def _offset(self, seconds: float) -> float:
        """Give the seconds by which the zone is ahead of UTC at that time."""
        offset = datetime.fromtimestamp(seconds, ZoneInfo(self.zone or "UTC")).utcoffset() or timedelta()
        return offset.total_seconds()

    def compare(self, operator: str, seconds: float) -> str:
        """Write a comparison in the column's own type, so that an index applies.

        Args:
            operator: ">=", "<" or "<=", with the column on its left.
            seconds: The time on its right, since 1970.
        """
        bound = str(int(max(seconds, NO_TIME)) * PER_SECOND.get(self.unit, 1))
        if self.unit == DIGITS:
            seconds = float(np.clip(seconds, NO_TIME, END_OF_TIME))
            local_days = (seconds + self._offset(seconds)) / DAY
            days = math.floor(local_days) if operator == "<=" else math.ceil(local_days)
            bound = (date(1970, 1, 1) + timedelta(days)).isoformat().replace("-", "")
        if self.column.type_name in MOMENTS:
            bound = f"to_timestamp({bound})"
            if self.needs_zone:
                bound += f" {self._in_zone}"
        return f"{self.column.sql} {operator} ({bound})"

    def _margin(self, seconds: float) -> float:
        """Say how far to widen a bound. Near a change of the clocks, local times are not in their instants' order."""
        if not self._is_shifted:
            return 0
        before = self._offset(seconds - LONGEST_CLOCK_CHANGE)
        after = self._offset(seconds + LONGEST_CLOCK_CHANGE)
        return 0 if before == after else LONGEST_CLOCK_CHANGE

    def between(self, start: float, stop: float) -> str:
        """Write a condition that an index can serve, and that holds for at least the rows between those times."""
        first = math.floor(start) - self._margin(start)
        last = math.floor(stop) + 1 + self._margin(stop)
        return f"{self.compare('>=', first)} AND {self.compare('<=', last)}"

    def around(self, days: Array) -> str:
        """Write a condition that an index can serve, and that holds for at least the rows of these sorted days."""
        gaps = np.diff(days)
        widest = np.argsort(-gaps, kind="stable")[:MOST_GAPS]
        run_starts = np.sort(widest[gaps[widest] > 1]) + 1
        # Where clocks are put forward or back, the order of local times is not that of their instants.
        margin = DAY if self._is_shifted else 1
        ranges = []
        for run in np.split(days, run_starts):
            start = int(run[0]) * DAY - margin
            stop = (int(run[-1]) + 1) * DAY + margin
            bounds = []
            if start > NO_TIME:
                bounds.append(self.compare(">=", start))
            if stop < END_OF_TIME:
                bounds.append(self.compare("<", stop))
            ranges.append(" AND ".join(bounds) or "true")
            if start <= NO_TIME:
                ranges.append(f"({self._exact if self.unit == DIGITS else self.column.sql}) IS NULL")
        return "(" + " OR ".join(ranges) + ")"


def day_of(seconds: Array) -> Array:
    """Give each time's day since 1970 in UTC, which is its partition."""
    return np.asarray(np.floor(seconds / DAY), np.int32)
