"""A mistake in ease.toml stops only what needs that part, and whatever needs a person shows in `ease status`."""

import pytest

from tests.support.project import matrix
from tests.support.stock import MISTAKES, faults, open_stock


@pytest.fixture
def stocked(shop):
    open_stock(shop).configure(placements={"home": {"campaigns": "TABLE offers", "eligible_items": "TABLE shelf"}})
    shop.sql("CREATE TABLE offers AS SELECT 5 AS id, 1 AS slot, NULL::date AS starts, NULL::date AS ends")
    shop.sql("CREATE TABLE shelf AS TABLE stock")
    shop.run()
    return shop


@pytest.mark.parametrize("mistake", matrix(MISTAKES, cut=["an unknown key", "broken TOML", "an unknown check"]))
def test_the_stock_a_rollback_and_an_erasure_go_through(stocked, mistake):
    stocked.run(force=True)
    stocked.config.write_text(MISTAKES[mistake](stocked.config.read_text()))
    stocked.sql("DELETE FROM stock WHERE id = 1")
    stocked.ease("rules", status=2)
    assert faults(stocked) == []
    stocked.ease("rollback")
    stocked.ease("forget", 7)
    assert (stocked.live, 7 in set(stocked.lists().user_id)) == (1, False)
    assert stocked.json("status", status=6)["status"] == "attention"
    stocked.ease("run", status=2)


def test_a_misspelt_key_of_the_stock_does_not_put_everything_on_offer(stocked):
    stocked.sql("DELETE FROM stock WHERE id = 1")
    stocked.ease("rules")
    stocked.config.write_text(stocked.config.read_text().replace("eligible_items =", "elegible_items =", 1))
    stocked.ease("rules", status=2)
    assert faults(stocked) == []


# Each has the statement that does the harm, the command that meets it, and the status with which that ends.
TROUBLES = {
    "refused stock": ("DELETE FROM stock WHERE id > 9", "rules", 3),
    "a missing table of stock": ("DROP TABLE stock", "rules", 2),
    "a campaign that fails": ("DROP TABLE offers", "rules", 2),
    "an empty placement": ("TRUNCATE shelf", "rules", 0),
    "a failed run": ("TRUNCATE orders", "run", 1),
    "a rejected run": ("DELETE FROM orders WHERE customer_id > 300", "run", 3),
}


@pytest.mark.parametrize("trouble", TROUBLES)
def test_status_says_so_until_it_is_mended(stocked, trouble):
    harm, command, status = TROUBLES[trouble]
    tables = ("stock", "offers", "shelf", "orders")
    for table in tables:
        stocked.sql(f"CREATE TABLE good_{table} AS TABLE {table}")
    stocked.sql(harm)
    stocked.ease(command, status=status)
    assert any(warning["needs_attention"] for warning in stocked.json("status", status=6)["warnings"])
    for table in tables:
        stocked.sql(f"DROP TABLE IF EXISTS {table}; ALTER TABLE good_{table} RENAME TO {table}")
    stocked.ease(command)
    assert stocked.json("status")["status"] == "fresh"


def test_a_misspelt_placement_removes_none(stocked):
    stocked.configure(placements={"home": None, "hoem": {}})
    assert "`ease rules --force`" in stocked.ease("rules", status=2).stderr
    assert stocked.column("SELECT item_id FROM ease.recommend_at('home', 1)")[0] == 5
    assert "home was removed" in stocked.ease("rules", "--force").stdout


def test_a_campaign_without_a_slot_keeps_no_other_showing(stocked):
    stocked.sql("TRUNCATE offers; INSERT INTO offers VALUES (6, NULL, current_date + 9, NULL)")
    assert "no usable slot" in stocked.ease("rules", status=2).stderr
    assert "campaign" not in stocked.column("SELECT source FROM ease.recommend_at('home', 1)")
