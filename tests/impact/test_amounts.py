"""Each refund finds its purchase, and amounts have one currency."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ease_pipeline.impact.refunds import NO_PURCHASE, settle
from tests.support.money import PRICE, SHOWN, credit, live, noon, results, run_mailing
from tests.support.project import matrix

CASES = Path(__file__).with_name("cases")
MUG = 0
TEA = 1
REFUND = 2
NONE = -1
NO_BASKET = 0
# Each has rows of (item, day, revenue) and perhaps a basket, and then what is refunded of each purchase.
REFUNDS = {
    "the same amount": ([(MUG, 1, 50), (MUG, 5, 200), (MUG, 6, -50)], [50, 0]),
    "an old purchase that is larger": ([(MUG, 1, 900), (MUG, 5, 200), (MUG, 6, -700)], [700, 0]),
    "one that we do not know": ([(MUG, 5, 200), (MUG, 6, -900)], [0]),
    "one that is too old to count": ([(MUG, -90, 200), (MUG, 5, 300), (MUG, 6, -200)], [0, 0]),
    "a part of the latest": ([(MUG, 1, 900), (MUG, 5, 200), (MUG, 6, -30)], [0, 30]),
    "with postage": ([(MUG, 5, 200), (MUG, 6, -205)], [200]),
    "two purchases at once": ([(MUG, 1, 100), (MUG, 2, 100), (MUG, 6, -200)], [100, 100]),
    "twice": ([(MUG, 1, 100), (MUG, 2, -100), (MUG, 3, -100)], [100]),
    "another product": ([(TEA, 1, 100), (MUG, 2, -100)], [0]),
    "before the purchase": ([(MUG, 1, -100), (MUG, 2, 100)], [0]),
    "an id of its own": ([(MUG, 1, 70), (TEA, 2, 100), (REFUND, 3, -70)], [70, 0]),
    "a whole order, under no id": ([(MUG, 1, 70), (TEA, 1, 30), (TEA, 2, 400), (NONE, 3, -100)], [70, 30, 0]),
    "a discount on an order": ([(MUG, 1, 75), (TEA, 1, 25), (REFUND, 1, -20)], [15, 5]),
    "its order's number": ([(MUG, 1, 100, 7), (MUG, 2, 100, 8), (NONE, 3, -100, 7)], [100, 0]),
}


@pytest.mark.parametrize("case", REFUNDS)
def test_what_a_refund_takes_back(case):
    lines, refunded = REFUNDS[case]
    padded = [line if len(line) == 4 else (*line, NO_BASKET) for line in lines]
    rows = pd.DataFrame(padded, columns=["item", "at", "revenue", "basket"])
    rows = rows.assign(user=0, counted_user=0, revenue=rows.revenue.astype(float), purchase_at=NO_PURCHASE)
    found = settle(rows, is_product=np.array([True, True, False, False]), deadline=45, closed_until=-99)
    assert found.refunded[rows.revenue > 0] == pytest.approx(refunded)


@pytest.mark.parametrize("item", matrix([SHOWN, 9999, "NULL"], cut=["NULL"]))
def test_an_arm_whose_purchases_were_all_refunded_does_not_win(shop, item):
    run_mailing(shop, days_ago=20)
    shop.sql(f"""INSERT INTO orders SELECT customer_id, {item}, {noon(3)}, -paid FROM orders
                 WHERE product_id = {SHOWN} AND ease.arm('a', customer_id) = 'live'""")
    shop.run()
    assert live(shop).verdict == "worse"
    assert live(shop, "rows").verdict == "better"
    assert shop.value("SELECT revenue FROM ease.placement_results WHERE arm = 'live'") == 0


def test_the_refund_of_an_old_purchase_stays_with_it_after_a_purge(shop):
    before = credit(run_mailing(shop, days_ago=20))
    shop.sql(f"""INSERT INTO orders VALUES (5, {SHOWN}, {noon(200)}, 900), (5, {SHOWN}, {noon(3)}, -900),
                                           (10, {SHOWN}, {noon(200)}, 150), (10, {SHOWN}, {noon(3)}, -150)""")
    shop.run()
    shop.sql(f"""DELETE FROM orders WHERE created_at < {noon(90)};
                 INSERT INTO orders VALUES (5, 1, {noon(1)}, 10), (10, 1, {noon(1)}, 10)""")
    shop.run()
    assert credit(shop) == before


def test_revenue_in_two_currencies_waits_until_it_is_converted(shop):
    run_mailing(shop, days_ago=20)
    before = results(shop)
    _, revenue = credit(shop)
    shop.sql("ALTER TABLE orders ADD currency_code text DEFAULT 'EUR'")
    shop.sql("UPDATE orders SET currency_code = 'eur ' WHERE customer_id = 1")
    assert "currency" not in shop.run()["detail"]
    shop.sql(f"INSERT INTO orders VALUES (4, {SHOWN}, {noon(19)}, 160 * {PRICE}, 'JPY')")
    assert "several values of currency_code, such as 'EUR' and 'JPY'" in shop.run()["detail"]
    assert results(shop) == before

    converted = "SELECT *, paid / CASE currency_code WHEN 'JPY' THEN 160 ELSE 1 END AS euros FROM orders"
    shop.configure(source={"table": None, "query": converted, "revenue": "euros", "one_currency": True})
    assert "currency" not in shop.run()["detail"]
    assert credit(shop)[1] == revenue + PRICE


def test_init_adds_no_yen_to_euros(database):
    database.sql((CASES / "currencies.sql").read_text())
    assert "revenue" not in database.json("init", "--yes")["source"]
    assert "currency is one of EUR (1," in database.config.read_text()
    database.sql("UPDATE orders SET currency = 'EUR'; UPDATE line_items SET product_id = NULL WHERE id < 9")
    source = database.json("init", "--yes", "--force")["source"]
    assert "currency" in source["query"]
    assert source["revenue"] == "revenue"
    assert source.get("where") is None


@pytest.mark.long
def test_a_refund_stays_with_its_purchase_after_a_merge_or_a_deletion(shop):
    taken, revenue = credit(run_mailing(shop, days_ago=20))
    rows = [(5, SHOWN, 3, -200), (5000, SHOWN, 10, 200), (10, 777, 30, 150)]
    for user, item, days_ago, paid in rows:
        shop.sql(f"INSERT INTO orders VALUES ({user}, {item}, {noon(days_ago)}, {paid})")
    shop.run()
    shop.sql("UPDATE orders SET customer_id = 5 WHERE customer_id = 5000")
    shop.sql("UPDATE orders SET product_id = NULL WHERE product_id = 777")
    shop.sql(f"INSERT INTO orders VALUES (10, NULL, {noon(3)}, -150)")
    shop.run()
    assert credit(shop) == (taken, revenue - 200)
