"""The overview says what is live, whether all is well, and what the lists earned."""

from functools import partial

from ease_pipeline.console.earnings import earnings_section
from ease_pipeline.console.look import Look, Page, items_of_rows
from ease_pipeline.flows.schedule import next_tick
from ease_pipeline.jobs.commands.status import is_stale
from ease_pipeline.jobs.today.standing import Standing
from ease_pipeline.report.attention import Concern, concerns
from ease_pipeline.report.history import History
from ease_pipeline.report.readers import Readers, when
from ease_pipeline.report.troubles import standing_rollback

MOST_TRENDING = 12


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
        "concerns": [
            *_missed_runs(look),
            *concerns(transaction, registry, registry.live, checks=[], settings=settings),
        ],
        "rollback": standing_rollback(transaction, registry),
        "history": History.read(transaction, registry),
        "next_run": next_tick(settings.schedule, registry.now),
    }
    return Page("overview", values | earnings_section(look), items_of_rows(trending))
