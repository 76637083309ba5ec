"""A rollback lasts until its cause is mended, or somebody promotes."""

import shutil

import pytest

from tests.support.project import ANY_NEW_ROWS, matrix, outcomes
from tests.support.stock import open_stock

GOOD_DAY = """
    INSERT INTO orders SELECT n, 1 + (n * 7 + {day}) % 112, (SELECT max(created_at) FROM orders) + interval '1 hour'
    FROM generate_series({day} * 40, {day} * 40 + 39) AS n
"""
THREE = "WHERE customer_id > 597"
# What went wrong beside a good day's rows, and how it is mended.
FAULTS = {
    "bots": (
        "INSERT INTO orders SELECT n, 9, now() FROM generate_series(900, 905) AS n",
        "DELETE FROM orders WHERE customer_id >= 900",
    ),
    "wrong items": (
        "INSERT INTO orders SELECT n, 500, now() FROM generate_series(1, 6) AS n",
        "UPDATE orders SET product_id = 50 WHERE product_id = 500",
    ),
    "lost rows": (
        f"CREATE TABLE was AS SELECT * FROM orders {THREE}; DELETE FROM orders {THREE}",
        "INSERT INTO orders TABLE was",
    ),
    "times": (
        f"CREATE TABLE was AS SELECT * FROM orders {THREE}; UPDATE orders SET created_at = now() {THREE}",
        f"DELETE FROM orders {THREE}; INSERT INTO orders TABLE was",
    ),
}


@pytest.fixture
def shop(shop):
    shop.configure(gate=ANY_NEW_ROWS)
    return shop


def night(shop, day):
    shop.sql(GOOD_DAY.format(day=day))
    return shop.run()


def rolled_back(shop, fault="bots", **options):
    shop.run()
    shop.sql(FAULTS[fault][0])
    assert night(shop, 1)["status"] == "published"
    shop.rollback(**options)
    return shop


def stands(result):
    """Whether the rollback kept that night from being published."""
    return result["status"] == "rejected" and outcomes(result)["rolled_back_data"] == "failed"


@pytest.mark.parametrize("time", matrix(["created_at", None], cut=["created_at"]))
@pytest.mark.parametrize("fault", matrix(FAULTS, cut=["bots"]))
def test_nights_are_rejected_until_the_source_is_mended(shop, fault, time):
    shop.configure(source={"time": "created_at" if fault == "times" else time})
    rolled_back(shop, fault)
    assert "holds the rows of version 2, which was rolled back. Readers keep version 1." in shop.run()["detail"]
    result = night(shop, 2)
    assert stands(result)
    assert "change(s) of version 2" in result["detail"]

    # Neither an erasure, nor one cancelled order, nor an edit that has nothing to do with the rows is a remedy.
    shop.ease("forget", 41, 42, 43, 44, "--purge", status=3)
    shop.sql("DELETE FROM orders WHERE customer_id = 45 AND created_at > now() - interval '1 day'")
    shop.configure(publish={"k": 90}, model={"memory_limit": "1GB"}, store={"keep": 1})
    assert stands(shop.run())
    assert shop.live == 1
    assert shop.json("status", status=6)["rolled_back"] == [2]

    shop.sql(FAULTS[fault][1])
    result = night(shop, 3)
    assert result["status"] == "published", result["detail"]
    assert outcomes(result)["rolled_back_data"] == "passed", result["detail"]
    assert shop.json("status")["rolled_back"] == []


@pytest.mark.parametrize(
    "way", matrix(["promote the new", "promote the live", "edit"], cut=["promote the live", "edit"])
)
def test_a_promotion_or_an_edit_of_the_source_ends_it(shop, way):
    rejected = night(rolled_back(shop), 2)
    if way == "edit":
        shop.configure(source={"where": "customer_id < 900"})
    else:
        shop.promote(rejected["version"] if way == "promote the new" else 1)
        assert shop.run()["status"] != "rejected"
    assert night(shop, 3)["status"] == "published"


@pytest.mark.long
def test_an_edit_that_a_hold_keeps_back_is_no_mending_of_the_rows(shop):
    shop.run()
    shop.configure(publish={"k": 7})
    shop.add_orders(20)
    shop.run()
    shop.rollback(hold=True)
    shop.add_orders()
    assert outcomes(shop.run())["rolled_back_data"] == "warned"


def test_under_a_hold_it_only_warns_and_without_artifacts_it_stands(shop):
    result = night(rolled_back(shop, hold=True), 2)
    assert result["status"] == "withheld"
    assert "change(s) of version 2" in result["detail"]
    shop.sql("UPDATE ease.live_version SET is_held = false")
    shutil.rmtree(shop.folder / ".ease" / "artifacts")
    assert stands(night(shop, 3))


@pytest.mark.parametrize("edit", [{"publish": {"k": 7}}, {"model": {"regularization": 900}}])
def test_an_edit_that_was_rolled_back_stays_out(shop, edit):
    shop.run()
    shop.configure(**edit)
    shop.run()
    detail = shop.rollback()["detail"]
    assert ("Both have the same model, that of version 1" in detail) == ("publish" in edit)
    assert stands(shop.run() if "publish" in edit else night(shop, 1))
    shop.configure(publish={"k": None}, model={"regularization": 50})
    assert night(shop, 2)["status"] == "published"


def test_a_refresh_is_no_promotion_and_a_rollback_over_it_says_where_the_earlier_model_is(shop):
    shop.run()
    shop.promote(shop.run(force=True, dry_run=True)["version"])
    shop.configure(publish={"k": 7})
    shop.flow("refresh")
    assert shop.column("SELECT version FROM ease.model_versions WHERE was_promoted") == [2]
    assert "`ease rollback 1` goes back to an earlier one" in shop.rollback()["detail"]
    assert shop.rollback()["version"] == 1
    assert "No earlier published version" in shop.ease("rollback", status=2).stderr


def test_an_edit_of_publish_stays_out_whatever_else_is_edited(shop):
    shop.run()
    shop.configure(publish={"exclude_seen": False})
    shop.run()
    shop.rollback()
    shop.configure(publish={"k": 90})
    assert stands(night(shop, 1))


@pytest.mark.long
def test_an_item_that_sells_out_ends_none(shop):
    open_stock(shop).configure(gate=ANY_NEW_ROWS)
    shop.run()
    shop.sql(f"{FAULTS['bots'][0]}; UPDATE products SET boost = 2 WHERE id = 50")
    night(shop, 1)
    shop.rollback()
    shop.sql("DELETE FROM stock WHERE id = 50")
    assert stands(night(shop, 2))


@pytest.mark.long
def test_ending_a_hold_ends_none(shop):
    rolled_back(shop, hold=True).promote(1)
    assert stands(night(shop, 2))


@pytest.mark.long
def test_mending_one_of_several_versions_is_enough(shop):
    shop.run()
    shop.sql(FAULTS["bots"][0])
    night(shop, 1)
    night(shop, 2)
    shop.rollback(1)
    shop.sql(FAULTS["bots"][1])
    assert night(shop, 3)["status"] == "published"


@pytest.mark.long
def test_undoing_a_promotion_of_an_older_dry_run_stops_no_night(shop):
    shop.run()
    shop.add_orders(30)
    shop.run(dry_run=True)
    night(shop, 1)
    shop.promote(2)
    shop.rollback()
    assert night(shop, 2)["status"] == "published"


@pytest.mark.long
def test_a_variant_keeps_to_the_model_that_was_promoted(shop):
    open_stock(shop).configure(gate=ANY_NEW_ROWS, variants={"calm": {"model": {"regularization": 200}}})
    shop.run()
    night(shop, 1)
    shop.promote(1)
    shop.sql("DELETE FROM stock WHERE id = 50")
    shop.ease("refresh")
    assert shop.registry.of_variant("calm").live.trained_as == 2


@pytest.mark.parametrize("command", matrix(["refresh", "retrain"], cut=["refresh"]))
def test_taking_back_an_edit_ends_it_without_a_new_model(shop, command):
    shop.run()
    shop.configure(publish={"k": 7})
    shop.flow("refresh")
    shop.rollback()
    shop.configure(publish={"k": None})
    assert shop.flow(command)["status"] == "unchanged"
    assert shop.registry.undone == []


@pytest.mark.long
def test_under_a_hold_only_a_person_mends_it(shop):
    shop.run()
    shop.configure(model={"regularization": 900})
    shop.run()
    shop.rollback(hold=True)
    assert shop.run()["status"] == "unchanged"
    assert "lasts until" in shop.json("status")["rollback"]
    shop.configure(model={"regularization": shop.registry.live.settings["model"].get("regularization")})
    shop.run()
    assert shop.registry.undone == []
    assert shop.registry.is_held


@pytest.mark.long
def test_a_withheld_night_can_find_it_mended(shop):
    night(rolled_back(shop, hold=True), 2)
    assert "lasts until" in shop.json("status")["rollback"]
    shop.sql(FAULTS["bots"][1])
    assert night(shop, 3)["status"] == "withheld"
    assert "found none of that left" in shop.json("status")["rollback"]
