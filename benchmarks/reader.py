"""What the reader of today's events costs: at 2,000 events a second, in a replay of small batches, and when idle.

The standard shop has a week of views, and one night has run. today_events is filled to its limit before anything is
measured, so that each new row also makes an old one go. The shares of a core include Postgres, apart from the
connections that insert the events and that watch for them.
"""

import argparse
import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np
import psutil
import psycopg
import pyarrow as pa

from benchmarks.events import KIND, WEEK, Shop
from benchmarks.generate import DAY
from benchmarks.harness import MIB, SHOP, Bench, scratch, timed, warm_up
from ease_pipeline.core.settings_file import load_settings
from ease_pipeline.jobs.today.reader import Reader

RATE = 2000
BATCH = 100  # So many events are committed together.
LOOK_SECONDS = 0.02
SETTLING_SECONDS = 15
REPLAYED_BATCHES = 200
SETTINGS = f"{SHOP}{KIND}[model]\ntoday = true\n"
FOLLOW = """
import sys
from pathlib import Path
from ease_pipeline.core.settings_file import load_settings
from ease_pipeline.jobs.commands.following import Follower
config = Path(sys.argv[1])
Follower(config, load_settings(config)).follow()
"""
# Each event's time is a little after the last one's, and the batch's last has the time that is passed.
INSERT = """
    INSERT INTO views
    SELECT to_timestamp(%s - (%s - n) * %s::float8), user_id, item_id, cookie
    FROM unnest(%s::integer[], %s::integer[], %s::text[]) WITH ORDINALITY AS batch (user_id, item_id, cookie, n)
"""
# The cursor is committed with the terms. Their own clock would pass over the events that they leave out.
CLOCK_OF_TERMS = """
    SELECT newest
    FROM ease.today_cursors, ease.today_state, ease.today_trend
    WHERE origin = 'events.view' AND settled_generation = generation
"""
WAL = "SELECT pg_current_wal_insert_lsn() - '0/0', pg_snapshot_xmax(pg_current_snapshot())::text::bigint"


class Feed:
    """This inserts the views of the coming days in batches, with times that go on from `clock` at RATE.

    Args:
        connection: It commits each batch.
        shop: Its traffic gives the views.
        count: How many are needed.
    """

    def __init__(self, connection: psycopg.Connection, shop: Shop, count: int) -> None:
        self.connection = connection
        days = range(shop.today + 1, shop.today + 2 + count // shop.traffic.views)
        self.views = pa.concat_tables(map(shop.traffic.day, days))
        self.clock = float(shop.today * DAY)
        self.inserted = 0

    def insert(self) -> None:
        batch = self.views.slice(self.inserted, BATCH).to_pydict()
        self.inserted += BATCH
        self.clock += BATCH / RATE
        self.connection.execute(
            INSERT, [self.clock, BATCH, 1 / RATE, batch["user_id"], batch["item_id"], batch["cookie"]]
        )


def cpu_seconds(process: psutil.Process, left_out: set[int]) -> float:
    """The time that a process and its children have computed for, also those that have ended."""
    own = process.cpu_times()
    total = own.user + own.system + own.children_user + own.children_system
    for child in process.children():
        if child.pid not in left_out:
            with suppress(psutil.NoSuchProcess):
                total += cpu_seconds(child, left_out)
    return total


@contextmanager
def metered(title: str, reader: psutil.Process, own: list[psycopg.Connection]) -> Iterator[None]:
    """Prints what the block has cost. `own` are the benchmark's connections, which do not count."""
    left_out = {connection.info.backend_pid for connection in own}
    processes = [reader, psutil.Process(own[0].info.backend_pid).parent()]
    before = np.array([cpu_seconds(process, left_out) for process in processes])
    wal, transactions = own[0].execute(WAL).fetchone()
    started = time.monotonic()
    yield
    seconds = time.monotonic() - started
    python, postgres = (np.array([cpu_seconds(process, left_out) for process in processes]) - before) / seconds
    later_wal, later_transactions = own[0].execute(WAL).fetchone()
    print(
        f"{title}: {python + postgres:.2%} of a core ({python:.2%} in the reader, {postgres:.2%} in Postgres), "
        f"{reader.memory_info().rss / MIB:.0f} MiB. The whole server wrote {later_wal - wal:,} bytes of WAL, "
        f"in {later_transactions - transactions:,} transactions.",
        flush=True,
    )


def keep_watching(connection: psycopg.Connection, seen: list[tuple[float, float]], done: threading.Event) -> None:
    """Notes the clock of everybody's terms again and again, each time with the present moment."""
    while not done.wait(LOOK_SECONDS):
        [clock] = connection.execute(CLOCK_OF_TERMS).fetchone() or [None]
        seen.append((clock or 0, time.monotonic()))


def stream(feed: Feed, seconds: float) -> np.ndarray:
    """Inserts RATE events a second. Returns a row for each batch: its clock, and the moment of its commit."""
    started = time.monotonic()
    commits = []
    for number in range(int(seconds * RATE / BATCH)):
        time.sleep(max(started + number * BATCH / RATE - time.monotonic(), 0))
        feed.insert()
        commits.append((feed.clock, time.monotonic()))
    return np.array(commits)


def measure_following(bench: Bench, feed: Feed, seconds: float) -> None:
    """Measures the loop that `ease serve` runs."""
    seen: list[tuple[float, float]] = []
    done = threading.Event()
    command = [sys.executable, "-c", FOLLOW, str(bench.folder / "ease.toml")]
    with psycopg.connect(bench.url, autocommit=True) as watching, subprocess.Popen(command) as process:
        watcher = threading.Thread(target=keep_watching, args=(watching, seen, done))
        own = [feed.connection, watching]
        reader = psutil.Process(process.pid)
        watcher.start()
        try:
            stream(feed, 2 * SETTLING_SECONDS)
            with metered(f"At {RATE:,} events a second", reader, own):
                commits = stream(feed, seconds)
            stream(feed, SETTLING_SECONDS)
            done.set()
            time.sleep(2 * SETTLING_SECONDS)
            # What Postgres still has to do for the inserts is not the idle reader's.
            bench.sql("ANALYZE")
            bench.sql("VACUUM")
            bench.settle()
            time.sleep(SETTLING_SECONDS)
            with metered("Idle", reader, own):
                time.sleep(seconds)
        finally:
            done.set()
            watcher.join()
            process.kill()
    clocks, moments = np.array(seen).T
    # A time is stored in whole microseconds.
    first_seen = np.searchsorted(np.maximum.accumulate(clocks), commits[:, 0] - 1e-5)
    delays = np.append(moments, np.inf)[first_seen] - commits[:, 1]
    middle, worst = np.percentile(delays, [50, 99], method="higher")
    print(f"From a commit to today_trend: {middle:.1f} s at the median, and {worst:.1f} s at the 99th percentile.")


def measure_replay(reader: Reader, feed: Feed) -> None:
    times = []
    for _ in range(REPLAYED_BATCHES):
        feed.insert()
        times.append(timed(lambda: reader.read(thorough=True))[0])
    print(f"A thorough reading of {BATCH} new events: {1000 * np.median(times):.0f} ms at the median.", flush=True)


def main(scale: float, seconds: float) -> None:
    with scratch() as bench, psycopg.connect(bench.url, autocommit=True) as connection:
        os.environ["EASE_DATABASE_URL"] = bench.url
        shop = Shop(bench, scale)
        bench.sql("CREATE INDEX ON events (created_at)")
        shop.make_views(WEEK)
        bench.run(SETTINGS)
        feed = Feed(connection, shop, count=int(REPLAYED_BATCHES * BATCH + RATE * (seconds + 3 * SETTLING_SECONDS)))
        with Reader(load_settings(bench.folder / "ease.toml")) as reader:
            took, reading = timed(lambda: reader.read(thorough=True))
            print(f"The first reading: {reading.new_rows:,} rows in {took:.1f} s.", flush=True)
            measure_replay(reader, feed)
            bench.append("views", shop.traffic.day(shop.today))
            took, reading = timed(lambda: reader.read(thorough=True))
            print(f"Catching up with a day: {reading.new_rows:,} rows in {took:.1f} s.", flush=True)
        feed.clock = (shop.today + 1) * DAY
        measure_following(bench, feed, seconds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="A factor on the numbers of users, items and rows.")
    parser.add_argument("--seconds", type=float, default=180, help="For how long each rate is measured.")
    parser.add_argument("--warm", action="store_true", help="Skip the warm-up, since the kernels are compiled.")
    arguments = parser.parse_args()
    if not arguments.warm:
        warm_up()
    main(arguments.scale, arguments.seconds)
