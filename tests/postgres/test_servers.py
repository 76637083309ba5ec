"""Other versions of Postgres, passwords, a replica and a pooler."""

import os
import shutil
import ssl
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote

import psycopg
import pytest

from ease_pipeline.jobs.session.job import open_job
from ease_pipeline.postgres import address
from ease_pipeline.postgres.embedded.programs import server_account
from tests.support.project import SHOP, SHOP_COLUMNS, Project, matrix, wait_for
from tests.support.reference import assert_published, shop_table
from tests.support.servers import cloned, free_port, is_listening, program, stopping

NEWEST = 18
PASSWORD = "p@ss:/?#%&= '\\é"


def two_nights(shop):
    shop.run()
    shop.add_orders()
    result = shop.run()
    assert result["rows_read"] == 2
    assert result["training"]["method"] == "update"
    assert_published(shop.lists(), shop_table(shop), 50)
    assert len(shop.sql("SELECT * FROM ease.recommend(1)")) == 10
    assert len(shop.sql("SELECT * FROM ease.recommend_for_items('{1}')")) == 10
    assert shop.rollback()["version"] == 1


@pytest.mark.parametrize("major", matrix([14, NEWEST], cut=[14]))
def test_the_oldest_and_the_newest_postgres(start, orders, major):
    shop, _ = start(major)
    assert int(shop.value("SHOW server_version_num")) // 10_000 == major
    shop.open_shop(orders)
    two_nights(shop)


@pytest.mark.long
def test_transaction_timeout_ends_none_of_our_transactions(start, orders):
    shop, _ = start(NEWEST)
    shop.open_shop(orders)
    shop.run()
    shop.sql("""
        CREATE FUNCTION linger() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(1.2); RETURN NEW; END';
        CREATE TRIGGER linger BEFORE UPDATE ON ease.live_version FOR EACH ROW EXECUTE FUNCTION linger();
        ALTER ROLE postgres SET transaction_timeout = '1s'
    """)
    shop.configure(source={"where": "(SELECT pg_sleep(0.6) IS NOT NULL)"})
    assert shop.run()["status"] == "published"
    with pytest.raises(psycopg.errors.TransactionTimeout):
        shop.sql("SELECT pg_sleep(2)")


def test_a_password_full_of_special_characters(start, orders, monkeypatch):
    shop, [server] = start()
    shop.open_shop(orders)
    shop.sql(f"CREATE ROLE app LOGIN SUPERUSER PASSWORD $${PASSWORD}$$")
    (server.data / "pg_hba.conf").write_text("local all app scram-sha-256\nlocal all postgres trust\n")
    server.stop()
    server.start()
    wrong = shop.ease("run", status=2, EASE_DATABASE_URL=shop.url.replace("postgres@", "app:hunter2@")).stderr
    assert "password authentication failed" in wrong
    assert "hunter2" not in wrong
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
    replica = cloned(servers[0], shop.folder / "replica")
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
    executable = program("pgbouncer", "/usr/sbin/pgbouncer")
    port = free_port()
    account = server_account()
    name = shop.value("SELECT current_database()")
    folder = Path(tempfile.mkdtemp())
    (folder / "pool.ini").write_text(
        f"[databases]\nshop = host={server.socket_folder} dbname={name} "
        "user=postgres\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"
        f"listen_port = {port}\nunix_socket_dir =\nauth_type = any\npool_mode = transaction\nserver_round_robin = 1\n"
    )
    if account:
        os.chown(folder, account.pw_uid, account.pw_gid)
    user = account.pw_uid if account else None
    with stopping(subprocess.Popen([executable, "-q", folder / "pool.ini"], user=user)):
        wait_for(lambda: is_listening(port))
        monkeypatch.setenv("EASE_DATABASE_URL", f"postgres://postgres@127.0.0.1:{port}/shop")
        two_nights(shop)
        with open_job("run", shop.settings):
            shop.ease("run", status=5)
        assert not shop.sql(
            "SELECT FROM pg_locks JOIN pg_database ON oid = database WHERE locktype = 'advisory' AND datname = %s", name
        )
    shutil.rmtree(folder)


def test_a_service_and_the_systems_certificates_work_with_both_drivers(start, orders, tmp_path, monkeypatch, caplog):
    shop, [server] = start()
    shop.open_shop(orders)
    port = free_port()
    key = server.data / "server.key"
    certificate = server.data / "server.crt"
    request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=localhost"]
    subprocess.run([program("openssl"), *request, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    os.chown(key, server.data.stat().st_uid, -1)
    (server.data / "pg_hba.conf").write_text("hostssl all all 127.0.0.1/32 trust\nlocal all postgres trust\n")
    server.stop()
    with (server.data / "postgresql.conf").open("a") as configuration:
        configuration.write(f"listen_addresses = '127.0.0.1'\nport = {port}\nssl = on\n")
    server.start()
    service = f"[shop]\nhost=localhost\nhostaddr=127.0.0.1\nport={port}\nuser=postgres\nsslrootcert=system\n"
    (tmp_path / "pg_service.conf").write_text(service)
    # The test's own folder stands for the system's, which a test must not write to.
    trusted = ssl.get_default_verify_paths()._replace(cafile=str(certificate), capath=None)
    monkeypatch.setattr(ssl, "get_default_verify_paths", lambda: trusted)
    monkeypatch.setattr(address, "SERVICE_FOLDERS", [str(tmp_path)])
    for variable in ("PGSYSCONFDIR", "SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.setenv(variable, "")
        monkeypatch.delenv(variable)
    monkeypatch.setenv("EASE_DATABASE_URL", "postgresql://?service=shop")
    assert shop.run()["status"] == "published"
    assert "more slowly" not in caplog.text


def test_rows_are_read_through_psycopg_where_the_fast_driver_cannot_connect(shop, role, monkeypatch, caplog):
    shop.sql(f'ALTER ROLE "{role}" CONNECTION LIMIT 1; GRANT SELECT ON orders TO "{role}"')
    monkeypatch.setenv("EASE_SOURCE_URL", shop.url.replace("postgres@", f"{role}@"))
    two_nights(shop)
    assert "more slowly" in caplog.text
