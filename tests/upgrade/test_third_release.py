"""What only the third release could store: a log, credit, experiments, and grants on log_shown."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from ease_pipeline.gate.checks import CHECKS
from ease_pipeline.postgres.address import Addresses
from ease_pipeline.postgres.database import Database
from ease_pipeline.postgres.definitions import IdTypes
from ease_pipeline.postgres.migrations import replay_migrations
from ease_pipeline.postgres.revisions import REVISIONS
from tests.support.money import ARMS, PRICE, SHOWN, buy, credit, live, mail, noon, results, with_revenue
from tests.support.placements import experiment
from tests.support.privileges import open_by_default, rights_of
from tests.support.project import wait_for

pytestmark = pytest.mark.parametrize("release", ["47730ac"], indirect=True)


def for_the_release(shop, **experiments):
    """Its gate only warns, in the checks that it has."""
    later = ("new_user_push", "lost_words")
    with_revenue(shop, **experiments).configure(gate={"warn_only": [name for name in CHECKS if name not in later]})
    return shop


def write_results(release, shop, days_ago):
    """A finished experiment that `live` won, with one refund."""
    keys = experiment(ARMS, starts=-days_ago - 1, ends=10 - days_ago)
    del keys["backdated"]
    for_the_release(shop, a=keys).configure(schedule={"timezone": "Pacific/Auckland"})
    release.json(shop, "run")
    mail(shop, noon(days_ago))
    buy(shop, f"{noon(days_ago)} + n * interval '1 minute'")
    shop.sql(f"INSERT INTO orders VALUES (5, {SHOWN}, {noon(days_ago - 3)}, -50)")
    release.json(shop, "run")
    return results(shop)


def test_results_that_the_source_no_longer_has_stay_whole(release, shop):
    written = write_results(release, shop, days_ago=100)
    shop.ease("upgrade")
    assert results(shop) == written
    shop.sql(f"DELETE FROM orders WHERE created_at < {noon(80)}")
    assert "not applied" not in shop.run()["detail"]
    assert results(shop) == written
    taken, revenue = credit(shop)
    shop.ease("forget", 5)
    shop.ease("impact")
    assert credit(shop) == (taken - 1, revenue - (PRICE - 50))


def test_the_others_are_worked_out_again_and_go_on(release, shop):
    days, _ = write_results(release, shop, days_ago=30)
    plain_mean = live(shop).plain_mean
    shop.sql("UPDATE orders SET customer_id = customer_id + 300 WHERE customer_id BETWEEN 10 AND 30")
    shop.configure(experiments={"a": shop.sections["experiments"]["a"] | {"backdated": True}})
    shop.configure(schedule={"timezone": "Asia/Tokyo"})
    shop.ease("impact")
    assert results(shop)[0] == days
    assert live(shop).verdict == "better"
    assert "is backdated" in live(shop).summary
    assert live(shop).plain_mean == pytest.approx(plain_mean, rel=0.01)


@pytest.mark.long
def test_wrong_figures_are_mended_once_the_zone_is_known(release, shop):
    write_results(release, shop, days_ago=100)
    taken, revenue = credit(shop)
    shop.sql(f"INSERT INTO orders VALUES (10, NULL, {noon(95)}, -{PRICE})")
    shop.sql("ALTER TABLE orders ALTER created_at TYPE timestamp USING created_at AT TIME ZONE 'America/Denver'")
    release.json(shop, "run")
    wrong = results(shop)
    assert credit(shop)[0] < 0.5 * int(taken)
    assert "without a zone" in shop.run()["detail"]
    assert results(shop) == wrong
    shop.configure(source={"timezone": "America/Denver"})
    shop.run()
    assert credit(shop) == (taken, revenue - PRICE)


@pytest.mark.parametrize("has_own_view", [False, True])
def test_log_shown_gains_a_result_and_keeps_its_grants(release, shop, role, has_own_view):
    release.json(for_the_release(shop), "run")
    shop.sql(f'GRANT USAGE ON SCHEMA ease TO "{role}"')
    shop.sql(f'GRANT EXECUTE ON FUNCTION ease.log_shown TO "{role}" WITH GRANT OPTION')
    if has_own_view:
        shop.sql(f"""CREATE VIEW sending AS SELECT 1 FROM ease.log_shown('home', 1, '{{7}}');
                     GRANT SELECT ON sending TO "{role}" """)
    shop.sql(f'CREATE ROLE "{role} too" LOGIN; GRANT USAGE ON SCHEMA ease TO "{role} too"')
    open_by_default(shop, f"{role} too")
    shop.ease("upgrade")

    assert shop.sql("SELECT ease.log_shown('home', 1, '{7}')", user=role) == [(True,)]
    assert shop.value("SELECT has_function_privilege(%s, 'ease.log_shown'::regproc, 'EXECUTE WITH GRANT OPTION')", role)
    assert not [name for name, _ in rights_of(shop, f"{role} too") if name.startswith(("log_shown", "ledger"))]
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        shop.sql("SELECT ease.log_shown('home', 1, '{7}')", user=f"{role} too")
    if has_own_view:
        shop.sql("TABLE sending", user=role)
    assert shop.value("SELECT count(*) FROM ease.showings") == (2 if has_own_view else 1)
    assert shop.value("SELECT to_regproc('ease.log_shown_void') IS NOT NULL") == has_own_view


def test_a_mailing_that_is_under_way_goes_on_logging_through_the_upgrade(release, shop):
    release.json(for_the_release(shop), "run")
    # The statement is planned with the old function, and then waits before its first call.
    mailing = """SELECT count(ease.log_shown('home', n, '{7}'))
                 FROM generate_series(1, 3) AS n, pg_advisory_xact_lock(7)"""
    is_waiting = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND objid = 7 AND NOT granted"
    with ThreadPoolExecutor(1) as pool, shop.connect() as holder:
        holder.execute("SELECT pg_advisory_lock(7)")
        sent = pool.submit(shop.value, mailing)
        wait_for(lambda: shop.value(is_waiting))
        database = Database(Addresses.from_environment(shop.folder).ours, "ease")
        with database.transaction() as transaction:
            replay_migrations(transaction, REVISIONS[-1], IdTypes(user_type="bigint", item_type="bigint"))
        holder.execute("SELECT pg_advisory_unlock(7)")
        assert sent.result() == 3
    assert shop.value("SELECT ease.log_shown('home', 4, '{7}', visitor => 'laptop')")
    assert shop.column("SELECT visitor FROM ease.showings ORDER BY user_id") == [None, None, None, "laptop"]


@pytest.mark.long
def test_views_that_had_a_weight_leave_only_the_credit_that_can_still_be_corrected(release, shop):
    for_the_release(shop).sql("ALTER TABLE orders ADD kind text DEFAULT 'purchase'")
    shop.configure(source={"event": "kind", "weights": {"view": 1, "purchase": 5}})
    release.json(shop, "run")
    for days_ago in (100, 10):
        mail(shop, noon(days_ago))
        shop.sql(f"""INSERT INTO orders
                     SELECT n, {SHOWN}, {noon(days_ago)} + n * interval '1 minute', 0, 'view'
                     FROM generate_series(1, 600) AS n
                     UNION ALL
                     SELECT n, {SHOWN}, {noon(days_ago - 1)}, 10, 'purchase' FROM generate_series(1, 20) AS n""")
    release.json(shop, "run")
    taken = "SELECT items_taken FROM ease.placement_results ORDER BY day"
    assert shop.column(taken) == [620, 620]
    shop.run()
    assert shop.column(taken) == [620, 20]


@pytest.mark.long
def test_the_rows_of_its_rejected_and_rolled_back_versions_stay_out_of_todays_events(release, shop):
    release.json(shop, "run")
    shop.add_orders()
    release.json(shop, "run")
    shop.sql("DELETE FROM orders WHERE customer_id % 2 = 0")
    bad = shop.value("SELECT date_part('epoch', max(created_at)) FROM orders")
    release.json(shop, "run", status=3)

    def refused_until():
        shop.ease("events")
        return shop.value("SELECT refused_until FROM ease.today_state")

    assert refused_until() >= bad
    shop.promote(3)
    assert refused_until() is None
    shop.rollback()
    assert refused_until() >= bad
    assert shop.flow("refresh")["live_version"] >= 2
    assert refused_until() >= bad
