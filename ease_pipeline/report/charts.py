"""This module lays out the small line charts of the report and the console. A template draws them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple, Self

from ease_pipeline.core.zones import on_shown_clocks

# These are the edges of the plot, in the units of the SVG, whose y grows downwards.
LEFT = 58
RIGHT = 332
TOP = 10
BOTTOM = 130
INSET = 8  # The first and the last point stand this far from the edges.

ROUND_STEPS = (1, 2, 3, 4, 5, 10)
ROUNDING_ERROR = 1e-9
SHORT_UNITS = ((1e9, "bn"), (1e6, "M"), (1e3, "k"))
SHORTENED_FROM = 10_000


class Reading(NamedTuple):
    """A reading is one value of a series. A bar reaches `margin` above and below it."""

    moment: datetime
    value: float
    margin: float = 0.0


class Series(NamedTuple):
    """A series is one line of a chart.

    Attributes:
        name: What the legend calls it. With a blank, the legend leaves it out.
        colour: A class of the style sheet, which means the same in every chart.
    """

    name: str
    colour: str
    readings: list[Reading]


class Point(NamedTuple):
    """A point is a reading in the units of the SVG. Its bar reaches from `top` to `bottom`."""

    x: float
    y: float
    top: float
    bottom: float
    label: str


@dataclass(frozen=True)
class Chart:
    """A chart is ready to be drawn.

    Attributes:
        levels: The y and the text of each line of the scale.
        dates: The x, the text and the `text-anchor` of each date under the plot.
        rejections: The x of each rejected version.
    """

    title: str
    caption: str
    lines: list[tuple[Series, list[Point]]]
    levels: list[tuple[float, str]]
    dates: list[tuple[float, str, str]]
    rejections: list[float]


def round_above(value: float) -> float:
    """Give the smallest round number, such as 0.3 or 500, that is not below a positive value."""
    unit = 10.0 ** math.floor(math.log10(value))
    return next(step * unit for step in ROUND_STEPS if step * unit >= value * (1 - ROUNDING_ERROR))


def _level_text(value: float, *, is_share: bool) -> str:
    if is_share:
        return f"{100 * value:g}%"
    for size, unit in SHORT_UNITS:
        if abs(value) >= max(size, SHORTENED_FROM):
            return f"{value / size:g} {unit}"
    return f"{value:,g}"


@dataclass(frozen=True)
class _Scale:
    """This is the vertical axis. It includes zero, so that a small change looks small."""

    floor: float
    ceiling: float

    @classmethod
    def around(cls, readings: list[Reading], *, is_share: bool) -> Self:
        farthest = max(abs(reading.value) + reading.margin for reading in readings)
        # The middle of the scale has a line too, so it is the half that must be round.
        half = round_above(farthest / 2) if farthest else 1.0
        ceiling = min(2 * half, 1) if is_share else 2 * half
        has_negatives = any(reading.value < 0 for reading in readings)
        return cls(-ceiling if has_negatives else 0, ceiling)

    @property
    def levels(self) -> list[float]:
        return [self.floor, (self.floor + self.ceiling) / 2, self.ceiling]

    def y(self, value: float) -> float:
        above_floor = max(value, self.floor) - self.floor
        return round(BOTTOM - (BOTTOM - TOP) * above_floor / (self.ceiling - self.floor), 1)


@dataclass(frozen=True)
class _Timeline:
    """This is the horizontal axis."""

    first: datetime
    last: datetime
    by_day: bool

    def x(self, moment: datetime) -> float:
        span = self.last - self.first
        part = (moment - self.first) / span if span else 0.5
        return round(LEFT + INSET + (RIGHT - LEFT - 2 * INSET) * part, 1)

    def date(self, moment: datetime) -> str:
        # A whole day comes as its midnight in UTC, whichever zone it is a day of.
        moment = moment.astimezone(UTC) if self.by_day else on_shown_clocks(moment)
        if self.by_day or (self.last - self.first).days > 1:
            return f"{moment.day} {moment:%b %Y}"
        return f"{moment.day} {moment:%b, %H:%M}"

    @property
    def dates(self) -> list[tuple[float, str, str]]:
        ends = [(self.first, "start"), (self.last, "end")] if self.last > self.first else [(self.first, "middle")]
        return [(self.x(moment), self.date(moment), anchor) for moment, anchor in ends]


def _extent(series: Series, style: str) -> str:
    values = [reading.value for reading in series.readings]
    low = format(min(values), style)
    high = format(max(values), style)
    return f"It is {low}." if low == high else f"It ranges from {low} to {high}."


def chart(
    title: str,
    series: list[Series],
    style: str,
    *,
    rejected: Sequence[datetime] = (),
    note: str = "",
    by_day: bool = False,
) -> Chart | None:
    """Lay out one chart, or return None if there are no readings.

    Args:
        series: The lines. The caption describes the first that has readings.
        style: The format of a value, such as `.2f`. With one that ends in `%`, the scale ends at 100% or below.
        rejected: The moments at which to mark a rejected version.
        note: A further sentence for the caption.
        by_day: Never give the time of day, which is otherwise given for a span of under two days.
    """
    series = [line for line in series if line.readings]
    if not series:
        return None
    readings = [reading for line in series for reading in line.readings]
    moments = [*rejected, *(reading.moment for reading in readings)]
    timeline = _Timeline(min(moments), max(moments), by_day=by_day)
    is_share = style.endswith("%")
    scale = _Scale.around(readings, is_share=is_share)

    def point(reading: Reading) -> Point:
        label = f"{timeline.date(reading.moment)}: {reading.value:{style}}"
        if reading.margin:
            label += f" ± {reading.margin:{style}}"
        return Point(
            x=timeline.x(reading.moment),
            y=scale.y(reading.value),
            top=scale.y(reading.value + reading.margin),
            bottom=scale.y(reading.value - reading.margin),
            label=label,
        )

    return Chart(
        title=title,
        caption=f"{_extent(series[0], style)} {note}".strip(),
        lines=[(line, [point(reading) for reading in sorted(line.readings)]) for line in series],
        levels=[(scale.y(level), _level_text(level, is_share=is_share)) for level in scale.levels],
        dates=timeline.dates,
        rejections=[timeline.x(moment) for moment in rejected],
    )
