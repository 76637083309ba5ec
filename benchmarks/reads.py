"""Readers' latency under pgbench. The schema `released` holds the same data's version of the last release."""

import re
import statistics
import subprocess

from benchmarks.generate import Shape
from benchmarks.harness import Bench, timed

ROUNDS = 3
YARDSTICK = "the release's recommend_for_items, 10 items"


def _items(count: int) -> str:
    """A literal, as an application would send. pgbench picks only its first few anew for each call."""
    fresh = ", ".join(f":item{number}" for number in range(min(count, 10)))
    rest = ",".join(str(number * 7919 % 20_000) for number in range(10, count))
    return f"ARRAY[{fresh}]::bigint[] || '{{{rest}}}'"


def _queries(heavy_user: int) -> dict[str, str]:
    calls = {
        YARDSTICK: f"released.recommend_for_items({_items(10)})",
        "one user's top ten from recommendations": "ease.recommendations WHERE user_id = :user AND rank <= 10",
        "recommend": "ease.recommend(:user)",
        "recommend_for_items, 10 items": f"ease.recommend_for_items({_items(10)})",
        "recommend_for_items, 10,000 items": f"ease.recommend_for_items({_items(10_000)})",
    }
    for suffix, user in (("", ":user"), (", a user with 1,000 items", heavy_user)):
        calls |= {
            f"recommend_now, 3 recent{suffix}": f"ease.recommend_now({user}, {_items(3)})",
            f"recommend_now, among 200{suffix}": f"ease.recommend_now({user}, {_items(3)}, {_items(200)})",
            f"recommend_now, among 10,000{suffix}": f"ease.recommend_now({user}, {_items(3)}, {_items(10_000)})",
            f"rank_items, 200 items{suffix}": f"ease.rank_items({user}, {_items(200)})",
            f"recommend_again{suffix}": f"ease.recommend_again({user})",
        }
    return {name: f"SELECT * FROM {call}" for name, call in calls.items()}


def _milliseconds(bench: Bench, shape: Shape, sql: str) -> float:
    variables = {"user": shape.users} | {f"item{number}": shape.items for number in range(10)}
    script = "".join(f"\\set {name} random(0, {count - 1})\n" for name, count in variables.items()) + sql + ";\n"
    command = [bench.server.programs / "pgbench", "-n", "-f", "-", "-T", "1", "-M", "simple", bench.url]
    printed = subprocess.run(command, input=script, stdout=subprocess.PIPE, text=True, check=True).stdout
    return 1e3 / float(re.findall(r"tps = ([\d.]+)", printed)[0])


def _room(bench: Bench, schema: str) -> int:
    tables = f"SELECT oid FROM pg_class WHERE relkind = 'r' AND relnamespace = '{schema}'::regnamespace"
    return bench.sql(f"SELECT sum(pg_total_relation_size(oid)) FROM ({tables}) AS ours")[0][0]


def measure_reads(bench: Bench, shape: Shape) -> None:
    """Each schema must hold one version."""
    [(heavy_user,)] = bench.sql(
        "SELECT user_id FROM ease.user_histories ORDER BY abs(cardinality(items) - 1000) LIMIT 1"
    )
    queries = _queries(heavy_user)
    rounds = [{name: _milliseconds(bench, shape, sql) for name, sql in queries.items()} for _ in range(ROUNDS)]
    medians = {name: statistics.median(each[name] for each in rounds) for name in queries}
    for name, value in medians.items():
        print(f"    {name}: {value:.2f} ms, {value / medians[YARDSTICK]:.1f}×")
    count = "SELECT count(*) FROM ease.user_histories, unnest(items)"
    scan, audience = (
        statistics.median(timed(lambda sql=sql: bench.sql(sql))[0] for _ in range(ROUNDS))
        for sql in (count, "SELECT * FROM ease.audience(7)")
    )
    print(f"    audience: {audience:.2f} s, {audience / scan:.1f}× a count of the unnested histories")
    room = _room(bench, "ease")
    print(
        f"    A version takes {room / 2**20:.0f} MiB, {room / _room(bench, 'released'):.2f}× the release's", flush=True
    )
