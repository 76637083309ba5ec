"""Stock that drains, comes back, or is forced."""

import pytest

from tests.support.project import outcomes
from tests.support.stock import faults, open_stock

REFILL = "TRUNCATE stock; INSERT INTO stock SELECT id FROM every_item"


def test_many_small_steps_count_as_one_and_the_repair_passes(shop):
    open_stock(shop).run()
    shop.sql("DELETE FROM stock WHERE id % 8 = 0")
    shop.ease("rules")
    shop.sql("DELETE FROM stock WHERE id % 8 = 1")
    shop.ease("rules")
    shop.sql("DELETE FROM stock WHERE id % 8 = 2")
    assert "within a day" in shop.ease("rules", status=3).stderr
    shop.sql(REFILL)
    assert shop.json("rules")["offered"] == 28
    assert shop.run()["status"] == "unchanged"


@pytest.mark.long
def test_a_small_shop_cannot_lose_its_range_either(shop):
    open_stock(shop).sql("DELETE FROM orders WHERE customer_id > 90")
    shop.run()
    shop.sql("DELETE FROM stock WHERE id > 3")
    assert outcomes(shop.json("rules", status=3))["rule_effect"] == "failed"


def test_force_accepts_no_refusal_that_nobody_has_seen(shop):
    open_stock(shop).sql("INSERT INTO bans SELECT generate_series(1, 100), 1; CREATE TABLE earlier AS TABLE bans")
    shop.run()
    shop.sql("DELETE FROM stock WHERE id % 2 = 0")
    shop.ease("rules", status=3)
    shop.sql("TRUNCATE bans")
    assert outcomes(shop.json("rules", "--force", status=3))["lost_bans"] == "failed"
    assert faults(shop, bans="TABLE earlier") == []


def test_rank_items_drops_what_is_sold_out_or_banned(shop):
    open_stock(shop).sql("INSERT INTO stock VALUES (500); INSERT INTO products VALUES (500, 1)")
    shop.run()
    shop.sql("DELETE FROM stock WHERE id = 2; INSERT INTO bans VALUES (1, 3)")
    shop.ease("rules")
    assert sorted(shop.column("SELECT item_id FROM ease.rank_items(1, '{1, 2, 3, 4, 500, 999}')")) == [1, 4, 500]


def test_an_item_that_was_sold_out_in_the_night_is_back_at_once(shop):
    open_stock(shop).run()
    [favourite] = shop.column("SELECT item_id FROM ease.recommend(1, 1)")
    [had] = shop.column("SELECT item_id FROM ease.recommend_again(1, 1)")
    shop.sql("DELETE FROM stock WHERE id IN (%s, %s)", favourite, had)
    shop.run(force=True)
    shop.sql(REFILL)
    shop.ease("rules")
    assert favourite in shop.column(f"SELECT item_id FROM ease.recommend_now(1, among => '{{{favourite}, 100, 101}}')")
    assert had in shop.column("SELECT item_id FROM ease.recommend_again(1, 100)")


@pytest.mark.parametrize("source", [{"positive": "paid > 0"}, {"revenue": "paid"}])
def test_a_night_with_only_a_return_takes_its_item_out_of_recommend_again(shop, source):
    shop.sql("ALTER TABLE orders ADD paid integer DEFAULT 10")
    shop.configure(source=source)
    shop.run()
    [had] = shop.column("SELECT item_id FROM ease.recommend_again(1, 1)")
    shop.sql("INSERT INTO orders VALUES (1, %s, now(), -10)", had)
    assert shop.run()["status"] == "published"
    assert had not in shop.column("SELECT item_id FROM ease.recommend_again(1, 100)")


@pytest.mark.long
def test_a_forced_withdrawal_can_be_taken_back(shop):
    open_stock(shop).run()
    shop.sql("DELETE FROM stock WHERE id % 2 = 0")
    shop.ease("rules", "--force")
    shop.sql(REFILL)
    assert shop.json("rules")["offered"] == 56


@pytest.mark.long
def test_bans_add_up_and_wrong_ones_make_up_for_none(shop):
    open_stock(shop).run()
    shop.sql("CREATE TABLE was AS TABLE ease.recommendations")
    for step, status in enumerate([0, 0, 3]):
        shop.sql(f"INSERT INTO bans SELECT user_id, item_id FROM was WHERE user_id % 8 = {step}")
        shop.ease("rules", status=status)
    shop.ease("rules", "--force")
    shop.configure(publish={"exclude": "SELECT who + 1000, what FROM bans"})
    assert outcomes(shop.json("rules", status=3))["lost_bans"] == "failed"
