"""Real processes, stopped at bad moments. Readers must keep their version, and the next run must succeed."""

import os
import resource
import select
import signal
import socket
import sqlite3
import sys
from contextlib import closing

import psutil
import pytest

from ease_pipeline.flows.server.local import API_VARIABLE
from ease_pipeline.postgres.embedded.server import EmbeddedServer
from tests.support.project import Project, matrix, wait_for
from tests.support.servers import small_disk

# The real command, which stops itself just after the named function has first returned.
PAUSING = """
import importlib, os, signal, sys
module, *path = sys.argv.pop(1).split(":")
owner = importlib.import_module("ease_pipeline." + module)
for name in path[:-1]:
    owner = getattr(owner, name)
real = getattr(owner, path[-1])
def pausing(*args, **kwargs):
    setattr(owner, path[-1], real)
    result = real(*args, **kwargs)
    os.kill(os.getpid(), signal.SIGSTOP)
    return result
setattr(owner, path[-1], pausing)
from ease_pipeline.cli import main
main()
"""
MOMENTS = {
    "extract": "data.store.sync:read_fingerprints",
    "half-written store": "data.store.segments:InteractionStore:replace_partitions",
    "build": "jobs.steps.build:build_dataset",
    "tune": "jobs.steps.tune:tune",
    "train": "jobs.steps.train:_bases",
    "validate": "gate.validation:check_diagonal",
    "score": "jobs.steps.score:upload",
    "store": "registry.components:ComponentFolder:_write_files",
    "publish": "jobs.steps.publish:switch",
    "tidy": "jobs.steps.tidy:expire",
}


def paused_run(shop, moment, **environment):
    process = shop.start("-c", PAUSING, MOMENTS[moment], "run", command=[sys.executable], **environment)
    wait_for(lambda: process.poll() is not None or psutil.Process(process.pid).status() == psutil.STATUS_STOPPED)
    assert process.poll() is None, process.stderr.read()
    return process


def resume(shop, process, status):
    process.send_signal(signal.SIGCONT)
    return shop.finish(process, status).stderr


def assert_recovers(shop):
    locks = (
        "SELECT FROM pg_locks JOIN pg_database ON oid = database WHERE locktype = 'advisory' "
        "AND datname = current_database()"
    )
    wait_for(lambda: not shop.sql(locks))
    assert shop.run()["status"] in ("published", "unchanged")
    pairs = shop.value("SELECT count(DISTINCT (customer_id, product_id)) FROM orders")
    assert shop.value("SELECT interactions FROM ease.model_versions WHERE is_live") == pairs
    kept = shop.column("SELECT artifact FROM ease.model_versions WHERE is_kept ORDER BY version")
    assert sorted(map(str, shop.folder.glob(".ease/artifacts/*/*"))) == kept
    assert len(shop.column("SELECT DISTINCT version FROM ease.personal_lists")) == len(kept)
    assert len(list(shop.folder.glob(".ease/cache/ease-*/*"))) == 5


@pytest.fixture
def night(shop):
    shop.run()
    shop.add_orders()
    return shop


@pytest.mark.parametrize("moment", matrix(MOMENTS, cut=["publish"]))
def test_kill_9(night, moment):
    if moment == "tune":
        night.configure(model={"regularization": None})
    process = paused_run(night, moment)
    assert night.live == (2 if moment == "tidy" else 1)
    process.kill()
    process.communicate()
    assert night.live == (2 if moment == "tidy" else 1)
    assert_recovers(night)


STOPS = [(signal.SIGINT, "publish"), (signal.SIGTERM, "store")]


@pytest.mark.parametrize(("number", "moment"), matrix(STOPS, cut=STOPS[:1]))
def test_ctrl_c_and_sigterm(night, number, moment):
    process = paused_run(night, moment)
    process.send_signal(number)
    assert f"Stopped by {number.name}" in resume(night, process, 128 + number)
    assert night.live == 1
    assert_recovers(night)


def test_our_own_prefect_server_dies_with_a_killed_run(night):
    process = paused_run(night, "train", **{API_VARIABLE: None})
    children = psutil.Process(process.pid).children()
    assert len(children) == 1
    process.kill()
    process.communicate()
    wait_for(lambda: not children[0].is_running() or children[0].status() == psutil.STATUS_ZOMBIE, 20)
    assert night.json("run", **{API_VARIABLE: None})["status"] == "published"
    with closing(sqlite3.connect(night.folder / ".ease" / "prefect" / "prefect.db")) as history:
        last_task = history.execute("SELECT state_type FROM task_run WHERE name = 'report'").fetchall()
    assert last_task == [("COMPLETED",)]


OURS = "FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'ease-pipeline'"


@pytest.mark.parametrize("moment", matrix(["extract", "publish"], cut=["publish"]))
def test_a_cut_connection_is_retried(night, moment):
    process = paused_run(night, moment)
    cut_all_but_the_lock = f"SELECT pg_terminate_backend(pid, 5000) {OURS} AND query NOT LIKE '%pg_try_advisory%'"
    assert night.column(cut_all_but_the_lock) == [True]
    assert night.live == 1
    assert "The connection to Postgres" in resume(night, process, 0)
    assert night.live == 2
    assert_recovers(night)


def test_a_run_that_lost_its_lock_yields_to_its_successor(night):
    process = paused_run(night, "store")
    assert night.column(f"SELECT pg_terminate_backend(pid, 5000) {OURS}") == [True]
    night.add_orders()
    assert night.run()["version"] == 2
    lists = night.lists()
    assert "held the run lock was lost" in resume(night, process, 1)
    assert night.lists().equals(lists)
    assert_recovers(night)


@pytest.fixture
def own_server(prefect, tmp_path, orders, monkeypatch):
    server = EmbeddedServer(tmp_path / "server")
    project = Project(tmp_path, server.start())
    monkeypatch.setenv("EASE_DATABASE_URL", project.url)
    project.open_shop(orders)
    yield project, server
    server.stop("immediate")


def test_postgres_restarts(own_server):
    shop, server = own_server
    shop.run()
    for moment in ("extract", "publish"):
        shop.add_orders()
        live = shop.live
        process = paused_run(shop, moment)
        server.stop("immediate")
        server.start()
        assert "held the run lock was lost" in resume(shop, process, 1)
        assert shop.live == live
        assert_recovers(shop)


def test_a_full_disk(night):
    disk = night.folder / ".ease" / "artifacts"
    aside = disk.rename(night.folder / "aside")
    with small_disk(disk, "64k"):
        assert "No space left on device" in night.ease("run", status=1).stderr
        assert not list(disk.glob("*/*"))
    aside.replace(disk)
    assert night.live == 1
    assert_recovers(night)


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
@pytest.mark.parametrize("moment", matrix(["extract", "score", "store"], cut=["score"]))
def test_writes_that_fail_half_way(night, moment):
    process = paused_run(night, moment)
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (10_000, 10_000))
    assert "File too large" in resume(night, process, 1)
    assert night.live == 1
    assert_recovers(night)


@pytest.mark.long
def test_prefect_down_before_and_during_a_run(night):
    process = paused_run(night, "publish", PREFECT_CLIENT_MAX_RETRIES="0", **{API_VARIABLE: None})
    [server] = psutil.Process(process.pid).children()
    port = next(
        connection.laddr.port for connection in server.net_connections() if connection.status == psutil.CONN_LISTEN
    )
    os.kill(server.pid, signal.SIGKILL)
    assert "The Prefect server at" in resume(night, process, 0)
    assert night.live == 2
    night.add_orders()
    failure = night.ease("run", status=1, **{API_VARIABLE: f"http://127.0.0.1:{port}/api"})
    assert "No Prefect server answers" in failure.stderr
    assert night.live == 2
    assert_recovers(night)


@pytest.mark.long
def test_a_second_run_is_refused_while_the_first_still_reads(night):
    with night.connect(autocommit=False) as blocker:
        blocker.execute("LOCK orders")
        first = night.start("run", **{API_VARIABLE: None})
        wait_for(lambda: night.sql(f"SELECT {OURS} AND wait_event_type = 'Lock'"))
        assert "Another run" in night.ease("run", status=5, **{API_VARIABLE: None}).stderr
    assert "Published version 2" in night.finish(first).stdout


def test_sigterm_cancels_a_long_read(night):
    night.configure(source={"where": "(SELECT pg_sleep(3000) IS NOT NULL)"})
    process = night.start("run")
    wait_for(lambda: night.sql(f"SELECT {OURS} AND wait_event = 'PgSleep'"))
    process.terminate()
    assert "Stopped by SIGTERM" in night.finish(process, 143).stderr
    wait_for(lambda: not night.sql(f"SELECT {OURS}"))


def test_a_proxy_gets_no_call_to_our_own_server(night):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        url = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        variables = dict.fromkeys(("HTTP_PROXY", "http_proxy", "HTTPS_PROXY"), url) | {
            "NO_PROXY": "intranet",
            "no_proxy": None,
        }
        assert night.json("run", **variables, **{API_VARIABLE: None})["status"] == "published"
        assert not select.select([proxy], [], [], 0)[0]
