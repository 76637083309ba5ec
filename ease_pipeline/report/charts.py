"""This module lays out the small line charts of the report and the console. A template draws them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

LEFT, RIGHT, TOP, BOTTOM = 58, 332, 10, 130
ROUND_STEPS = (1, 2, 3, 4, 5, 10)
SHORT_UNITS = ((1e9, "bn"), (1e6, "M"), (1e3, "k"))


class Reading(NamedTuple):
    moment: datetime
    value: float
    margin: float = 0.0


class Series(NamedTuple):
    name: str
    colour: str  # a class of the style sheet, which means the same in every chart
    readings: list[Reading]


class Point(NamedTuple):
    x: float
    y: float
    top: float
    bottom: float
    label: str


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    lines: list[tuple[Series, list[Point]]]
    levels: list[tuple[float, str]]  # the lines of the scale
    dates: list[tuple[float, str, str]]  # each with its place, and how its text is anchored
    rejections: list[float]


def round_above(value: float) -> float:
    unit = 10.0 ** math.floor(math.log10(value))
    return next(step * unit for step in ROUND_STEPS if step * unit >= value * (1 - 1e-9))


def _level(value: float, style: str) -> str:
    short = (f"{value / size:g} {unit}" for size, unit in SHORT_UNITS if abs(value) >= max(size, 1e4))
    return f"{100 * value:g}%" if style.endswith("%") else next(short, f"{value:,g}")


def chart(
    title: str,
    series: list[Series],
    style: str,
    rejected: Sequence[datetime] = (),
    note: str = "",
    by_day: bool = False,
) -> Chart | None:
    """Lay out one chart. Its scale includes zero, so that a small change looks small."""
    if not (series := [line for line in series if line.readings]):
        return None
    readings = [reading for line in series for reading in line.readings]
    moments = [*rejected, *(reading.moment for reading in readings)]
    first, last = min(moments), max(moments)
    step = round_above(max(abs(reading.value) + reading.margin for reading in readings) / 2 or 1)
    ceiling = min(2 * step, 1) if style.endswith("%") else 2 * step
    floor = -ceiling if min(reading.value for reading in readings) < 0 else 0

    def across(moment: datetime) -> float:
        return round(LEFT + 8 + (RIGHT - LEFT - 16) * ((moment - first) / (last - first) if last > first else 0.5), 1)

    def up(value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * (max(value, floor) - floor) / (ceiling - floor), 1)

    def date(moment: datetime) -> str:
        moment = moment.astimezone(UTC)
        return (
            f"{moment.day} {moment:%b %Y}" if by_day or (last - first).days > 1 else f"{moment.day} {moment:%b, %H:%M}"
        )

    def point(moment: datetime, value: float, margin: float) -> Point:
        label = f"{date(moment)}: {value:{style}}" + (f" ± {margin:{style}}" if margin else "")
        return Point(across(moment), up(value), up(value + margin), up(value - margin), label)

    low, high = (f"{pick(reading.value for reading in series[0].readings):{style}}" for pick in (min, max))
    extent = f"It is {low}." if low == high else f"It ranges from {low} to {high}."
    ends = [(first, "start"), (last, "end")] if last > first else [(first, "middle")]
    return Chart(
        title,
        f"{extent} {note}".strip(),
        [(line, [point(*reading) for reading in sorted(line.readings)]) for line in series],
        [(up(level), _level(level, style)) for level in (floor, (floor + ceiling) / 2, ceiling)],
        [(across(moment), date(moment), anchor) for moment, anchor in ends],
        list(map(across, rejected)),
    )
