"""Credit and clicks for visitors, beside a slow reference, and what leaves their figures alone."""

import random
from collections import Counter, defaultdict
from datetime import timedelta

import pytest

from ease_pipeline.impact import log as progress
from tests.support.clock import MIDNIGHT
from tests.support.money import SHOWN, credit, let_days_pass, noon, with_visitors

WINDOW = timedelta(days=7)
DAYS = """SELECT day, placement, lists_shown, users, items_taken, revenue, clicks
          FROM ease.placement_results ORDER BY day, placement"""
TOTALS = "SELECT sum(lists_shown), sum(users), sum(items_taken), sum(revenue), sum(clicks) FROM ease.placement_results"


@pytest.fixture
def visited(shop):
    with_visitors(shop).run()
    return shop


def show(shop, user, visitor, days_ago):
    shop.sql(f"SELECT ease.log_shown('home', %s, '{{{SHOWN}}}', {noon(days_ago)}, %s)", user, visitor)


def click(shop, user, visitor, days_ago):
    shop.sql(f"SELECT ease.log_event('click', {SHOWN}, %s, %s, 'home', {noon(days_ago)})", user, visitor)


def order(shop, user, visitor, days_ago, paid=10):
    shop.sql(f"INSERT INTO orders VALUES (%s, {SHOWN}, {noon(days_ago)}, %s, %s)", user, paid, visitor)


def expected_days(showings, clicks, orders):
    """The rows of DAYS, one showing and one order at a time. Each argument has (user, visitor, item, time, place)."""
    users_of = defaultdict(set)
    for user, visitor, *_ in (*showings, *clicks, *orders):
        if user and visitor:
            users_of[visitor].add(user)

    def person(user, visitor):
        return user or (min(users_of[visitor]) if len(users_of[visitor]) == 1 else visitor)

    lists = Counter((at.date(), place) for *_, at, place in showings)
    clicked = Counter((at.date(), place) for *_, at, place in clicks)
    people = defaultdict(set)
    for user, visitor, _, at, place in showings:
        people[at.date(), place].add(person(user, visitor))
    taken = Counter()
    for buyer, browser, bought, bought_at, _ in orders:
        seen = [
            (at, place)
            for user, visitor, item, at, place in showings
            if (buyer or browser)
            and person(user, visitor) == person(buyer, browser)
            and (buyer or visitor == browser)
            and item == bought
            and bought_at - WINDOW <= at <= bought_at
        ]
        if seen:
            at, place = max(seen)
            taken[at.date(), place] += 1
    return [
        (*key, lists[key], len(people[key] - {None}), taken[key], 10 * taken[key], clicked[key])
        for key in sorted({*lists, *clicked})
    ]


def test_random_traffic_gets_the_references_figures_night_after_night(visited):
    visited.configure(placements={"mail": {}})
    visited.ease("rules")
    chance = random.Random(0)

    def rows(count):
        """Most browsers have one user, every fifth has two, and each user has two browsers."""
        made = []
        for _ in range(count):
            browser = chance.randrange(120)
            user = 1000 + browser // 2 + (chance.randrange(2) if browser % 5 == 0 else 0)
            has_user, has_visitor = chance.choices([(0, 0), (1, 0), (0, 1), (1, 1)], [1, 4, 9, 1])[0]
            at = MIDNIGHT.to_pydatetime() - timedelta(days=chance.uniform(1, 12))
            ids = (user if has_user else None, f"b{browser}" if has_visitor else None)
            made.append((*ids, SHOWN + chance.randrange(2), at, chance.choice(["home", "mail"])))
        return made

    showings = []
    clicks = []
    orders = []
    for _ in range(3):
        new = {"showings": rows(250), "clicks": rows(60), "orders": rows(120)}
        visited.create("new", "who bigint, visitor text, item bigint, at timestamptz, place text, kind text")
        visited.insert("new", [(*row, kind) for kind, made in new.items() for row in made])
        visited.sql("""
            SELECT ease.log_shown(place, who, ARRAY[item], at, visitor) FROM new WHERE kind = 'showings';
            SELECT ease.log_event('click', item, who, visitor, place, at) FROM new WHERE kind = 'clicks';
            INSERT INTO orders SELECT who, item, at, 10, visitor FROM new WHERE kind = 'orders';
            DROP TABLE new
        """)
        showings += new["showings"]
        clicks += new["clicks"]
        orders += new["orders"]
        printed = visited.ease("impact").stdout
        assert visited.sql(DAYS) == expected_days(showings, clicks, orders)
    assert "clicks" in printed
    assert credit(visited)[0] > 100


def test_a_guests_refund_a_merge_and_a_link_from_the_shops_own_table(visited):
    visited.create("views", "customer_id integer, cookie text, product_id integer, at timestamptz")
    keys = {"table": "views", "user": "customer_id", "visitor": "cookie", "item": "product_id", "time": "at"}
    visited.configure(events={"view": keys})
    show(visited, None, "guest", days_ago=5)
    order(visited, None, "guest", days_ago=4, paid=30)
    order(visited, None, "guest", days_ago=3, paid=-20)
    order(visited, None, "another guest", days_ago=2, paid=-10)
    show(visited, None, "laptop", days_ago=5)
    order(visited, 1000, None, days_ago=3, paid=100)
    visited.sql(f"INSERT INTO views VALUES (1000, 'laptop', 1, {noon(4)})")
    visited.run()
    assert credit(visited) == (2, 110)
    visited.sql("UPDATE orders SET customer_id = 7 WHERE customer_id = 1000; UPDATE views SET customer_id = 7")
    visited.run()
    assert credit(visited) == (2, 110)


def test_only_an_erasure_moves_a_final_figure_also_once_the_events_are_gone(visited):
    people = [(None, "late"), (1, None), (2, "phone"), (None, "guest"), (3, "work")]
    for user, visitor in people:
        show(visited, user, visitor, days_ago=5)
        click(visited, user, visitor, days_ago=5)
    order(visited, None, "guest", days_ago=4)
    order(visited, 3, "work", days_ago=4)
    order(visited, 4, None, days_ago=4)
    visited.run()
    assert visited.sql(TOTALS) == [(5, 5, 2, 20, 5)]
    let_days_pass(visited, 60)
    visited.add_orders(customers=20)
    visited.run()
    assert visited.value("SELECT count(*) FROM ease.event_records") == 0

    click(visited, 1, "late", days_ago=65)
    visited.sql("SELECT ease.log_event('click', 1, 4, 'guest')")
    visited.run()
    visited.ease("forget", 2)
    visited.ease("impact")
    assert visited.sql(TOTALS) == [(4, 4, 2, 20, 4)]

    for visitor in ("work", "guest"):
        visited.ease("forget", "--visitor", visitor)
    visited.ease("impact")
    assert visited.sql(TOTALS) == [(3, 3, 1, 10, 3)]
    for table in ("showing_records", "event_records", "click_records", "credit_records"):
        assert not visited.sql(f"SELECT FROM ease.{table} WHERE visitor IN ('work', 'guest', 'phone')")


def test_clicks_that_commit_late_count_once_and_name_nobody_who_was_erased(visited, monkeypatch):
    monkeypatch.setattr(progress, "PATIENCE_SECONDS", 0.1)
    with visited.connect(autocommit=False) as slow:
        slow.execute("SELECT ease.log_event('click', 1, 1, 'laptop', 'home')")
        slow.execute("SELECT ease.log_event('click', 1, NULL, 'gone', 'home')")
        click(visited, None, None, days_ago=1)
        visited.ease("forget", 1)
        visited.ease("forget", "--visitor", "gone")
        visited.ease("impact")
    for _ in range(2):
        visited.ease("impact")
        assert visited.sql(TOTALS) == [(0, 0, 0, 0, 3)]
    for table in ("event_records", "click_records"):
        assert visited.sql(f"SELECT DISTINCT user_id, visitor FROM ease.{table}") == [(None, None)]


def test_a_removed_kinds_rows_stay_for_a_week(visited):
    click(visited, 1, None, days_ago=1)
    visited.configure(events={"click": None})
    visited.ease("rules", "--force")
    visited.run()
    assert visited.value("SELECT count(*) FROM ease.event_records") == 1
    visited.sql("UPDATE ease.loggable_kinds SET closed_at = closed_at - interval '8 days'")
    visited.run()
    assert visited.value("SELECT count(*) FROM ease.event_records") == 0
    assert visited.value("SELECT sum(clicks) FROM ease.placement_results") == 1


@pytest.mark.long
def test_links_follow_the_source_when_it_begins_to_ignore_case(shop):
    shop.sql("CREATE EXTENSION citext; ALTER TABLE orders ALTER customer_id TYPE text USING 'Id' || customer_id")
    with_visitors(shop).run()
    show(shop, None, "laptop", days_ago=5)
    for spelling in ("Ann", "ANN"):
        shop.sql(f"SELECT ease.log_shown('home', %s, '{{}}', {noon(4)}, 'laptop')", spelling)
    shop.run()
    shop.sql("ALTER TABLE orders ALTER customer_id TYPE citext")
    order(shop, "ann", None, days_ago=3)
    shop.run()
    assert credit(shop) == (1, 10)
