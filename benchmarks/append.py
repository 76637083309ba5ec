"""With sync = "append", a night's extraction beside the size of the table."""

import sys

from benchmarks.generate import DAY, LAST_DAY
from benchmarks.harness import Bench, scratch, timed
from ease_pipeline.core.settings import SourceSettings
from ease_pipeline.data.store.segments import InteractionStore
from ease_pipeline.data.store.sync import synchronize
from ease_pipeline.postgres.address import Address

ROWS_A_DAY = 50_000
SETTINGS = SourceSettings(table="events", user="user_id", item="item_id", time="created_at", sync="append")


def add_days(bench: Bench, first: int, count: int) -> None:
    bench.sql(f"""
        INSERT INTO events
        SELECT random() * 136677, random() ^ 3 * 20108, to_timestamp({first * DAY} + row * {DAY / ROWS_A_DAY}::float8)
        FROM generate_series(0, {count * ROWS_A_DAY - 1}) AS row
    """)


def measure(bench: Bench, rows: int) -> None:
    store = InteractionStore(str(bench.folder / "cache"))
    address = Address.parse(bench.url, "the benchmark")

    def extract(title: str, *, verify: bool = False) -> None:
        reading, result = timed(lambda: synchronize(store, address, SETTINGS, verify=verify))
        committing, _ = timed(lambda: store.commit(result.manifest))
        seconds = reading + committing
        print(f"{rows:,} rows, {title} ({result.method}): {seconds:.2f} s, {result.rows_read:,} read", flush=True)

    bench.sql("CREATE UNLOGGED TABLE events (user_id bigint, item_id bigint, created_at timestamptz)")
    days = rows // ROWS_A_DAY
    add_days(bench, LAST_DAY - days, days)
    bench.sql("CREATE INDEX ON events (created_at)")
    bench.sql("VACUUM ANALYZE")
    bench.settle()
    extract("first night")
    for day in range(3):
        add_days(bench, LAST_DAY + day, 1)
        extract("one day more")
    add_days(bench, LAST_DAY + 3, 10)
    extract("ten days more")
    extract("nothing new", verify=True)


def main(sizes: list[int]) -> None:
    for rows in sizes:
        with scratch() as bench:
            measure(bench, rows)


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [10_000_000, 100_000_000])
