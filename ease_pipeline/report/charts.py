"""Figures across versions, laid out for the page's small line charts."""

from dataclasses import dataclass
from typing import NamedTuple

from ease_pipeline.evaluation.metrics import NDCG
from ease_pipeline.report.content import Report

LEFT, RIGHT, TOP, BOTTOM = 64, 330, 12, 130


class Point(NamedTuple):
    x: float
    y: float
    label: str
    rejected: bool


@dataclass(frozen=True)
class Chart:
    title: str
    lines: dict[str, list[Point]]
    ceiling: str
    first: int
    last: int


def _chart(title: str, series: dict[str, dict[int, float]], rejected: set[int], style: str) -> Chart | None:
    """The axis starts at zero, so a small change looks small."""
    series = {name: values for name, values in series.items() if values}
    if not series:
        return None
    first, last = min(map(min, series.values())), max(map(max, series.values()))
    ceiling = max(max(values.values()) for values in series.values()) or 1

    def point(version: int, value: float) -> Point:
        x = LEFT + (RIGHT - LEFT) * ((version - first) / (last - first) if last > first else 0.5)
        y = BOTTOM - (BOTTOM - TOP) * value / ceiling
        return Point(round(x, 1), round(y, 1), f"version {version}: {value:{style}}", version in rejected)

    lines = {name: [point(*entry) for entry in values.items()] for name, values in series.items()}
    return Chart(title, lines, f"{ceiling:{style}}", first, last)


def charts(report: Report) -> list[Chart]:
    history = report.history
    rejected = {each.version for each in history if each.status == "rejected"}
    held_out = {
        model: {each.version: each.metrics[model][NDCG] for each in history if model in each.metrics}
        for model in report.version.metrics
    }
    afterwards = {
        lists: {row["version"]: row["metrics"][lists][NDCG] for row in report.live_metrics if lists in row["metrics"]}
        for lists in ("published", "trending", "popularity")
    }
    found = [
        _chart("NDCG@10 on hidden items", held_out, rejected, ".3f"),
        _chart("NDCG@10 of live lists, on what users did next", afterwards, set(), ".3f"),
    ]
    for title, field in (("Source rows", "source_rows"), ("Users", "users"), ("Items", "items")):
        found.append(_chart(title, {title: {each.version: getattr(each, field) for each in history}}, rejected, ","))
    return [chart for chart in found if chart]
