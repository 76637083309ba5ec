"""The reader keeps today_events equal to the latest rows of the shop's tables, whatever happens to them or to it."""

import sys
import threading
from collections import Counter

import numpy as np
import psutil
import pytest

from ease_pipeline.core.durations import DAY
from ease_pipeline.data.activity import REACH
from ease_pipeline.jobs.commands import reader_process
from ease_pipeline.jobs.today.lag import reading_lags
from ease_pipeline.jobs.today.mirror import Limits
from ease_pipeline.jobs.today.reader import Reader
from tests.support.project import ADJUSTED, new_project, wait_for
from tests.support.reading import (
    copy_of,
    events_in,
    from_the_start,
    in_shop,
    new_generation,
    night,
    night_clock,
    read_once,
    stored,
    tables_and_activity,
)
from tests.support.trackers import VIEWS, Tracked

VIEW = "INSERT INTO views VALUES (%s, %s, %s, to_timestamp(%s))"
ORDER = "INSERT INTO orders VALUES (%s, %s, to_timestamp(%s))"
MANY_VIEWS = """
    INSERT INTO views
    SELECT NULL, 'c' || mod(n, 500), mod(n, 40), to_timestamp(%s + n * %s::float8) FROM generate_series(1, %s) AS n
"""
HOUR = 3600


@pytest.fixture(scope="module")
def original(server, tmp_path_factory):
    with new_project(server, tmp_path_factory.mktemp("shop")) as project:
        shop = Tracked(project, days=5)
        shop.configure(events={"click": {}}, model=ADJUSTED)
        night(shop)
        yield shop


@pytest.fixture
def shop(original, server, tmp_path):
    with copy_of(original, server, tmp_path) as project:
        project.clock = night_clock(project)
        yield project


@pytest.fixture
def reader(shop):
    with Reader(shop.settings) as reader:
        reader.read(thorough=True)
        yield reader


def troubles(reading):
    return {name: origin.trouble for name, origin in reading.origins.items() if origin.trouble}


def test_every_origin_is_read_once(shop, reader):
    assert stored(shop) == in_shop(shop)
    known = shop.value("SELECT min(customer_id) FROM orders")
    returning = shop.value("SELECT min(cookie) FROM views WHERE customer_id IS NULL")
    shop.sql(ORDER, known, 2, shop.clock + 1)
    shop.sql(VIEW, None, returning, 3, shop.clock + 2)
    shop.sql(VIEW, 7001, None, 4, shop.clock + 3)
    for _ in range(2):
        shop.sql(VIEW, None, "stranger", 5, shop.clock + 4)
    shop.sql(VIEW, known, "login", None, shop.clock + 5)
    shop.sql("SELECT ease.log_event('click', 6, visitor => 'stranger', at => to_timestamp(%s))", shop.clock + 6)

    reading = reader.read(thorough=False)
    assert (reading.new_rows, reading.newest) == (7, shop.clock + 6)
    assert set(reading.origins) == {"source", "events.view", "log_event"}
    assert not troubles(reading)
    assert shop.sql("SELECT item_id, kind FROM ease.today_events WHERE is_logged") == [(6, "click")]
    assert (stored(shop) - in_shop(shop)).total() == 1
    assert not in_shop(shop) - stored(shop)
    latest = events_in(reader.activity)[-6:]
    found = [(item, is_known) for _, _, item, is_known in latest]
    assert found == [("2", True), ("3", True), ("4", False), ("5", False), ("5", False), ("6", False)]
    assert len({person for _, person, _, _ in latest}) == 4


def test_an_idle_reading_takes_no_transaction_id(shop, reader):
    last_writers = "SELECT xmin::text, xmax::text FROM ease.today_state"
    before = shop.sql(last_writers)
    assert reader.read(thorough=False).new_rows == 0
    assert reader.read(thorough=True).new_rows == 0
    assert read_once(shop).new_rows == 0
    assert shop.sql(last_writers) == before


def test_a_row_that_commits_late_is_read_at_once(shop, reader):
    with shop.connect(autocommit=False) as slow, shop.connect(autocommit=False) as slower:
        slow.execute(VIEW, [1, None, 11, shop.clock + 1])
        slower.execute("SELECT")  # It has no transaction id yet.
        for hours in (1, 2, 3):
            shop.sql(VIEW, 2, None, 12, shop.clock + hours * HOUR)
            assert reader.read(thorough=False).new_rows == 1
        slow.commit()
        assert reader.read(thorough=False).new_rows == 1
        slower.execute(VIEW, [3, None, 13, shop.clock + 2])
        slower.commit()
        assert reader.read(thorough=False).new_rows == 1
    assert stored(shop) == in_shop(shop)


@pytest.mark.long
def test_a_row_that_is_written_minutes_late_is_found(shop, reader):
    shop.sql(VIEW, 2, None, 12, shop.clock + HOUR)
    for _ in range(3):
        reader.read(thorough=False)
    shop.sql(VIEW, 2, None, 13, shop.clock + HOUR - 600)
    wait_for(lambda: reader.read(thorough=False).new_rows, 120)
    assert stored(shop) == in_shop(shop)


def test_rows_from_before_the_night_count_for_everybody_only_if_it_had_them(shop):
    with Reader(shop.settings) as reader:
        reader.read(thorough=True)
        judged = events_in(reader.activity)
    assert len(judged) == in_shop(shop).total()

    browser = shop.value("SELECT min(cookie) FROM views WHERE customer_id IS NULL")
    unmet = """
        SELECT min(product_id) FROM orders
        WHERE product_id NOT IN (SELECT product_id FROM orders WHERE customer_id = 1)
          AND product_id NOT IN (SELECT product_id FROM views WHERE customer_id = 1 OR cookie = %s)
    """
    item = shop.value(unmet, browser)
    for age in (10, 3 * DAY):
        for user in (1, 7001):
            shop.sql(ORDER, user, item, shop.clock - age)
            shop.sql(VIEW, user, None, item, shop.clock - age)
        for visitor in (browser, "stranger"):
            shop.sql(VIEW, None, visitor, item, shop.clock - age)
    new_generation(shop)
    with Reader(shop.settings) as reader:
        assert reader.read(thorough=True).new_rows == 12
        assert events_in(reader.activity) == judged


def test_an_order_that_the_night_missed_leaves_its_buyers_list(shop):
    [late, paid] = shop.column("SELECT item_id FROM ease.recommend(1, 2)")
    with shop.connect(autocommit=False) as slow, Reader(shop.settings) as reader:
        slow.execute(ORDER, [1, late, shop.clock - HOUR])
        reader.read(thorough=True)
        slow.commit()
        assert reader.read(thorough=False).new_rows == 1
    shop.sql(ORDER, 1, paid, shop.clock - DAY)
    assert read_once(shop).new_rows == 1
    assert not {late, paid} & set(shop.column("SELECT item_id FROM ease.recommend(1)"))


def test_refused_rows_stay_out_but_for_what_their_own_person_has_had(shop, reader):
    shop.sql(ORDER, 1, 2, shop.clock + 1)
    shop.sql(MANY_VIEWS, shop.clock, 1, 10)
    shop.sql("UPDATE ease.today_state SET generation = generation + 1, refused_until = %s", shop.clock + 4)
    assert reader.read(thorough=True).new_rows == 7
    assert stored(shop) == in_shop(shop, after=shop.clock + 4) + Counter([(shop.clock + 1, 1, None, 2, "(seen)")])
    assert len(reader.activity) == 6


def test_rows_far_ahead_move_neither_the_cursor_nor_the_clock(shop, reader):
    shop.sql("INSERT INTO views SELECT 1, NULL, 2, now() + interval '5 hours' FROM generate_series(1, 5)")
    shop.sql(VIEW, 1, None, 3, shop.clock + 100 * DAY)
    reading = reader.read(thorough=True)
    assert (reading.new_rows, reading.newest) == (1, shop.clock)
    assert "[events.view] lie well ahead" in reading.origins["events.view"].advice
    assert "timezone" in reading.origins["events.view"].advice
    assert reader.activity.seconds[-1] == shop.clock

    shop.sql(VIEW, 1, None, 4, shop.clock + 1)
    assert reader.read(thorough=False).newest == shop.clock + 1


def test_a_faulty_origin_stops_no_other_and_comes_back(shop, reader):
    shop.sql(VIEW, 1, None, 2, shop.clock + 1)
    shop.sql(ORDER, 1, 3, shop.clock + 2)
    with shop.connect(autocommit=False) as locker:
        locker.execute("LOCK orders")
        reading = read_once(shop)
    assert reading.new_rows == 1
    assert "lock" in troubles(reading)["source"]

    shop.sql("ALTER TABLE views RENAME TO gone")
    reading = reader.read(thorough=True)
    assert reading.new_rows == 1
    assert list(troubles(reading)) == ["events.view"]

    shop.sql("ALTER TABLE gone RENAME TO views")
    others = "datname = current_database() AND pid <> pg_backend_pid()"
    shop.sql(f"SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE {others}")
    assert not troubles(reader.read(thorough=True))
    assert stored(shop) == in_shop(shop)


def test_a_hanging_origin_holds_up_no_other(shop):
    query = "SELECT * FROM views WHERE product_id < 1000 OR pg_sleep(1000) IS NULL"
    shop.configure(events={"view": {key: name for key, name in VIEWS.items() if key != "table"} | {"query": query}})
    with Reader(shop.settings) as reader:
        reader.read(thorough=True)
        shop.sql(VIEW, 1, None, 1000, shop.clock + 1)
        shop.sql(ORDER, 1, 3, shop.clock + 2)
        assert reader.read(thorough=False).new_rows == 1
    wait_for(lambda: not shop.sql("SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep'"))


def test_a_large_table_without_an_index_is_read_less_often(shop):
    shop.sql(MANY_VIEWS, shop.clock - 100 * DAY, 1, 150_000)
    with Reader(shop.settings) as reader:
        origins = reader.read(thorough=False).origins
        view = wait_for(lambda: (found := reader.read(thorough=False).origins["events.view"]).interval >= 60 and found)
        assert (origins["source"].advice, origins["source"].interval) == ("", 2)
        _, _, statement = view.advice.partition("Run: ")
        assert statement == "CREATE INDEX CONCURRENTLY ON public.views (viewed_at);"
        reader.read(thorough=True)
        shop.sql(VIEW, 1, None, 2, shop.clock + 1)
        assert reader.read(thorough=False).new_rows == 0
        assert statement in reading_lags(shop.settings)["events.view"].doubt
        status = shop.ease("status", status=4).stdout
        assert statement in status
        assert "No row waits" not in status

        shop.sql(statement)
        reading = reader.read(thorough=False)
        assert (reading.new_rows, reading.origins["events.view"].advice) == (1, "")


@pytest.mark.long
def test_the_advice_names_the_table_behind_a_view_of_partitions(shop):
    shop.sql("""
        CREATE TABLE "Page Hits" (who integer, what integer, "Hit At" timestamptz) PARTITION BY HASH (who);
        CREATE TABLE even PARTITION OF "Page Hits" FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE odd PARTITION OF "Page Hits" FOR VALUES WITH (MODULUS 2, REMAINDER 1);
        INSERT INTO "Page Hits" SELECT n, 1, to_timestamp(n) FROM generate_series(1, 400000) AS n;
        CREATE INDEX ON "Page Hits" (who, "Hit At");
        ANALYZE "Page Hits";
        CREATE VIEW hits AS SELECT who, what, "Hit At" AS at FROM "Page Hits" WHERE what >= 0
    """)
    shop.configure(events={"hit": {"table": "hits", "user": "who", "item": "what", "time": "at"}})
    _, _, statement = read_once(shop).origins["events.hit"].advice.partition("Run: ")
    assert statement == 'CREATE INDEX ON public."Page Hits" ("Hit At");'
    shop.sql(statement)
    assert read_once(shop).origins["events.hit"].advice == ""


def test_erased_people_are_not_stored_and_are_no_lag(shop, reader):
    shop.sql("INSERT INTO ease.erased_users VALUES (ease.user_digest(7001))")
    shop.sql("INSERT INTO ease.erased_visitors VALUES (ease.visitor_key('erased'))")
    shop.sql(VIEW, 1, "erased", 2, shop.clock + 1)
    shop.sql(VIEW, 1, "erased", None, shop.clock + 2)
    shop.sql(VIEW, None, "erased", 3, shop.clock + 3)
    shop.sql(VIEW, 7001, "theirs", 4, shop.clock + 4)
    assert reading_lags(shop.settings)["events.view"].oldest_unread == shop.clock + 1
    reader.read(thorough=False)
    assert stored(shop, after=shop.clock) == Counter([(shop.clock + 1, 1, None, 2, "view")])
    assert [lag.oldest_unread for lag in reading_lags(shop.settings).values()] == [None] * 3

    shop.sql(VIEW, 1, None, 5, shop.clock + 9)
    lag = reading_lags(shop.settings)["events.view"]
    assert lag.oldest_unread == shop.clock + 9
    assert 0 < lag.waited < DAY


def test_the_goals_rows_go_last(shop):
    shop.sql(ORDER, 1, 2, shop.clock + 1)
    shop.sql(MANY_VIEWS, shop.clock + 1, 1, 1000)
    orders = Counter(row for row in in_shop(shop, after=shop.clock - 2 * DAY).elements() if row[-1] == "")
    read_once(shop, limits=Limits(own_rows=300, all_rows=20))
    assert stored(shop) == in_shop(shop, after=shop.clock + 701) + orders


def test_worthless_kinds_and_shared_ids_are_stored_but_are_no_activity(shop):
    shop.sql("INSERT INTO ease.shared_users VALUES (ease.user_digest(7001))")
    shop.sql("INSERT INTO ease.shared_visitors VALUES (ease.visitor_key('till'))")
    shop.configure(events={"click": {"weight": 0}})
    shop.sql("SELECT ease.log_event('click', 1, user_id => 1, at => to_timestamp(%s))", shop.clock + 1)
    shop.sql(VIEW, None, "till", 2, shop.clock + 2)
    shop.sql(VIEW, 7001, "own", 3, shop.clock + 3)
    with Reader(shop.settings) as reader:
        reader.read(thorough=True)
        latest = [(person, item) for seconds, person, item, _ in events_in(reader.activity) if seconds > shop.clock]
    assert stored(shop, after=shop.clock).total() == 3
    assert latest == [(shop.value("SELECT ease.visitor_key('own')"), "3")]


def test_a_new_kind_brings_only_new_rows_and_a_retired_one_leaves(shop, reader):
    shop.sql(VIEW, 1, None, 2, shop.clock + 1)
    shop.configure(events={"look": VIEWS})
    read_once(shop)
    assert shop.column("SELECT item_id FROM ease.today_events WHERE kind = 'look'") == [2]

    shop.configure(events={"view": None, "look": None})
    read_once(shop)
    assert shop.column("SELECT DISTINCT kind FROM ease.today_events") == [""]
    assert shop.column("SELECT origin FROM ease.today_cursors ORDER BY 1") == ["log_event", "source"]


@pytest.mark.parametrize("limits", [Limits(), Limits(own_rows=150, all_rows=600)], ids=["roomy", "crowded"])
@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.long) for seed in range(1, 6))])
def test_any_walk_gives_what_one_reading_from_the_start_would(shop, limits, seed):
    random = np.random.default_rng(seed)
    # Rows that have made room come back only with a new generation, so nothing is deleted from a crowded table.
    steps = ["add", "add", "late", "restart", "other", "generation"] + ["delete", "change"] * (limits == Limits())
    clock = shop.clock
    reader = Reader(shop.settings, limits=limits)
    for step in random.choice(steps, 30):
        some_views = f"viewed_at > to_timestamp({shop.clock}) AND mod(product_id, 7) = {random.integers(7)}"
        if step == "add":
            shop.sql(MANY_VIEWS, clock, 7200, 30)
            shop.sql(MANY_VIEWS, clock, 7200, 5)
            shop.sql(ORDER, int(random.integers(300)), 2, clock + 1)
            clock += 30 * 7200
        elif step == "late":
            shop.sql(MANY_VIEWS, random.uniform(shop.clock, clock), 0, 3)
        elif step == "delete":
            shop.sql(f"DELETE FROM views WHERE ctid IN (SELECT ctid FROM views WHERE {some_views} LIMIT 9)")
        elif step == "change":
            shop.sql(f"UPDATE views SET product_id = product_id + 100 WHERE {some_views}")
        elif step == "restart":
            reader.close()
            reader = Reader(shop.settings, limits=limits)
        elif step == "other":
            read_once(shop, limits=limits)
        else:
            new_generation(shop)
        assert not troubles(reader.read(thorough=bool(random.integers(2))))
    with reader:
        newest = reader.read(thorough=True).newest
        walked = tables_and_activity(shop, reader)
    if limits == Limits():
        assert stored(shop, after=newest - REACH) == in_shop(shop, after=newest - REACH)
    assert walked[1], "There is a trend."
    assert walked == from_the_start(shop, limits=limits)


def test_two_readers_at_once_store_no_row_twice(shop):
    def keep_reading():
        with Reader(shop.settings) as reader:
            for _ in range(5):
                counts.append(reader.read(thorough=True).new_rows)

    counts = []
    threads = [threading.Thread(target=keep_reading) for _ in range(2)]
    for thread in threads:
        thread.start()
    for number in range(10):
        shop.sql(MANY_VIEWS, shop.clock + number, 0.1, 10)
    for thread in threads:
        thread.join()
    counts.append(read_once(shop).new_rows)
    assert len(counts) == 11
    assert sum(counts) == in_shop(shop).total()
    assert stored(shop) == in_shop(shop)


@pytest.mark.long
def test_a_reader_that_is_killed_between_its_transactions_is_taken_up(shop):
    shop.sql("CREATE INDEX ON views (viewed_at)")
    shop.sql(MANY_VIEWS, shop.clock - 5000, 0.1, 130_000)
    count = "SELECT count(*) FROM ease.today_events"
    for _ in range(3):
        before = shop.value(count)
        process = shop.start("events", command=[sys.executable, "-m", "ease_pipeline"])
        wait_for(lambda before=before: shop.value(count) > before)
        process.kill()
        process.communicate()
    assert shop.value(count) < 130_000
    with Reader(shop.settings) as reader:
        reader.read(thorough=True)
        resumed = tables_and_activity(shop, reader)
    assert resumed[0] == in_shop(shop)
    assert resumed == from_the_start(shop)


@pytest.mark.long
def test_the_tables_stay_level_without_autovacuum(shop):
    tables = shop.column("SELECT oid::regclass::text FROM pg_class WHERE relname LIKE 'today%' AND relkind = 'r'")
    for table in tables:
        shop.sql(f"ALTER TABLE {table} SET (autovacuum_enabled = off, toast.autovacuum_enabled = off)")
    shop.sql("CREATE INDEX ON views (viewed_at)")
    sizes = []
    items = []
    with Reader(shop.settings, limits=Limits(own_rows=10_000, all_rows=10_000)) as reader:
        for day in range(30):
            for hour in range(0, 24, 2):
                start = shop.clock + day * DAY + hour * HOUR
                shop.sql(MANY_VIEWS, start, 20, 300)
                shop.sql(
                    "UPDATE views SET product_id = product_id + %s WHERE viewed_at > to_timestamp(%s)", 40 * day, start
                )
                reader.read(thorough=False)
            sizes.append(sum(shop.value("SELECT pg_total_relation_size(%s)", table) for table in tables))
            items.append(len(reader.activity.items))
    assert sizes[-1] < 1.15 * sizes[9]
    assert max(items) < 500


@pytest.mark.long
def test_a_reader_that_hangs_is_replaced(shop, monkeypatch):
    monkeypatch.setattr(reader_process, "LAG_LOOK_SECONDS", 1)
    with reader_process.reading_events(shop.folder / "ease.toml", shop.settings):
        wait_for(lambda: shop.sql("SELECT FROM ease.today_trend"), 60)
        [hung] = [child for child in psutil.Process().children() if "--child" in child.cmdline()]
        hung.suspend()
        shop.sql("UPDATE ease.today_cursors SET written_at = now() - interval '1 hour'")
        shop.sql(ORDER, 1, 2, shop.clock + 1)
        wait_for(lambda: stored(shop, after=shop.clock), 60)
        assert not hung.is_running()
