import os
import signal
import sys
import time
from types import SimpleNamespace

import pytest

from ease_pipeline.core.errors import EaseError
from ease_pipeline.postgres.objects import VERSION_TABLES
from tests.support.project import SHOP, matrix
from tests.support.servers import free_port
from tests.support.shops import grocery

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("distributed")

TWO_PROCESSES = {
    "n_workers": 2,
    "threads_per_worker": 1,
    "host": "127.0.0.1",
    "dashboard_address": "127.0.0.1:0",
    "silence_logs": 50,
}


class Observer(distributed.SchedulerPlugin):
    """Notes who finishes blocks, and kills one worker when it has finished its second of a kind."""

    name = "observer"

    def __init__(self, process_ids, fatal):
        self.process_ids = process_ids
        self.fatal = fatal
        self.finished = []
        self.killed = False

    def transition(self, key, start, finish, *args, worker=None, **kwargs):
        if (start, finish) == ("processing", "memory"):
            self.finished.append((key.partition("-")[0], worker))
            if not self.killed and self.finished.count((self.fatal, worker)) == 2:
                self.killed = True
                os.kill(self.process_ids[worker], signal.SIGKILL)


@pytest.mark.parametrize("fatal", matrix(["solve_block", "make"], cut=["make"]))
def test_a_cluster_gives_one_machines_lists_though_a_worker_dies(shop, fatal):
    shop.configure(model={"solver": "sparse", "memory_limit": "130KB"})
    shop.run()
    similar = "SELECT item_id, rank, similar_item_id, score FROM ease.similar_items ORDER BY 1, 2"
    lists_alone = shop.lists()
    similar_alone = shop.sql(similar)
    with distributed.LocalCluster(**TWO_PROCESSES) as cluster, distributed.Client(cluster) as client:
        observer = Observer(client.run(os.getpid), fatal)
        cluster.scheduler.add_plugin(observer)
        shop.configure(model={"dask_scheduler": cluster.scheduler_address})
        assert shop.run(force=True)["version"] == 2
    assert observer.killed
    assert {kind for kind, _ in observer.finished} == {"solve_block", "make"}
    assert len({worker for _, worker in observer.finished}) >= 2
    assert shop.lists().equals(lists_alone)
    assert shop.sql(similar) == similar_alone


@pytest.mark.long
@pytest.mark.parametrize("solver", ["dense", "dual", "sparse"])
def test_with_every_signal_a_cluster_fills_every_table_as_one_machine_does(project, solver, monkeypatch):
    rows, titles = grocery()
    project.create("orders", "customer_id int, product_id int, created_at timestamp, basket text", rows)
    project.create("products", "id int, title text", [*titles, (999, titles[0][1])])
    project.configure(
        source=SHOP | {"basket": "basket"},
        catalog={"table": "products", "item": "id", "text": ["title"]},
        publish={
            "exclude_seen": False,
            "categories": "SELECT id, id / 20 FROM products",
            "segments": "SELECT DISTINCT customer_id, mod(customer_id, 6) FROM orders",
        },
        model={"solver": "sparse", "memory_limit": "300KiB"} if solver == "sparse" else {},
    )
    if solver == "dual":
        monkeypatch.setattr("ease_pipeline.models.ease.planner.DUAL_ADVANTAGE", 0)
    alone = project.run()
    assert alone["training"]["solver"] == solver
    assert alone["choices"]["mix"]["again"]
    with distributed.LocalCluster(**TWO_PROCESSES) as cluster:
        project.configure(model={"dask_scheduler": cluster.scheduler_address})
        assert project.run(force=True)["version"] == 2
    for table in VERSION_TABLES:
        rows = f"SELECT to_jsonb(row) - 'version' FROM ease.{table} row WHERE version = %s ORDER BY 1"
        first = project.column(rows, 1)
        second = project.column(rows, 2)
        assert first, table
        assert first == second, table


def test_weights_reach_each_worker_once_though_the_cluster_idles(prefect):
    from ease_pipeline.flows.cluster import cluster as connect

    def where_and_which_copy(weights, block):
        time.sleep(0.05)
        return os.getpid(), vars(weights).setdefault(f"first block in {os.getpid()}", block)

    def blocks():
        for block in range(24):
            if block % 8 == 0:
                time.sleep(0.5)  # as when results are written out more slowly than they are made
            yield block

    with (
        dask.config.set({"distributed.scheduler.active-memory-manager.interval": "50ms"}),
        distributed.LocalCluster(**TWO_PROCESSES) as cluster,
    ):
        with connect(cluster.scheduler_address) as workers:
            copies = set(workers(where_and_which_copy, SimpleNamespace(), blocks()))
        assert len(copies) == len(dict(copies)) == 2
        assert cluster.scheduler.extensions["amm"].running


def test_a_worker_with_another_release_is_named(prefect, tmp_path):
    from ease_pipeline.flows.cluster import cluster as connect

    (tmp_path / "ease_pipeline-0.0.1.dist-info").mkdir()
    (tmp_path / "ease_pipeline-0.0.1.dist-info" / "METADATA").write_text("Name: ease-pipeline\nVersion: 0.0.1\n")
    with distributed.LocalCluster(**TWO_PROCESSES) as cluster, distributed.Client(cluster) as client:
        stale = min(client.nthreads())
        client.run(lambda: sys.path.insert(0, str(tmp_path)), workers=[stale])
        with (
            connect(cluster.scheduler_address) as workers,
            pytest.raises(EaseError, match=f"cluster the worker at {stale} has 0.0.1.\nInstall"),
        ):
            list(workers(max, 1, [2]))


def test_no_scheduler(shop, monkeypatch):
    monkeypatch.setattr("ease_pipeline.flows.cluster.CONNECT_SECONDS", 1)
    shop.configure(model={"dask_scheduler": f"tcp://127.0.0.1:{free_port()}"})
    with pytest.raises(EaseError, match="No Dask scheduler answers"):
        shop.run()
