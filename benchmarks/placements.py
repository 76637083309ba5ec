"""Placements beside the plain functions, at the standard size and with ten million showings over 90 days."""

import sys
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat

import numpy as np
import psycopg

from benchmarks.generate import STANDARD, Shape, generate_catalog, generate_shop
from benchmarks.harness import SHOP, Bench, scratch, timed
from benchmarks.reads import milliseconds, with_random_ids

SHOWINGS = 10_000_000
ROUNDS = 1000
WRITERS = (1, 8, 32)
CALLS_OF_A_WRITER = 2000
PLACEMENTS = """
[placements.home]
campaigns = "VALUES (7, 2, now() - interval '1 day', NULL)"
rest_after = 3
rest_for = "7d"

[placements.mail]
campaigns = "VALUES (7, 2, now() - interval '1 day', NULL)"
rest_after = 1
rest_for = "7d"

[placements.product]
list = "similar"

[placements.explore]
explore = 2

[events.click]
"""
# Half of the showings are the home page's. Each shows ten neighbouring entries of the user's own list.
FILL_LOG = """
CREATE TABLE heads AS SELECT row_number() OVER () - 1 AS place, user_id, array_agg(item_id ORDER BY rank) AS items
FROM ease.recommendations WHERE rank <= 40 GROUP BY user_id;
CREATE INDEX ON heads (place);
ANALYZE heads;
INSERT INTO ease.showing_records (shown_at, user_id, placement, item_ids)
SELECT now() - ({count} - n) * interval '90 days' / {count}, user_id,
       (ARRAY['home', 'home', 'mail', 'product'])[1 + n % 4], items[1 + n % 31 : 10 + n % 31]
FROM generate_series(1, {count}) AS n,
     LATERAL (SELECT * FROM heads WHERE place = abs(hashint4(n) % (SELECT count(*) FROM heads)) OFFSET 0) AS head;
CREATE TABLE plain (id bigserial PRIMARY KEY, placement text, user_id bigint, item_ids bigint[], at timestamptz)
"""
UNTIL_NOW = "UPDATE events SET created_at = created_at + (now() - (SELECT max(created_at) FROM events))"
PAIRS = {
    "a campaign, and a rest after three showings": ("recommend_at('home', :user)", "recommend(:user)"),
    "a campaign, and a rest after one": ("recommend_at('mail', :user)", "recommend(:user)"),
    "exploring": ("recommend_at('explore', :user)", "recommend(:user)"),
    "with 3 items": ("recommend_at('home', :user, :3)", "recommend_now(:user, :3)"),
    "among 200": ("recommend_at('home', :user, among => :200)", "recommend_now(:user, among => :200)"),
    "a product page": ("recommend_at('product', :user, :3)", "recommend_now(:user, :3)"),
}
PLAIN_WRITE = "INSERT INTO plain (placement, user_id, item_ids, at) VALUES ('product', :user, :10, now()) RETURNING 1"
WRITES = {
    "log_shown": "SELECT ease.log_shown('product', :user, :10)",
    "log_shown with a visitor": "SELECT ease.log_shown('product', :user, :10, visitor => 'browser-:user')",
    "log_event": "SELECT ease.log_event('click', 7, :user, 'browser-:user', 'product')",
}


def set_up(bench: Bench, shape: Shape, showings: int) -> None:
    bench.append("events", generate_shop(shape))
    bench.sql(UNTIL_NOW)
    bench.append("items", generate_catalog(shape))
    bench.run(SHOP + PLACEMENTS)
    bench.sql(FILL_LOG.format(count=showings))
    bench.sql("VACUUM ANALYZE ease.showing_records")
    bench.settle()


def measure_calls(bench: Bench, shape: Shape) -> None:
    pairs = {name: [f"SELECT * FROM ease.{call}" for call in calls] for name, calls in PAIRS.items()}
    pairs |= {name: [call, PLAIN_WRITE] for name, call in WRITES.items()}
    for name, (own, plain) in pairs.items():
        medians = milliseconds(bench, shape, {"own": own, "plain": plain}, ROUNDS)
        ratio = medians["own"] / medians["plain"]
        before_arguments = plain.partition("(")[0]
        plain_name = before_arguments.split(".")[-1]
        print(f"{name}: {medians['own']:.2f} ms, {ratio:.2f}× {plain_name}", flush=True)


def _write(url: str, calls: list[str]) -> None:
    with psycopg.connect(url, autocommit=True) as connection:
        for call in calls:
            result = connection.pgconn.exec_(call.encode())
            assert result.ntuples, result.error_message


def _calls_a_second(bench: Bench, shape: Shape, call: str, writers: int) -> float:
    """Let so many connections make a call at once, each from a process of its own."""
    random = np.random.default_rng(0)
    shares = [[with_random_ids(call, shape, random) for _ in range(CALLS_OF_A_WRITER)] for _ in range(writers)]
    with ProcessPoolExecutor(writers) as pool:
        list(pool.map(_write, repeat(bench.url), [[call] for call, *_ in shares]))  # This starts the processes.
        seconds, _ = timed(lambda: list(pool.map(_write, repeat(bench.url), shares)))
    return writers * CALLS_OF_A_WRITER / seconds


def measure_writers(bench: Bench, shape: Shape) -> None:
    """Time each way of logging beside a plain INSERT, with more and more writers."""
    for writers in WRITERS:
        for name, call in (WRITES | {"a plain INSERT": PLAIN_WRITE}).items():
            rate = _calls_a_second(bench, shape, call, writers)
            print(f"{name}, {writers} writer(s): {rate:,.0f} calls a second", flush=True)


def measure_nights(bench: Bench) -> None:
    """Time the step `impact` on the whole log, and then on one more day of it."""
    again = """INSERT INTO ease.showing_records (shown_at, user_id, placement, item_ids)
               SELECT now(), user_id, placement, item_ids FROM ease.showing_records WHERE showing <= {}"""
    for name in ("the whole log", "one more day"):
        run = bench.run(SHOP + PLACEMENTS)
        print(f"impact, {name}: {run.answer['seconds']['impact']:.1f} s", flush=True)
        bench.sql(again.format(SHOWINGS // 90))


if __name__ == "__main__":
    with scratch() as scratch_bench:
        set_up(scratch_bench, STANDARD, int(sys.argv[1]) if sys.argv[1:] else SHOWINGS)
        measure_calls(scratch_bench, STANDARD)
        measure_nights(scratch_bench)
        measure_writers(scratch_bench, STANDARD)
