"""This is what the rest of a night sees of one kind of event: its accepted rows, a day at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ease_pipeline.core.arrays import Array, EventPositions, EventValues
from ease_pipeline.data.ids import Ids
from ease_pipeline.data.rows.visitors import NO_VISITOR as NO_VISITOR


class DayRows(NamedTuple):
    """These are one day's events. Each has an item, a time, and a user or a visitor or both.

    Attributes:
        user: A position in the kind's `users`, or -1.
        visitor: The visitor's key as the SQL function visitor_key gives it, in int64, or NO_VISITOR.
        item: A position in the kind's `items`.
        seconds: The time since 1970.
    """

    user: EventPositions
    visitor: Array
    item: EventPositions
    seconds: EventValues


class LoginRows(NamedTuple):
    """These rows link a visitor to a user, and are no events. The columns are as in `DayRows`."""

    user: EventPositions
    visitor: Array
    seconds: EventValues


@dataclass(frozen=True, eq=False)
class KeptKind:
    """These are the accepted rows of one kind that are within its `keep`.

    Attributes:
        name: The kind's name.
        users: The ids of the users, in the source's type and in every spelling that has been met.
        items: The same for the items.
        days: For each day since 1970 that has rows, a mark that changes whenever its rows do.
        row_count: The number of rows of all those days.
        clock: The newest time that can be trusted, in the source or in any kind. `keep` counts back from it.
        read_day: Reads one of those days. It may be called from several threads at once.
        logins: Each of these reads some of the kind's logins.
        vagueness: How many seconds after its time a row may have happened.
    """

    name: str
    users: Ids
    items: Ids
    days: dict[int, str]
    row_count: int
    clock: float
    read_day: Callable[[int], DayRows]
    logins: Sequence[Callable[[], LoginRows]] = ()
    vagueness: float = 0.0
