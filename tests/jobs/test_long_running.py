"""What goes wrong only after weeks or years."""

import pytest

from ease_pipeline.jobs.commands.watch import RuleWatcher
from ease_pipeline.jobs.session.job import inspecting

YEARS = """
    INSERT INTO ease.version_records
    SELECT copy.* FROM ease.version_records AS first, generate_series(2, 3650) AS n, jsonb_populate_record(
        first, jsonb_build_object('version', n, 'trained_as', n, 'is_kept', false, 'profile', NULL)
    ) AS copy;
    INSERT INTO ease.run_records (command, status, version, seconds, detail)
    SELECT 'run', 'published', n, '{}', '' FROM generate_series(2, 3650) AS n;
    INSERT INTO ease.live_metric_records (version, users, metrics) SELECT n, 1, '{}' FROM generate_series(2, 3650) AS n;
    ANALYZE
"""
ROWS_READ = (
    "SELECT sum(seq_tup_read + coalesce(idx_tup_fetch, 0)) FROM pg_stat_xact_user_tables WHERE schemaname = 'ease'"
)


def test_ten_years_of_versions_are_not_read(shop):
    shop.run()
    shop.sql(YEARS)
    assert shop.run(force=True)["version"] == 3651
    with inspecting(shop.settings) as (transaction, registry):
        for name in ("last_run", "last_confirmation", "switches", "standing_warnings"):
            transaction.run(name)
        assert transaction.rows("live_metric_series", count=60)[0]["version"] == 3650
        assert transaction.value("version_summaries", version=3651)["is_live"]
        live = transaction.driver.execute("SELECT version FROM ease.model_versions WHERE is_live").fetchall()
        assert live == [(3651,)]
        assert transaction.driver.execute(ROWS_READ).fetchone()[0] < 500
    assert len(registry.versions) == 61
    assert "Version 7 has expired" in shop.ease("promote", 7, status=2).stderr
    assert len(shop.json("versions")) == 3651
    assert shop.rollback()["version"] == 1


@pytest.mark.parametrize("time", ["created_at", None])
def test_a_dead_feed_is_stale_and_is_told_once(shop, webhook, time):
    shop.configure(source={"time": time}, gate={"min_users": 1000})

    def let_days_pass():
        shop.sql("UPDATE orders SET created_at = created_at - interval '13 days'")
        shop.sql("UPDATE ease.version_records SET trained_at = trained_at - interval '13 days'")

    shop.run()
    assert shop.json("status")["status"] == "fresh"
    let_days_pass()
    webhook.status = 500
    shop.run()
    webhook.status = 200
    assert [shop.run()["status"] for _ in range(2)] == ["unchanged"] * 2
    assert [body["status"] for body in webhook.received] == ["warned", "warned"]
    assert all("looks stale" in body["text"] for body in webhook.received)
    assert "looks stale" in shop.ease("status", status=4).stdout

    shop.add_orders()
    shop.run()
    assert shop.json("status")["warnings"] == []
    assert len(webhook.received) == 2
    let_days_pass()
    shop.run()
    assert len(webhook.received) == 3


def test_the_watcher_tells_of_each_trouble_once(shop, webhook):
    shop.create("stock", "id integer", [(item,) for item in range(1, 113)])
    shop.configure(publish={"eligible_items": "TABLE stock"})
    watcher = RuleWatcher(shop.config, shop.settings)
    watcher.read()  # There is no schema yet.
    shop.run()
    for change in ("DELETE FROM stock WHERE id > 9", "SELECT", "DROP TABLE stock", "SELECT"):
        shop.sql(change)
        watcher.read()
    assert [(body["command"], body["status"]) for body in webhook.received] == [
        ("rules", "rejected"),
        ("rules", "failed"),
    ]
    assert shop.column("SELECT status FROM ease.run_history ORDER BY run") == ["published", "rejected", "failed"]
