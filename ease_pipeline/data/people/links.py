"""A link is a visitor and a user that a row has had together.

Links outlast their rows, whether those expire or are deleted. Otherwise an order would leave a user's history with the
cart that joined it, and a shared browser would turn into one account's when the other's rows went.
"""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ease_pipeline.core.arrays import Array, Mask, Positions
from ease_pipeline.data.ids import Ids
from ease_pipeline.data.people.roster import Roster
from ease_pipeline.data.streams.kept import NO_VISITOR, DayRows, LoginRows
from ease_pipeline.data.visitor_keys import numbered

GOAL = ""  # This stands for the source's rows wherever kinds are named.
MICROSECONDS = 1_000_000


def _microseconds(seconds: Array) -> Array:
    return np.asarray(np.round(seconds * MICROSECONDS), np.int64)


def _latest(seconds: Array, vagueness: Array | float, now: float) -> Array:
    """Give the last microsecond at which each row may have happened. That is never after `now`."""
    latest = _microseconds(np.minimum(seconds + vagueness, now))
    return latest - (np.asarray(vagueness) > 0)  # The next midnight belongs to the next day.


@dataclass(frozen=True, eq=False)
class StoredLinks:
    """These are rows of the table visitor_links.

    Attributes:
        visitor: The visitor's key.
        users: The user, in their comparable form.
        first_at: The time of the earliest row that had both, in microseconds since 1970.
        last_at: The latest time at which one may have happened.
        has_joined: Whether any row of the visitor has ever been given to the user.
    """

    visitor: Array
    users: Ids
    first_at: Array
    last_at: Array
    has_joined: Mask

    @classmethod
    def none(cls, user_type: str) -> Self:
        return cls(
            visitor=np.zeros(0, np.int64),
            users=Ids.of(user_type, []),
            first_at=np.zeros(0, np.int64),
            last_at=np.zeros(0, np.int64),
            has_joined=np.zeros(0, bool),
        )

    @classmethod
    def of_pairs(cls, pairs: pa.Table, user_type: str, *, vagueness: float, now: float) -> Self:
        """Make new links.

        Args:
            pairs: It has visitor, user_id, and first_at and last_at in seconds since 1970.
            user_type: The type of the users' ids.
            vagueness: How many seconds after its time a row may have happened.
            now: The present, in seconds since 1970.
        """
        return cls(
            visitor=pairs["visitor"].to_numpy(),
            users=Ids.of(user_type, pairs["user_id"]),
            first_at=_microseconds(np.clip(pairs["first_at"].to_numpy(), 0, now)),
            last_at=_latest(np.maximum(pairs["last_at"].to_numpy(), 0), vagueness, now),
            has_joined=np.zeros(len(pairs), bool),
        )

    def subset(self, keep: Mask) -> Self:
        rows = np.flatnonzero(keep)
        return type(self)(
            visitor=self.visitor[rows],
            users=self.users.take(rows),
            first_at=self.first_at[rows],
            last_at=self.last_at[rows],
            has_joined=self.has_joined[rows],
        )

    def _table(self) -> pa.Table:
        return pa.table({name: getattr(column, "values", column) for name, column in vars(self).items()})

    def differing_visitors(self, other: "StoredLinks") -> Array:
        """List the visitors whose links are not the same in both."""
        both = pa.concat_tables([self._table(), other._table()])
        counted = both.group_by(both.column_names).aggregate([([], "count_all")])
        return np.unique(counted.filter(pc.equal(counted["count_all"], 1))["visitor"].to_numpy())


@dataclass(frozen=True, eq=False)
class Links:
    """Each array has one value for each link.

    Attributes:
        visitor: The visitor's key.
        user: The user's number in the roster.
        first_at: The time of the earliest row that had both, in microseconds since 1970.
        last_at: The latest time at which one may have happened.
        has_joined: Whether any row of the visitor has ever been given to the user.
        is_seen: Whether one of tonight's rows has both.
    """

    visitor: Array
    user: Positions
    first_at: Array
    last_at: Array
    has_joined: Mask
    is_seen: Mask

    @classmethod
    def of_rows(cls, rows: DayRows | LoginRows, *, vagueness: Array | float, now: float) -> Self:
        """Find the links of some rows.

        Args:
            rows: They have the roster's numbers.
            vagueness: How many seconds after its time a row may have happened, for all rows alike or for each.
            now: The present, in seconds since 1970.
        """
        both = np.flatnonzero((rows.user >= 0) & (rows.visitor != NO_VISITOR))
        seconds = rows.seconds[both]
        each_row = cls(
            visitor=rows.visitor[both],
            user=rows.user[both],
            first_at=_microseconds(seconds),
            last_at=_latest(seconds, np.broadcast_to(vagueness, len(rows.user))[both], now),
            has_joined=np.zeros(len(both), bool),
            is_seen=np.ones(len(both), bool),
        )
        return cls.merged([each_row])

    @classmethod
    def of_stored(cls, stored: StoredLinks, users: Roster, *, is_seen: bool) -> Self:
        return cls(
            visitor=stored.visitor,
            user=users.numbers(stored.users),
            first_at=stored.first_at,
            last_at=stored.last_at,
            has_joined=stored.has_joined,
            is_seen=np.full(len(stored.visitor), is_seen),
        )

    @classmethod
    def merged(cls, parts: list[Self]) -> Self:
        """Keep each pair once, with its earliest and its latest time."""
        columns = {field.name: np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)}
        pairs = pa.table(columns).group_by(["visitor", "user"], use_threads=False)
        found = pairs.aggregate([("first_at", "min"), ("last_at", "max"), ("has_joined", "any"), ("is_seen", "any")])
        return cls(
            visitor=found["visitor"].to_numpy(),
            user=found["user"].to_numpy(),
            first_at=found["first_at_min"].to_numpy(),
            last_at=found["last_at_max"].to_numpy(),
            has_joined=found["has_joined_any"].to_numpy(),
            is_seen=found["is_seen_any"].to_numpy(),
        )

    def subset(self, keep: Mask) -> Self:
        return type(self)(**{field.name: getattr(self, field.name)[keep] for field in fields(self)})

    @cached_property
    def accounts(self) -> Array:
        """Give, for each link, the number of users that its visitor has been seen with."""
        numbers, _ = numbered(self.visitor)
        return np.asarray(np.bincount(numbers)[numbers])

    def to_store(self, users: Roster) -> StoredLinks:
        return StoredLinks(
            visitor=self.visitor,
            users=users.forms.take(self.user),
            first_at=self.first_at,
            last_at=self.last_at,
            has_joined=self.has_joined,
        )
