"""This module reads and writes today_events, and keeps the activity in step with it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import sqlalchemy

from ease_pipeline.core.arrays import Array
from ease_pipeline.data.activity import Activity
from ease_pipeline.data.ids import BIGINT, Ids
from ease_pipeline.data.today.comparing import Change
from ease_pipeline.data.today.counting import Counting, CountingRows, Logins
from ease_pipeline.data.today.marks import Marks
from ease_pipeline.data.today.origins import LOG, SEEN
from ease_pipeline.jobs.today.basis import Basis
from ease_pipeline.postgres.database import Transaction

ROWS_AT_ONCE = 20_000  # One transaction writes so many rows at most, since a switch of versions may be waiting for it.
MOMENT = 0.001  # A row whose date is the night's counts as so many seconds after it, since it may have passed no gate.


def _numbers(sent: bytes, type_code: str) -> Array:
    """Read numbers as Postgres's send functions write them."""
    return np.frombuffer(sent, f">{type_code}").astype(type_code)


def read_marks(transaction: Transaction) -> dict[str, Marks]:
    marks = {}
    for row in transaction.rows("stored_marks"):
        stored = Marks(seconds=_numbers(row["seconds"], "f8"), hashes=_numbers(row["hashes"], "i8"))
        marks[row["origin"]] = Marks().including(stored)
    return marks


def in_pieces(changes: list[Change]) -> Iterator[Change]:
    """Cut changes into pieces of at most ROWS_AT_ONCE rows, which must be made in this order."""
    for change in changes:
        for start in range(0, len(change.lost), ROWS_AT_ONCE):
            yield replace(change, lost=change.lost.subset(slice(start, start + ROWS_AT_ONCE)), added=None)
        if change.added:
            for start in range(0, len(change.added), ROWS_AT_ONCE):
                yield replace(change, lost=Marks(), added=change.added.slice(start, ROWS_AT_ONCE))


class EventsTable:
    """This is today_events on one basis. Drop it if a transaction that it has written in is not committed.

    Args:
        transaction: The activity is loaded in it.
        basis: What the reader goes by.
    """

    def __init__(self, transaction: Transaction, basis: Basis) -> None:
        self._basis = basis
        self._after_night = basis.night_clock + MOMENT
        self._left_out = [SEEN, *basis.worthless_kinds]
        _, stored = self._touch(transaction, "with_stored_events")
        self._counting = Counting(stored)
        self._added: list[CountingRows] = []
        self._gone: list[CountingRows] = []

    def _touch(self, transaction: Transaction, name: str, **parameters: object) -> tuple[int, CountingRows]:
        """Run the query of that name. Give the number of its rows, and those that count for everybody, in no order."""
        statement = sqlalchemy.text(f"{transaction.query(name)}\n{transaction.query('activity_of_rows')}")
        of_version = {
            "version": self._basis.live.version,
            "night_clock": self._basis.night_clock,
            "after_night": self._after_night,
            "refused_until": self._basis.refused_until,
            "left_out": self._left_out,
        }
        transaction.run("without_compiling")
        row = transaction.connection.execute(statement, parameters | of_version).one()
        item_type = self._basis.registry.item_type
        encoded = Ids.of(item_type, row.items).values.dictionary_encode()
        spellings = Ids(item_type, encoded.dictionary)
        items = spellings.distinct()
        rows = Activity(
            items=items,
            person=_numbers(row.person, "i8"),
            item=items.positions(spellings)[encoded.indices.to_numpy()],
            seconds=_numbers(row.seconds, "f8"),
            is_known=_numbers(row.is_known, "?"),
            is_goal=_numbers(row.is_goal, "?"),
        )
        logins = Logins(
            seconds=_numbers(row.login_seconds, "f8"),
            visitor=_numbers(row.login_visitor, "i8"),
            person=_numbers(row.login_person, "i8"),
            is_known=_numbers(row.login_is_known, "?"),
        )
        is_declined = _numbers(row.is_declined, "?")
        counting = CountingRows(events=rows.subset(~is_declined), returns=rows.subset(is_declined), logins=logins)
        return row.row_count, counting

    def write(self, transaction: Transaction, piece: Change) -> int:
        """Make one of the changes that `in_pieces` gives. Return how many rows it has added."""
        if not piece.added:
            lost = piece.lost
            times = {"first": float(lost.seconds[0]), "last": float(lost.seconds[-1])}
            hashes = lost.hashes.tolist()
            _, gone = self._touch(transaction, "with_deleted_events", origin=piece.origin, row_hash=hashes, **times)
            self._gone.append(gone)
            return 0
        columns = {"visitor": None, "guest_id": None} | piece.added.to_pydict()
        count, added = self._touch(
            transaction,
            "with_added_events",
            origin=piece.origin,
            is_logged=piece.origin == LOG,
            vagueness=piece.vagueness,
            erases_guests=self._basis.registry.user_type != BIGINT,
            **columns,
        )
        self._added.append(added)
        return count

    def catch_up(self) -> None:
        """Bring the activity up to date with what has been written."""
        self._counting.change(self._added, self._gone)
        self._added = []
        self._gone = []

    def activity(self, clock: float) -> Activity:
        """Give the events that count. Lone dates after the clock are left out."""
        return self._counting.activity(until=max(clock, self._after_night))
