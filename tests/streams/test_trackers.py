"""A tracker that breaks, doubles or stops costs no night, and is told of. Good days pass."""

import pandas as pd
import pytest

from ease_pipeline.core.durations import DAY
from ease_pipeline.jobs.steps import kinds
from tests.support.project import outcomes
from tests.support.trackers import VIEWS, Tracked, midnight, orders_of, rows_in, views_of

WEEK = (1, 1, 1, 1, 1, 2.2, 0.4)
# Each changes one day's views, and has the check that must find it.
FAULTS = {
    "NULL items": (lambda views, day: views.assign(item=None), "event_ids"),
    "unknown items": (lambda views, day: views.assign(item=views.item + 1000), "event_ids"),
    "one item": (lambda views, day: views.assign(item=3), "event_ids"),
    "one visitor": (lambda views, day: views.assign(visitor="undefined"), "event_ids"),
    "no cookie kept": (lambda views, day: views.assign(visitor=[f"new {row}" for row in views.index]), "event_ids"),
    "one user": (lambda views, day: views.assign(user=0), "event_ids"),
    "no users": (lambda views, day: views.assign(user=None), "event_ids"),
    "duplicates": (lambda views, day: pd.concat([views, views]), "event_repeats"),
    "twice the rows": (
        lambda views, day: pd.concat([views, views_of(day, 1.1 * WEEK[day % 7], seed=3)]),
        "event_volume",
    ),
    "a stop": (lambda views, day: views[:0], "stopped_events"),
    "NULL times": (lambda views, day: views.assign(time=None), "stopped_events"),
}


def add_usual_day(shop):
    return shop.add_day(busy=WEEK[shop.days % 7])


def day_number(day):
    return midnight(day).timestamp() // DAY


def test_each_fault_is_left_out_until_a_good_day_follows(database):
    shop = Tracked(database, week=WEEK)
    assert not shop.extract().troubles
    for name, (fault, check) in FAULTS.items():
        while WEEK[shop.days % 7] != 1:
            add_usual_day(shop)
        day = shop.days
        extraction = shop.add_day(views=fault(views_of(day), day)).extract()
        assert f"({check})" in extraction.troubles.get("view", ""), name
        assert max(extraction.kinds["view"].days) == day_number(day - 1), name

        extraction = add_usual_day(shop).extract()
        assert not extraction.troubles, name
        assert day_number(day) not in extraction.kinds["view"].days
        assert day_number(day + 1) in extraction.kinds["view"].days


def test_good_days_pass(database):
    shop = Tracked(database, days=2, week=WEEK)
    shop.create("wishes", "customer_id integer, product_id integer, viewed_at timestamptz")
    wishes = {"table": "wishes", "user": "customer_id", "item": "product_id", "time": "viewed_at"}
    shop.configure(events={"wish": wishes})

    def must_pass():
        extraction = shop.extract()
        assert not extraction.troubles, shop.days
        kind = extraction.kinds["view"]
        assert kind.row_count == shop.rows_between(kind.clock - 30 * DAY, kind.clock).total()

    for day in range(2, 24):
        shop.insert("wishes", orders_of(day, busy=[0, 0.01, 0, 0, 0.06][day % 5]))
        shop.add_day(busy=WEEK[day % 7] * 1.02**day)
        if day % 3 == 0:
            must_pass()
    shop.add_day(busy=6)  # a sale
    must_pass()

    # A crawler comes in the small hours, and the run sees only those.
    day = shop.days
    crawl = pd.concat([views_of(day, 5, seed=4).assign(user=pd.NA, visitor=f"bot {number}") for number in range(3)])
    for table, rows in (("orders", orders_of(day, 1.6)), ("views", pd.concat([views_of(day, 1.6), crawl]))):
        shop.insert(table, rows[rows.time.dt.hour < 3])
    must_pass()
    for table, rows in (("orders", orders_of(day, 1.6)), ("views", pd.concat([views_of(day, 1.6), crawl]))):
        shop.insert(table, rows[rows.time.dt.hour >= 3])
    must_pass()


def test_a_swarm_beside_the_usual_visitors_is_no_lost_cookie(database):
    shop = Tracked(database, days=5)
    shop.extract()
    swarm = views_of(5, busy=5, seed=4).assign(user=pd.NA, visitor=lambda views: "bot " + views.index.astype(str))
    assert not shop.add_day(views=pd.concat([views_of(5), swarm])).extract().troubles
    forgetful = views_of(6).assign(visitor=lambda views: "new " + views.index.astype(str))
    assert "does not keep its cookie" in shop.add_day(views=forgetful).extract().troubles["view"]


def test_a_silence_passes_if_the_kind_has_had_it_before_or_the_source_shares_it(database):
    shop = Tracked(database, days=20)
    weekly = VIEWS | {"where": "extract(isodow FROM viewed_at AT TIME ZONE 'UTC') = 1"}
    ended = VIEWS | {"where": "viewed_at < '2024-01-15 12:00Z'"}
    shop.configure(events={"weekly": weekly, "ended": ended})
    assert shop.extract(is_dry_run=True).troubles.keys() == {"ended"}
    for _ in range(8):
        shop.insert("orders", orders_of(shop.days))
        shop.days += 1
    assert "(stopped_events)" in shop.extract(is_dry_run=True).troubles["weekly"]

    shop.sql("DELETE FROM orders WHERE created_at > '2024-01-15 12:05Z'")
    assert not shop.extract().troubles


def test_a_doubled_or_emptied_table_keeps_its_rows_and_a_dry_run_accepts_nothing(database):
    shop = Tracked(database)
    accepted = rows_in(shop.extract().kinds["view"])
    shop.sql("CREATE TABLE once AS TABLE views; INSERT INTO views TABLE once")
    for _ in range(2):
        extraction = shop.extract()
        assert "21 days are left as last accepted" in extraction.troubles["view"]
        assert rows_in(extraction.kinds["view"]) == accepted
    assert extraction.rows_read == 0
    shop.sql("TRUNCATE views; INSERT INTO views TABLE once")
    assert not shop.extract().troubles

    assert shop.add_day().extract(is_dry_run=True).kinds["view"].row_count > accepted.total()
    shop.sql("TRUNCATE views")
    extraction = shop.extract()
    assert "(lost_events)" in extraction.troubles["view"]
    assert rows_in(extraction.kinds["view"]) == accepted

    for _ in range(2):
        extraction = shop.add_day().extract()
    assert not extraction.troubles
    assert rows_in(extraction.kinds["view"]) == accepted + shop.rows_between(0, 2e9)


def test_a_lasting_change_is_accepted_by_force_or_by_the_settings(database):
    shop = Tracked(database)
    shop.extract()

    def add_anonymous_day():
        return shop.add_day(views=views_of(shop.days).assign(user=None))

    # Nobody has been told of the fault yet, so the first force was not meant for it.
    assert "`ease run --force` accepts it" in add_anonymous_day().extract(verify=True).troubles["view"]
    assert "2 days are left" in add_anonymous_day().extract().troubles["view"]
    assert not add_anonymous_day().extract(verify=True).troubles
    for _ in range(4):
        extraction = add_anonymous_day().extract()
        assert not extraction.troubles
    assert rows_in(extraction.kinds["view"]) == shop.rows_between(0, 2e9)

    shop.configure(gate={"warn_only": ["event_ids"]})
    extraction = shop.add_day(
        views=views_of(shop.days).assign(user=None, item=lambda views: views.item + 1000)
    ).extract()
    assert "(event_ids)" in extraction.troubles["view"]
    assert rows_in(extraction.kinds["view"]) == shop.rows_between(0, 2e9)


def test_a_broken_tracker_costs_no_night_and_is_told_of_once(project, webhook, monkeypatch):
    shop = Tracked(project)
    shop.configure(gate={"stale_after": "9999d"})
    assert outcomes(shop.run())["events.view"] == "passed"
    accepted = rows_in(shop.extract().kinds["view"])
    webhook.received.clear()

    shop.add_day().sql("ALTER TABLE views RENAME TO elsewhere")
    for status in ("published", "unchanged"):
        result = shop.run()
        assert result["status"] == status
        assert outcomes(result)["events.view"] == "warned"
        assert "events.view: It could not be read" in result["detail"]
        assert not any(check["detail"].startswith(check["name"]) for check in result["checks"])
    assert sum("There is no table or view 'views'" in body["detail"] for body in webhook.received) == 1
    [warning] = [found for found in shop.json("status", status=6)["warnings"] if found["name"] == "events.view"]
    assert warning["needs_attention"]

    shop.sql("ALTER TABLE elsewhere RENAME TO views")
    shop.configure(events={"view": VIEWS | {"where": "1 / (product_id - 5) <> 7"}})
    assert rows_in(shop.extract().kinds["view"]) == accepted
    shop.configure(events={"view": VIEWS})
    assert outcomes(shop.run())["events.view"] == "passed"
    assert "events.view" not in [found["name"] for found in shop.json("status")["warnings"]]
    with shop.connect(autocommit=False) as connection:
        connection.execute("LOCK views")
        assert "waiting for a lock" in shop.extract().troubles["view"]

    monkeypatch.setattr(kinds, "READING_SECONDS", 0.2)
    shop.configure(events={"view": VIEWS | {"where": "(SELECT pg_sleep(0.3)) IS NOT NULL"}})
    extraction = shop.extract()
    assert "Reading [events.view] took more than" in extraction.troubles["view"]
    assert extraction.kinds["view"].row_count
    assert not shop.extract(verify=True).troubles


@pytest.mark.long
def test_fresh_views_do_not_hide_stale_orders(project):
    shop = Tracked(project)
    shop.sql("UPDATE views SET viewed_at = viewed_at + (now() - (SELECT max(viewed_at) FROM views))")
    assert outcomes(shop.run())["fresh_source"] == "warned"
