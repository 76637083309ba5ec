"""This page adds up what each placement earned, in a period that the reader chooses."""

from dataclasses import replace
from datetime import date
from typing import Any

from ease_pipeline.console.look import Look, Page
from ease_pipeline.console.periods import Period, chosen_period, usual_periods
from ease_pipeline.core.errors import UsageError
from ease_pipeline.core.zones import midnight
from ease_pipeline.impact.summary import Earnings
from ease_pipeline.report.charts import Chart, Reading, Series, chart

DAILY = {
    "revenue": "Revenue credited",
    "items_taken": "Items taken after a showing",
    "clicks": "Clicks",
    "lists_shown": "Lists shown",
}


def _daily_charts(look: Look, period: Period) -> list[Chart]:
    days = look.transaction.rows("period_days", **period._asdict())
    zone = look.site.settings.schedule.timezone
    found = []
    for column, title in DAILY.items():
        readings = [Reading(midnight(day["day"], zone), day[column]) for day in days if day[column] is not None]
        found.append(chart(f"{title}, by day", [Series("", "own", readings)], ",.0f", by_day=True))
    return list(filter(None, found))


def _rows_to_show(totals: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Leave out the parts of a placement that had no experiment, since its one part is its total."""
    tested = {row["placement"] for row in totals if row["arm"] is not None}
    return [row for row in totals if row["is_total"] or row["placement"] in tested]


def _columns(whole: dict[str, Any]) -> dict[str, str]:
    """Give the format of each figure that the shop has at all."""
    columns = {"lists_shown": "{:,}"}
    if whole["clicks"]:
        columns["clicks"] = "{:,}"
    if whole["has_some_credit"]:
        columns["items_taken"] = "{:,}"
    if whole["has_some_revenue"]:
        columns["revenue"] = "{:,.2f}"
    return columns


def _last_gap(whole: dict[str, Any]) -> date | None:
    """Give the last day that lacks a figure which other days have, or None."""
    gaps = [whole[f"last_without_{figure}"] for figure in ("credit", "revenue") if whole[f"has_some_{figure}"]]
    return max(filter(None, gaps), default=None)


def earnings_section(look: Look) -> dict[str, Any]:
    """Give the values of the template earnings_section, for the period that the address names."""
    transaction = look.transaction
    earned = Earnings.read(transaction, look.site.settings)
    [span] = transaction.rows("counted_span")
    if span["last"] is None:
        return {"earnings": earned, "period": None}
    counted = Period(**span)
    mistake = ""
    try:
        period = chosen_period(look.query.get("from", ""), look.query.get("until", ""), counted)
    except UsageError as error:
        period = chosen_period("", "", counted)
        mistake = str(error)
    totals = transaction.rows("period_totals", **period._asdict())
    return {
        "earnings": replace(earned, placements=totals),
        "counted": counted,
        "period": period,
        "periods": usual_periods(counted),
        "mistake": mistake,
        "totals": _rows_to_show(totals),
        "columns": _columns(totals[-1]) if totals else {},
        "last_gap": _last_gap(totals[-1]) if totals else None,
        "charts": _daily_charts(look, period),
    }


def earnings(look: Look) -> Page:
    return Page("earnings", earnings_section(look))
