"""What the benchmarks share: the floor, a scratch Postgres, and measured runs of the command."""

import compileall
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import psycopg
import pyarrow as pa
from adbc_driver_postgresql import dbapi

from benchmarks.generate import DAY, Shape, as_table, generate, generate_catalog, generate_shop
from ease_pipeline.compute.linalg import blas
from ease_pipeline.postgres.embedded.server import EmbeddedServer

WORK = Path(__file__).parent / ".work"
MIB = 2**20
GIB = 2**30
LOAD = """SELECT seq_tup_read + coalesce(idx_tup_fetch, 0),
                 (heap_blks_read + heap_blks_hit) * current_setting('block_size')::int, pg_current_wal_lsn() - '0/0'
          FROM pg_stat_user_tables JOIN pg_statio_user_tables USING (relid) WHERE relid = 'events'::regclass"""
SCHEMA_BYTES = "SELECT sum(pg_total_relation_size(relid))::bigint FROM pg_stat_user_tables WHERE schemaname = 'ease'"
SOURCE = '[source]\ntable = "events"\nuser = "user_id"\nitem = "item_id"\ntime = "created_at"\n'
SHOP = SOURCE + 'basket = "order_id"\n[catalog]\ntable = "items"\nitem = "id"\ntext = ["title"]\nfamily = "family"\n'
FIXED = SOURCE + "[model]\nregularization = 500\n"


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def floor_seconds(items: int) -> float:
    """The time of items³ operations, at the rate at which this machine multiplies float32 matrices.

    The rate is the median of five products, after one that warms up.
    """
    size = 6000
    side = np.asfortranarray(np.random.default_rng(0).random((size, size), np.float32))
    product = np.zeros_like(side)
    with blas.blas_threads():
        times = [timed(lambda: blas.add_product(product, 1.0, side, side))[0] for _ in range(6)]
    return items**3 / (2 * size**3) * float(np.median(times[1:]))


@dataclass(frozen=True)
class Measured:
    """One run of a command.

    Attributes:
        peak: The most bytes that the process and its children held together.
        answer: The JSON that it printed.
        load: The rows and the bytes of the source that Postgres scanned, and the bytes of WAL that it wrote.
    """

    seconds: float
    peak: int
    answer: Any
    load: tuple[int, ...] = ()


def measure_process(command: list[str], environment: dict[str, str] | None = None) -> Measured:
    """Runs a command whose last line is JSON. `environment` is added to this process's variables."""
    started = time.perf_counter()
    peak = 0
    with psutil.Popen(command, env=os.environ | (environment or {}), stdout=subprocess.PIPE) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                members = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in members))
            time.sleep(0.05)
        seconds = time.perf_counter() - started
        if process.returncode:
            raise RuntimeError(f"{command} ended with status {process.returncode}")
        last_line = process.stdout.read().splitlines()[-1]
        return Measured(seconds=seconds, peak=peak, answer=json.loads(last_line))


class Bench:
    """A folder and a running Postgres, in which `ease run` is measured."""

    def __init__(self, folder: Path, server: EmbeddedServer) -> None:
        self.folder = folder
        self.server = server
        self.url = server.start()

    def sql(self, statement: str) -> list[tuple[Any, ...]]:
        with psycopg.connect(self.url, autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else []

    def insert(self, users: np.ndarray, items: np.ndarray, seconds: np.ndarray) -> None:
        self.append("events", as_table(users, items, seconds))

    def append(self, table: str, rows: pa.Table) -> None:
        with dbapi.connect(self.url, autocommit=True) as connection, connection.cursor() as cursor:
            cursor.adbc_ingest(table, rows, "create_append")
        self.sql(f"VACUUM ANALYZE {table}")
        self.settle()

    def room(self) -> str:
        """How much room the schema and the files take, as text to print."""
        [(tables,)] = self.sql(SCHEMA_BYTES)
        sizes = {"Postgres": tables}
        for name, pattern in (("the store", ".ease/**/*"), ("artifacts", ".ease/artifacts/**/*")):
            sizes[name] = sum(file.stat().st_size for file in self.folder.glob(pattern) if file.is_file())
        return ", ".join(f"{name} {size / MIB:.1f} MiB" for name, size in sizes.items())

    def settle(self) -> None:
        """Writes out all that is pending, so that it does not slow the next measurement."""
        self.sql("CHECKPOINT")
        os.sync()

    def run(self, settings: str, *flags: str, python: Path | str = sys.executable) -> Measured:
        """Measures `ease run`. `settings` is the text of ease.toml, and `python` that of the release to run."""
        config = self.folder / "ease.toml"
        config.write_text(settings)
        command = [str(python), "-P", "-m", "ease_pipeline", "run", "--json", "--config", str(config), *flags]
        [before] = self.sql(LOAD)
        result = measure_process(command, {"EASE_DATABASE_URL": self.url})
        [after] = self.sql(LOAD)
        self.settle()
        return replace(result, load=tuple(int(now - then) for then, now in zip(before, after, strict=True)))


@contextmanager
def scratch() -> Iterator[Bench]:
    folder = WORK / f"run-{os.getpid()}"
    server = EmbeddedServer(folder / "postgres")
    try:
        yield Bench(folder, server)
    finally:
        server.stop("immediate")
        shutil.rmtree(folder, ignore_errors=True)


def warm_up(python: Path | str = sys.executable) -> None:
    """Fill the cache of compiled kernels, which happens once for an installation, on each solver's path."""
    shape = Shape(users=3000, items=6000, rows=150_000)
    # An ordinary install compiles the Python files, but an editable one may not have.
    for folder in ("ease_pipeline", "flows"):
        compileall.compile_dir(Path(__file__).parents[1] / folder, quiet=1)
    with scratch() as bench:
        run = partial(bench.run, python=python)
        users, items, seconds = generate(shape)
        bench.insert(users, items, seconds)
        run(FIXED)
        bench.insert(users[:5], items[5:10], seconds[-5:] + DAY)
        run(FIXED)
        run(FIXED + 'solver = "sparse"\nmemory_limit = "20MB"\n')
        run(SOURCE + 'where = "user_id < 300"\n[publish]\nschema = "dual"\n')
    with scratch() as bench:
        bench.append("events", generate_shop(shape))
        bench.append("items", generate_catalog(shape))
        bench.run(SHOP, python=python)


def describe(title: str, run: Measured, floor: float | None = None) -> None:
    ratio = f" = {run.seconds / floor:.2f} × floor" if floor else ""
    print(f"{title}: {run.seconds:.1f} s{ratio}, peak {run.peak / GIB:.2f} GiB, {run.answer['rows_read']:,} rows read")
    print("    " + ", ".join(f"{stage} {seconds:.1f}" for stage, seconds in run.answer["seconds"].items()))
    rows, scanned, wal = run.load
    print(
        f"    Postgres scanned {rows:,} rows and {scanned / MIB:.0f} MiB, and wrote {wal / MIB:.1f} MiB of WAL",
        flush=True,
    )
