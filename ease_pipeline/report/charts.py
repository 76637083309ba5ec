"""This module lays out figures across versions for the page's small line charts."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple, TypeAlias

from ease_pipeline.evaluation.metrics import NDCG
from ease_pipeline.report.content import Report

LEFT, RIGHT, TOP, BOTTOM = 64, 330, 12, 130


MODEL_NAMES = {
    "popularity": "All-time best sellers",
    "published": "Our lists",
    "trending": "Trending items",
}
Series: TypeAlias = dict[str, dict[datetime, float]]


class Point(NamedTuple):
    x: float
    y: float
    label: str


@dataclass(frozen=True)
class Chart:
    title: str
    lines: dict[str, list[Point]]
    ceiling: str
    dates: list[tuple[float, str, str]]  # each with its place, and how its text is anchored
    rejections: list[float]


def _chart(title: str, series: Series, rejected: list[datetime], style: str) -> Chart | None:
    """Lay out one chart. Its axis starts at zero, so that a small change looks small."""
    series = {MODEL_NAMES.get(name, name): values for name, values in series.items() if values}
    if not series:
        return None
    moments = [*rejected, *(moment for values in series.values() for moment in values)]
    first, last = min(moments), max(moments)
    ceiling = max(max(values.values()) for values in series.values()) or 1

    def across(moment: datetime) -> float:
        return round(LEFT + 8 + (RIGHT - LEFT - 16) * ((moment - first) / (last - first) if last > first else 0.5), 1)

    def date(moment: datetime) -> str:
        moment = moment.astimezone(UTC)
        return f"{moment.day} {moment:%b %Y}" if (last - first).days > 1 else f"{moment.day} {moment:%b, %H:%M}"

    def point(moment: datetime, value: float) -> Point:
        return Point(
            across(moment), round(BOTTOM - (BOTTOM - TOP) * value / ceiling, 1), f"{date(moment)}: {value:{style}}"
        )

    ends = (
        [(first, "start"), (first + (last - first) / 2, "middle"), (last, "end")]
        if last > first
        else [(first, "middle")]
    )
    lines = {name: [point(*entry) for entry in sorted(values.items())] for name, values in series.items()}
    dates = [(across(moment), date(moment), anchor) for moment, anchor in ends]
    return Chart(title, lines, f"{ceiling:{style}}", dates, list(map(across, rejected)))


def charts(report: Report) -> list[Chart]:
    history = report.history
    rejected = [record.created_at for record in history if record.status == "rejected"]
    measured = {record.created_at: record.quality for record in history if record.quality}
    held_out = {
        "published": {moment: quality.ndcg for moment, quality in measured.items()},
        "trending": {moment: quality.trending for moment, quality in measured.items()},
    }
    coverage = {moment: quality.coverage or 0.0 for moment, quality in measured.items()}
    afterwards = {
        lists: {
            row["measured_at"]: row["metrics"][lists][NDCG] for row in report.live_metrics if lists in row["metrics"]
        }
        for lists in ("published", "trending", "popularity")
    }
    found = [
        _chart("What people took next (NDCG@10)", afterwards, rejected, ".3f"),
        _chart("The score on held-out rows (NDCG@10)", held_out, rejected, ".3f"),
        _chart("Items in any top ten", {"coverage": coverage}, rejected, ".1%"),
    ]
    for title, field in (("Rows in the source", "source_rows"), ("Users", "users"), ("Items", "items")):
        found.append(
            _chart(title, {title: {record.created_at: getattr(record, field) for record in history}}, rejected, ",")
        )
    return [chart for chart in found if chart]
