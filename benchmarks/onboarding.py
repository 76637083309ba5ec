"""`ease load` on Online Retail and on ten times its rows, and `ease init` on a long table and among many tables."""

import gzip
import sys

from benchmarks.harness import GIB, Bench, Measured, measure_process, scratch
from tests.support.real_data import RETAIL, path_of

LONG_TABLE = 100_000_000
TABLES = 1000


def ease(bench: Bench, *arguments: str) -> Measured:
    command = [sys.executable, "-m", "ease_pipeline", *arguments, "--json", "--config", str(bench.folder / "ease.toml")]
    return measure_process(command, {"EASE_DATABASE_URL": bench.url})


def loading() -> None:
    header, rows = gzip.decompress(path_of(RETAIL).read_bytes()).split(b"\n", 1)
    with scratch() as bench:
        for copies in (1, 10):
            file = bench.folder / "lines.csv"
            size = file.write_bytes(header + b"\n" + rows * copies)
            run = ease(bench, "load", str(file), "--table", f"lines{copies}")
            print(f"load, {size / 2**20:.0f} MiB: {run.seconds:.1f} s, peak {run.peak / GIB:.2f} GiB", flush=True)


def choosing() -> None:
    with scratch() as bench:
        for number in range(TABLES):
            bench.sql(
                f"CREATE TABLE orders_{number} (id int PRIMARY KEY, user_id int, product_id int, at date, note text)"
            )
        print(f"init, {TABLES:,} tables: {ease(bench, 'init').seconds:.1f} s", flush=True)
        bench.sql(
            "CREATE UNLOGGED TABLE plays AS SELECT n % 1000003 AS user_id, n / 7 % 50021 AS track_id "
            f"FROM (SELECT generate_series(1, {LONG_TABLE}) AS n) AS numbers"
        )
        run = ease(bench, "init", "--force")
        print(f"init, and {LONG_TABLE:,} rows in {run.answer['source']['table']}: {run.seconds:.1f} s")


if __name__ == "__main__":
    loading()
    choosing()
