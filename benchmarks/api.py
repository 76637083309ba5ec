"""`ease api` under wrk, beside `recommend_page` under pgbench. It needs wrk on the PATH."""

import argparse
import json
import os
import secrets
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import psutil

from benchmarks.generate import STANDARD, Shape, generate_catalog, generate_shop
from benchmarks.harness import MIB, SHOP, Bench, scratch

KEY = secrets.token_hex(32)
CLIENTS = 8
BATCH = 500
WARMING_CALLS = 20
LONG_SECONDS = 8
PLACEMENTS = ("together", "similar", "home")
SETTINGS = """
[events.view]
[placements.home]
[placements.similar]
list = "similar"
[placements.together]
list = "together"
[api]
calls_per_minute = 1000000000
"""
# Each of these is the body of a Lua function that gives a call's path and its body.
PAGE = f"""
return "/v1/page", string.format(
    '{{"placements": {json.dumps(PLACEMENTS)}, "user_id": %d, "items": [%d]}}', user(), item())
"""
EVENTS = f"""
local events = {{}}
for place = 1, {BATCH} do
    events[place] = string.format(
        '{{"event": "view", "item_id": %d, "visitor": "v%d", "id": "%d"}}', item(), user(), math.random(1e9))
end
return "/v1/events", '{{"events": [' .. table.concat(events, ",") .. ']}}'
"""
# A new visitor comes with each call, and most calls are cheap, so that a million take minutes.
MIXED = """
local visitor = math.random(1e9)
if visitor % 10 == 0 then
    return "/v1/page", string.format('{"placements": ["home"], "visitor": "%d", "log": true}', visitor)
elseif visitor % 10 == 1 then
    return "/v1/page", string.format('{"placements": ["unknown"], "visitor": "%d"}', visitor)
end
return "/v1/events", string.format('{"events": [{"event": "view", "item_id": %d, "visitor": "%d"}]}', item(), visitor)
"""
SCRIPT = """
math.randomseed({seed})
local function user() return math.random(0, {users} - 1) end
local function item() return math.random(0, {items} - 1) end
local function call() {call} end
function request()
    local path, body = call()
    return wrk.format("POST", path, {headers}, body)
end
function done(summary, latency)
    local lost = summary.errors.connect + summary.errors.read + summary.errors.write + summary.errors.timeout
    local failed = summary.errors.status + lost
    print(summary.requests, failed, summary.duration, latency:percentile(50), latency:percentile(99))
end
"""


class Load(NamedTuple):
    """This is what a load generator saw. The times are in milliseconds."""

    calls: int
    failed: int
    per_second: float
    median: float
    slow: float  # the 99th percentile

    def __str__(self) -> str:
        return (
            f"{self.per_second:,.0f} calls a second, median {self.median:.2f} ms, "
            f"99th percentile {self.slow:.1f} ms, {self.failed} failed"
        )


class Target(NamedTuple):
    bench: Bench
    shape: Shape
    address: str
    process: psutil.Process

    def wrk(self, call: str, clients: int, seconds: int, *, has_key: bool = True) -> Load:
        script = self.bench.folder / "load.lua"
        headers = f'{{Authorization = "Bearer {KEY}"}}' if has_key else "{}"
        sizes = {"users": self.shape.users, "items": self.shape.items}
        script.write_text(SCRIPT.format(seed=secrets.randbelow(10**9), call=call, headers=headers, **sizes))
        command = ["wrk", "-t1", f"-c{clients}", f"-d{seconds}s", "--timeout", "10s", "-s", str(script), self.address]
        last_line = subprocess.check_output(command, text=True).splitlines()[-1]
        calls, failed, duration, median, slow = map(int, last_line.split())
        return Load(calls, failed, 1e6 * calls / duration, median / 1e3, slow / 1e3)

    def pgbench(self, clients: int, seconds: int) -> Load:
        script = self.bench.folder / "page.sql"
        script.write_text(
            f"\\set user random(0, {self.shape.users - 1})\n"
            f"\\set item random(0, {self.shape.items - 1})\n"
            f"SELECT * FROM ease.recommend_page('{{{','.join(PLACEMENTS)}}}', :user, items => ARRAY[:item::bigint]);\n"
        )
        options = ["-n", "-Mprepared", f"-c{clients}", f"-T{seconds}", "--log", "-f", str(script), self.bench.url]
        subprocess.check_output([self.bench.server.programs / "pgbench", *options], cwd=self.bench.folder)
        [log] = self.bench.folder.glob("pgbench_log.*")
        numbers, microseconds = np.loadtxt(log, usecols=(1, 2), unpack=True)
        log.unlink()
        # Its connections are new, and the API's are not. So the calls that make their plans are left out.
        times = microseconds[numbers > WARMING_CALLS] / 1e3
        return Load(len(times), 0, 1e3 * clients / times.mean(), *np.percentile(times, [50, 99]))


@contextmanager
def serving(bench: Bench, shape: Shape) -> Iterator[Target]:
    command = [sys.executable, "-m", "ease_pipeline", "api", "--port", "0"]
    environment = os.environ | {"EASE_DATABASE_URL": bench.url, "EASE_API_KEY": KEY}
    with subprocess.Popen(command, cwd=bench.folder, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            address = process.stdout.readline().split()[2].removesuffix(".")
            yield Target(bench, shape, address, psutil.Process(process.pid))
        finally:
            process.terminate()


def set_up(bench: Bench, shape: Shape) -> str:
    """Publish a shop whose items have names and pictures, and return its settings."""
    bench.append("events", generate_shop(shape))
    bench.append("items", generate_catalog(shape))
    bench.sql("ALTER TABLE items ADD picture text")
    bench.sql("UPDATE items SET picture = 'https://shop.example/' || md5(id::text)")
    settings = SHOP.replace("[catalog]", '[catalog]\nname = "title"\nimage = "picture"') + SETTINGS
    bench.run(settings)
    return settings


def compare_pages(target: Target, seconds: int, rounds: int) -> None:
    """The two take turns, since the machine's speed drifts."""
    target.wrk(PAGE, CLIENTS, seconds)  # This opens the connections, and makes their plans.
    for clients in (1, CLIENTS):
        turns = np.array(
            [(target.pgbench(clients, seconds), target.wrk(PAGE, clients, seconds)) for _ in range(rounds)]
        )
        sql = Load(*turns[:, 0].T)
        http = Load(*turns[:, 1].T)
        assert not np.any(http.failed)
        print(f"{clients} client(s), as the median of {rounds} rounds, with their range:")
        figures = {
            "pgbench, calls a second": sql.per_second,
            "HTTP, calls a second": http.per_second,
            "the share of pgbench's calls": http.per_second / sql.per_second,
            "pgbench, median in ms": sql.median,
            "HTTP, median in ms": http.median,
            "added to the median": http.median - sql.median,
            "pgbench, 99th percentile": sql.slow,
            "HTTP, 99th percentile": http.slow,
        }
        for name, values in figures.items():
            print(f"    {name}: {np.median(values):.2f} ({np.min(values):.2f} to {np.max(values):.2f})")


def pages_beside_a_night(target: Target, settings: str, seconds: int) -> None:
    night = threading.Thread(target=target.bench.run, args=(settings, "--force"))
    night.start()
    loads = []
    while night.is_alive():
        loads.append(target.wrk(PAGE, CLIENTS, seconds))
    slow = [load.slow for load in loads]
    print(
        f"Beside a night, in {len(loads)} stretches: {np.mean([load.per_second for load in loads]):,.0f} calls a "
        f"second, 99th percentile {np.median(slow):.1f} ms in the median stretch and {max(slow):.1f} ms in the worst, "
        f"{sum(load.failed for load in loads)} failed"
    )


def log_events(target: Target, seconds: int) -> None:
    load = target.wrk(EVENTS, 4, seconds)
    [(stored,)] = target.bench.sql("SELECT count(*) FROM ease.event_records")
    assert stored >= BATCH * load.calls
    print(f"Batches of {BATCH}: {BATCH * load.per_second:,.0f} events a second; {load}")


def watch_memory(target: Target, calls: int, seconds: int) -> None:
    made = 0
    while made < calls:
        made += target.wrk(MIXED, CLIENTS, seconds, has_key=False).calls
        print(f"After {made:,} calls: {target.process.memory_info().rss / MIB:.1f} MiB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="a share of the standard size")
    parser.add_argument("--seconds", type=int, default=3, help="the length of each turn")
    parser.add_argument("--rounds", type=int, default=11)
    parser.add_argument("--calls", type=int, default=1_000_000, help="how many calls the memory is watched for")
    options = parser.parse_args()
    shape = STANDARD.scaled(options.scale)
    with scratch() as bench:
        settings = set_up(bench, shape)
        with serving(bench, shape) as target:
            compare_pages(target, options.seconds, options.rounds)
            pages_beside_a_night(target, settings, LONG_SECONDS)
            log_events(target, LONG_SECONDS)
            watch_memory(target, options.calls, 20 * options.seconds)


if __name__ == "__main__":
    main()
