"""Rows that a night's verdict or a person has refused do not come back as today's events."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from ease_pipeline.core.durations import DAY
from ease_pipeline.data.activity import REACH
from ease_pipeline.models.ease import planner
from ease_pipeline.publishing import today_state
from tests.support.project import ADJUSTED, ANY_NEW_ROWS, wait_for
from tests.support.trackers import Tracked, midnight, views_of

NEW_ORDERS = """
    INSERT INTO orders
    SELECT n, 1 + (n * 7 + %s) %% 112, (SELECT max(created_at) FROM orders) + n * interval '1 second'
    FROM generate_series(1, 20) AS n
"""
WAITING_WITHOUT_LIMIT = "SELECT FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND query ~ 'SET generation'"


@pytest.fixture
def shop(shop):
    shop.configure(gate=ANY_NEW_ROWS)
    return shop


def newest(shop):
    return shop.value("SELECT date_part('epoch', max(created_at)) FROM orders")


def add_orders(shop):
    """Return the time of the last."""
    shop.sql(NEW_ORDERS, shop.value("SELECT count(*) FROM orders"))
    return newest(shop)


def spoil(shop):
    """Add some orders, and lose half of the old ones. Return the time of the last."""
    last = add_orders(shop)
    shop.sql("DELETE FROM orders WHERE customer_id % 2 = 0 AND customer_id > 20")
    return last


def state(shop):
    return shop.sql("TABLE ease.today_state")


def assert_refused_until(shop, until):
    """Such rows are at most seen, both straight after the verdict and after a reading. All later ones count."""
    unrefused = "SELECT FROM ease.today_events WHERE seconds <= %s AND kind <> '(seen)'"
    assert shop.value("SELECT refused_until FROM ease.today_state") == until
    assert not shop.sql("SELECT FROM ease.today_trend UNION ALL SELECT FROM ease.today_pairs")
    assert not shop.sql(unrefused, until)
    shop.ease("events")
    counted = "SELECT count(*) FROM orders WHERE date_part('epoch', created_at) > %s"
    since = until or newest(shop) - DAY
    of_goal = "SELECT count(*) FROM ease.today_events WHERE seconds > %s AND kind = ''"
    assert shop.value(of_goal, since) == shop.value(counted, since)
    assert not shop.sql(unrefused, until)


def test_rejections_rollbacks_holds_and_promotions(shop):
    shop.configure(model=ADJUSTED)
    shop.run()
    assert_refused_until(shop, None)
    assert shop.sql("TABLE ease.today_trend")

    shop.sql("CREATE TABLE good AS TABLE orders")
    first = "SELECT item_id FROM ease.recommend(1, 1)"
    bought = shop.value(first)
    shop.sql("INSERT INTO orders VALUES (1, %s, to_timestamp(%s))", bought, newest(shop) + 1)
    bad = spoil(shop)
    shop.ease("events")
    before = state(shop)
    assert shop.run(dry_run=True)["status"] == "rejected"
    assert state(shop) == before
    assert shop.run()["status"] == "rejected"
    assert shop.value(first) != bought
    add_orders(shop)
    assert_refused_until(shop, bad)
    assert shop.value(first) != bought
    assert (
        f"version {shop.registry.last_attempt.version}, which read them, was rejected" in shop.json("events")["detail"]
    )
    shop.promote(1)  # That accepts nothing.
    assert_refused_until(shop, bad)

    shop.sql("TRUNCATE orders; INSERT INTO orders TABLE good")
    assert shop.run()["status"] == "unchanged"
    assert_refused_until(shop, None)

    undone = add_orders(shop)
    published = shop.run()["version"]
    shop.ease("events")
    shop.rollback(hold=True)
    assert_refused_until(shop, undone)
    assert shop.run()["status"] == "unchanged"
    assert_refused_until(shop, undone)

    held = add_orders(shop)
    later = shop.run()["version"]
    assert_refused_until(shop, held)
    shop.promote(published)  # The later night has read more.
    assert_refused_until(shop, held)
    shop.promote(later)
    assert_refused_until(shop, None)


@pytest.mark.long
def test_a_repeated_rejection_a_refresh_a_variant_and_a_version_without_lists(shop, monkeypatch):
    shop.configure(variants={"other": {"model": {"regularization": 10}}})
    shop.run()
    shop.sql("CREATE TABLE good AS TABLE orders")
    bad = spoil(shop)
    rejected = shop.run()["version"]
    shop.sql("UPDATE ease.today_state SET refused_until = NULL, refused_version = NULL")
    shop.ease("events")
    assert shop.run()["version"] == rejected
    assert_refused_until(shop, bad)

    shop.configure(publish={"k": 7})
    assert shop.flow("refresh")["status"] == "published"
    assert_refused_until(shop, bad)
    shop.rollback()
    assert_refused_until(shop, bad)
    before = state(shop)
    shop.promote(shop.registry.variants_live["other"])
    assert state(shop) == before

    fit = planner.fit

    def spoilt(*arguments):
        model, *rest = fit(*arguments)
        model.by_column[3, 4] = float("nan")
        return model, *rest

    monkeypatch.setattr(planner, "fit", spoilt)
    shop.sql("TRUNCATE orders; INSERT INTO orders TABLE good")
    add_orders(shop)
    worse = add_orders(shop)
    assert shop.run()["status"] == "rejected"
    assert not shop.registry.last_attempt.has_lists
    assert_refused_until(shop, worse)


@pytest.mark.long
@pytest.mark.parametrize("is_dry_run", [False, True])
def test_a_refused_day_of_a_kind_stays_out_until_it_is_mended(project, is_dry_run):
    shop = Tracked(project)
    shop.configure(gate={"warn_only": None})
    shop.run()
    day = shop.days
    shop.add_day(views=views_of(day).assign(item=7))
    shop.sql("DELETE FROM orders WHERE created_at > %s", midnight(day + 0.97))  # The newest rows are refused ones.
    shop.ease("events")
    version = shop.run(dry_run=is_dry_run)["version"]
    shop.promote(version)
    last_view = shop.value("SELECT date_part('epoch', max(viewed_at)) FROM views")
    read_until = max(last_view, newest(shop))
    shop.sql("INSERT INTO orders VALUES (1, 1, to_timestamp(%s))", read_until + 1)  # The rest of the day counts.
    assert_refused_until(shop, read_until)
    assert "refused that day" in shop.json("events")["detail"]

    shop.sql("DELETE FROM views WHERE viewed_at >= %s", midnight(day))
    shop.insert("views", views_of(day))
    assert shop.run()["status"] == "published"
    assert shop.value("SELECT refused_until FROM ease.today_state") is None


@pytest.mark.long
def test_rows_that_no_reader_looks_after_go_with_the_nights(shop):
    shop.sql("ALTER TABLE orders ALTER customer_id TYPE text")
    shop.run()
    shop.ease("events")
    add_orders(shop)
    shop.sql("UPDATE ease.today_events SET seconds = seconds - %s", REACH)
    assert shop.run()["status"] == "published"
    assert not shop.sql("TABLE ease.today_events")

    shop.ease("events")
    shop.sql("UPDATE ease.today_cursors SET written_at = now() - interval '3 days'")
    assert shop.run()["status"] == "unchanged"
    assert not shop.sql("TABLE ease.today_events")

    shop.ease("events")
    assert shop.sql("TABLE ease.today_events")
    shop.sql("""CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
                ALTER TABLE orders ALTER customer_id TYPE text COLLATE caseless""")
    shop.flow("refresh")
    assert not shop.sql("TABLE ease.today_events")


@pytest.mark.long
def test_a_reader_that_hangs_holds_up_no_switch_and_a_persons_session_is_left_alone(shop, monkeypatch):
    monkeypatch.setattr(today_state, "PATIENCE_MILLISECONDS", 50)
    shop.run()
    reader = shop.connect(autocommit=False, application_name="ease-pipeline")
    reader.execute("SELECT FROM ease.today_state FOR UPDATE")
    shop.promote(1)
    with pytest.raises(psycopg.OperationalError):
        reader.execute("SELECT")

    with ThreadPoolExecutor(1) as thread, shop.connect(autocommit=False) as person:
        person.execute("SELECT FROM ease.today_state FOR UPDATE")
        promoting = thread.submit(shop.promote, 1)
        wait_for(lambda: shop.sql(WAITING_WITHOUT_LIMIT), 60)
        person.commit()
        assert promoting.result()["version"] == 1
