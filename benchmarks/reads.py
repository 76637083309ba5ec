"""Readers' latency. The schema `released` holds the same data's version of the last release."""

import re
import statistics
from functools import partial

import numpy as np
import psycopg

from benchmarks.generate import Shape
from benchmarks.harness import Bench, timed

ROUNDS = 50
SCANS = 3


def _queries(heavy_user: int) -> dict[str, str]:
    calls = {
        "one user's top ten from recommendations": "ease.recommendations WHERE user_id = :user AND rank <= 10",
        "recommend": "ease.recommend(:user)",
        "recommend_for_items, 10 items": "ease.recommend_for_items(:10)",
        "recommend_for_items, 10,000 items": "ease.recommend_for_items(:10000)",
    }
    for suffix, user in (("", ":user"), (", a user with 1,000 items", heavy_user)):
        calls |= {
            f"recommend_now, 3 recent{suffix}": f"ease.recommend_now({user}, :3)",
            f"recommend_now, among 200{suffix}": f"ease.recommend_now({user}, :3, :200)",
            f"recommend_now, among 10,000{suffix}": f"ease.recommend_now({user}, :3, :10000)",
            f"rank_items, 200 items{suffix}": f"ease.rank_items({user}, :200)",
            f"recommend_again{suffix}": f"ease.recommend_again({user})",
        }
    return {name: f"SELECT * FROM {call}" for name, call in calls.items()}


def with_random_ids(sql: str, shape: Shape, random: np.random.Generator) -> str:
    """Put a user in place of `:user`, and so many items in place of a number such as `:10`."""
    sql = sql.replace(":user", str(random.integers(shape.users)))
    return re.sub(r":(\d+)", lambda size: f"'{set(random.choice(shape.items, int(size[1]), False).tolist())}'", sql)


def milliseconds(bench: Bench, shape: Shape, queries: dict[str, str], rounds: int = ROUNDS) -> dict[str, float]:
    """Give each query's median. The queries take turns, since the machine's speed drifts."""
    random = np.random.default_rng(0)
    times = {name: list[float]() for name in queries}
    with psycopg.connect(bench.url, autocommit=True) as connection:
        for _ in range(rounds):
            for name, sql in queries.items():
                sql = with_random_ids(sql, shape, random)
                seconds, result = timed(partial(connection.pgconn.exec_, sql.encode()))
                assert result.ntuples, result.error_message
                times[name].append(seconds)
    return {name: 1e3 * statistics.median(seconds) for name, seconds in times.items()}


def room_of(bench: Bench, schema: str) -> int:
    tables = f"SELECT oid FROM pg_class WHERE relkind = 'r' AND relnamespace = '{schema}'::regnamespace"
    return bench.sql(f"SELECT sum(pg_total_relation_size(oid)) FROM ({tables}) AS ours")[0][0]


def _median_seconds(bench: Bench, sql: str) -> float:
    return statistics.median(timed(partial(bench.sql, sql))[0] for _ in range(SCANS))


def measure_reads(bench: Bench, shape: Shape) -> None:
    """Each schema must hold one version."""
    [(heavy_user,)] = bench.sql(
        """SELECT user_id FROM ease.personal_lists JOIN ease.shared_histories AS h USING (history)
           ORDER BY abs(cardinality(h.items) - 1000) LIMIT 1"""
    )
    queries = _queries(heavy_user)
    released = {f"released {name}": sql.replace("FROM ease.", "FROM released.") for name, sql in queries.items()}
    medians = milliseconds(bench, shape, queries | released)
    for name in queries:
        print(f"    {name}: {medians[name]:.2f} ms, {medians[name] / medians[f'released {name}']:.2f}× the release's")
    count = "SELECT count(*) FROM ease.shared_histories, unnest(items)"
    scan = _median_seconds(bench, count)
    audience = _median_seconds(bench, "SELECT * FROM ease.audience(7)")
    print(f"    audience: {audience:.2f} s, {audience / scan:.1f}× a count of the unnested histories")
    room = room_of(bench, "ease")
    print(
        f"    A version takes {room / 2**20:.0f} MiB, {room / room_of(bench, 'released'):.2f}× the release's",
        flush=True,
    )
