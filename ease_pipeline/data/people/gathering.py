"""This module gathers the rows that lists are made from. It goes a few days at a time, and never holds all rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ease_pipeline.compute.kernels import in_threads
from ease_pipeline.compute.machine import cores
from ease_pipeline.core.arrays import Array, EventPositions, Keys, Mask
from ease_pipeline.data.events import KEY_RANGE
from ease_pipeline.data.ids import Ids
from ease_pipeline.data.people.kinds import Kind, rows_at
from ease_pipeline.data.people.owners import SWARM, VISITOR, Owners
from ease_pipeline.data.people.roster import marked
from ease_pipeline.data.signs import Signs
from ease_pipeline.data.streams.kept import DayRows
from ease_pipeline.data.visitor_keys import numbered

LATEST_EVENTS = 500  # Only so many of one person's events of one kind count.
VISITOR_EVENTS = 3_000_000  # The sample of the visitors has about so many events at most.


def latest(rows: DayRows, person: EventPositions, item_keys: Keys, room: Array | int = LATEST_EVENTS) -> Mask:
    """Mark each person's latest rows. The items' ids break ties, so the order of the rows does not matter.

    Args:
        rows: The rows.
        person: Each row's person, as a number from 0.
        item_keys: A hash of each item's id.
        room: How many rows to mark, for all persons alike or for each.
    """
    surplus = np.bincount(person, minlength=np.size(room)) - room
    theirs = np.flatnonzero(surplus[person] > 0)
    theirs = theirs[np.lexsort((item_keys[rows.item[theirs]], rows.seconds[theirs], person[theirs]))]
    in_order = person[theirs]
    older_rows = np.arange(len(theirs)) - np.searchsorted(in_order, in_order)
    is_latest = np.ones(len(person), bool)
    is_latest[theirs[older_rows < surplus[in_order]]] = False
    return is_latest


class _Picked(NamedTuple):
    of_users: DayRows
    of_visitors: DayRows
    mark: str | None
    swarm: int


@dataclass(frozen=True, eq=False)
class Gathered:
    """This is what is kept of one kind.

    Attributes:
        of_users: The users' latest rows, in pieces. Those that have joined a user are among them.
        of_visitors: The latest rows of a sample of the other visitors.
        marks: For each day on which visitors have rows of their own, a text that changes whenever those rows do.
        swarm: How many visitors were left out as part of a swarm.
    """

    of_users: list[DayRows]
    of_visitors: DayRows
    marks: dict[int, str]
    swarm: int


NO_ROWS = DayRows(
    user=np.zeros(0, np.int32), visitor=np.zeros(0, np.int64), item=np.zeros(0, np.int32), seconds=np.zeros(0)
)


def _concatenated(pieces: list[DayRows]) -> DayRows:
    return DayRows(*map(np.concatenate, zip(NO_ROWS, *pieces, strict=True)))


def _pick(kind: Kind, owners: Owners, room: Array, share: float, day: int) -> _Picked:
    found = kind.attributed(owners, day)
    rows = found.rows._replace(user=found.owner)
    of_users = np.flatnonzero(found.owner >= 0)
    of_users = of_users[room[found.owner[of_users]] > 0]
    is_sampled = found.owner == VISITOR
    if share < 1:  # A key is a hash already.
        is_sampled &= rows.visitor.view(np.uint64) < np.uint64(share * KEY_RANGE)
    return _Picked(
        of_users=rows_at(rows, of_users),
        of_visitors=rows_at(rows, np.flatnonzero(is_sampled)),
        mark=f"{found.checksum:016x}" if found.is_visitors.any() else None,
        swarm=int(np.count_nonzero(found.owner == SWARM)),
    )


def _picked_days(kind: Kind, owners: Owners, room: Array, share: float) -> Iterator[_Picked]:
    """Yield each day in turn. The next few are read only after the caller has dealt with these, and updated `room`."""
    for start in range(0, len(kind.days), cores()):
        yield from in_threads(partial(_pick, kind, owners, room, share), kind.days[start : start + cores()])


def gather(kind: Kind, owners: Owners, share: float) -> Gathered:
    """Go through a kind's days, the newest first. `share` is that of the visitors whose rows are kept."""
    room = np.full(len(owners.is_crawler), LATEST_EVENTS)
    of_users = []
    of_visitors = []
    marks = {}
    swarm = 0
    for day, picked in zip(kind.days, _picked_days(kind, owners, room, share), strict=True):
        rows = picked.of_users
        is_latest = latest(rows, rows.user, owners.item_keys, room)
        rows = rows if is_latest.all() else rows_at(rows, is_latest)
        room -= np.bincount(rows.user, minlength=len(room))
        of_users.append(rows._replace(visitor=NO_ROWS.visitor))  # The keys are not needed, and would take room.
        of_visitors.append(picked.of_visitors)
        swarm += picked.swarm
        if picked.mark:
            marks[day] = picked.mark
    rows = _concatenated(of_visitors)
    visitor, _ = numbered(rows.visitor)
    is_latest = latest(rows, visitor, owners.item_keys)
    return Gathered(of_users=of_users, of_visitors=rows_at(rows, is_latest), marks=marks, swarm=swarm)


def _in_use(ids: Ids, pieces: list[EventPositions]) -> tuple[Ids, EventPositions]:
    """Keep the ids that rows have, sorted, and give the rows' positions in those."""
    numbers = np.concatenate([NO_ROWS.item, *pieces])
    used = np.flatnonzero(marked(numbers, len(ids)))
    used = used[ids.take(used).order]
    positions = np.zeros(len(ids), np.int32)
    positions[used] = np.arange(len(used))
    return ids.take(used), positions[numbers]


def as_signs(gathered: dict[str, Gathered], users: Ids, items: Ids, clock: float, share: float) -> Signs:
    """Put all kinds together. Ids and visitors are numbered in their own order, whatever the stores' history.

    Args:
        gathered: What is kept of each kind, by its name.
        users: The spelling of each user's number.
        items: The same for the items.
        clock: The newest time that can be trusted.
        share: That of the visitors whose rows were kept.
    """
    names = sorted(gathered)
    of_users = [(kind, rows) for kind, name in enumerate(names) for rows in gathered[name].of_users]
    of_visitors = [(kind, gathered[name].of_visitors) for kind, name in enumerate(names)]
    pieces = of_users + of_visitors
    users, user = _in_use(users, [rows.user for _, rows in of_users])
    items, item = _in_use(items, [rows.item for _, rows in pieces])
    visitor, keys = numbered(np.concatenate([rows.visitor for _, rows in of_visitors]))
    ranks = np.argsort(np.argsort(keys)).astype(np.int32)
    seconds = np.concatenate([rows.seconds for _, rows in pieces])
    return Signs(
        kinds=names,
        users=users,
        items=items,
        person=np.append(user, -1 - ranks[visitor]),
        item=item,
        kind=np.concatenate([np.full(len(rows.item), kind, np.uint8) for kind, rows in pieces]),
        seconds=np.minimum(seconds, clock, out=seconds),
        clock=clock,
        visitor_share=share,
    )
