"""The overview says what is live, whether all is well, and what the lists earned."""

from datetime import UTC, datetime, time
from functools import partial

from ease_pipeline.console.look import Look, Page, items_of_rows
from ease_pipeline.flows.schedule import next_tick
from ease_pipeline.impact.summary import Earnings
from ease_pipeline.jobs.commands.status import is_stale
from ease_pipeline.jobs.today.standing import Standing
from ease_pipeline.report.attention import Concern, concerns
from ease_pipeline.report.charts import Chart, Reading, Series, chart
from ease_pipeline.report.history import History
from ease_pipeline.report.readers import Readers, when

MOST_TRENDING = 12
DAILY = {
    "revenue": "Revenue credited",
    "items_taken": "Items taken after a showing",
    "clicks": "Clicks",
    "lists_shown": "Lists shown",
}


def _daily_charts(look: Look) -> list[Chart]:
    days = look.transaction.rows("daily_totals")
    found = []
    for column, title in DAILY.items():
        known = [day for day in days if day[column] is not None]
        readings = [Reading(datetime.combine(day["day"], time(), UTC), day[column]) for day in known]
        found.append(chart(f"{title}, by day", [Series("", "own", readings)], ",.0f", by_day=True))
    return list(filter(None, found))


def _missed_runs(look: Look) -> list[Concern]:
    """Give a concern if the schedule has fired since a run last confirmed the live lists."""
    live = look.registry.live
    if not live:
        return []
    confirmed = max(look.transaction.value("last_confirmation") or live.trained_at, live.trained_at)
    if not is_stale(confirmed, look.registry.now, None, partial(next_tick, look.site.settings.schedule)):
        return []
    return [Concern(f"No run has confirmed the lists since {when(confirmed)}. Is “ease serve” running?")]


def overview(look: Look) -> Page:
    transaction = look.transaction
    registry = look.registry
    settings = look.site.settings
    trending = transaction.rows("trending_now", k=MOST_TRENDING)
    values = {
        "today": Standing.read(transaction, registry.live),
        "trend_times": next(iter(transaction.rows("trend_times")), None),
        "trending": trending,
        "registry": registry,
        "readers": Readers.read(transaction, registry),
        "concerns": [*_missed_runs(look), *concerns(transaction, registry, registry.live, checks=[])],
        "history": History.read(transaction, registry),
        "earnings": Earnings.read(transaction, settings),
        "charts": _daily_charts(look),
        "next_run": next_tick(settings.schedule, registry.now),
    }
    return Page("overview", values, items_of_rows(trending))
