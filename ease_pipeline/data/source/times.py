"""This module reads the source's time column as seconds since 1970, and writes conditions on it that an index can
serve.
"""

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
from ease_pipeline.data.source.schema import Column, SourceSchema, pick_column
from ease_pipeline.postgres.queries import literal

log = logging.getLogger(__name__)

# Times are held between these bounds, the years 68 and 4981. A NULL time lands on the first, and NaN on the last.
NO_TIME = -60_000_000_000
END_OF_TIME = 95_000_000_000
MOST_RANGES = 40
MOMENTS = ("timestamp with time zone", "timestamp without time zone", "date")
PER_SECOND = {"seconds": 1, "milliseconds": 10**3, "microseconds": 10**6, "nanoseconds": 10**9}
DIGITS = "yyyymmdd"


def _unit_of(values: list[float]) -> str:
    """Guess the unit of a numeric time. Any other unit than seconds must give a year from 1973 to 2286."""
    dates = sum(
        bool(re.fullmatch(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])\.0", str(value))) for value in values
    )
    if dates > 0.9 * len(values):
        return DIGITS
    return next(
        (unit for unit, factor in PER_SECOND.items() if values and 1e8 <= median(values) / factor < 1e10), "seconds"
    )


@dataclass(frozen=True)
class TimeColumn:
    column: Column
    unit: str = "seconds"  # of a number
    zone: str | None = None  # of values that have none. Without it they are read as UTC.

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
        if name is None:
            return None
        column = pick_column(columns, name, setting)
        if column.type_name not in MOMENTS and (column.category != "N" or column.type_name == "money"):
            raise UsageError(
                f"{setting} names {column.name}, whose type {column.type_name} is no time.\n"
                "Choose a timestamptz, timestamp, date or number, or cast it in source.query."
            )
        if column.type_name in MOMENTS:
            return cls(column, zone=zone)
        if unit == "auto":
            sample = schema.run(f"SELECT CAST({column.sql} AS float8) FROM {source} WHERE {column.sql} > 0 LIMIT 1000")
            unit = _unit_of([value for (value,) in sample])
            log.info("The numbers in %s are read as %s. source.time_unit overrides that.", column.name, unit)
        return cls(column, unit, zone)

    @property
    def holds_dates(self) -> bool:
        return self.column.type_name == "date" or self.unit == DIGITS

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
        sql = self.column.sql
        if self.column.type_name in MOMENTS:
            return self._epoch(sql)
        if self.unit != DIGITS:
            number = f"CAST({sql} AS float8)"
            return number if self.unit == "seconds" else f"{number} / {PER_SECOND[self.unit]}"
        # A number that is no date must not stop the night, so it counts as no time.
        digits = f"CAST(CASE WHEN {sql} BETWEEN 10000101 AND 49801231 THEN {sql} END AS integer)"
        year, month, day = f"{digits} / 10000", f"mod({digits} / 100, 100)", f"mod({digits}, 100)"
        moment = f"make_date({year}, 1, 1) + make_interval(months => {month} - 1, days => {day} - 1)"
        is_date = f"{month} BETWEEN 1 AND 12 AND date_part('day', {moment}) = {day}"
        return f"CASE WHEN {is_date} THEN {self._epoch(moment)} END"

    @property
    def seconds(self) -> str:
        return f"greatest(least(coalesce({self._exact}, {NO_TIME}), {END_OF_TIME}), {NO_TIME})"

    @property
    def date(self) -> str:
        """Write the SQL for the day, in a form that people can read."""
        if self.column.type_name in MOMENTS:
            return f"{self.column.sql}::date"
        return f"to_timestamp({replace(self, zone=None)._exact})::date"

    def compare(self, operator: str, seconds: float) -> str:
        """Write a comparison in the column's own type, so that an index applies."""
        bound = str(int(max(seconds, NO_TIME)) * PER_SECOND.get(self.unit, 1))
        if self.unit == DIGITS:
            seconds = float(np.clip(seconds, NO_TIME, END_OF_TIME))
            offset = datetime.fromtimestamp(seconds, ZoneInfo(self.zone or "UTC")).utcoffset() or timedelta()
            days = (math.floor if operator == "<=" else math.ceil)((seconds + offset.total_seconds()) / DAY)
            bound = (date(1970, 1, 1) + timedelta(days)).isoformat().replace("-", "")
        if self.column.type_name in MOMENTS:
            bound = f"to_timestamp({bound})" + (f" {self._in_zone}" if self.needs_zone else "")
        return f"{self.column.sql} {operator} ({bound})"

    def around(self, days: Array) -> str:
        """Write a condition that an index can serve, and that holds for at least the rows of these sorted days."""
        gaps = np.diff(days)
        widest = np.argsort(-gaps, kind="stable")[:MOST_RANGES]
        # Where clocks are put forward or back, the order of local times is not that of their instants.
        margin = DAY if self._is_shifted else 1
        ranges = []
        for run in np.split(days, np.sort(widest[gaps[widest] > 1]) + 1):
            start, stop = int(run[0]) * DAY - margin, (int(run[-1]) + 1) * DAY + margin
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
    return np.asarray(np.floor(seconds / DAY), np.int32)
