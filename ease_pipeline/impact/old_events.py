"""This module deletes the logged events that no training will read again."""

from ease_pipeline.core.durations import DAY, parse_duration
from ease_pipeline.core.settings import Settings
from ease_pipeline.data.streams.kept import KeptKind
from ease_pipeline.postgres.database import Transaction


def drop_old_events(transaction: Transaction, settings: Settings, kinds: dict[str, KeptKind]) -> None:
    """Delete the whole days that are past their kind's `keep`, the events of removed kinds, and old receipts.

    Args:
        transaction: It must have worked through all events, so that their clicks and links are noted.
        settings: Those under which tonight's events were read. A hold may give them a longer `keep` than the file has.
        kinds: Tonight's accepted events. Ages count back from their clock, so that old data can be replayed.
    """
    for recorded in transaction.rows("loggable_kinds"):
        name = recorded["name"]
        if recorded["is_open"] and name in kinds:
            keep = max(recorded["keep_seconds"], parse_duration(settings.events[name].keep))
            first_day = max(kinds[name].clock - keep, 0) // DAY
            transaction.run("delete_old_events", name=name, cutoff=first_day * DAY)
    transaction.run("delete_events_of_closed_kinds")
    transaction.run("delete_old_receipts")
