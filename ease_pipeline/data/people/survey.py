"""A first pass over all rows finds the links, the crawlers and the ids that stand for many people."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from ease_pipeline.compute.kernels import in_threads
from ease_pipeline.core.arrays import Array, Mask, Positions
from ease_pipeline.data.people.crawlers import NOBODYS_EVENTS, Behaviour, Busy, suspects_in
from ease_pipeline.data.people.kinds import Kind, without_crowds
from ease_pipeline.data.people.links import Links
from ease_pipeline.data.people.roster import marked
from ease_pipeline.data.streams.kept import NO_VISITOR, DayRows, LoginRows
from ease_pipeline.data.visitor_keys import is_among


class _Day(NamedTuple):
    links: Links
    behaviour: Behaviour


def _survey_day(kind: Kind, now: float, day: int) -> _Day:
    rows = kind.read(day)
    return _Day(links=Links.of_rows(rows, vagueness=kind.vagueness, now=now), behaviour=Behaviour.of(rows))


def _survey_logins(kind: Kind, now: float, read: Callable[[], LoginRows]) -> Links:
    return Links.of_rows(kind.read_logins(read), vagueness=kind.vagueness, now=now)


class Crawlers(NamedTuple):
    """These are left out for their behaviour.

    Attributes:
        users: Marks the users.
        visitors: The keys of the visitors.
    """

    users: Mask
    visitors: Array


@dataclass(frozen=True, eq=False)
class Survey:
    """This is what the first pass has found.

    Attributes:
        goal: The source's rows, in which a crowd is no user.
        kinds: The further kinds, in which a crowd is none either. They know the days of their swarms.
        links: The links of all those rows, with the ones that were known before.
        suspects: For each kind that has rows, those who behaved like a crawler.
        visitor_events: About how many events have only a visitor, and are no crawler's.
    """

    goal: DayRows
    kinds: list[Kind]
    links: Links
    suspects: list[Busy]
    visitor_events: int

    @classmethod
    def of(
        cls, goal: DayRows, kinds: list[Kind], *, known: list[Links], crowds: Positions, item_count: int, now: float
    ) -> Self:
        """Go through all rows.

        Args:
            goal: The source's rows.
            kinds: The further kinds.
            known: Every link that does not come from those kinds.
            crowds: The users who stand for many people.
            item_count: The size of the items' roster.
            now: The present, in seconds since 1970.
        """
        goal = goal._replace(user=without_crowds(goal.user, crowds))
        links = [found.subset(~np.isin(found.user, crowds)) for found in known]
        is_had = marked(goal.item, item_count)
        surveyed = []
        suspects = []
        visitor_events = 0
        for given in kinds:
            kind = given.without_crowds(crowds)
            days = in_threads(partial(_survey_day, kind, now), kind.days)
            links += in_threads(partial(_survey_logins, kind, now), kind.logins)
            behaviours = [day.behaviour for day in days]
            swarm_days = [day for day, found in zip(kind.days, behaviours, strict=True) if found.has_swarm]
            surveyed.append(replace(kind, swarm_days=frozenset(swarm_days)))
            if not days:
                continue
            links += [day.links for day in days]
            is_in_catalog = is_had | marked(np.concatenate([found.items for found in behaviours]), item_count)
            suspects.append(suspects_in(behaviours, int(is_in_catalog.sum())))
            visitor_events += sum(found.visitor_events for found in behaviours)
        return cls(
            goal=goal,
            kinds=surveyed,
            links=Links.merged(links),
            suspects=suspects,
            visitor_events=visitor_events,
        )

    def crawlers(self, links: Links, user_count: int) -> Crawlers:
        """Give the suspects who have no row in the source, neither themselves nor through one of these links."""
        is_suspect = np.zeros(user_count, bool)
        visitors = [np.zeros(0, np.int64)]
        if not any(len(busy.events) for busy in self.suspects):
            return Crawlers(users=is_suspect, visitors=visitors[0])
        guests = self.goal.visitor[self.goal.user < 0]
        has_goal = marked(self.goal.user, user_count)
        has_goal[links.user[is_among(links.visitor, guests)]] = True
        customers = np.append(guests, links.visitor[has_goal[links.user]])
        for busy in self.suspects:
            is_suspect |= marked(busy.user, user_count)
            is_crawler = ~is_among(busy.visitor, customers) | (busy.events >= NOBODYS_EVENTS)
            visitors.append(busy.visitor[is_crawler & (busy.visitor != NO_VISITOR)])
        return Crawlers(users=is_suspect & ~has_goal, visitors=np.unique(np.concatenate(visitors)))
