"""Whose each row is: joining, shared browsers, placeholders and crawlers, against a slow reference."""

from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ease_pipeline.core.durations import DAY
from ease_pipeline.data.cleaning import without_strays
from ease_pipeline.data.events import Cleaning, Events
from ease_pipeline.data.ids import Ids
from ease_pipeline.data.people import finding
from ease_pipeline.data.people.finding import Known, LeftOut, find_people
from ease_pipeline.data.people.gathering import LATEST_EVENTS
from ease_pipeline.data.people.links import StoredLinks
from ease_pipeline.data.rows.visitors import ONLY_VISITOR, as_guests
from ease_pipeline.data.source.spellings import Comparisons
from ease_pipeline.data.streams.kept import DayRows, KeptKind
from ease_pipeline.postgres.address import Addresses
from tests.support.data import seconds_of
from tests.support.real_data import timed

START = 20_000 * DAY
CLOCK = START + 100 * DAY
# A row is a user or None, a visitor's key or 0, an item, and the seconds after START.
SOME_ORDERS = [(1, 0, 1, 0), (2, 0, 2, 0)]
NOBODY_LEFT_OUT = LeftOut(crawlers=0, swarm=0, placeholders=0, crowds=[])


def columns_of(rows):
    frame = pd.DataFrame(rows, columns=["user", "visitor", "item", "seconds"], dtype=object)
    user, users = pd.factorize(frame.user)
    item, items = pd.factorize(frame.item)
    type_name = "text" if any(isinstance(user, str) for user in users) else "bigint"
    day_rows = DayRows(
        user=user.astype(np.int32),
        visitor=frame.visitor.to_numpy(np.int64),
        item=item.astype(np.int32),
        seconds=START + frame.seconds.to_numpy(float),
    )
    return day_rows, Ids.of(type_name, list(users)), Ids.of("bigint", list(items))


def kept_kind(name, rows):
    columns, users, items = columns_of(rows)
    days = pd.Series(columns.seconds // DAY).astype(int).groupby(columns.seconds // DAY).indices
    return KeptKind(
        name=name,
        users=users,
        items=items,
        days={int(day): "mark" for day in days},
        row_count=len(rows),
        clock=max(CLOCK, columns.seconds.max(initial=0)),
        read_day=lambda day: DayRows(*(column[days[day]] for column in columns)),
    )


def goal_of(rows, **cleaning):
    columns, users, items = columns_of(rows)
    user = np.where(columns.user < 0, np.int32(ONLY_VISITOR), columns.user)
    return Events(
        users=users,
        guests=as_guests(user, columns.visitor, Ids.of("text", [])),
        items=items,
        user=user,
        item=columns.item,
        seconds=columns.seconds,
        amount=None,
        visitor=columns.visitor,
        cleaning=Cleaning(**cleaning),
    )


@pytest.fixture
def find(database):
    def find(goal, earlier=None, templates=None, **kinds):
        events = goal if isinstance(goal, Events) else goal_of(goal)
        known = Known(
            links=earlier.links if earlier else StoredLinks.none(events.users.type_name),
            needed_since=np.inf,
            spared_users=frozenset(),
            guest_seconds=200 * DAY,
        )
        comparisons = Comparisons.from_templates(Addresses.from_environment(database.folder).source, templates or {})
        kept = {name: kept_kind(name, rows) for name, rows in kinds.items()}
        return find_people(events, kept, comparisons, known, CLOCK)

    return find


def signs_of(people):
    """Each sign as (its user or its visitor's negative number, kind, item, seconds), sorted."""
    signs = people.signs
    users = signs.users.values.to_pylist()
    items = signs.items.values.to_pylist()
    rows = zip(signs.person.tolist(), signs.kind, signs.item, signs.seconds - START, strict=True)
    return sorted((users[who] if who >= 0 else who, signs.kinds[kind], items[item], at) for who, kind, item, at in rows)


def links_of(people):
    links = people.links
    pairs = zip(links.visitor.tolist(), links.users.values.to_pylist(), strict=True)
    return dict(zip(pairs, links.last_at / 1e6 - START, strict=True))


def histories(goal, people):
    """The source's rows after joining, as (user or guest, item)."""
    events = goal if isinstance(goal, Events) else goal_of(goal)
    events = without_strays(replace(events, cleaning=replace(events.cleaning, joins=people.joins)))
    again = without_strays(events)
    assert np.array_equal(again.user, events.user)
    names = events.users.values.to_pylist() + events.guests.texts()[::-1]
    items = events.items.values.to_pylist()
    return Counter((names[user], items[item]) for user, item in zip(events.user, events.item, strict=True))


def visitors_rows(people):
    days = people.visitor_days
    found = Counter()
    for kind, day in days.marks:
        rows = days.read(kind, day)
        items = days.items.take(rows.item).values.to_pylist()
        found.update(zip([kind] * len(items), rows.visitor.tolist(), items, rows.seconds - START, strict=True))
    return found


def random_rows(random, count, user_share):
    rows = []
    for _ in range(count):
        visitor = int(random.integers(0, 300))
        user = visitor // 2 + 1 if random.random() < 0.9 else int(random.integers(1, 400))
        has_user = not visitor or random.random() < user_share
        rows.append((user if has_user else None, visitor, int(random.integers(40)), int(random.integers(9 * DAY))))
    return rows


@pytest.mark.parametrize("seed", range(3))
def test_rows_go_to_the_one_user_that_their_visitor_was_seen_with(find, seed):
    random = np.random.default_rng(seed)
    goal = random_rows(random, 300, user_share=0.5)
    kinds = {"view": random_rows(random, 2000, user_share=0.1), "cart": random_rows(random, 200, user_share=0.3)}
    postage = 7
    events = goal_of(goal, non_products=Ids.of("bigint", [postage]))
    people = find(events, **kinds)

    links = {}
    accounts = defaultdict(set)
    for user, visitor, _, seconds in goal + kinds["view"] + kinds["cart"]:
        if user and visitor:
            links[visitor, user] = max(seconds, links.get((visitor, user), 0))
            accounts[visitor].add(user)
    owners = {visitor: min(users) for visitor, users in accounts.items() if len(users) == 1}
    assert 0 < len(owners) < len(accounts)
    assert links_of(people) == links

    rows = [(kind, *row) for kind, own in (kinds | {"": goal}).items() for row in own if row[2] != postage]
    orders = [(user or owners.get(visitor, str(visitor)), item) for kind, user, visitor, item, _ in rows if not kind]
    assert histories(events, people) == Counter(orders)
    assert visitors_rows(people) == Counter((kind, *rest) for kind, user, *rest in rows if not user)
    strangers = sorted({visitor for kind, user, visitor, _, _ in rows if kind and not user} - owners.keys())
    numbers = {visitor: -1 - place for place, visitor in enumerate(strangers)} | owners
    signs = [(user or numbers[visitor], kind, item, at) for kind, user, visitor, item, at in rows if kind]
    assert signs_of(people) == sorted(signs)

    backwards = find(goal_of(goal[::-1], non_products=events.cleaning.non_products), **{
        name: own[::-1] for name, own in kinds.items()
    })  # fmt: skip
    assert signs_of(backwards) == signs_of(people)
    assert backwards.visitor_days.marks == people.visitor_days.marks
    assert not len(backwards.links.differing_visitors(people.links))


def test_a_link_lasts_while_something_rests_on_it_whatever_becomes_of_its_row(find):
    goal = [*SOME_ORDERS, (None, 11, 5, 10)]
    recent = [(None, 12, 6, 40 * DAY), (2, 12, 7, 41 * DAY), (None, 14, 8, 41 * DAY)]
    old = [(1, 11, 1, 20), (1, 12, 1, 20), (1, 13, 1, 20)]
    deleted = [(1, 14, 1, 42 * DAY)]
    first = find(goal, view=old + recent + deleted)
    assert (1, "view", 8, 41 * DAY) in signs_of(first)

    later = find(goal, earlier=first, view=recent)
    assert links_of(later) == {(11, 1): 20, (12, 1): 20, (12, 2): 41 * DAY, (14, 1): 42 * DAY}
    assert histories(goal, later)[1, 5] == 1
    assert [sign for sign in signs_of(later) if sign[0] > 0] == [(1, "view", 8, 41 * DAY), (2, "view", 7, 41 * DAY)]
    assert sorted(later.links.visitor[later.links.has_joined]) == [11, 14]
    assert not links_of(find(SOME_ORDERS, earlier=later, view=[(None, 15, 1, 90 * DAY)]))


def test_ids_that_stand_for_many_people_join_nothing(find, database):
    undefined = database.value("SELECT hashtextextended('undefined', 0)")
    till = 77
    goal = [(user, till, 1, user) for user in range(1, 20)] + [(None, till, 2, 50), (None, undefined, 3, 50)]
    views = [(1, undefined, 1, 60), (None, undefined, 4, 70), (None, till, 4, 70)]
    views += [(0, visitor, 5, 80) for visitor in range(100, 120)] + [(2, 100, 6, 90)]
    people = find(goal, view=views)
    assert people.left_out.placeholders == 2
    assert people.left_out.crowds == ["0"]
    assert set(histories(goal, people)) == {(user, 1) for user in range(1, 20)}
    assert [sign[:3] for sign in signs_of(people) if sign[0] >= 0] == [(1, "view", 1), (2, "view", 5), (2, "view", 6)]
    assert {visitor for _, visitor, _, _ in visitors_rows(people)} == set(range(100, 120))

    with_crowd = goal_of([*SOME_ORDERS, (9, 30, 3, 0), (9, 31, 4, 0), (9, 0, 5, 0)], crowd=Ids.of("bigint", [9]))
    people = find(with_crowd, view=[(1, 30, 1, 0)])
    assert set(histories(with_crowd, people)) == {(1, 1), (2, 2), (1, 3), ("31", 4)}


def test_spellings_are_merged_and_the_sources_own_is_used(find):
    goal = [("ann", 0, 1, 0), ("bob", 0, 1, 0)]
    views = [("ANN", 5, 1, 1), ("Ann", 5, 2, 2), (None, 5, 3, 3), ("Cy", 0, 1, 4), ("CY", 0, 2, 5)]
    people = find(goal, templates={"user": "lower($id)"}, view=views)
    assert [sign[0] for sign in signs_of(people)] == ["CY", "CY", "ann", "ann", "ann"]
    assert links_of(people) == {(5, "ann"): 2}


def people_browsing(random, visitors=1500):
    """One day's views by visitors who come once or a few times, and prefer some of 2,000 items."""
    return [
        (None, visitor, int(random.zipf(1.3)) % 2000, int(random.integers(DAY)))
        for visitor in range(1000, 1000 + visitors)
        for _ in range(random.geometric(0.4))
    ]


CRAWLERS = {
    "many events": [(None, 5, step % 30, step * 20) for step in range(1200)],
    "many items": [(None, 5, step, step * 40) for step in range(600)],
    "fast": [(None, 5, step, step / 2) for step in range(150)],
    "round the clock": [(None, 5, step, step * 570) for step in range(150)],
    "logged in": [(5, 0, step, step * 40) for step in range(600)] + [(5, 5, 1, 0), (None, 5, 1, 0)],
    "without a cookie": [(None, 10_000 + step, step % 2000, step) for step in range(6000)],
}


@pytest.mark.parametrize("name", CRAWLERS)
def test_nothing_of_a_crawler_is_kept(find, name):
    views = people_browsing(np.random.default_rng(0))
    crawler = CRAWLERS[name]
    is_swarm = name == "without a cookie"
    another_day = [] if is_swarm else [(None, 5, 1, DAY + 5)]
    people = find(SOME_ORDERS, view=views + crawler, cart=another_day)
    if is_swarm:  # Nothing tells the people who came once from it.
        counts = Counter(visitor for _, visitor, _, _ in views)
        assert people.left_out.swarm == len(crawler) + list(counts.values()).count(1)
        views = [row for row in views if counts[row[1]] > 1]
    else:
        assert people.left_out.crawlers >= 1
    without = find(SOME_ORDERS, view=views, cart=[])
    assert without.left_out == NOBODY_LEFT_OUT
    assert signs_of(people) == signs_of(without)
    assert visitors_rows(people) == visitors_rows(without)


def test_a_busy_customer_stays_with_their_latest_events_and_visitors_are_sampled_whole(find, monkeypatch):
    busy = [(1 if step % 2 else None, 5, step, step * 70) for step in range(2600)]
    views = people_browsing(np.random.default_rng(0))
    whole = find(SOME_ORDERS, view=views + busy)
    assert not whole.left_out.crawlers
    assert [item for who, _, item, _ in signs_of(whole) if who == 1] == list(range(2600 - LATEST_EVENTS, 2600))

    keys = np.random.default_rng(1).integers(-(2**63), 2**63 - 1, 3000).tolist()
    views = [(None, keys[visitor], item, seconds) for _, visitor, item, seconds in views]
    monkeypatch.setattr(finding, "VISITOR_EVENTS", len(views) // 4)
    sample = find(SOME_ORDERS, view=views)
    assert sample.signs.visitor_share == pytest.approx(0.25, abs=0.01)
    kept = sorted((item, at) for _, visitor, item, at in views if 0 <= visitor < sample.signs.visitor_share * 2**64)
    assert sorted(sign[2:] for sign in signs_of(sample)) == kept
    assert visitors_rows(sample).total() == len(views)


@pytest.mark.long
@pytest.mark.parametrize("name", ["merchandise-store", "taobao-carts", "deskdrop", "ifdb", "globo-news"])
def test_the_busiest_real_people_are_no_crawlers(find, name):
    rows = timed(name)
    visitors = pd.factorize(rows.user_id)[0] + 1
    seconds = seconds_of(rows.time) - START
    views = list(zip([None] * len(rows), visitors, pd.factorize(rows.item_id)[0].tolist(), seconds, strict=True))
    people = find(SOME_ORDERS, view=views)
    assert people.left_out == NOBODY_LEFT_OUT
    assert len(people.signs)
