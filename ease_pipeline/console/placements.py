"""These pages show the placements with their campaigns, and the experiments with their intervals."""

from typing import Any

from ease_pipeline.console.look import Look, Page, items_of
from ease_pipeline.console.products import ITEM_LISTS
from ease_pipeline.core.durations import format_duration
from ease_pipeline.impact.experiments import NO_END, read_experiments
from ease_pipeline.impact.summary import Earnings
from ease_pipeline.report.charts import round_above

MOST_CAMPAIGNS = 30


def placements(look: Look) -> Page:
    transaction = look.transaction
    spots, troubles = transaction.rows("placements"), transaction.rows("standing_warnings")
    top = list(transaction.run("popular_ids", k=1).scalars())
    for spot in spots:
        spot["page"] = top if spot["list"] in ITEM_LISTS else []
        spot["entries"] = [] if spot["list"] in ("search", "again") else look.placed(spot["name"], None, spot["page"])
        spot["campaigns"] = transaction.rows("campaigns_of", placement=spot["name"], k=MOST_CAMPAIGNS)
        spot["rest"] = spot["rest_for"] and format_duration(spot["rest_for"])
    values = {
        "placements": spots,
        "troubles": [row["detail"] for row in troubles if row["name"].startswith("placements.")],
        "earnings": Earnings.read(transaction, look.settings),
    }
    return Page(
        "placements", values, [*top, *items_of(*(spot[key] for spot in spots for key in ("entries", "campaigns")))]
    )


def _reach(rows: list[dict[str, Any]]) -> float:
    """Give the end of the scale on which an experiment's intervals are drawn, on either side of no lift."""
    return round_above(max((abs(row[key] or 0) for row in rows for key in ("low", "high")), default=0) or 1)


def experiments(look: Look) -> Page:
    earnings, now, found = Earnings.read(look.transaction, look.settings), look.registry.now, []
    for experiment in read_experiments(look.transaction).values():
        rows = [row for row in earnings.experiments if row["experiment"] == experiment.name]
        state = "ended" if experiment.ends_at <= now else "running" if experiment.is_running(now) else "planned"
        ends = experiment.ends_at if experiment.ends_at < NO_END else None
        found.append({"record": experiment, "state": state, "ends": ends, "rows": rows, "reach": _reach(rows)})
    return Page("experiments", {"experiments": found, "earnings": earnings})
