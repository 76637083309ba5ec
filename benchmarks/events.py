"""What views cost a night: the standard shop without them, and with 100 million by 10 million visitors.

In each measured night, one day is new. A second reading keeps a week of views, from a table that has only that week
and then from one that has a month. At full size, the tables take about 12 GB of disk.
"""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor

from adbc_driver_postgresql import dbapi

from benchmarks.generate import LAST_DAY, STANDARD, generate_catalog, generate_shop
from benchmarks.harness import GIB, SHOP, Bench, Measured, describe, scratch, warm_up
from benchmarks.pipeline import add_a_night
from benchmarks.traffic import Traffic

VIEWS = 100_000_000
VISITORS = 10_000_000
MONTH = 30
WEEK = 7
COLUMNS = "viewed_at timestamptz, user_id integer, item_id integer, cookie text"
KIND = """[events.view]
table = "views"
user = "user_id"
visitor = "cookie"
item = "item_id"
time = "viewed_at"
"""


class Shop:
    """The shop, and the day since 1970 that its next night adds."""

    def __init__(self, bench: Bench, scale: float) -> None:
        self.bench = bench
        self.shape = STANDARD.scaled(scale)
        self.today = LAST_DAY
        orders = generate_shop(self.shape)
        bench.append("events", orders)
        bench.append("items", generate_catalog(self.shape))
        self.traffic = Traffic(orders, views=int(VIEWS * scale / MONTH), visitors=int(VISITORS * scale / MONTH))

    def _copy(self, day: int) -> None:
        with dbapi.connect(self.bench.url, autocommit=True) as connection, connection.cursor() as cursor:
            cursor.adbc_ingest("views", self.traffic.day(day), "append")

    def make_views(self, days: int) -> None:
        """Makes the table anew, with so many of the last days in time order. It is not logged, which is quicker."""
        started = time.perf_counter()
        self.bench.sql("DROP TABLE IF EXISTS views")
        self.bench.sql(f"CREATE UNLOGGED TABLE views ({COLUMNS}) WITH (autovacuum_enabled = false)")
        with ThreadPoolExecutor(2) as threads:
            list(threads.map(self._copy, range(self.today - days, self.today)))
        self.bench.sql("SET maintenance_work_mem = '2GB'; CREATE INDEX ON views (viewed_at)")
        self.bench.sql("VACUUM ANALYZE views")
        self.bench.settle()
        print(f"A table with {days} days of views was made in {time.perf_counter() - started:.0f} s.", flush=True)

    def run(self, title: str, keep: int | None) -> Measured:
        """`keep` is in days. With None, the settings name no views."""
        run = self.bench.run(SHOP if keep is None else f'{SHOP}{KIND}keep = "{keep}d"\n')
        describe(title, run)
        print(f"    It was {run.answer['status']}. {self.bench.room()}", flush=True)
        return run

    def night(self, title: str, keep: int | None) -> Measured:
        """Adds a day, and runs."""
        add_a_night(self.bench, self.shape, seed=1 + self.today - LAST_DAY)
        if keep:
            self.bench.append("views", self.traffic.day(self.today))
        self.today += 1
        return self.run(title, keep)


def compare(title: str, run: Measured, base: Measured) -> None:
    print(
        f"{title}: {run.seconds / base.seconds:.2f} × the time, and {run.peak / base.peak:.2f} × the memory "
        f"({run.seconds:.1f} s, {run.peak / GIB:.2f} GiB)"
    )


def main(scale: float) -> None:
    with scratch() as bench:
        shop = Shop(bench, scale)
        shop.run("From nothing, without views", keep=None)
        without = shop.night("One more day, without views", keep=None)

        shop.make_views(WEEK)
        shop.run("The first night that keeps a week", keep=WEEK)
        young = shop.night("One more day, a week of a week's table", keep=WEEK)
        shop.make_views(MONTH)
        old = shop.night("One more day, a week of a month's table", keep=WEEK)

        shop.run("The first night that keeps a month", keep=MONTH)
        whole = shop.night("One more day, a month", keep=MONTH)
        [(views, visitors)] = bench.sql(
            "SELECT sum(cardinality(seconds)), count(DISTINCT visitor) FROM ease.visitor_events"
        )
    print(f"Requests know {views:,} views without a user, by {visitors:,} visitors.")
    compare("A month of views, against none", whole, without)
    compare("A week of views, against none", young, without)
    compare("A week of a month's table, against a week's table", old, young)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="A factor on the numbers of users, items and rows.")
    parser.add_argument("--warm", action="store_true", help="Skip the warm-up, since the kernels are compiled.")
    arguments = parser.parse_args()
    if not arguments.warm:
        warm_up()
    main(arguments.scale)
