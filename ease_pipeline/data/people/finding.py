"""This module works out whose tonight's rows are, in two passes: one to survey them, and one to gather them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ease_pipeline.core.arrays import Array, Positions
from ease_pipeline.core.request_limits import MOST_ACCOUNTS
from ease_pipeline.data.events import Events, Joins
from ease_pipeline.data.ids import Ids
from ease_pipeline.data.people.declined import DECLINED, are_declined
from ease_pipeline.data.people.gathering import VISITOR_EVENTS, as_signs, gather, latest
from ease_pipeline.data.people.kinds import Kind, goal_rows, ids_with_rows, rows_at
from ease_pipeline.data.people.links import GOAL, Links, StoredLinks
from ease_pipeline.data.people.owners import NOBODY, VISITOR, Owners
from ease_pipeline.data.people.placeholders import crowds_in, keys_of_nobody, till_in
from ease_pipeline.data.people.roster import Roster, marked
from ease_pipeline.data.people.survey import Survey
from ease_pipeline.data.signs import Signs
from ease_pipeline.data.source.spellings import Comparisons
from ease_pipeline.data.streams.kept import NO_VISITOR, DayRows, KeptKind
from ease_pipeline.data.timeline import Timeline
from ease_pipeline.data.visitor_keys import is_among, numbered


@dataclass(frozen=True, eq=False)
class Known:
    """This is what is known beside tonight's rows.

    Attributes:
        links: The links of earlier nights.
        needed_since: The log of showings may rest on a link from this time on, in microseconds since 1970.
        spared_users: The ids that model.keep_users names. They are neither crowds nor crawlers.
        guest_seconds: For how long a visitor's own rows of the source are kept for requests.
        logins: Tonight's links from the log of showings, and from the source's rows that have no item.
        vagueness: How many seconds after its time a row of the source may have happened.
    """

    links: StoredLinks
    needed_since: float
    spared_users: frozenset[str]
    guest_seconds: float
    logins: Sequence[StoredLinks] = ()
    vagueness: float = 0.0


@dataclass(frozen=True)
class LeftOut:
    """This counts who was not taken for a person.

    Attributes:
        crawlers: The users and visitors who behaved like a crawler.
        swarm: The visitors who came once, on a day when most of those were a crawler.
        placeholders: The visitors that stand for many people.
        crowds: The ids of the users who do, beside the one that the source's rows show.
    """

    crawlers: int
    swarm: int
    placeholders: int
    crowds: list[str]


@dataclass(frozen=True, eq=False)
class VisitorDays:
    """These are the rows that have a visitor and no user, which requests need.

    Attributes:
        marks: For each kind and day that has any, a text that changes whenever they do.
        items: The id of each item's number.
        kinds: The kinds by their names, with the source's recent rows under GOAL and DECLINED.
        owners: It says which rows are left out.
    """

    marks: dict[tuple[str, int], str]
    items: Ids
    kinds: dict[str, Kind]
    owners: Owners

    def read(self, kind: str, day: int) -> DayRows:
        """Read each visitor's latest rows of a kind and a day."""
        found = self.kinds[kind].attributed(self.owners, day)
        rows = rows_at(found.rows, np.flatnonzero(found.is_visitors))
        visitor, _ = numbered(rows.visitor)
        is_latest = latest(rows, visitor, self.owners.item_keys)
        return rows if is_latest.all() else rows_at(rows, is_latest)


@dataclass(frozen=True, eq=False)
class People:
    """This says whose tonight's rows are.

    Attributes:
        signs: The signs of interest. None if there are no further kinds of event.
        joins: Whose the source's rows without a user are.
        links: What the table visitor_links should hold.
        earlier_links: What it held when the night began.
        visitor_days: What the table visitor_events should hold.
        left_out: Who was not taken for a person.
    """

    signs: Signs | None
    joins: Joins
    links: StoredLinks
    earlier_links: StoredLinks
    visitor_days: VisitorDays
    left_out: LeftOut


def _clock(events: Events, kept: list[KeptKind], now: float) -> float | None:
    if kept:
        return max(kind.clock for kind in kept)
    timeline = None if events.seconds is None else Timeline.of(events.seconds, now)
    return timeline.clock if timeline else None


def _spellings(events: Events, kept: list[KeptKind], users: Roster, items: Roster) -> tuple[Ids, Ids]:
    """Spell each user's and each item's number as the source's rows do, or else as the kinds' rows do."""
    if not users.has_synonyms and not items.has_synonyms:
        return users.spellings, items.spellings
    user_lists = [events.users.take(np.flatnonzero(marked(events.user, len(events.users))))]
    item_lists = [events.items.take(np.flatnonzero(marked(events.item, len(events.items))))]
    for own_users, own_items in map(ids_with_rows, kept):
        user_lists.append(own_users)
        item_lists.append(own_items)
    return users.spelled(user_lists), items.spelled(item_lists)


def _numbers(roster: Roster, ids: Ids | None) -> Positions:
    return roster.numbers(ids) if ids else np.zeros(0, np.int32)


def _not_spared(numbers: Positions, users: Ids, spared: frozenset[str]) -> Positions:
    is_spared = np.array([user in spared for user in users.take(numbers).texts()], bool)
    return np.asarray(numbers[~is_spared])


def _joins(guest_rows: DayRows, owners: Owners, users: Ids, placeholders: Array) -> Joins:
    """Find the users whom these rows of the source join."""
    owner = owners.attribute(guest_rows).owner
    visitors, first = np.unique(guest_rows.visitor[owner >= 0], return_index=True)
    return Joins(visitors=visitors, users=users.take(owner[owner >= 0][first]), placeholders=placeholders)


def _kinds_of_guests(events: Events, goal: DayRows, positions: Positions, items: Roster) -> list[Kind]:
    """Split the source's rows at those positions into what guests have had, and what they do not want."""
    rows = rows_at(goal, positions)
    amounts = np.ones(len(positions)) if events.amount is None else events.amount[positions]
    is_declined = are_declined(rows, amounts)
    return [
        Kind.of_guests(GOAL, rows_at(rows, ~is_declined), items),
        Kind.of_guests(DECLINED, rows_at(rows, is_declined), items),
    ]


def _vagueness_of_goal(events: Events, usual: float) -> Array | float:
    """Say how many seconds after its time each row may have happened. One without a time may have at any."""
    if events.seconds is None:
        return np.inf
    is_unknown = np.isnan(events.seconds)
    return np.where(is_unknown, np.inf, usual) if is_unknown.any() else usual


def _lasting(links: Links, owners: Owners, needed_since: float) -> Links:
    """Drop the links that nothing rests on, and note which have given rows to their user."""
    has_rows = is_among(links.visitor, owners.visitors_with_rows)
    is_alive = links.is_seen | (links.last_at >= needed_since)
    is_needed = has_rows | is_among(links.visitor, links.visitor[is_alive])
    return replace(links, has_joined=links.has_joined | (has_rows & (links.accounts == 1))).subset(is_needed)


def find_people(
    events: Events, kinds: dict[str, KeptKind], comparisons: Comparisons, known: Known, now: float
) -> People:
    """Join visitors to users, leave out crawlers, and gather the signs of interest.

    Args:
        events: The source's rows. Their `cleaning` names the crowd and the items that are no products.
        kinds: The further kinds of event, by their names.
        comparisons: How the source decides that two ids are equal.
        known: What is known beside the rows.
        now: The present, in seconds since 1970.
    """
    kept = [kinds[name] for name in sorted(kinds)]
    clock = _clock(events, kept, now)
    linked_users = [found.users for found in (*known.logins, known.links)]
    users = Roster.of(comparisons.user, [events.users, *(kind.users for kind in kept), *linked_users])
    items = Roster.of(comparisons.item, [events.items, *(kind.items for kind in kept)])
    user_ids, item_ids = _spellings(events, kept, users, items)

    goal = goal_rows(events, users, items, clock)
    numbered_kinds = [Kind.of(kind, users, items) for kind in kept]
    other_links = [
        Links.of_rows(goal, vagueness=_vagueness_of_goal(events, known.vagueness), now=now),
        Links.of_stored(known.links, users, is_seen=False),
        *(Links.of_stored(found, users, is_seen=True) for found in known.logins),
    ]
    survey_without = partial(Survey.of, goal, numbered_kinds, known=other_links, item_count=len(items), now=now)
    crowds = _numbers(users, events.cleaning.crowd)
    survey = survey_without(crowds=crowds)
    further_crowds = _not_spared(crowds_in(survey.links, user_ids), user_ids, known.spared_users)
    if len(further_crowds):  # Their rows are visitors' rows after all.
        crowds = np.append(crowds, further_crowds)
        survey = survey_without(crowds=crowds)

    nobody = np.append(keys_of_nobody(comparisons.user.address), till_in(survey.goal))
    links = survey.links.subset(~is_among(survey.links.visitor, nobody))
    shared_by_many = np.unique(links.visitor[links.accounts > MOST_ACCOUNTS])
    placeholders = np.union1d(nobody, shared_by_many)
    crawlers = survey.crawlers(links, len(users))
    is_crawler = marked(_not_spared(np.flatnonzero(crawlers.users), user_ids, known.spared_users), len(users))

    of_guests = np.flatnonzero((survey.goal.user < 0) & (survey.goal.visitor != NO_VISITOR))
    guest_rows = rows_at(survey.goal, of_guests)
    joined = np.where(is_crawler[links.user], NOBODY, links.user)
    is_no_product = marked(_numbers(items, events.cleaning.non_products), len(items))
    owners = Owners.of(
        [
            (np.unique(guest_rows.visitor), VISITOR),  # Whoever has bought is no part of a swarm.
            (links.visitor, np.where(links.accounts == 1, joined, VISITOR)),
            (crawlers.visitors, NOBODY),
            (placeholders, NOBODY),
        ],
        is_crawler=is_crawler,
        item_keys=np.where(is_no_product, np.uint64(0), item_ids.keys),
    )
    joins = _joins(guest_rows, owners, user_ids, np.union1d(placeholders, crawlers.visitors))

    share = min(1.0, VISITOR_EVENTS / max(survey.visitor_events, 1))
    since = np.inf if clock is None or events.seconds is None else clock - known.guest_seconds
    recent_goal = _kinds_of_guests(events, survey.goal, of_guests[guest_rows.seconds >= since], items)
    every_kind = {kind.name: kind for kind in (*recent_goal, *survey.kinds)}
    gathered = {name: gather(kind, owners, share) for name, kind in every_kind.items()}
    marks = {(name, day): mark for name, found in gathered.items() for day, mark in found.marks.items()}
    gathered = {name: gathered[name] for name in kinds}
    return People(
        signs=as_signs(gathered, user_ids, item_ids, clock, share) if kept and clock is not None else None,
        joins=joins,
        links=_lasting(links, owners, known.needed_since).to_store(users),
        earlier_links=known.links,
        visitor_days=VisitorDays(marks=marks, items=item_ids, kinds=every_kind, owners=owners),
        left_out=LeftOut(
            crawlers=int(is_crawler.sum()) + len(np.setdiff1d(crawlers.visitors, placeholders)),
            swarm=sum(found.swarm for found in gathered.values()),
            placeholders=len(np.intersect1d(placeholders, owners.visitors_with_rows)),
            crowds=user_ids.take(further_crowds).texts(),
        ),
    )
