"""Readers' latency under pgbench, beside a primary-key lookup on an ordinary table."""

import re
import statistics
import subprocess

from benchmarks.generate import Shape
from benchmarks.harness import Bench

BASKET = ", ".join(f":item{number}" for number in range(10))
QUERIES = {
    "primary key": "SELECT * FROM customers WHERE id = :user",
    "list, top 10": (
        "SELECT item_id, score FROM ease.recommendations WHERE user_id = :user AND rank <= 10 ORDER BY rank"
    ),
    "list, all 100": "SELECT item_id, score FROM ease.recommendations WHERE user_id = :user",
    "recommend()": "SELECT * FROM ease.recommend(:user)",
    "10-item basket": f"SELECT * FROM ease.recommend_for_items(ARRAY[{BASKET}]::bigint[])",
}
ROUNDS = 3


def _latency(bench: Bench, shape: Shape, sql: str, protocol: str) -> float:
    variables = {"user": shape.users} | {f"item{number}": shape.items for number in range(10) if BASKET in sql}
    script = "".join(f"\\set {name} random(0, {count - 1})\n" for name, count in variables.items()) + sql + ";\n"
    command = [bench.server.programs / "pgbench", "-n", "-f", "-", "-T", "1", "-M", protocol, bench.url]
    printed = subprocess.run(command, input=script, stdout=subprocess.PIPE, text=True, check=True).stdout
    return 1e6 / float(re.findall(r"tps = ([\d.]+)", printed)[0])


def measure_reads(bench: Bench, shape: Shape) -> None:
    bench.sql("CREATE TABLE customers (id bigint PRIMARY KEY, name text, joined timestamptz)")
    bench.sql(f"INSERT INTO customers SELECT id, md5(id::text), now() FROM generate_series(0, {shape.users - 1}) AS id")
    bench.settle()
    for protocol in ("simple", "prepared"):
        rounds = [{name: _latency(bench, shape, sql, protocol) for name, sql in QUERIES.items()} for _ in range(ROUNDS)]
        medians = {name: statistics.median(each[name] for each in rounds) for name in QUERIES}
        cells = (f"{name} {value:.0f} µs ({value / medians['primary key']:.1f}×)" for name, value in medians.items())
        print(f"Reads, {protocol}: {', '.join(cells)}", flush=True)
