"""This module finds the latest events of one customer or one visitor. It reads none of the user's own tables."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from ease_pipeline.client import ItemId, UserId
from ease_pipeline.console.look import Look
from ease_pipeline.core.arrays import Array
from ease_pipeline.core.durations import DAY
from ease_pipeline.data.ids import Ids
from ease_pipeline.data.source.spellings import Comparison
from ease_pipeline.data.streams.joining import accepted_kinds
from ease_pipeline.data.streams.kept import KeptKind

MOST_EVENTS = 24  # of each kind
MOST_ROWS_SEARCHED = 10_000_000  # Once so many rows of a kind have been read, its older days are left unread.


class Event(NamedTuple):
    item_id: ItemId
    time: datetime


@dataclass(frozen=True, kw_only=True)
class Trail:
    """A trail is somebody's latest events of one kind.

    Attributes:
        kind: The kind's name. A blank stands for the goal.
        events: The latest comes first.
        has_more: Whether older events were found, and are not shown.
        searched_from: The start of the oldest day that was read, if still older ones were not.
    """

    kind: str
    events: list[Event]
    has_more: bool
    searched_from: datetime | None = None


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def trail_in(kind: KeptKind, spellings: Ids, visitors: Array, most_rows: int = MOST_ROWS_SEARCHED) -> Trail:
    """Search a kind's days for one user's events, from the newest day back.

    Args:
        kind: The accepted rows.
        spellings: The user's id, in each spelling that the kind has.
        visitors: The keys of the visitors whose rows are the user's where they name no user.
        most_rows: No further day is read after so many rows.
    """
    positions = kind.users.positions(spellings)
    events: list[Event] = []
    searched_from = None
    rows_read = 0
    for day in sorted(kind.days, reverse=True):
        if len(events) > MOST_EVENTS:
            break
        if rows_read >= most_rows:
            searched_from = _moment((day + 1) * DAY)
            break
        rows = kind.read_day(day)
        rows_read += len(rows.item)
        is_theirs = np.where(rows.user < 0, np.isin(rows.visitor, visitors), np.isin(rows.user, positions))
        found = np.flatnonzero(is_theirs)
        latest = found[np.argsort(-rows.seconds[found], kind="stable")][: MOST_EVENTS + 1]
        items = kind.items.take(rows.item[latest]).texts()
        events += [Event(ItemId(item), _moment(at)) for item, at in zip(items, rows.seconds[latest], strict=True)]
    return Trail(
        kind=kind.name,
        events=events[:MOST_EVENTS],
        has_more=len(events) > MOST_EVENTS,
        searched_from=searched_from,
    )


def customer_trails(look: Look, user: UserId) -> list[Trail]:
    """Give a customer's signs of interest, with those from before they logged in."""
    # The files may still hold somebody who has been erased, and the lists do not.
    if not look.transaction.value("knows_user", user=user):
        return []
    published = look.lists.published
    comparison = Comparison(look.site.addresses.source, published.comparisons.get("user"))
    wanted = Ids.of(published.user_type, [user])
    visitors = np.array(list(look.transaction.run("own_visitors", user=user).scalars()), np.int64)
    kinds = accepted_kinds(look.site.settings, look.registry.identity).values()
    trails = [trail_in(kind, comparison.equal_to(wanted, kind.users), visitors) for kind in kinds]
    return [trail for trail in trails if trail.events or trail.searched_from]


def visitor_trails(look: Look, visitor: str) -> list[Trail]:
    """Give the events that a request with only this visitor may use, and so none of an account's."""
    by_kind = defaultdict(list)
    for row in look.transaction.rows("visitors_trail", visitor=visitor, k=MOST_EVENTS + 1):
        by_kind[row["kind"]].append(Event(row["item_id"], _moment(row["seconds"])))
    return [
        Trail(kind=kind, events=events[:MOST_EVENTS], has_more=len(events) > MOST_EVENTS)
        for kind, events in by_kind.items()
    ]
