"""An experiment that splits visitors counts each order once, and is not misled by who logs in."""

from datetime import timedelta

import pytest

from tests.support.clock import today
from tests.support.money import ARMS, SHOWN, live, noon, with_visitors
from tests.support.placements import experiment

BY_VISITOR = experiment(ARMS) | {"unit": "visitor"}
TAKEN = """SELECT name, v.taken FROM unnest(%s::text[]) AS name
           JOIN ease.experiment_visitors AS v ON v.visitor = ease.visitor_key(name)"""
# Each person has a browser, an account, and independent lots between 0 and 1. A third of them are keen buyers.
PEOPLE = """
CREATE TABLE people AS
SELECT 1000 + n AS account, 'b' || n AS cookie, ease.visitor_arm('a', 'b' || n) = 'live' AS is_live,
       n % 3 = 0 AS is_keen, random() AS buying, random() AS logging_in
FROM setseed(0.5), generate_series(1, 3000) AS n
"""
BUYS = "buying < CASE WHEN is_keen THEN 0.5 ELSE 0.1 END"


@pytest.fixture
def split(shop):
    with_visitors(shop, a=BY_VISITOR).run()
    return shop


def simulate(shop, *, buys, logs_in, has_cookie=True):
    """Shows 3,000 visitors a list, and returns the result of `live`. The keen ones have ordered under their accounts.

    Args:
        buys: SQL that says who orders afterwards.
        logs_in: SQL that says who logs in before that, on their browser.
        has_cookie: Whether those who stay logged out order on that browser. Otherwise they do on another device.
    """
    stays_guest = f"NOT ({logs_in}) AND {has_cookie}"
    shop.sql(f"""
        {PEOPLE};
        INSERT INTO orders SELECT account, 1, {noon(30)}, 10 FROM people WHERE is_keen;
        SELECT ease.log_shown('home', NULL, '{{}}', {noon(20)}, cookie) FROM people;
        SELECT ease.log_event('click', 1, account, cookie, at => {noon(19)}) FROM people WHERE {logs_in};
        INSERT INTO orders
        SELECT CASE WHEN NOT ({stays_guest}) THEN account END, {SHOWN}, {noon(18)} + buying * interval '1 hour', 10,
               CASE WHEN {stays_guest} THEN cookie END
        FROM people WHERE {buys}
    """)
    shop.ease("impact")
    return live(shop)


def test_equal_arms_stay_quiet(split):
    result = simulate(split, buys=BUYS, logs_in="logging_in < 0.4")
    assert result.verdict == "undecided"
    assert result.low < 0 < result.high
    assert "revenue for each visitor" in result.summary
    assert result.plain_mean == pytest.approx(
        split.value(f"SELECT avg(({BUYS})::int * 10.0)::float8 FROM people WHERE is_live")
    )


def test_a_true_lift_is_found_where_buyers_must_log_in(split):
    buys = f"{BUYS} * CASE WHEN is_live THEN 1.6 ELSE 1 END"
    result = simulate(split, buys=buys, logs_in=f"logging_in < 0.3 OR {buys}")
    assert result.verdict == "better"
    assert result.low < 0.6 < result.high


def test_an_arm_that_only_causes_logins_has_no_lift(split):
    result = simulate(split, buys=BUYS, logs_in="logging_in < CASE WHEN is_live THEN 0.9 ELSE 0.1 END")
    assert result.verdict == "undecided"
    assert result.low < 0 < result.high
    assert split.column("SELECT DISTINCT earlier FROM ease.experiment_visitors") == [[0, 0, 0, 0]]


def test_nor_does_it_win_by_the_orders_that_those_logins_bring_to_light(split):
    logs_in = "logging_in < CASE WHEN is_live THEN 0.9 ELSE 0.3 END"
    result = simulate(split, buys=BUYS, logs_in=logs_in, has_cookie=False)
    assert result.verdict == "undecided"
    assert "because more visitors logged in" in result.summary


def test_each_order_counts_for_one_visitor_by_a_rule_that_ignores_the_arm(split):
    assert "The experiment a has no visitors yet" in split.ease("impact").stdout
    showings = [
        (None, "midway", 10),
        (1001, "midway", 9),
        (1002, "first", 10),
        (1002, "second", 9),
        (None, "shared", 10),
        (1003, "shared", 9),
        (1004, "shared", 9),
        (1005, None, 10),
    ]
    for user, visitor, days_ago in showings:
        split.sql(f"SELECT ease.log_shown('home', %s, '{{{SHOWN}}}', {noon(days_ago)}, %s)", user, visitor)
    orders = [(1001, None), (1001, "elsewhere"), (1002, None), (1002, "elsewhere"), (1002, "second")]
    orders += [(1003, None), (1004, "shared"), (None, "shared"), (1005, None)]
    split.insert("orders", [(user, SHOWN, split.value(f"SELECT {noon(8)}"), 10, visitor) for user, visitor in orders])
    split.sql(f"INSERT INTO orders SELECT n, 1, {noon(30)}, 25 FROM generate_series(1001, 1002) AS n")
    assert "Its visitors are" in split.ease("impact").stdout

    names = ["midway", "first", "second", "shared"]
    assert dict(split.sql(TAKEN, names)) == {"midway": 1, "first": 2, "second": 1, "shared": 3}
    earlier = dict(split.sql(TAKEN.replace("taken", "earlier[1]"), names))
    assert earlier == {"midway": 0, "first": 25, "second": 25, "shared": 0}
    by_arm = "SELECT arm, sum(lists_shown) FROM ease.placement_results GROUP BY 1 ORDER BY 1"
    due = "SELECT ease.visitor_arm('a', visitor), count(*) FROM ease.showings GROUP BY 1 ORDER BY 1"
    assert split.sql(by_arm) == split.sql(due)
    assert split.value("SELECT ease.arm('a', 1001)") is None

    split.ease("forget", 1002)
    split.ease("impact")
    assert split.value("SELECT sum(users) FROM ease.experiment_results WHERE metric = 'rows'") == 2
    split.configure(experiments={"a": experiment(ARMS)})
    assert 'its unit must stay "visitor"' in split.ease("rules", status=2).stderr


def test_an_experiment_on_users_leaves_out_showings_without_one(shop):
    with_visitors(shop, a=experiment(ARMS)).run()
    shop.sql(f"""SELECT ease.log_shown('home', NULL, '{{{SHOWN}}}', {noon(9)}, 'laptop');
                 INSERT INTO orders VALUES (1001, {SHOWN}, {noon(8)}, 10, 'laptop')""")
    shop.ease("impact")
    assert shop.sql("SELECT arm, users, items_taken FROM ease.placement_results") == [(None, 1, 1)]
    assert shop.value("SELECT sum(users) FROM ease.experiment_results") == 0
    assert shop.value("SELECT ease.visitor_arm('a', 'laptop')") is None


@pytest.mark.long
def test_the_forecast_replays_the_visitors_whom_the_log_has_seen(shop):
    with_visitors(shop, a=BY_VISITOR | {"starts": str(today() + timedelta(days=1))}).run()
    shop.sql(f"""
        SELECT ease.log_shown('home', CASE WHEN n <= 200 THEN n END, '{{}}', {noon(35)}, 'b' || n)
        FROM generate_series(1, 2000) AS n
    """)
    before = shop.json("impact")
    assert "for each visitor" in before["detail"]
    assert "which is 2,000" in before["detail"]
    shop.sql(f"INSERT INTO orders SELECT NULL, 1, {noon(30)}, 10, 'b' || n FROM generate_series(201, 1000) AS n")
    assert shop.json("impact")["detectable"]["a"]["rows"] < before["detectable"]["a"]["rows"]
