"""The overview says what is live, whether all is well, and what the lists earned."""

from datetime import UTC, datetime, time

from ease_pipeline.console.look import Look, Page
from ease_pipeline.flows.schedule import next_tick
from ease_pipeline.impact.summary import Earnings
from ease_pipeline.jobs.commands.status import is_stale
from ease_pipeline.report.attention import Concern, concerns
from ease_pipeline.report.charts import Chart, Reading, Series, chart
from ease_pipeline.report.history import History
from ease_pipeline.report.readers import Readers, when

DAILY = {"revenue": "Revenue credited", "items_taken": "Items taken after a showing", "lists_shown": "Lists shown"}


def _daily_charts(look: Look) -> list[Chart]:
    days, found = look.transaction.rows("daily_totals"), []
    for key, title in DAILY.items():
        readings = [
            Reading(datetime.combine(row["day"], time(), UTC), row[key]) for row in days if row[key] is not None
        ]
        found.append(chart(f"{title}, by day", [Series("", "own", readings)], ",.0f", by_day=True))
    return list(filter(None, found))


def overview(look: Look) -> Page:
    transaction, registry, schedule = look.transaction, look.registry, look.settings.schedule
    found = concerns(transaction, registry, live := registry.live, [])
    if live:
        confirmed = max(transaction.value("last_confirmation") or live.trained_at, live.trained_at)
        if is_stale(confirmed, registry.now, None, lambda moment: next_tick(schedule, moment)):
            found.insert(
                0, Concern(f"No run has confirmed the lists since {when(confirmed)}. Is “ease serve” running?")
            )
    values = {
        "readers": Readers.read(transaction, registry),
        "concerns": found,
        "history": History.read(transaction, registry),
        "earnings": Earnings.read(transaction, look.settings),
        "charts": _daily_charts(look),
        "next_run": next_tick(schedule, registry.now),
    }
    return Page("overview", values)
