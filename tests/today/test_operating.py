"""How today's events are read, switched and watched, and how people are erased from them."""

import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Event

import pytest

from ease_pipeline.jobs.commands.following import Follower
from ease_pipeline.jobs.session.our_schema import our_database
from ease_pipeline.jobs.today import troubles
from ease_pipeline.postgres.lock import run_lock
from tests.support.project import ADJUSTED, EASE, new_project, wait_for
from tests.support.servers import restore_into, stopping
from tests.support.traces import traces
from tests.support.trackers import Tracked

VIEW = "INSERT INTO views SELECT %s, %s, %s, max(viewed_at) + interval '1 minute' FROM views"
LISTING_IMPORTS = [sys.executable, "-X", "importtime", *EASE[1:]]


@pytest.fixture
def tracked(project, monkeypatch):
    monkeypatch.setattr(troubles, "LAST_CHANCE_SECONDS", 0)
    monkeypatch.setattr(troubles, "SHORTEST_LAG", 0)
    monkeypatch.setattr(troubles, "MISSED_READINGS", 0)
    shop = Tracked(project, days=8)
    shop.configure(model=ADJUSTED, gate={"stale_after": "9999d"})
    return shop


def heard(webhook):
    """What the webhook has heard of today's events since the last call."""
    bodies = [body for body in webhook.received if body["command"] == "events"]
    webhook.received.clear()
    return [body["status"] for body in bodies]


def has_terms(shop):
    return bool(shop.sql("SELECT FROM ease.today_trend UNION ALL SELECT FROM ease.today_pairs"))


def rows_of(shop, user=None, visitor=None):
    theirs = "SELECT count(*) FROM ease.today_events WHERE user_id = %s OR visitor = hashtextextended(%s, 0)"
    return shop.value(theirs, user, visitor)


def test_reading_watching_switching_and_erasing(tracked, webhook):
    shop = tracked
    assert "No version is live" in shop.ease("events", status=2).stderr
    shop.run()
    shop.sql(VIEW, 7, "new", 3)
    assert shop.json("status")["today"]["behind_seconds"] is None  # No reader has ever run.

    assert shop.json("events")["moves_lists"]
    assert rows_of(shop, visitor="new") == 1
    shop.sql(VIEW, None, "new", 4)
    for _ in range(2):
        status = shop.json("status", status=6)
        assert "behind" in status["warnings"][-1]["detail"]
        assert status["today"]["behind_seconds"] > 0
    assert heard(webhook) == ["warned"]
    assert shop.json("events")["new_rows"] == 1
    assert heard(webhook) == ["recovered"]
    assert "No row waits" in shop.ease("status").stdout

    shop.sql("ALTER TABLE views RENAME TO gone")
    for _ in range(2):
        assert "[events.view] cannot be read" in shop.json("events", status=1)["detail"]
    assert "It has been read up to 2024-01-0" in shop.ease("status", status=6).stdout
    shop.sql("ALTER TABLE gone RENAME TO views")
    assert shop.json("events")["status"] == "unchanged"
    assert heard(webhook) == ["warned", "recovered"]

    shop.sql(VIEW, 8, "other", 3)
    shop.ease("events")
    with run_lock(our_database(shop.settings)):
        shop.configure(source={"mistyped": 1})
        shop.ease("events", status=2)
        assert has_terms(shop)
        assert not shop.json("events", "--off")["is_on"]
        assert not has_terms(shop)
        shop.configure(source={"mistyped": None})
        assert not shop.json("events")["moves_lists"]
        assert not has_terms(shop)
        assert "--on" in shop.ease("status").stdout
        assert shop.json("events", "--on")["is_on"]
        shop.ease("events")
        assert has_terms(shop)
        assert shop.json("forget", 7, "--visitor", "other")["known_visitors"] == 1
        assert not has_terms(shop)
    assert shop.column("SELECT status FROM ease.run_history WHERE command = 'events'") == ["done", "done"]
    for _ in range(2):
        assert not rows_of(shop, user=7, visitor="new")
        assert not rows_of(shop, visitor="other")
        assert rows_of(shop, user=8)
        shop.ease("events")


def test_following_tells_of_each_trouble_once_and_outlasts_it(tracked, webhook, caplog):
    shop = tracked

    def turns():
        for _ in range(2):
            follower.follow_file()
            follower.read()
            follower.tell()
        warnings = [record for record in caplog.records if record.levelname == "WARNING"]
        caplog.clear()
        return len(warnings), heard(webhook)

    with closing(Follower(shop.config, shop.settings, patience=0)) as follower:
        assert turns() == (0, [])  # There is no schema yet.
        shop.run()
        caplog.clear()
        assert turns() == (0, [])
        shop.sql("ALTER TABLE views RENAME TO looks")
        assert turns() == (1, ["warned"])
        shop.configure(events={"view": shop.sections["events"]["view"] | {"table": "looks"}})
        assert turns() == (0, ["recovered"])

        revision = shop.value("TABLE ease.ease_schema_version")
        shop.sql("UPDATE ease.ease_schema_version SET version_num = '9999'")
        shop.config.write_text("[source")
        assert turns() == (1, ["warned"])
        shop.sql("UPDATE ease.ease_schema_version SET version_num = %s", revision)
        shop.sql(VIEW.replace("views", "looks"), None, "new", 3)
        assert turns() == (0, ["recovered"])
        assert rows_of(shop, visitor="new") == 1


@pytest.mark.long
def test_a_night_tells_of_a_dead_reader_unless_none_is_wanted(tracked, webhook):
    shop = tracked
    shop.configure(model={"today": False})
    shop.run()
    answer = shop.ease("events", command=LISTING_IMPORTS)
    assert "model.today = false" in answer.stdout
    assert "prefect" not in answer.stderr
    for _ in range(2):
        shop.add_day().run()
        shop.ease("status", status=6)
    assert heard(webhook) == ["warned"]
    shop.configure(schedule={"events_every": "off"})
    shop.add_day().ease("status")
    assert not shop.sql("TABLE ease.today_troubles")
    assert heard(webhook) == []


@pytest.mark.long
def test_people_who_are_erased_while_a_reader_writes_stay_out(tracked):
    shop = tracked
    shop.sql("ALTER TABLE orders ALTER customer_id TYPE text, ADD email text")
    shop.sql("ALTER TABLE views ALTER customer_id TYPE text")
    shop.configure(source={"anonymous_user": "email"})
    shop.run()
    is_done = Event()

    def keep_reading():
        with closing(Follower(shop.config, shop.settings)) as follower:
            while not is_done.is_set():
                for number in range(3):
                    shop.sql(VIEW, f"ann{number}@example.org", f"of ann{number}", 3)
                follower.read()

    shop.sql("INSERT INTO orders SELECT NULL, 39, max(viewed_at), 'ann0@example.org' FROM views")
    with ThreadPoolExecutor(1) as thread:
        reading = thread.submit(keep_reading)
        try:
            wait_for(lambda: rows_of(shop, visitor="of ann2"), 60)
            assert shop.sql("SELECT FROM ease.today_events WHERE guest IS NOT NULL")
            for number in range(3):
                shop.ease("forget", f"ann{number}@example.org")
                assert not rows_of(shop, f"ann{number}@example.org", f"of ann{number}")
                assert not shop.sql("SELECT FROM ease.today_events WHERE guest IS NOT NULL")
        finally:
            is_done.set()
    reading.result()
    shop.ease("events")
    assert not traces(shop, "@example.org")


@pytest.mark.long
def test_a_restored_schema_keeps_its_switch_and_reads_on(tracked, server):
    tracked.run()
    tracked.ease("events")
    tracked.ease("events", "--off")
    with new_project(server, tracked.folder) as restored:
        restore_into(server, tracked, restored)
        restored.ease("adopt")
        restored.sql(VIEW, None, "new", 3)
        answer = restored.json("events")
    assert answer["new_rows"] == 1
    assert not answer["is_on"]


@pytest.mark.long
def test_following_survives_a_restart_of_postgres_and_ends_on_ctrl_c(start):
    project, [server] = start()
    shop = Tracked(project, days=8)
    shop.configure(schedule={"events_every": "0.2s"})
    shop.run()
    process = shop.start("events", "--follow")
    with stopping(process):
        for visitor in ("before", "after"):
            shop.sql(VIEW, None, visitor, 3)
            wait_for(lambda visitor=visitor: rows_of(shop, visitor=visitor), 60)
            server.stop("immediate")
            server.start()
        process.send_signal(signal.SIGINT)
        shop.finish(process, status=130)
