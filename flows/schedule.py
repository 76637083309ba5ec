"""This module says when the schedule fires, as Prefect itself works it out."""

import asyncio
from datetime import datetime
from zoneinfo import ZoneInfo

from prefect.server.schemas.schedules import CronSchedule

from ease_pipeline.core.errors import UsageError
from ease_pipeline.core.settings import CRON_ADVICE, ScheduleSettings


def next_tick(schedule: ScheduleSettings, start: datetime | None = None) -> datetime:
    """Give the next time after `start`, or after now. A schedule that never fires is refused."""
    zone = ZoneInfo(schedule.timezone)
    start = start.astimezone(zone) if start else datetime.now(zone)
    try:
        cron = CronSchedule(cron=schedule.cron, timezone=schedule.timezone)
        ticks = asyncio.run(cron.get_dates(n=1, start=start))
        return ticks[0]
    except (ValueError, IndexError):
        raise UsageError(
            f"schedule.cron = {schedule.cron!r} needs correcting: {CRON_ADVICE}.\n"
            "The last Friday of a month is L5, and its last day is L."
        ) from None
