"""This module credits the ledger's purchases to showings. Only what has changed is worked on."""

from datetime import datetime

from ease_pipeline.core.durations import DAY, parse_duration
from ease_pipeline.core.settings import Settings
from ease_pipeline.impact.days import QUARTER_HOUR
from ease_pipeline.impact.ledger import LedgerChanges
from ease_pipeline.postgres.database import Transaction


def _days_in_reach(shown: list[datetime], window: float, are_dates: bool) -> set[int]:
    """List the source's days whose rows could be credited to showings in these quarter hours."""
    days = set[int]()
    for moment in shown:
        first = moment.timestamp() // DAY
        if are_dates:  # A date can begin on the day before its showing.
            first -= 1
        last = ((moment + QUARTER_HOUR).timestamp() + window) // DAY
        days.update(range(int(first), int(last) + 1))
    return days


def update_credit(
    transaction: Transaction,
    settings: Settings,
    changes: LedgerChanges,
    *,
    shown: list[datetime],
    are_dates: bool,
    last: int,
    source_start: float,
) -> None:
    """Credit the entries that have changed, and those that a new showing could reach.

    Args:
        changes: What tonight's update of the ledger has changed.
        shown: The starts of the quarter hours that have new showings.
        are_dates: Whether the source's rows tell only their day.
        last: The number of the last showing that counts.
        source_start: When the source's rows begin, in seconds. Earlier days get no credit.
    """
    window = parse_duration(settings.impact.window)
    [state] = transaction.rows("log_state")
    days = {*changes.days, *_days_in_reach(shown, window, are_dates)}
    if state["credit_window"] != window:
        days.update(row["source_day"] for row in transaction.rows("ledger_days"))
    transaction.run("give_days_credit", has_revenue=bool(settings.source.revenue), start=source_start)
    # The credit grows while it is searched, so a plan that was made for an empty table would take for ever.
    transaction.run("allow_scans", setting="off")
    transaction.run("drop_credit", days=sorted(days), entries=changes.entries)
    transaction.run("credit_entries", days=sorted(days), entries=changes.entries, window=window, last=last)
    transaction.run("allow_scans", setting="on")
    transaction.run("record_credit_window", window=window)
