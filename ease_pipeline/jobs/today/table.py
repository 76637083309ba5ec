"""This module reads and writes today_events, and keeps the activity in step with it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import sqlalchemy

from ease_pipeline.compute.hashing import pair_keys, scrambled
from ease_pipeline.core.arrays import Array, Keys
from ease_pipeline.data.activity import Activity
from ease_pipeline.data.ids import BIGINT, Ids
from ease_pipeline.data.people.declined import DECLINED
from ease_pipeline.data.today.comparing import Change
from ease_pipeline.data.today.marks import Marks, unmatched
from ease_pipeline.data.today.origins import LOG, SEEN
from ease_pipeline.jobs.today.basis import Basis
from ease_pipeline.postgres.database import Transaction

ROWS_AT_ONCE = 20_000  # One transaction writes so many rows at most, since a switch of versions may be waiting for it.
MOMENT = 0.001  # A row whose date is the night's counts as so many seconds after it, since it may have passed no gate.
GROWTH_OF_ITEMS = 2  # The items without an event are dropped once the list has grown by this factor.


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


def _keys(activity: Activity) -> Keys:
    """Hash each event."""
    when = scrambled(activity.seconds.view(np.uint64)) + activity.is_goal
    return pair_keys(activity.person.view(np.uint64) ^ when, activity.items.keys[activity.item])


def _joined(parts: list[Activity]) -> Activity:
    """Put events together, in no order."""
    items = parts[0].items
    for part in parts[1:]:
        items = items.including(part.items)
    return Activity(
        items=items,
        person=np.concatenate([part.person for part in parts]),
        item=np.concatenate([items.positions(part.items)[part.item] for part in parts]),
        seconds=np.concatenate([part.seconds for part in parts]),
        is_known=np.concatenate([part.is_known for part in parts]),
        is_goal=np.concatenate([part.is_goal for part in parts]),
    )


def _without(activity: Activity, gone: Activity) -> Activity:
    """Take one event out for each that has gone."""
    places = np.flatnonzero(_has_time_of(activity, gone))
    leaving = places[~unmatched(_keys(activity.subset(places)), _keys(gone))]
    if np.array_equal(leaving, np.arange(len(leaving))):  # Mostly the oldest go, and nothing need be copied.
        return activity.subset(slice(len(leaving), None))
    stays = np.ones(len(activity), bool)
    stays[leaving] = False
    return activity.subset(stays)


def _has_time_of(activity: Activity, others: Activity) -> Array:
    """Mark the events that have the time of one of the others, up to the last of those."""
    times = np.unique(others.seconds)
    seconds = activity.seconds[: np.searchsorted(activity.seconds, times[-1], side="right")]
    return np.asarray(times[np.searchsorted(times, seconds)] == seconds)


class EventsTable:
    """This is today_events on one basis. Drop it if a transaction that it has written in is not committed.

    Args:
        transaction: The activity is loaded in it.
        basis: What the reader goes by.
    """

    def __init__(self, transaction: Transaction, basis: Basis) -> None:
        self._basis = basis
        self._after_night = basis.night_clock + MOMENT
        self._left_out = [DECLINED, SEEN, *basis.worthless_kinds]
        _, stored = self._touch(transaction, "with_stored_events")
        self._events = stored.in_order()
        self._items_in_use = len(stored.items)
        self._added: list[Activity] = []
        self._gone: list[Activity] = []

    def _touch(self, transaction: Transaction, name: str, **parameters: object) -> tuple[int, Activity]:
        """Run the query of that name. Give the count of its rows, and the activity among them, in no order."""
        statement = sqlalchemy.text(f"{transaction.query(name)}\n{transaction.query('activity_of_rows')}")
        of_version = {
            "version": self._basis.live.version,
            "night_clock": self._basis.night_clock,
            "after_night": self._after_night,
            "left_out": self._left_out,
        }
        row = transaction.connection.execute(statement, parameters | of_version).one()
        item_type = self._basis.registry.item_type
        encoded = Ids.of(item_type, row.items).values.dictionary_encode()
        spellings = Ids(item_type, encoded.dictionary)
        items = spellings.distinct()
        return row.row_count, Activity(
            items=items,
            person=_numbers(row.person, "i8"),
            item=items.positions(spellings)[encoded.indices.to_numpy()],
            seconds=_numbers(row.seconds, "f8"),
            is_known=_numbers(row.is_known, "?"),
            is_goal=_numbers(row.is_goal, "?"),
        )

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
        events = self._events
        if any(map(len, self._added)):
            events = events.including(_joined(self._added))
        if any(map(len, self._gone)):
            events = _without(events, _joined(self._gone))
        if len(events.items) > GROWTH_OF_ITEMS * self._items_in_use:
            used, item = np.unique(events.item, return_inverse=True)
            events = replace(events, items=events.items.take(used), item=item.astype(np.int32))
            self._items_in_use = len(used)
        self._events = events
        self._added = []
        self._gone = []

    def activity(self, clock: float) -> Activity:
        """Give the events that count. Lone dates after the clock are left out."""
        count = int(np.searchsorted(self._events.seconds, max(clock, self._after_night), side="right"))
        return self._events.subset(slice(count)).within_reach()
