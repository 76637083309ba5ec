"""A night credits what is new, and a real log gets the credit of a slow reference."""

from datetime import timedelta
from pathlib import Path

import pandas as pd
import pytest

from tests.support import reference
from tests.support.placements import log, shown
from tests.support.real_data import path_of

RESULTS = """SELECT day, placement, sum(lists_shown), sum(users), sum(items_taken),
                    round(sum(revenue)::numeric, 2)::float8
             FROM ease.placement_results GROUP BY 1, 2"""


def results(shop):
    return {(day, placement): tuple(rest) for day, placement, *rest in shop.sql(RESULTS)}


def expected(shop, days=7):
    showings = shop.sql("""SELECT placement, lower(user_id::text), lower(item_ids::text)::text[],
                                  shown_at AT TIME ZONE 'UTC'
                           FROM ease.showing_records ORDER BY showing""")
    rows = shop.sql(
        "SELECT lower(customer_id::text), lower(product_id::text), created_at AT TIME ZONE 'UTC', paid FROM orders"
    )
    return reference.credit(showings, rows, timedelta(days=days))


@pytest.fixture
def paying(shop):
    shop.sql("ALTER TABLE orders ADD paid float8 DEFAULT 10")
    shop.configure(source={"revenue": "paid"}, placements={"home": {}, "mail": {}})
    return shop


def test_a_night_counts_only_what_is_new_and_says_that_credit_is_no_lift(paying):
    assert "call log_shown" in Path(paying.run()["report"]).read_text()
    log(paying, "home", 1, [111], days_ago=30)
    paying.sql(
        "INSERT INTO orders VALUES (1, 111, now() - interval '29 days', 25), (1, 111, now() - interval '3 days', -5)"
    )
    paying.run()
    written = "SELECT xmin::text, revenue FROM ease.placement_days ORDER BY day LIMIT 1"
    before = paying.sql(written)
    log(paying, "home", 2, [5], days_ago=10)
    night = paying.run()
    assert night["status"] == "unchanged"
    assert paying.sql(written) == before
    [(_, revenue)] = before
    assert revenue == 20
    assert "credit, and not lift" in Path(night["report"]).read_text()
    assert "credit, and not lift" in paying.ease("impact").stdout

    paying.configure(impact={"keep": "20d"})
    paying.run()
    log(paying, "home", 3, [5], days_ago=30)
    paying.sql("DELETE FROM orders WHERE paid < 0")
    paying.ease("impact")
    assert paying.sql("SELECT lists_shown, revenue FROM ease.placement_results ORDER BY day") == [(1, 20), (1, 0)]
    assert paying.value("SELECT count(*) FROM ease.showings") == 1


def test_an_item_that_was_taken_does_not_rest(paying):
    paying.configure(placements={"home": {"list": "again", "k": 99, "rest_after": 1, "rest_for": "30d"}})
    paying.run()
    taken, ignored, *_ = shown(paying, "'home', 1")
    log(paying, "home", 1, [taken, ignored], days_ago=3)
    paying.sql("INSERT INTO orders VALUES (1, %s, now() - interval '2 days')", taken)
    paying.run()
    items = shown(paying, "'home', 1")
    assert taken in items
    assert ignored not in items


def test_a_real_log_loads_and_gets_the_references_credit(project):
    events = pd.read_parquet(path_of("slantour-ab/log.parquet"), columns=["id", "user_id", "item_id", "time", "event"])
    project.create("tracking", "id integer, user_id integer, item_id integer, at timestamptz, event text", events)
    tours = pd.read_parquet(path_of("slantour-ab/items.parquet"))
    project.create("tours", "id integer, price float8", tours[["item_id", "price"]])
    project.sql("""CREATE VIEW orders AS SELECT user_id AS customer_id, item_id AS product_id, at AS created_at,
                          CASE WHEN event = 'click' THEN 0 ELSE coalesce(price, 0) END AS paid
                   FROM tracking LEFT JOIN tours ON tours.id = item_id WHERE event <> 'shown'""")
    source = {"table": "orders", "user": "customer_id", "item": "product_id", "time": "created_at", "revenue": "paid"}
    project.configure(
        source=source, model={"plain": True, "regularization": 5}, placements={"tours": {}}, impact={"keep": "9999d"}
    )
    project.run()
    project.sql("""INSERT INTO ease.showings SELECT 'tours', user_id, array_agg(item_id ORDER BY id), at
                   FROM tracking WHERE event = 'shown' GROUP BY user_id, at""")
    project.ease("impact")
    assert results(project) == expected(project)
    assert sum(taken for _, _, taken, _ in results(project).values()) > 300
