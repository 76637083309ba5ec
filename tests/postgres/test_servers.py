"""Other versions of Postgres, passwords, a replica and a pooler."""

import os
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote

import pytest

from ease_pipeline.postgres.embedded.programs import server_account
from ease_pipeline.postgres.embedded.server import EmbeddedServer
from ease_pipeline.runs.job import open_job
from tests.support.project import SHOP, SHOP_COLUMNS, Project, matrix, wait_for
from tests.support.reference import assert_published, shop_table
from tests.support.servers import free_port, is_listening, program, stopping

PASSWORD = "p@ss:/?#%&= '\\é"


@pytest.fixture
def start(prefect, tmp_path, monkeypatch):
    servers = []

    def start(major=None):
        servers.append(EmbeddedServer(tmp_path / "server", major))
        monkeypatch.setenv("EASE_DATABASE_URL", servers[0].start())
        return Project(tmp_path, servers[0].url), servers

    yield start
    for server in servers:
        server.stop("immediate")


def two_nights(shop):
    shop.run()
    shop.add_orders()
    result = shop.run()
    assert (result["rows_read"], result["training"]["method"]) == (2, "update")
    assert_published(shop.lists(), shop_table(shop), 50)
    assert (
        len(shop.sql("SELECT * FROM ease.recommend(1) UNION ALL SELECT * FROM ease.recommend_for_items('{1}')")) == 20
    )
    assert shop.rollback()["version"] == 1


@pytest.mark.parametrize("major", matrix([14, 18], cut=[14]))
def test_the_oldest_and_the_newest_postgres(start, orders, major):
    shop, _ = start(major)
    assert int(shop.value("SHOW server_version_num")) // 10_000 == major
    shop.open_shop(orders)
    two_nights(shop)


def test_a_password_full_of_special_characters(start, orders, monkeypatch):
    shop, [server] = start()
    shop.open_shop(orders)
    shop.sql(f"CREATE ROLE app LOGIN SUPERUSER PASSWORD $${PASSWORD}$$")
    (server.data / "pg_hba.conf").write_text("local all app scram-sha-256\nlocal all postgres trust\n")
    server.stop()
    server.start()
    wrong = shop.ease("run", status=2, EASE_DATABASE_URL=shop.url.replace("postgres@", "app:hunter2@")).stderr
    assert ("password authentication failed" in wrong, "hunter2" in wrong) == (True, False)
    monkeypatch.setenv("EASE_DATABASE_URL", shop.url.replace("postgres@", f"app:{quote(PASSWORD, safe='')}@"))
    assert shop.run()["status"] == "published"


def test_a_partitioned_table_with_mixed_case_names(project, orders):
    project.open_shop(orders)
    project.sql(f"""
        CREATE SCHEMA "My.Shop";
        CREATE TABLE "My.Shop"."Orders" ({SHOP_COLUMNS}) PARTITION BY HASH (customer_id);
        CREATE TABLE even PARTITION OF "My.Shop"."Orders" FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE odd PARTITION OF "My.Shop"."Orders" FOR VALUES WITH (MODULUS 2, REMAINDER 1);
        INSERT INTO "My.Shop"."Orders" TABLE orders;
        DROP TABLE orders;
        CREATE VIEW orders AS TABLE "My.Shop"."Orders";
        ALTER TABLE "My.Shop"."Orders" RENAME customer_id TO "User";
    """)
    project.configure(source=SHOP | {"table": '"My.Shop".Orders', "user": "User"})
    two_nights(project)


def test_a_read_cancelled_on_a_replica_is_retried(start, orders, monkeypatch, caplog):
    shop, servers = start()
    shop.open_shop(orders)
    servers[0].stop()
    replica = EmbeddedServer(shop.folder / "replica")
    subprocess.run(["cp", "-a", servers[0].folder, replica.folder], check=True)
    servers.append(replica)
    (replica.data / "standby.signal").touch()
    with (replica.data / "postgresql.conf").open("a") as configuration:
        configuration.write(f"primary_conninfo = '{servers[0].start()}'\nmax_standby_streaming_delay = 0\n")
    standby = Project(shop.folder, replica.start())
    monkeypatch.setenv("EASE_SOURCE_URL", standby.url)
    shop.sql("CREATE TABLE pause AS SELECT 60 AS seconds")
    wait_for(lambda: standby.value("SELECT to_regclass('pause')"))
    shop.configure(source={"where": "(SELECT pg_sleep(seconds) IS NOT NULL FROM pause)"})

    def conflict():
        wait_for(lambda: standby.sql("SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep'"))
        shop.sql("UPDATE pause SET seconds = 0")
        shop.sql("VACUUM pause")

    with ThreadPoolExecutor() as pool:
        caused = pool.submit(conflict)
        assert shop.run()["status"] == "published"
        caused.result()
    assert "hot_standby_feedback" in caplog.text


def test_pgbouncer_in_transaction_mode(shop, server, monkeypatch):
    executable, port, account = program("pgbouncer", "/usr/sbin/pgbouncer"), free_port(), server_account()
    name, folder = shop.value("SELECT current_database()"), Path(tempfile.mkdtemp())
    (folder / "pool.ini").write_text(
        f"[databases]\nshop = host={server.socket_folder} dbname={name} "
        "user=postgres\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"
        f"listen_port = {port}\nunix_socket_dir =\nauth_type = any\npool_mode = transaction\nserver_round_robin = 1\n"
    )
    if account:
        os.chown(folder, account.pw_uid, account.pw_gid)
    with stopping(subprocess.Popen([executable, "-q", folder / "pool.ini"], user=account and account.pw_uid)):
        wait_for(lambda: is_listening(port))
        monkeypatch.setenv("EASE_DATABASE_URL", f"postgres://postgres@127.0.0.1:{port}/shop")
        two_nights(shop)
        with open_job("run", shop.settings):
            shop.ease("run", status=5)
        assert not shop.sql(
            "SELECT FROM pg_locks JOIN pg_database ON oid = database WHERE locktype = 'advisory' AND datname = %s", name
        )
    shutil.rmtree(folder)
