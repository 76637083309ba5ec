"""A migration among readers, and among commands that take no lock."""

from concurrent.futures import ThreadPoolExecutor

from ease_pipeline.jobs.commands.lookups import Request, user_list
from ease_pipeline.jobs.commands.status import list_versions, read_status
from ease_pipeline.postgres import migrations
from tests.support.migrations import add_migration
from tests.support.project import wait_for

REVISION = "SELECT version_num FROM ease.ease_schema_version"
WAITING = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = %s"


def look(shop):
    settings = shop.settings
    return (
        read_status(settings, None, lambda now: now)["version"],
        len(list_versions(settings)),
        len(user_list(settings, Request("1"), 3)),
    )


def test_commands_that_only_look_never_migrate_and_say_how(shop, monkeypatch):
    shop.run()
    add_migration(shop, monkeypatch)
    for command in (["status"], ["versions"], ["recommend", 1], ["explain", 1, 1], ["report"]):
        assert "Run `ease upgrade`" in shop.ease(*command, status=1).stderr
    assert shop.value(REVISION) == migrations.REVISIONS[-2]
    shop.ease("upgrade")
    assert look(shop) == (1, 1, 3)
    assert shop.value(REVISION) == "9998"


def test_they_wait_for_a_migration_that_is_under_way(shop, monkeypatch):
    shop.run()
    add_migration(shop, monkeypatch, more="SET LOCAL lock_timeout = 0; SELECT pg_advisory_xact_lock(1)")
    with ThreadPoolExecutor(4) as pool:
        with shop.connect() as brake:
            brake.execute("SELECT pg_advisory_lock(1)")
            migration = pool.submit(shop.promote, 1)
            wait_for(lambda: shop.sql(WAITING, "advisory"))
            looks = [pool.submit(look, shop) for _ in range(3)]
            wait_for(lambda: len(shop.sql(WAITING, "advisory")) == 4)
        assert [look.result() for look in looks] == [(1, 1, 3)] * 3
        assert migration.result()["version"] == 1
        assert shop.value(REVISION) == "9998"


def test_readers_do_not_queue_behind_a_migration_that_waits_for_a_long_one(shop, monkeypatch, caplog):
    shop.run()
    add_migration(shop, monkeypatch)
    with ThreadPoolExecutor() as pool:
        with shop.connect(autocommit=False) as long_reader:
            long_reader.execute("SELECT * FROM ease.recommend(1)")
            migration = pool.submit(shop.promote, 1)
            # Were a reader queued, it would wait for the long one, which waits for this loop.
            wait_for(
                lambda: (
                    shop.sql("SELECT FROM ease.recommend(2)", options="-c lock_timeout=20s") and "pid" in caplog.text
                )
            )
            assert str(long_reader.info.backend_pid) in caplog.text
            assert shop.live == 1
            assert not migration.done()
        assert migration.result()["version"] == 1
        assert shop.value(REVISION) == "9998"


def test_a_migration_that_never_gets_its_turn_names_the_cause(shop, monkeypatch):
    shop.run()
    add_migration(shop, monkeypatch)
    monkeypatch.setattr(migrations, "PATIENCE_SECONDS", 0.3)
    with shop.connect(autocommit=False) as long_reader:
        long_reader.execute("SELECT * FROM ease.recommend(1)")
        assert f"open transactions use it (pid {long_reader.info.backend_pid})" in shop.ease("run", status=1).stderr
    assert shop.value(REVISION) == migrations.REVISIONS[-2]
    assert shop.live == 1
