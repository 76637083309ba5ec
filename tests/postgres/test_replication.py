"""A real subscriber must go on getting the shop's orders, whatever we create beside them."""

import re
import tomllib
from pathlib import Path

import pytest

from ease_pipeline.postgres.embedded.server import EmbeddedServer
from tests.support.migrations import add_migration
from tests.support.project import SHOP_COLUMNS, Project, wait_for


@pytest.fixture
def replicated(start, orders):
    """The shop, and the subscriber of its publication of all tables."""
    shop, servers = start()
    shop.sql("ALTER SYSTEM SET wal_level = logical")
    servers[0].stop()
    servers[0].start()
    shop.open_shop(orders)
    shop.sql("CREATE PUBLICATION warehouse FOR ALL TABLES")
    servers.append(EmbeddedServer(shop.folder / "subscriber"))
    subscriber = Project(shop.folder, servers[1].start())
    subscriber.create("orders", SHOP_COLUMNS)
    subscriber.sql(f"CREATE SUBSCRIPTION copy CONNECTION '{shop.url}' PUBLICATION warehouse")
    assert_orders_arrive(shop, subscriber)
    return shop, subscriber


def assert_orders_arrive(shop, subscriber):
    shop.add_orders()
    count = "SELECT count(*) FROM orders"
    wait_for(lambda: subscriber.value(count) == shop.value(count), 30)


def follow_advice(shop, subscriber):
    """Do what a refused run asks for, and return the value that allow_replication was to get."""
    refusal = shop.ease("run", status=1).stderr
    assert "the publication warehouse" in refusal
    assert_orders_arrive(shop, subscriber)
    file, consent = re.search(r"run (\S+) on every subscriber, then set allow_replication = (\S+)", refusal).groups()
    subscriber.sql(Path(file).read_text())
    shop.configure(publish=tomllib.loads(f"allow_replication = {consent}"))
    assert shop.run()["status"] == "published"
    assert_orders_arrive(shop, subscriber)
    return consent


def test_a_first_run_a_migration_and_a_load_stop_until_the_subscriber_is_ready(replicated, monkeypatch):
    shop, subscriber = replicated
    assert follow_advice(shop, subscriber) == "true"
    subscriber.sql("ALTER SUBSCRIPTION copy REFRESH PUBLICATION")
    wait_for(lambda: not subscriber.sql("SELECT FROM pg_subscription_rel WHERE srsubstate <> 'r'"))
    shop.ease("forget", 1, "--purge")
    assert_orders_arrive(shop, subscriber)
    assert subscriber.column("SELECT version FROM ease.live_version") == [2]

    add_migration(shop, monkeypatch, more="CREATE TABLE notes (id integer PRIMARY KEY); INSERT INTO notes VALUES (1)")
    assert follow_advice(shop, subscriber) == '"9998"'

    (shop.folder / "plays.csv").write_text("who,what\n1,2\n")
    refusal = shop.ease("load", "plays.csv", "--table", "plays", status=1).stderr
    subscriber.sql(refusal.partition("--allow-replication:")[2])
    shop.ease("load", "plays.csv", "--table", "plays", "--allow-replication")
    assert_orders_arrive(shop, subscriber)


@pytest.mark.long
def test_another_database_for_our_schema_needs_nothing_of_the_subscriber(replicated, monkeypatch):
    shop, subscriber = replicated
    shop.sql("CREATE DATABASE lists")
    monkeypatch.setenv("EASE_SOURCE_URL", shop.url)
    monkeypatch.setenv("EASE_DATABASE_URL", shop.url.replace("/postgres?", "/lists?"))
    assert shop.run()["status"] == "published"
    assert_orders_arrive(shop, subscriber)


def test_only_a_publication_that_covers_a_change_stops_it(shop, monkeypatch):
    shop.sql("CREATE PUBLICATION theirs FOR TABLE orders")
    shop.run()
    shop.sql("CREATE PUBLICATION audit FOR TABLE ease.run_records")
    add_migration(shop, monkeypatch)
    assert "the publication audit would" in shop.ease("upgrade", status=1).stderr
    shop.sql("ALTER PUBLICATION audit SET TABLE ease.personal_lists")
    assert "is up to date" in shop.ease("upgrade").stdout
