"""A link is a visitor and a user that a row has had together.

Links outlast their rows. Otherwise an order would leave a user's history when the view that joined it expired, and a
shared browser would turn into one account's when the other's rows did.
"""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ease_pipeline.core.arrays import Array, Mask, Positions
from ease_pipeline.data.ids import TEXT, Ids
from ease_pipeline.data.people.roster import Roster
from ease_pipeline.data.streams.kept import NO_VISITOR, DayRows
from ease_pipeline.data.visitor_keys import numbered

GOAL = ""  # This stands for the source's rows wherever kinds are named.
MICROSECONDS = 1_000_000
KIND_RANGE = 256  # A time and a kind share one number, so that the largest also tells the kind of the latest row.


def _microseconds(seconds: Array) -> Array:
    return np.asarray(np.round(seconds * MICROSECONDS), np.int64)


@dataclass(frozen=True, eq=False)
class StoredLinks:
    """These are rows of the table visitor_links.

    Attributes:
        visitor: The visitor's key.
        users: The user, in their comparable form.
        first_at: The time of the earliest row that had both, in microseconds since 1970.
        last_at: That of the latest.
        kinds: The kind of the latest.
        has_joined: Whether any row of the visitor has ever been given to the user.
    """

    visitor: Array
    users: Ids
    first_at: Array
    last_at: Array
    kinds: Ids
    has_joined: Mask

    @classmethod
    def none(cls, user_type: str) -> Self:
        return cls(
            visitor=np.zeros(0, np.int64),
            users=Ids.of(user_type, []),
            first_at=np.zeros(0, np.int64),
            last_at=np.zeros(0, np.int64),
            kinds=Ids.of(TEXT, []),
            has_joined=np.zeros(0, bool),
        )

    def subset(self, keep: Mask) -> Self:
        rows = np.flatnonzero(keep)
        return type(self)(
            visitor=self.visitor[rows],
            users=self.users.take(rows),
            first_at=self.first_at[rows],
            last_at=self.last_at[rows],
            kinds=self.kinds.take(rows),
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
        last_at: That of the latest.
        kind: The number of the latest row's kind.
        has_joined: Whether any row of the visitor has ever been given to the user.
        is_seen: Whether one of tonight's rows has both.
    """

    visitor: Array
    user: Positions
    first_at: Array
    last_at: Array
    kind: Array
    has_joined: Mask
    is_seen: Mask

    @classmethod
    def of_rows(cls, rows: DayRows, kind: int) -> Self:
        """Find the links of some rows of one kind."""
        both = np.flatnonzero((rows.user >= 0) & (rows.visitor != NO_VISITOR))
        times = _microseconds(rows.seconds[both])
        each_row = cls(
            visitor=rows.visitor[both],
            user=rows.user[both],
            first_at=times,
            last_at=times,
            kind=np.full(len(both), kind),
            has_joined=np.zeros(len(both), bool),
            is_seen=np.ones(len(both), bool),
        )
        return cls.merged([each_row])

    @classmethod
    def of_stored(cls, stored: StoredLinks, users: Roster, kinds: Ids) -> Self:
        return cls(
            visitor=stored.visitor,
            user=users.numbers(stored.users),
            first_at=stored.first_at,
            last_at=stored.last_at,
            kind=kinds.positions(stored.kinds),
            has_joined=stored.has_joined,
            is_seen=np.zeros(len(stored.visitor), bool),
        )

    @classmethod
    def merged(cls, parts: list[Self]) -> Self:
        """Keep each pair once, with its earliest and its latest time."""
        columns = {field.name: np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)}
        columns["latest"] = columns.pop("last_at") * KIND_RANGE + columns.pop("kind")
        pairs = pa.table(columns).group_by(["visitor", "user"], use_threads=False)
        found = pairs.aggregate([("first_at", "min"), ("latest", "max"), ("has_joined", "any"), ("is_seen", "any")])
        last_at, kind = np.divmod(found["latest_max"].to_numpy(), KIND_RANGE)
        return cls(
            visitor=found["visitor"].to_numpy(),
            user=found["user"].to_numpy(),
            first_at=found["first_at_min"].to_numpy(),
            last_at=last_at,
            kind=kind,
            has_joined=found["has_joined_any"].to_numpy(),
            is_seen=found["is_seen_any"].to_numpy(),
        )

    def subset(self, keep: Mask) -> Self:
        return type(self)(**{field.name: getattr(self, field.name)[keep] for field in fields(self)})

    def with_earlier(self, earlier: Self, oldest: Array) -> Self:
        """Add the links of earlier nights whose rows have expired.

        A link whose row would be among tonight's is not added. Either that row is still there, or it was deleted.

        Args:
            earlier: The stored links.
            oldest: For each kind, the time of tonight's oldest row in seconds. It is infinite if there is none.
        """
        has_expired = earlier.last_at < np.round(oldest * MICROSECONDS)[earlier.kind]
        # The others still tell when a pair began and whether it has joined. Any row of tonight's passes their time.
        long_ago = np.iinfo(np.int64).min // KIND_RANGE
        links = self.merged([self, replace(earlier, last_at=np.where(has_expired, earlier.last_at, long_ago))])
        return links.subset(links.last_at != long_ago)

    @cached_property
    def accounts(self) -> Array:
        """Give, for each link, the number of users that its visitor has been seen with."""
        numbers, _ = numbered(self.visitor)
        return np.asarray(np.bincount(numbers)[numbers])

    def to_store(self, users: Roster, kinds: Ids) -> StoredLinks:
        return StoredLinks(
            visitor=self.visitor,
            users=users.forms.take(self.user),
            first_at=self.first_at,
            last_at=self.last_at,
            kinds=kinds.take(self.kind),
            has_joined=self.has_joined,
        )
