"""Commands that work while a run holds the lock, and what the run then does."""

import pytest

from ease_pipeline.core.errors import StorageError
from ease_pipeline.jobs.night import making
from ease_pipeline.jobs.night import order as night
from tests.jobs.test_erasing import GONE, traces_of_ann
from tests.support.project import matrix
from tests.support.stock import faults, kept_versions, open_stock

STEPS = ["extract", "train", "score", "store", "clear_up"]


@pytest.fixture
def during(monkeypatch):
    """Has the next run do some work just before one of its steps."""

    def during(step, work):
        module = night if step == "extract" else making
        real = getattr(module, step)

        def late(*arguments, **options):
            monkeypatch.setattr(module, step, real)
            work()
            return real(*arguments, **options)

        monkeypatch.setattr(module, step, late)

    return during


@pytest.fixture
def busy(shop):
    """Two versions are kept, and a third is due."""
    open_stock(shop).configure(store={"keep": 2})
    shop.run()
    shop.run(force=True)
    shop.add_orders()
    return shop


@pytest.mark.parametrize("step", matrix(STEPS, cut=["store"]))
def test_stock_and_bans_apply_at_once_and_to_the_version_that_is_being_made(busy, during, step):
    def withdraw():
        busy.sql("DELETE FROM stock WHERE id IN (1, 15); INSERT INTO bans SELECT 3, item_id FROM ease.recommend(3, 2)")
        busy.ease("run", status=5)
        assert busy.json("rules")["status"] == "done"
        assert faults(busy) == []

    during(step, withdraw)
    assert busy.run()["status"] == "published"
    assert busy.live == 3
    assert faults(busy) == []


@pytest.mark.parametrize("step", matrix(STEPS[:4], cut=["store"]))
@pytest.mark.parametrize("command", [["rollback"], ["promote", 1]])
def test_a_choice_of_version_stands(busy, during, step, command):
    during(step, lambda: busy.ease(*command))
    result = busy.run()
    assert result["status"] == "withheld"
    assert result["live_version"] == 1
    assert busy.live == 1
    assert "somebody chose the live version during this run" in result["detail"]
    assert busy.run()["status"] == "published"


def test_a_version_that_was_about_to_expire_is_kept_once_it_is_live(busy, during):
    during("clear_up", lambda: busy.ease("rollback", 1))
    result = busy.run()
    assert result["live_version"] == 1
    assert busy.live == 1
    assert 1 in kept_versions(busy)


@pytest.mark.parametrize(
    ("step", "fails"),
    matrix([(step, fails) for step in STEPS[:4] for fails in (False, True)], cut=[("store", True)]),
)
def test_an_erasure_reaches_all_that_the_run_writes(shop, during, step, fails):
    shop.sql("ALTER TABLE orders ALTER customer_id TYPE text")
    shop.sql("UPDATE orders SET customer_id = %s WHERE customer_id = '5'", GONE)
    shop.configure(publish={"exclude": f"SELECT '{GONE}', 1"})
    shop.run()
    shop.sql("INSERT INTO orders VALUES (%s, 112, now())", GONE)

    def erase():
        assert "A run is under way" in shop.ease("forget", GONE).stdout
        assert shop.column("SELECT DISTINCT source FROM ease.recommend(%s)", GONE) == ["popular"]
        assert "Run this again after that" in shop.ease("forget", GONE, "--purge", status=5).stderr
        if fails:
            raise StorageError("The disk is full.")

    during(step, erase)
    shop.ease("run", status=1 if fails else 0)
    assert shop.live == (1 if fails else 2)
    assert traces_of_ann(shop) == []
    assert shop.value("SELECT count(*) FROM ease.shared_histories") == 599
    result = shop.run()
    assert result["users"] == 599
    assert result["training"]["method"] == "refit"
