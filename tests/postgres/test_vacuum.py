"""Old versions give their room back, and a run says what keeps them from it."""

import psycopg
import pytest

from tests.support.project import wait_for
from tests.support.servers import cloned

BLOCKED = "cannot be vacuumed"


def nights(shop, count):
    for _ in range(count):
        shop.add_orders()
        assert shop.run()["status"] == "published"


def test_an_old_transaction_is_named_until_it_ends(start, orders, caplog):
    shop, _ = start()
    shop.open_shop(orders)
    shop.configure(store={"keep": 2})
    shop.sql("CREATE DATABASE elsewhere")
    with psycopg.connect(shop.url) as reader, psycopg.connect(shop.url, dbname="elsewhere") as stranger:
        for connection in (reader, stranger):
            connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
            connection.execute("SELECT 1")
        nights(shop, 2)
        assert BLOCKED not in caplog.text, "no version has expired yet"
        nights(shop, 1)
        assert f"{BLOCKED} because of the open transaction of process {reader.info.backend_pid}," in caplog.text
        reader.rollback()
        caplog.clear()
        nights(shop, 1)
        assert BLOCKED not in caplog.text, "a snapshot of another database holds nothing back"


@pytest.mark.long
def test_the_slot_of_a_replica_that_has_gone_is_named(start, orders, caplog):
    shop, servers = start()
    shop.open_shop(orders)
    shop.configure(store={"keep": 2})
    shop.sql("SELECT pg_create_physical_replication_slot('forgotten', true)")
    replica = cloned(servers[0], shop.folder / "replica")
    servers.append(replica)
    (replica.data / "standby.signal").touch()
    with (replica.data / "postgresql.conf").open("a") as configuration:
        configuration.write(
            f"primary_conninfo = '{servers[0].start()}'\nprimary_slot_name = forgotten\nhot_standby_feedback = on\n"
        )
    replica.start()
    wait_for(lambda: shop.value("SELECT xmin FROM pg_replication_slots"))
    replica.stop("immediate")
    nights(shop, 3)
    assert f"{BLOCKED} because of the replication slot forgotten," in caplog.text
