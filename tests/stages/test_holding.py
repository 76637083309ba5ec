"""A hold, retention after rollbacks, and what counts as fresh."""

import pytest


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
    assert (result["status"], held.live) == ("unchanged", 1)
    assert "Edits of model.regularization, publish.k are waiting" in result["detail"]

    held.sql("DELETE FROM stock WHERE id = 7")
    assert (held.run()["status"], longest(held), 7 in offered(held)) == ("published", 100, False)

    held.sql("DELETE FROM stock WHERE id = 8")
    held.add_orders()
    result = held.run()
    assert (result["status"], result["choices"]["regularization"]) == ("withheld", 50)
    assert (held.registry.live.trained_as, longest(held), 8 in offered(held)) == (1, 100, False)

    held.sql("CREATE TABLE sold AS TABLE stock; DELETE FROM stock WHERE id > 20")
    held.add_orders()
    assert (held.run()["status"], len(offered(held))) == ("rejected", 110)
    held.sql("TRUNCATE stock; INSERT INTO stock TABLE sold")

    assert held.run(dry_run=True)["choices"]["regularization"] == 5
    assert held.flow("refresh")["status"] == "published"
    assert (held.registry.is_held, held.registry.live.trained_as, longest(held)) == (True, 1, 20)


def test_the_edit_of_a_query_that_was_not_recorded_waits_too(held):
    held.configure(publish={"eligible_items": "SELECT id FROM stock WHERE id <> 7 AND 'password' > ''"})
    assert "is waiting for `ease refresh`" in held.run()["detail"]
    assert 7 in offered(held)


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
