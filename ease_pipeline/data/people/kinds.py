"""This module reads each kind's days with the numbers of the rosters, so that all kinds can be treated alike."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from ease_pipeline.compute.kernels import in_threads
from ease_pipeline.core.arrays import Array, Mask, Positions
from ease_pipeline.core.durations import DAY
from ease_pipeline.data.events import Events
from ease_pipeline.data.ids import Ids
from ease_pipeline.data.people.crawlers import Actors
from ease_pipeline.data.people.owners import Attributed, Owners
from ease_pipeline.data.people.roster import Roster, marked
from ease_pipeline.data.streams.kept import NO_VISITOR, DayRows, KeptKind, LoginRows


def rows_at(rows: DayRows, positions: Positions | Mask) -> DayRows:
    return DayRows._make(column[positions] for column in rows)


def without_crowds(user: Positions, crowds: Positions) -> Positions:
    """Let a user who stands for many people count as no user."""
    return np.where(np.isin(user, crowds), np.int32(-1), user) if len(crowds) else user


def goal_rows(events: Events, users: Roster, items: Roster, clock: float | None) -> DayRows:
    """Give the source's rows the rosters' numbers. An unknown time counts as the oldest, and none is after `clock`."""
    seconds = np.zeros(len(events))
    if events.seconds is not None and np.isfinite(events.seconds).any():
        seconds = np.minimum(np.fmax(events.seconds, np.nanmin(events.seconds)), clock or np.inf)
    return DayRows(
        user=np.append(users.numbers(events.users), np.int32(-1))[np.maximum(events.user, -1)],
        visitor=np.full(len(events), NO_VISITOR) if events.visitor is None else events.visitor,
        item=items.numbers(events.items)[events.item],
        seconds=seconds,
    )


def ids_with_rows(kind: KeptKind) -> tuple[Ids, Ids]:
    """Give the spellings of users and of items that a kind's rows have. Its id maps also hold earlier ones."""
    has_user = np.zeros(len(kind.users), bool)
    has_item = np.zeros(len(kind.items), bool)

    def mark(day: int) -> None:
        rows = kind.read_day(day)
        has_user[marked(rows.user, len(has_user))] = True
        has_item[rows.item] = True

    in_threads(mark, kind.days)
    return kind.users.take(np.flatnonzero(has_user)), kind.items.take(np.flatnonzero(has_item))


@dataclass(frozen=True, eq=False)
class Kind:
    """This is one kind of event.

    Attributes:
        name: Its name, or GOAL or DECLINED.
        days: The days since 1970 that have rows, the newest first.
        read_own: Reads a day, with positions in the kind's own id maps.
        user_numbers: For each of those users, the roster's number, or -1 for a crowd.
        item_numbers: The same for the items.
        logins: Each of these reads some logins, with positions in the kind's own id map.
        vagueness: How many seconds after its time a row may have happened.
        swarm_days: The days on which the visitors with one event are left out.
    """

    name: str
    days: list[int]
    read_own: Callable[[int], DayRows]
    user_numbers: Positions
    item_numbers: Positions
    logins: Sequence[Callable[[], LoginRows]] = ()
    vagueness: float = 0.0
    swarm_days: frozenset[int] = frozenset()

    @classmethod
    def of(cls, kept: KeptKind, users: Roster, items: Roster) -> Self:
        return cls(
            name=kept.name,
            days=sorted(kept.days, reverse=True),
            read_own=kept.read_day,
            user_numbers=users.numbers(kept.users),
            item_numbers=items.numbers(kept.items),
            logins=kept.logins,
            vagueness=kept.vagueness,
        )

    @classmethod
    def of_guests(cls, name: str, rows: DayRows, items: Roster) -> Self:
        """Make a kind of some of the source's rows that have no user."""
        day_of_row = rows.seconds // DAY
        return cls(
            name=name,
            days=np.unique(day_of_row)[::-1].astype(int).tolist(),
            read_own=partial(_rows_of_day, rows, day_of_row),
            user_numbers=np.zeros(0, np.int32),
            item_numbers=items.groups,
        )

    def without_crowds(self, crowds: Positions) -> Self:
        return replace(self, user_numbers=without_crowds(self.user_numbers, crowds))

    @cached_property
    def _user_numbers(self) -> Positions:
        return np.append(self.user_numbers, np.int32(-1))  # A row without a user picks the last.

    def read(self, day: int) -> DayRows:
        rows = self.read_own(day)
        return rows._replace(user=self._user_numbers.take(rows.user), item=self.item_numbers.take(rows.item))

    def read_logins(self, read_own: Callable[[], LoginRows]) -> LoginRows:
        """Call one of `logins`, and give its users the roster's numbers."""
        rows = read_own()
        return rows._replace(user=self._user_numbers.take(rows.user))

    def attributed(self, owners: Owners, day: int) -> Attributed:
        rows = self.read(day)
        return owners.attribute(rows, Actors.of(rows).lone_rows if day in self.swarm_days else None)


def _rows_of_day(rows: DayRows, day_of_row: Array, day: int) -> DayRows:
    return rows_at(rows, np.flatnonzero(day_of_row == day))
