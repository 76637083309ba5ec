"""When the schedule fires, as Prefect itself works it out."""

import asyncio
from datetime import datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from prefect.server.schemas.schedules import CronSchedule

from ease_pipeline.core.errors import UsageError
from ease_pipeline.core.settings import CRON_ADVICE, ScheduleSettings


def _by_prefect(schedule: ScheduleSettings, start: datetime) -> datetime | None:
    try:
        return asyncio.run(CronSchedule(cron=schedule.cron, timezone=schedule.timezone).get_dates(1, start))[0]
    except (ValueError, IndexError):
        return None


def next_tick(schedule: ScheduleSettings, start: datetime) -> datetime:
    """An expression that Prefect lacks may still describe another scheduler, which calls `ease run`."""
    start = start.astimezone(ZoneInfo(schedule.timezone))
    try:
        return _by_prefect(schedule, start) or next(CronSim(schedule.cron, start))
    except (CronSimError, StopIteration):
        raise UsageError(f"schedule.cron = {schedule.cron!r} needs correcting: {CRON_ADVICE}.") from None


def require_runnable(schedule: ScheduleSettings) -> None:
    if not _by_prefect(schedule, next_tick(schedule, datetime.now(ZoneInfo(schedule.timezone)))):
        raise UsageError(
            f"Prefect cannot run schedule.cron = {schedule.cron!r}.\n"
            "It spells the last Friday of a month L5, not 5L, and has L for the last day but no LW."
        )
