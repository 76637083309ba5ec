"""A mistake in ease.toml stops only what needs that part, and whatever needs a person shows in `ease status`."""

import pytest

from ease_pipeline.jobs.commands.watch import RuleWatcher
from tests.support.project import matrix
from tests.support.stock import MISTAKES, faults, open_stock


@pytest.fixture
def stocked(shop):
    open_stock(shop).configure(placements={"home": {"campaigns": "TABLE offers", "eligible_items": "TABLE shelf"}})
    shop.sql("CREATE TABLE offers AS SELECT 5 AS id, 1 AS slot, NULL::date AS starts, NULL::date AS ends")
    shop.sql("CREATE TABLE shelf AS TABLE stock")
    shop.run()
    return shop


@pytest.mark.parametrize("mistake", matrix(MISTAKES, cut=["broken TOML"]))
def test_the_stock_a_rollback_and_an_erasure_go_through(stocked, mistake):
    stocked.run(force=True)
    stocked.config.write_text(MISTAKES[mistake](stocked.config.read_text()))
    stocked.sql("DELETE FROM stock WHERE id = 1")
    stocked.ease("rules", status=2)
    assert faults(stocked) == []
    stocked.ease("rollback")
    stocked.ease("forget", 7)
    assert stocked.live == 1
    assert 7 not in set(stocked.lists().user_id)
    assert stocked.json("status", status=6)["status"] == "attention"
    stocked.ease("run", status=2)


SWALLOWED = [
    ("eligible_items =", "elegible_items ="),
    ("eligible_items =", "in_stock ="),
    ("eligible_items =", 'segments = """\neligible_items ='),
    ("exclude =", "[placements.other]\nexclude ="),
    ("[placements]", "[spots]"),
    ("[publish]", '[publish]\nnamespace = "other"'),
]


def test_no_mistake_lifts_a_rule_or_removes_a_placement(stocked):
    stocked.sql("DELETE FROM stock WHERE id = 1; INSERT INTO bans SELECT 1, item_id FROM ease.recommend(1, 3)")
    stocked.ease("rules")
    good = stocked.config.read_text()
    cut_short = good[: good.index("[publish]") - 3]
    mistyped = [good.replace(right, wrong, 1) for right, wrong in SWALLOWED]
    for text in ["", cut_short, *mistyped]:
        stocked.config.write_text(text)
        stocked.ease("rules", status=2)
        assert faults(stocked) == [], text
        assert stocked.sql("SELECT FROM ease.recommend_at('home', 1)")
    stocked.ease("forget", 7, status=2)
    assert 7 in set(stocked.lists().user_id)


@pytest.mark.long
def test_nor_does_a_file_that_is_briefly_gone_under_serve(stocked):
    stocked.sql("DELETE FROM stock WHERE id = 1")
    stocked.ease("rules")
    watcher = RuleWatcher(stocked.config, stocked.settings)
    stocked.config.write_text(stocked.config.read_text().replace("eligible_items =", "elegible_items =", 1))
    watcher._follow_file()
    stocked.config.unlink()
    watcher._follow_file()
    watcher.read()
    assert faults(stocked) == []


# Each has the statement that does the harm, the command that meets it, and the status with which that ends.
TROUBLES = {
    "refused stock": ("DELETE FROM stock WHERE id > 9", "rules", 3),
    "a missing table of stock": ("DROP TABLE stock", "rules", 2),
    "a campaign that fails": ("DROP TABLE offers", "rules", 2),
    "an empty placement": ("TRUNCATE shelf", "rules", 0),
    "a placement that has sold out": ("DELETE FROM shelf WHERE id > 2; DELETE FROM stock WHERE id <= 2", "rules", 0),
    "a rejected refresh": ("UPDATE products SET boost = 1000 WHERE id % 3 = 0", "refresh", 3),
    "a failed run": ("TRUNCATE orders", "run", 1),
    "a rejected run": ("DELETE FROM orders WHERE customer_id > 300", "run", 3),
}


@pytest.mark.parametrize("trouble", matrix(TROUBLES, cut=["refused stock", "a rejected run"]))
def test_status_says_so_until_it_is_mended(stocked, trouble):
    harm, command, status = TROUBLES[trouble]
    tables = ("stock", "offers", "shelf", "orders", "products")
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


def test_an_empty_placement_is_named(stocked):
    stocked.sql("TRUNCATE shelf")
    assert "placements.home.eligible_items selects nothing" in stocked.ease("rules").stdout
    [warning] = [warning for warning in stocked.json("status", status=6)["warnings"] if warning["needs_attention"]]
    assert warning.keys() == {"name", "outcome", "value", "limit", "detail", "needs_attention"}


def test_a_campaign_without_a_slot_keeps_no_other_showing(stocked):
    stocked.sql("TRUNCATE offers; INSERT INTO offers VALUES (6, NULL, current_date + 9, NULL)")
    assert "no usable slot" in stocked.ease("rules", status=2).stderr
    assert "campaign" not in stocked.column("SELECT source FROM ease.recommend_at('home', 1)")
