"""This module credits source rows to showings, and counts both by day. Only days that have changed are worked on."""

import math
from datetime import UTC, datetime

import numpy as np

from ease_pipeline.core.arrays import Positions
from ease_pipeline.core.durations import DAY, parse_duration
from ease_pipeline.core.settings import Settings
from ease_pipeline.impact.takings import Takings
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.postgres.queries import query

ROWS_AT_ONCE = 100_000


def _credit_rows(transaction: Transaction, takings: Takings, rows: Positions, window: float) -> None:
    types = {"user": takings.users.type_name.replace("%", "%%"), "item": takings.items.type_name.replace("%", "%%")}
    for some in np.array_split(rows, len(rows) // ROWS_AT_ONCE + 1):
        values = {
            "users": takings.users.take(takings.user[some]).texts(),
            "items": takings.items.take(takings.item[some]).texts(),
            "seconds": takings.seconds[some].tolist(),
            "revenue": None if takings.revenue is None else takings.revenue[some].tolist(),
            "is_refund": takings.is_refund[some].tolist(),
        }
        transaction.driver.execute(query("credit_rows").format(**types), values | {"window": window})


def update_credit(
    transaction: Transaction, takings: Takings, settings: Settings, shown_days: list[int], first_day: int
) -> None:
    """Credit the rows of each day that has changed, or that a new showing could reach.

    Days count from 1970 in UTC. Those before `first_day` are left as they are, since their rows or showings are gone.
    """
    window, now = parse_duration(settings.impact.window), takings.fingerprints
    before = {row["source_day"]: row["fingerprint"] for row in transaction.rows("credited_days")}
    reached = {day + later for day in shown_days for later in range(math.ceil(window / DAY) + 1)}
    changed = {day for day in now.keys() | before.keys() if now.get(day) != before.get(day) or day in reached}
    if not (days := sorted(day for day in changed if day >= first_day)):
        return
    starts = [datetime.fromtimestamp(day * DAY, UTC) for day in days]
    transaction.run("drop_credit", starts=starts, days=days)
    _credit_rows(transaction, takings, np.flatnonzero(np.isin(takings.days, days)), window)
    present = [day for day in days if day in now]
    transaction.run("record_credited_days", starts=starts, days=present, fingerprints=[now[day] for day in present])


def count_days(transaction: Transaction, settings: Settings) -> None:
    """Count again every day whose showings or credit have changed."""
    zone, source = settings.schedule.timezone, settings.source
    for day in transaction.run("take_days_to_count", zone=zone).scalars().all():
        transaction.run("drop_day", day=day)
        transaction.run("count_day", day=day, zone=zone, has_time=bool(source.time), has_revenue=bool(source.revenue))
