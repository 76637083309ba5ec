"""This module keeps the day's tables true when a verdict, a switch or an erasure changes which events may count.

Each function works in its caller's transaction, and leaves the tables without everybody's terms. A reader then finds
a new generation, and writes them anew. Without one, readers get the night's lists.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import psycopg

from ease_pipeline.data.activity import REACH
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.postgres.lock import CHOOSING, take_turn
from ease_pipeline.registry.versions import Registry

PATIENCE_MILLISECONDS = 5000  # A reader may keep the row of today_state from us for this long.


@dataclass(frozen=True)
class NightRows:
    """This is what a night has read. Its times are in seconds since 1970.

    Attributes:
        inputs: The digest of the rows and the settings, as a version records it.
        newest: The newest time among them, or None if they have no times.
        refused_days_until: How far it has read the last day that the gate refuses for a kind of event, if any.
    """

    inputs: str
    newest: float | None
    refused_days_until: float | None


def _get_past_readers(transaction: Transaction) -> None:
    """Wait for a reader that is writing, and end its connection if it hangs. What it writes is about to be untrue."""
    try:
        with transaction.driver.transaction():
            transaction.run("limit_lock_waits", milliseconds=str(PATIENCE_MILLISECONDS))
            transaction.driver.execute(transaction.query("lock_today"))
    except psycopg.errors.LockNotAvailable:
        transaction.run("end_writing_readers", table=transaction.named("today_state"))


@contextmanager
def changing_today(transaction: Transaction) -> Iterator[None]:
    """Keep readers out until the transaction ends, and after the block delete what no longer counts.

    A transaction that needs the turn COUNTING or RULING must have taken it before.
    """
    take_turn(transaction, transaction.schema, CHOOSING)
    _get_past_readers(transaction)
    transaction.run("begin_generation")
    yield
    transaction.run("delete_untrue_today")


def drop_terms(transaction: Transaction) -> None:
    """Delete everybody's terms, and have a reader compare all events with their origins again."""
    with changing_today(transaction):
        pass


def drop_events(transaction: Transaction) -> None:
    """Delete the latest events too, since they no longer mean what they did."""
    with changing_today(transaction):
        transaction.run("delete_today_before", seconds=None)


@contextmanager
def following_switch(transaction: Transaction) -> Iterator[None]:
    """Follow a block that changes the live version.

    Going back to an earlier model refuses the rows of the one that is left. Going on to a later one accepts its rows.
    """
    with changing_today(transaction):
        before = transaction.rows("live_rows")
        yield
        [live] = transaction.rows("live_rows")
        model = live["trained_as"]
        earlier_model = before[0]["trained_as"] if before else 0
        if model < earlier_model:
            transaction.run("refuse_rows", until=before[0]["newest"], version=earlier_model)
        elif model > earlier_model:
            transaction.run("refuse_days_of_version", version=model)
            transaction.run("accept_rows", version=model)


def follow_night(transaction: Transaction, registry: Registry, rows: NightRows, *, is_rejected: bool) -> None:
    """Let a night's rows count if they are those of the live version, and otherwise refuse them.

    Args:
        registry: The registry as the night's verdict has left it.
        rows: What the night has read.
        is_rejected: Whether the gate rejected the night's version.
    """
    live = registry.live
    with changing_today(transaction):
        transaction.run("refuse_days", until=rows.refused_days_until)
        if live and live.digests.inputs == rows.inputs and not is_rejected:
            transaction.run("accept_rows", version=None)
        else:
            models = [version.trained_as for version in registry.versions if version.digests.inputs == rows.inputs]
            transaction.run("refuse_rows", until=rows.newest, version=max(models, default=registry.next_number))
        # A reader does this all day, but there may be none any more.
        transaction.run("delete_today_before", seconds=None if rows.newest is None else rows.newest - REACH)
        transaction.run("delete_abandoned_today")
