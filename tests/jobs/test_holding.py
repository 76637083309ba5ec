"""A hold, retention after rollbacks, and what counts as fresh."""

import shutil

import pytest

from tests.support.traces import traces


@pytest.fixture
def held(shop):
    """Version 2 had a shorter k, and was rolled back under a hold. The edit is still in the file."""
    shop.create("stock", "id integer", [(item,) for item in range(1, 113)])
    shop.configure(publish={"eligible_items": "SELECT id FROM stock WHERE 'password' > ''"})
    shop.run()
    shop.configure(publish={"k": 20})
    shop.run()
    shop.rollback(hold=True)
    return shop


def longest(shop):
    return shop.value("SELECT max(rank) FROM ease.recommendations")


def offered(shop):
    return shop.column("SELECT DISTINCT item_id FROM ease.recommendations")


def test_edits_wait_while_stock_applies_and_a_refresh_takes_them(held):
    held.configure(model={"regularization": 5})
    result = held.run()
    assert result["status"] == "unchanged"
    assert held.live == 1
    assert "Edits of model.regularization, publish.k are waiting" in result["detail"]

    held.sql("DELETE FROM stock WHERE id = 7")
    assert held.run()["status"] == "published"
    assert longest(held) == 100
    assert 7 not in offered(held)

    held.sql("DELETE FROM stock WHERE id = 8")
    held.add_orders()
    result = held.run()
    assert result["status"] == "withheld"
    assert result["choices"]["regularization"] == 50
    assert held.registry.live.trained_as == 1
    assert longest(held) == 100
    assert 8 not in offered(held)

    held.sql("CREATE TABLE sold AS TABLE stock; DELETE FROM stock WHERE id > 20")
    held.add_orders()
    assert held.run()["status"] == "rejected"
    assert len(offered(held)) == 110
    held.sql("TRUNCATE stock; INSERT INTO stock TABLE sold")

    assert held.run(dry_run=True)["choices"]["regularization"] == 5
    assert held.flow("refresh")["status"] == "published"
    assert held.registry.is_held
    assert held.registry.live.trained_as == 1
    assert longest(held) == 20


def test_a_hold_keeps_back_no_edit_of_the_stock(held):
    held.configure(publish={"eligible_items": "SELECT id FROM stock WHERE id <> 7"})
    held.sql("DELETE FROM stock WHERE id = 8")
    assert "Edits of publish.k are waiting" in held.run()["detail"]
    assert 7 not in offered(held)
    assert 8 not in offered(held)
    assert traces(held, "password") == []


def test_an_edit_waits_even_if_the_held_sql_is_no_longer_known(shop):
    shop.create("stock", "id integer", [(item,) for item in range(1, 113)])
    shop.configure(source={"where": "1 = 1"}, publish={"eligible_items": "SELECT id FROM stock WHERE id >= 1"})
    shop.run()
    shop.run(force=True)
    shop.rollback(hold=True)
    shop.ease("forget", 1)  # Both texts name this user, so they are no longer saved.
    shop.configure(source={"where": "customer_id > 9"})
    shop.sql("DELETE FROM stock WHERE id = 8")
    assert "nothing is trained" in shop.run()["detail"]
    assert shop.registry.last_attempt.version == 2
    assert 8 not in offered(shop)


def test_the_advice_for_a_lost_artifact_works_under_a_hold(held):
    shutil.rmtree(held.folder / ".ease" / "artifacts")
    held.sql("DELETE FROM stock WHERE id = 7")
    for command in (["run"], ["refresh"], ["explain", 1, 1]):
        assert "`ease run --force` trains a new version, and `ease promote`" in held.ease(*command, status=1).stderr
    assert "Choose another version" in held.ease("explain", 1, 1, "--version", 2, status=1).stderr
    result = held.json("run", "--force")
    assert result["status"] == "withheld"
    assert 7 not in offered(held)
    held.promote(result["version"])
    assert 7 not in offered(held)


def test_rolled_back_versions_do_not_push_the_good_one_out(shop):
    shop.configure(store={"keep": 2})
    shop.run()
    for _ in range(3):
        shop.run(force=True)
        assert shop.rollback()["version"] == 1
    assert shop.promote(4)["version"] == 4


def test_a_switch_that_failed_confirms_nothing(shop):
    shop.run()
    shop.sql("UPDATE ease.run_records SET finished_at = finished_at - interval '3 days'")
    shop.sql("UPDATE ease.version_records SET trained_at = trained_at - interval '3 days'")
    shop.ease("promote", 9, status=2)
    shop.ease("rollback", status=2)
    assert shop.json("status", "--max-age", "1d", status=4)["status"] == "stale"
    shop.run()
    assert shop.json("status", "--max-age", "1d")["status"] == "fresh"
