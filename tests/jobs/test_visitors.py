"""Visitors over several nights: what reaches Postgres, what lasts, and what an erasure leaves."""

import numpy as np
import pyarrow.parquet as pq
import pytest

from ease_pipeline.compute.hashing import scrambled
from ease_pipeline.jobs.night import making
from ease_pipeline.jobs.session.forget_visitors import guest_keys
from ease_pipeline.jobs.session.job import open_job
from tests.support.project import ADJUSTED, ANY_ROWS
from tests.support.traces import traces

VIEWS = {"table": "views", "user": "customer_id", "visitor": "cookie", "item": "product_id", "time": "at"}
NEWEST = "(SELECT max(created_at) FROM orders)"
# These are the rows that visitor_events should hold, unless they are a crawler's or an erased visitor's.
EXPECTED = f"""
    SELECT ease.visitor_key(cookie), kind, product_id::text, date_part('epoch', at)
    FROM (SELECT cookie, 'view', product_id, at FROM views WHERE customer_id IS NULL
          UNION ALL SELECT cookie, '', product_id, created_at FROM orders WHERE customer_id IS NULL)
         AS r (cookie, kind, product_id, at)
    WHERE at > {NEWEST} - interval '30 days' AND cookie <> ALL (%s) ORDER BY 1, 2, 3, 4"""
WRITTEN = """SELECT visitor, kind, item::text, at FROM ease.visitor_events, unnest(item_ids, seconds) AS e (item, at)
             ORDER BY 1, 2, 3, 4"""
WRITERS = """SELECT kind || day, min(xmin::text) FROM ease.visitor_events GROUP BY 1
             UNION ALL SELECT 'links', max(xmin::text::bigint)::text FROM ease.visitor_links ORDER BY 1"""


def view(shop, cookie, item, days_ago, user=None):
    shop.sql(f"INSERT INTO views VALUES (%s, %s, %s, {NEWEST} - %s * interval '1 day')", user, cookie, item, days_ago)


def order(shop, cookie, item, days_ago):
    shop.sql(f"INSERT INTO orders VALUES (NULL, %s, {NEWEST} - %s * interval '1 day', %s)", item, days_ago, cookie)


def had(shop, user):
    return set(shop.column("SELECT item_id FROM ease.recommend_again(%s, 200)", user))


def links(shop):
    rows = shop.sql(
        """SELECT DISTINCT cookie, user_id FROM ease.visitor_links
           JOIN (SELECT cookie FROM views UNION SELECT cookie FROM orders) AS c ON ease.visitor_key(cookie) = visitor"""
    )
    return set(rows)


@pytest.fixture
def browsed(shop):
    """Customer 1 has ordered item 500 as a guest, 2 and 3 share a browser, and a stranger has ordered item 501."""
    shop.sql("ALTER TABLE orders ADD cookie text")
    shop.create("views", "customer_id integer, cookie text, product_id integer, at timestamptz")
    shop.sql(f"""INSERT INTO views SELECT NULL, 'passer' || n / 3, 1 + n * n % 100, {NEWEST} - n * interval '1 hour'
                 FROM generate_series(1, 240) AS n""")
    order(shop, "own", 500, days_ago=9)
    view(shop, "own", 7, days_ago=8, user=1)
    view(shop, "own", 502, days_ago=7)
    view(shop, "shared", 8, days_ago=8, user=2)
    view(shop, "shared", 503, days_ago=1, user=3)
    order(shop, "shared", 504, days_ago=1)
    order(shop, "stranger", 501, days_ago=2)
    view(shop, "stranger", 9, days_ago=2)
    shop.configure(source={"visitor": "cookie"}, events={"view": VIEWS}, model=ADJUSTED, gate=ANY_ROWS)
    return shop


def test_nights_write_only_what_changed_and_joins_outlast_their_views(browsed):
    shop = browsed
    shop.sql(f"""INSERT INTO views SELECT NULL, 'robot', 1 + n % 112, date_trunc('day', {NEWEST}, 'UTC')
                 - interval '3 days' + n * interval '1 second' FROM generate_series(1, 1200) AS n""")
    assert "Left out 1 crawler(s)" in shop.run()["detail"]
    assert shop.sql(WRITTEN) == shop.sql(EXPECTED, ["robot"])
    assert links(shop) == {("own", 1), ("shared", 2), ("shared", 3)}
    assert 500 in had(shop, 1)
    assert 504 not in had(shop, 2) | had(shop, 3)

    before = shop.sql(WRITERS)
    view(shop, "newcomer", 3, days_ago=0)
    shop.run(dry_run=True)
    assert shop.sql(WRITERS) == before
    shop.run()
    assert len(set(shop.sql(WRITERS)) - set(before)) == 1
    assert shop.sql(WRITTEN) == shop.sql(EXPECTED, ["robot"])

    shop.configure(events={"view": VIEWS | {"keep": "5d"}})
    assert shop.run()["status"] == "published"
    assert links(shop) == {("own", 1), ("shared", 2), ("shared", 3)}
    assert 500 in had(shop, 1)
    assert 504 not in had(shop, 2) | had(shop, 3)
    assert shop.value("SELECT count(DISTINCT day) FROM ease.visitor_events WHERE kind = 'view'") <= 6


def test_what_a_guest_has_returned_stays_out_and_leads_nowhere(browsed):
    shop = browsed
    best, kept = shop.column("SELECT product_id FROM orders GROUP BY 1 ORDER BY count(*) DESC LIMIT 2")
    shop.sql("ALTER TABLE orders ADD quantity integer DEFAULT 1")
    rows = [("returner", best, 3, 1), ("returner", best, 2, -1), ("again", kept, 3, -1), ("again", kept, 2, 1)]
    for cookie, item, days_ago, quantity in rows:
        order(shop, cookie, item, days_ago)
        latest = f"cookie = %s AND created_at = {NEWEST} - %s * interval '1 day'"
        shop.sql(f"UPDATE orders SET quantity = %s WHERE {latest}", quantity, cookie, days_ago)
    view(shop, "returner", best, days_ago=4)
    lists = {"home": {"k": 200}, "again": {"list": "again"}}
    shop.configure(source={"value": "quantity"}, publish={"exclude_seen": False}, placements=lists)
    shop.run()

    def listed(placement, cookie, user=None):
        return shop.column("SELECT item_id FROM ease.recommend_page(%s, %s::bigint, %s)", [placement], user, cookie)

    assert listed("again", "again") == [kept]
    assert not listed("again", "returner")
    strangers = listed("home", "nobody")
    assert best in strangers
    assert listed("home", "returner")[:10] == [item for item in strangers if item != best][:10]
    user = shop.value("SELECT min(user_id) FROM ease.recommendations WHERE item_id = %s", best)
    assert best not in listed("home", "returner", user)


@pytest.mark.long
def test_a_rejected_night_and_a_failure_leave_the_tables_and_the_lists_alone(browsed):
    shop = browsed
    shop.configure(gate={"warn_only": None})
    shop.run()
    before = shop.sql(WRITERS)
    view(shop, "newcomer", 3, days_ago=0, user=4)
    shop.sql("CREATE TABLE lost AS SELECT * FROM orders WHERE customer_id > 100")
    shop.sql("DELETE FROM orders WHERE customer_id > 100")
    assert shop.run()["status"] == "rejected"
    assert shop.sql(WRITERS) == before

    shop.sql("INSERT INTO orders TABLE lost")
    shop.sql("ALTER TABLE ease.visitor_links ADD CONSTRAINT broken CHECK (user_id <> 4)")
    assert shop.run()["status"] == "published"
    assert "The step `visitors` failed" in shop.ease("status", status=6).stdout
    shop.sql("ALTER TABLE ease.visitor_links DROP CONSTRAINT broken")
    assert shop.run()["status"] == "unchanged"
    assert ("newcomer", 4) in links(shop)
    shop.ease("status")

    shop.configure(source={"visitor": None}, events={"view": None}, gate=ANY_ROWS)
    shop.run()
    assert not shop.sql(WRITERS + " LIMIT 2")[0][1]
    assert "visitors" not in shop.run()["seconds"]


@pytest.mark.long
def test_ids_of_other_types_reach_the_tables(browsed):
    shop = browsed
    for table in ("orders", "views"):
        shop.sql(f"""ALTER TABLE {table} ALTER product_id TYPE uuid USING md5(product_id::text)::uuid,
                     ALTER customer_id TYPE char(12) USING 'c' || customer_id""")
    shop.run()
    assert shop.sql(WRITTEN) == shop.sql(EXPECTED, [])
    assert links(shop) == {("own", "c1"), ("shared", "c2"), ("shared", "c3")}
    assert "1 user(s) whom" in shop.ease("forget", "c2", "--visitor", "own").stdout
    assert not links(shop)
    assert not shop.sql("SELECT FROM ease.personal_lists WHERE rtrim(user_id) IN ('c1', 'c2')")


def traces_of(shop, cookie):
    """The tables and files that hold a visitor's id or key, and the artifacts that have it as a guest."""
    key = shop.value("SELECT ease.visitor_key(%s)", cookie)
    found = [place for place in traces(shop, cookie) + traces(shop, str(key)) if place != "ease.erased_visitors"]
    for path in shop.stored_files():
        if path.suffix == ".parquet" and "visitor" in pq.read_schema(path).names:
            found += [path] * (key in pq.read_table(path)["visitor"].to_pylist())
    for data in stored_data(shop):
        found += ["a guest"] * bool(np.isin(data.row_keys, scrambled(guest_keys([key]))).any())
    return found


def stored_data(shop):
    with open_job("forget", shop.settings) as (job, _):
        return [job.artifacts.open(version).read_data() for version in job.registry.every_kept]


def renamed(shop):
    """Give the cookies names that no other text holds."""
    for table in ("orders", "views"):
        shop.sql(f"UPDATE {table} SET cookie = cookie || '-cookie'")
    return shop


def test_a_visitor_is_erased_from_everything_without_reading_the_source_again(browsed):
    shop = renamed(browsed)
    shop.configure(placements={"home": {"list": "personal"}}, events={"click": {}})
    shop.run()
    for visitor, user in (("stranger-cookie", None), ("shared-cookie", 3), ("phone-cookie", 2), ("undefined", 2)):
        shop.sql("SELECT ease.log_shown('home', %s::bigint, '{1, 2}', visitor => %s)", user, visitor)
    shop.sql("SELECT ease.log_event('click', 1, visitor => 'stranger-cookie', placement => 'home')")
    assert "a guest" in traces_of(shop, "stranger-cookie")
    assert 502 in shop.column("SELECT unnest(viewed) FROM ease.interest_lists WHERE user_id = 1")
    assert "Nobody is named" in shop.ease("forget", status=2).stderr
    assert "blank" in shop.ease("forget", "--visitor", "", status=2).stderr

    printed = shop.ease("forget", "--visitor", "stranger-cookie", "--visitor", "own-cookie").stdout
    assert "Erased 2 visitor(s)." in printed
    assert traces_of(shop, "stranger-cookie") + traces_of(shop, "own-cookie") == []
    assert not shop.sql("SELECT FROM ease.interest_lists WHERE user_id = 1")
    assert not had(shop, 1)
    assert all("1" not in data.users.texts() for data in stored_data(shop))

    result = shop.run()
    assert result["status"] == "published"
    assert result["rows_read"] == 0
    assert traces_of(shop, "stranger-cookie") + traces_of(shop, "own-cookie") == []
    assert had(shop, 1)
    assert 500 not in had(shop, 1)
    assert shop.sql(WRITTEN) == shop.sql(EXPECTED, ["stranger-cookie", "own-cookie"])

    assert "Erased 1 user(s) and 2 visitor(s)" in shop.ease("forget", 2).stdout
    assert traces_of(shop, "shared-cookie") + traces_of(shop, "phone-cookie") == []
    assert shop.column("SELECT user_id FROM ease.showing_records") == [3]
    shop.run()
    assert traces_of(shop, "shared-cookie") == []
    assert shop.column("SELECT viewed FROM ease.interest_lists WHERE user_id = 3") == [[503]] * 3


def test_an_erasure_during_a_run_follows_the_links_that_only_that_run_knows(browsed, monkeypatch):
    shop = renamed(browsed)
    real = making.store

    def late(*arguments):
        shop.ease("forget", 2, "--visitor", "own-cookie", "--visitor", "stranger-cookie")
        return real(*arguments)

    monkeypatch.setattr(making, "store", late)
    assert shop.run()["status"] == "published"
    assert [traces_of(shop, f"{name}-cookie") for name in ("own", "shared", "stranger")] == [[], [], []]
    assert shop.column("SELECT user_id FROM ease.personal_lists WHERE user_id <= 3") == [3]
    assert all({"1", "2"}.isdisjoint(data.users.texts()) for data in stored_data(shop))
    assert not shop.sql("TABLE ease.users_to_rebuild")


@pytest.mark.long
def test_a_new_schema_takes_over_the_erased_visitors(browsed):
    shop = browsed
    shop.run()
    shop.ease("forget", "--visitor", "stranger")
    shop.configure(publish={"schema": "second"})
    shop.run()
    assert shop.sql("TABLE second.erased_visitors") == shop.sql("TABLE ease.erased_visitors")
    assert shop.sql(WRITTEN.replace("ease.", "second.")) == shop.sql(EXPECTED, ["stranger"])
    assert "The schema ease publishes" in shop.ease("forget", "--visitor", "own").stdout


@pytest.mark.long
def test_guests_of_a_source_without_times_join_by_their_visitor_and_a_till_is_split_by_basket(browsed):
    shop = browsed
    shop.sql("ALTER TABLE orders ADD basket bigint, ADD guest bigint")
    shop.sql("UPDATE orders SET guest = product_id WHERE customer_id IS NULL")
    shop.sql("UPDATE orders SET cookie = 'till' WHERE customer_id BETWEEN 20 AND 40")
    shop.sql("""INSERT INTO orders VALUES (1, 7, NULL, 'own', 1, NULL), (NULL, 600, NULL, 'till', 2, NULL),
                (NULL, 601, NULL, 'till', 3, NULL), (NULL, 602, NULL, 'till', NULL, 9),
                (NULL, 603, NULL, 'till', NULL, NULL)""")
    shop.configure(
        source={"time": None, "basket": "basket", "anonymous_user": "guest"},
        events={"view": None},
        model={"trend": None, "trend_half_life": None, "recency_half_life": None},
    )
    assert "1 visitor id(s) seem to stand for many people" in shop.run()["detail"]
    assert 500 in had(shop, 1)
    shop.ease("forget", "--visitor", "stranger")
    [data] = stored_data(shop)
    guests = data.matrix[len(data.users) :].tolil().rows
    assert sorted(data.items.take(np.array(row)).texts() for row in guests) == [["504"], ["600"], ["601"], ["602"]]
