"""This page shows each experiment, with the interval of each arm's lift."""

from datetime import datetime
from typing import Any

from ease_pipeline.console.look import Look, Page
from ease_pipeline.impact.experiments import NO_END, Experiment, read_experiments, running_experiments
from ease_pipeline.impact.summary import Earnings
from ease_pipeline.report.charts import round_above


def _reach(rows: list[dict[str, Any]]) -> float:
    """Give the end of the scale on which an experiment's intervals are drawn, on either side of no lift."""
    ends = [row["low"] for row in rows] + [row["high"] for row in rows]
    farthest = max((abs(end) for end in ends if end), default=1)
    return round_above(farthest)


def _state(experiment: Experiment, now: datetime, *, is_running: bool) -> str:
    if is_running:
        return "running"
    return "ended" if experiment.ends_at <= now else "planned"


def experiments(look: Look) -> Page:
    earnings = Earnings.read(look.transaction, look.site.settings)
    running = running_experiments(look.transaction)
    sections = []
    for experiment in read_experiments(look.transaction).values():
        rows = [row for row in earnings.experiments if row["experiment"] == experiment.name]
        section = {
            "record": experiment,
            "state": _state(experiment, look.lists.published.now, is_running=experiment.name in running),
            "ends": experiment.ends_at if experiment.ends_at < NO_END else None,
            "rows": rows,
            "reach": _reach(rows),
        }
        sections.append(section)
    return Page("experiments", {"experiments": sections, "earnings": earnings})
