"""Rows that leave the source at its old end keep their figures, and all others were cancelled."""

import numpy as np
import pytest

from ease_pipeline.core.durations import DAY
from ease_pipeline.impact.purges import OldEnd
from tests.support.money import ARMS, PRICE, SHOWN, buy, credit, live, mail, noon, results, run_mailing, with_revenue
from tests.support.placements import experiment


def purged_until(nights):
    """The time up to which rows count as purged after those nights, each of which has the times of the source's rows.

    The ledger holds the rows of the year's last 50 days.
    """
    until = 0.0
    most = {}
    counted = np.empty(0)
    for times in nights:
        days, counts = np.unique(times // DAY, return_counts=True)
        rows_by_day = dict(zip(days.astype(int).tolist(), counts.tolist(), strict=True))
        old_end = OldEnd.find(until, rows_by_day, most)
        until = old_end.after(np.setdiff1d(counted, times), times)
        most = old_end.most.to_dict()
        counted = np.union1d(counted, times[times > 315 * DAY])
    return until


@pytest.mark.parametrize("spared", [0, 0.05, 0.15])
@pytest.mark.parametrize("rows_a_day", [30, 3000])
def test_a_nightly_purge_is_followed_though_it_spares_some(spared, rows_a_day):
    times = np.linspace(DAY, 365 * DAY, 364 * rows_a_day)
    is_spared = np.diff(np.floor(np.arange(len(times) + 1) * spared)) > 0
    cuts = np.arange(310.5, 340) * DAY
    nights = [times, *(times[(times > cut) | is_spared] for cut in cuts)]
    assert purged_until(nights) == pytest.approx(cuts[-1], abs=2 * DAY / rows_a_day)


@pytest.mark.parametrize("cancelled", [1, 2000])
def test_orders_after_a_quiet_month_can_be_cancelled(cancelled):
    year = np.linspace(DAY, 300 * DAY, 4000)
    mailing = np.linspace(340 * DAY, 341 * DAY, 2000)
    assert purged_until([np.append(year, mailing), np.append(year, mailing[cancelled:])]) == 0


def test_another_zone_moves_rows_and_doubles_none(shop):
    shop.sql(f"DELETE FROM orders WHERE created_at BETWEEN {noon(36)} AND {noon(20)}")
    shop.sql("ALTER TABLE orders ALTER created_at TYPE date")
    shop.configure(source={"timezone": "UTC"})
    before = credit(run_mailing(shop, days_ago=20))
    shop.configure(source={"timezone": "America/New_York"})
    shop.run()
    assert credit(shop) == before


@pytest.fixture
def purged(shop):
    """The purchases that its running experiment has counted are no longer in the source."""
    run_mailing(shop, days_ago=30)
    shop.sql(f"DELETE FROM orders WHERE created_at < {noon(25)}")
    shop.run()
    return shop


def earn(shop, expression):
    """Makes that SQL expression each order's revenue, and counts again."""
    query = f"SELECT customer_id, product_id, created_at, {expression} AS paid FROM orders"
    shop.configure(source={"table": None, "query": query})
    shop.ease("impact")


def test_purged_rows_follow_an_edit_of_the_unit(purged):
    before = results(purged)
    taken, revenue = credit(purged)
    lift = live(purged).lift
    earn(purged, "paid + 0")
    assert results(purged) == before
    earn(purged, "paid / 100")
    assert credit(purged) == (taken, pytest.approx(revenue / 100))
    assert live(purged).lift == pytest.approx(lift)


@pytest.mark.long
def test_they_stay_as_they_were_after_an_edit_that_is_no_unit(purged):
    before = credit(purged)
    earn(purged, "paid + product_id")
    assert credit(purged) == before
    assert "the rows that had left it count as they did before" in live(purged).summary


@pytest.mark.long
def test_showings_from_before_the_source_get_no_credit_of_zero(shop):
    shop.configure(source={"window": "30d"})
    with_revenue(shop, a=experiment(ARMS, starts=-60, ends=-50)).run()
    mail(shop, noon(60))
    buy(shop, noon(59))
    assert "a source that goes back as far" in shop.ease("impact").stdout
    assert credit(shop) == (None, None)
    assert "left the source uncounted" in live(shop).summary


@pytest.mark.long
def test_append_sees_old_rows_that_earned(shop):
    shop.configure(source={"sync": "append"})
    shop.sql(f"INSERT INTO orders VALUES (NULL, 3, {noon(30)})")
    before = results(run_mailing(shop, days_ago=30, ends=-20))
    shop.sql("UPDATE orders SET customer_id = customer_id + 1000 WHERE customer_id <= 40")
    shop.run()
    shop.sql(f"UPDATE orders SET product_id = NULL WHERE product_id = {SHOWN}")
    shop.run()
    assert results(shop) == before
    taken, revenue = credit(shop)
    shop.sql("DELETE FROM orders WHERE product_id IS NULL AND customer_id = 45")
    shop.run()
    assert credit(shop) == (taken - 1, revenue - PRICE)
