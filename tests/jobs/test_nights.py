"""Runs, one after another: what is trained, what is published, and what readers keep."""

import logging
import shutil

import pytest

from ease_pipeline.core.errors import DataError, TooLargeError, UsageError
from ease_pipeline.jobs.steps import train as training
from ease_pipeline.models.ease import planner
from tests.support.project import PLAIN, matrix, outcomes
from tests.support.reference import assert_published, shop_table

LOSE_HALF = (
    "CREATE TABLE lost AS SELECT * FROM orders WHERE customer_id > 300; DELETE FROM orders WHERE customer_id > 300"
)
RESTORE = "INSERT INTO orders SELECT * FROM lost; DROP TABLE lost"
STORE_FILES = ["manifest.json", "rows-*", "user_id-*", "partitions-*"]


def assert_exact(shop):
    assert_published(shop.lists(), shop_table(shop), PLAIN["regularization"])


def summary(result):
    return result["status"], result["version"]


def test_a_first_run_publishes_exact_lists_and_reports_them(shop, orders):
    result = shop.run()
    assert_exact(shop)
    assert summary(result) == ("published", 1)
    assert result["users"] == 600
    assert result["items"] == 112
    assert result["rows_read"] == len(orders)
    assert result["interactions"] == len(orders.drop_duplicates(["customer_id", "product_id"]))
    assert set(result["metrics"]) == {"ease", "item-knn", "user-knn", "popularity"}
    assert result["metrics"]["ease"]["recall@10"] > 2 * result["metrics"]["popularity"]["recall@10"]
    assert all(result["seconds"][stage] > 0 for stage in ("extract", "train", "validate", "score", "publish"))
    assert dict(shop.sql("SELECT name, outcome FROM ease.checks")) == outcomes(result)


def test_nothing_changed_is_recorded_and_force_refits(shop):
    shop.run()
    before = shop.lists()
    again = shop.run()
    assert summary(again) == ("unchanged", 1)
    assert again["rows_read"] == 0
    assert "train" not in again["seconds"]
    assert shop.column("SELECT status FROM ease.run_history ORDER BY run") == ["published", "unchanged"]
    assert summary(shop.run(force=True)) == ("published", 2)
    assert shop.lists().equals(before)
    shop.configure(model={"regularization": 60})
    assert summary(shop.run()) == ("published", 3)


def test_a_small_night_updates_with_items_new_and_gone(shop):
    shop.sql("INSERT INTO orders VALUES (5, 0, now()), (601, 60, now())")
    shop.run()
    shop.sql("DELETE FROM orders WHERE product_id = 0 OR customer_id = 601; INSERT INTO orders VALUES (7, 500, now())")
    result = shop.run()
    assert result["training"]["method"] == "update"
    assert result["training"]["changed_rows"] == 5
    assert_exact(shop)
    shop.add_orders(customers=200)
    assert shop.run()["training"]["method"] == "refit"


def test_an_update_that_fails_the_kkt_check_gives_way_to_a_refit(shop, monkeypatch):
    def spoilt(*arguments, update=training.update_inverse):
        model = update(*arguments)
        model.by_column[3, 4] += 0.01
        return model

    shop.run()
    shop.add_orders()
    monkeypatch.setattr(training, "update_inverse", spoilt)
    result = shop.run()
    assert result["status"] == "published"
    assert result["training"]["method"] == "refit"
    assert_exact(shop)


def test_broken_weights_publish_nothing_and_cannot_be_promoted(shop, monkeypatch):
    def spoilt(*arguments, fit=planner.fit):
        model, *rest = fit(*arguments)
        model.by_column[3, 4] = float("nan")
        return model, *rest

    shop.run()
    monkeypatch.setattr(planner, "fit", spoilt)
    result = shop.run(force=True)
    assert result["status"] == "rejected"
    assert outcomes(result)["finite_weights"] == "failed"
    assert shop.live == 1
    with pytest.raises(UsageError, match="has no lists"):
        shop.promote(2)


def test_rejected_input_is_rejected_again_and_is_never_the_baseline(shop):
    shop.run()
    shop.sql(LOSE_HALF)
    first = shop.run()
    second = shop.run()
    assert summary(first) == summary(second) == ("rejected", 2)
    assert "of the shop's history is gone" in second["detail"]
    shop.add_orders()
    assert summary(shop.run()) == ("rejected", 3)
    assert shop.live == 1
    shop.sql(RESTORE)
    result = shop.run()
    assert summary(result) == ("published", 4)
    assert result["training"]["base_version"] == 1
    assert_exact(shop)


def test_a_promoted_version_becomes_the_baseline(shop):
    shop.run()
    shop.sql(LOSE_HALF)
    shop.run()
    shutil.rmtree(shop.folder / ".ease")  # a promotion needs only Postgres
    shop.promote(2)
    assert_exact(shop)
    assert summary(shop.run()) == ("unchanged", 2)
    shop.add_orders()
    assert summary(shop.run()) == ("published", 3)


def test_wider_limits_let_rejected_input_through(shop):
    shop.run()
    shop.sql(LOSE_HALF)
    shop.run()
    shop.configure(gate={"tolerance": 20})
    assert shop.run()["status"] == "published"


def test_a_hold_withholds_until_a_promotion(shop):
    shop.run()
    shop.run(force=True)
    shop.rollback(1, hold=True)
    shop.add_orders()
    assert summary(shop.run()) == ("withheld", 3)
    assert summary(shop.run()) == ("unchanged", 1)
    with pytest.raises(UsageError, match="ease promote 3"):
        shop.rollback(3)
    shop.promote(3)
    shop.add_orders()
    assert summary(shop.run()) == ("published", 4)
    assert shop.live == 4


def test_a_dry_run_switches_nothing_and_does_not_stand_in_for_a_run(shop):
    assert summary(shop.run(dry_run=True)) == ("withheld", 1)
    assert shop.live is None
    assert summary(shop.run()) == ("published", 2)


def test_old_versions_go_but_never_the_live_one(shop):
    shop.configure(store={"keep": 2})
    for _ in range(3):
        shop.run(force=True)
    shop.rollback()
    shop.sql(LOSE_HALF)
    for _ in range(3):
        shop.run(force=True)
    kept = shop.column("SELECT version FROM ease.model_versions WHERE is_kept ORDER BY 1")
    assert kept == shop.column("SELECT DISTINCT version FROM ease.personal_lists ORDER BY 1") == [2, 3, 5, 6]
    assert len(list(shop.folder.glob(".ease/artifacts/*/v*"))) == 4
    shop.configure(store={"keep": 1})
    shop.run()
    assert shop.live == 2
    assert not shop.value("SELECT is_kept FROM ease.model_versions WHERE version = 3")


@pytest.mark.parametrize("pattern", matrix(STORE_FILES, cut=STORE_FILES[:2]))
@pytest.mark.parametrize("damage", matrix(["missing", "flipped"], cut=["flipped"]))
def test_a_damaged_store_is_rebuilt(shop, pattern, damage, caplog):
    caplog.set_level(logging.INFO, "ease_pipeline")
    shop.run()
    caplog.clear()
    [path] = shop.folder.glob(f".ease/cache/ease-*/{pattern}")
    if damage == "missing":
        path.unlink()
    else:
        content = bytearray(path.read_bytes())
        content[len(content) // 2] ^= 1
        path.write_bytes(content)
    (path.parent / "manifest.json.0a.partial").touch()
    result = shop.run()
    assert result["status"] == "unchanged"
    assert result["sync"] == "rebuild"
    assert "Rebuilding" in caplog.text
    assert not list(path.parent.glob("*.partial"))


def test_failures_keep_the_live_version_and_are_recorded(shop):
    shop.run()
    shop.configure(model={"solver": "exact", "memory_limit": "20KB"})
    with pytest.raises(TooLargeError, match="112 items and 600 users need"):
        shop.run()
    shop.sql("TRUNCATE orders")
    with pytest.raises(DataError, match="no rows"):
        shop.run()
    assert shop.live == 1
    assert shop.column("SELECT status FROM ease.run_history ORDER BY run") == ["published", "failed", "failed"]


@pytest.mark.parametrize("rows", [[(1, 1)], [(1, 1), (1, 2)], [(1, 1), (1, 2), (1, 3), (2, 1)]])
@pytest.mark.parametrize("time", matrix([None, "at"], cut=["at"]))
def test_tiny_data(project, rows, time):
    project.create("t", "u integer, i integer, at timestamptz", [(*row, "2024-01-01") for row in rows])
    project.configure(source={"table": "t", "user": "u", "item": "i", "time": time})
    assert project.run()["status"] == "published"
    assert project.sql("SELECT * FROM ease.recommend(1)") == []
    assert project.sql("SELECT user_id, item_id FROM ease.recommendations") == (
        [(2, 2), (2, 3)] if len(rows) == 4 else []
    )


def test_tuning_runs_first_then_weekly_and_after_a_change_of_settings(shop):
    shop.configure(model={"regularization": None, "plain": None})

    def tunes():
        shop.add_orders()
        result = shop.run()
        assert result["status"] == "published"
        return "tune" in result["seconds"]

    assert tunes()
    assert not tunes()
    shop.sql("UPDATE ease.tuning_records SET created_at = created_at - interval '7 days'")
    assert tunes()
    assert not tunes()
    shop.configure(model={"blend": 0.5})
    assert tunes()


def test_tuning_never_learns_from_rejected_data(shop):
    shop.configure(model={"regularization": None, "tune_every": "0d"})
    shop.run()
    shop.sql(LOSE_HALF)
    assert shop.run()["status"] == shop.flow("tune")["status"] == "rejected"
    assert shop.value("SELECT count(*) FROM ease.tuning_records") == 1
    shop.sql(RESTORE)
    assert shop.flow("tune")["status"] == "done"
    assert shop.value("SELECT count(*) FROM ease.tuning_records") == 2


@pytest.mark.parametrize("exclude_seen", [True, False])
def test_live_lists_are_scored_against_what_users_then_did(shop, exclude_seen):
    shop.configure(publish={"exclude_seen": exclude_seen})
    shop.run()
    shop.sql(
        "INSERT INTO orders SELECT user_id, item_id, now() FROM ease.recommendations "
        "WHERE (user_id, rank) IN ((1, 1), (2, 3), (3, 50))"
    )
    shop.run()
    [(version, users, metrics)] = shop.sql("SELECT version, users, metrics FROM ease.live_metrics")
    assert version == 1
    assert users == 3
    assert metrics["published"]["ndcg@10"] == pytest.approx((1 + 1 / 2) / 3)
