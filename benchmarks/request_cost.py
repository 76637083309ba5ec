"""The server's CPU time for requests, in turn with the last release.

Run by itself, this prints what today's events cost a request at the standard size. `benchmarks.pipeline` calls
`measure_requests`, for `recommend_now` and `rank_items`.
"""

import argparse
import sys
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import psutil
import psycopg

from benchmarks.generate import DAY, STANDARD, Shape, as_table, generate_catalog, generate_shop
from benchmarks.harness import SHOP, Bench, measure_process, scratch
from benchmarks.reads import with_random_ids
from tests.support.releases import RELEASES, install_release

CALLS = (
    "recommend_now(:user, :3)",
    "recommend_now(NULL, :3)",
    "recommend_now(:user, :3, :200)",
    "recommend_now(:user, :3, :10000)",
    "rank_items(:user, :200)",
)
ROUNDS = 15
CALLS_IN_ROUND = 30
# The system counts CPU time in hundredths of a second, so a comparison that must be exact takes more calls.
CALLS_IN_EXACT_ROUND = 4000
PLACEMENT = "[placements.home]\nk = 10\n"
ACTIVE_SHARE = 0.2  # This share of the users has events today.
EVENTS_EACH = 3


class Pair(NamedTuple):
    """This is one request, as today's code is called and as the release is."""

    today: str
    released: str


def compare(bench: Bench, title: str, draw: Callable[[], Pair], calls_in_round: int) -> None:
    """The schema `released` holds the release's version of the same rows. Each round asks both for the same people."""
    seconds = Counter[str]()
    with psycopg.connect(bench.url, autocommit=True) as connection:
        server = psutil.Process(connection.info.backend_pid)
        for number in range(ROUNDS + 1):  # The first round makes the plans.
            pairs = [draw() for _ in range(calls_in_round)]
            by_schema = {"ease": [pair.today for pair in pairs], "released": [pair.released for pair in pairs]}
            for schema, calls in by_schema.items():
                before = sum(server.cpu_times()[:2])
                for call in calls:
                    assert connection.execute(f"SELECT * FROM {schema}.{call}").fetchall()
                if number > 0:
                    seconds[schema] += sum(server.cpu_times()[:2]) - before
    ours = 1e3 * seconds["ease"] / ROUNDS / calls_in_round
    ratio = seconds["ease"] / seconds["released"]
    print(f"    {title}: {ours:.2f} ms of the server's CPU, {ratio:.2f} × the release's", flush=True)


def measure_requests(bench: Bench, shape: Shape, calls: tuple[str, ...] = CALLS) -> None:
    random = np.random.default_rng(0)
    for call in calls:

        def draw(call: str = call) -> Pair:
            filled = with_random_ids(call, shape, random)
            return Pair(today=filled, released=filled)

        compare(bench, call, draw, CALLS_IN_ROUND)


def add_today(bench: Bench, shape: Shape) -> dict[int, list[int]]:
    """Have some users take a few recent items each, over half a day. Give each one's items, newest first."""
    random = np.random.default_rng(0)
    [(last, recent)] = bench.sql(
        "SELECT date_part('epoch', max(created_at))::bigint, array_agg(item_id) FROM events "
        "WHERE created_at > (SELECT max(created_at) FROM events) - interval '1 day'"
    )
    users = random.choice(shape.users, int(ACTIVE_SHARE * shape.users), replace=False)
    items = random.choice(recent, (len(users), EVENTS_EACH))
    ends = last + 3600 + random.integers(DAY // 2, size=len(users))
    seconds = ends[:, None] - 60 * np.arange(EVENTS_EACH)
    rows = users.repeat(EVENTS_EACH)
    bench.append("events", as_table(rows, items.ravel(), seconds.ravel(), baskets=-1 - rows))
    return dict(zip(users.tolist(), items.tolist(), strict=True))


def read_today(bench: Bench) -> None:
    """Run `ease events`, and make sure that everybody's terms count."""
    config = str(bench.folder / "ease.toml")
    command = [sys.executable, "-P", "-m", "ease_pipeline", "events", "--json", "--config", config]
    measure_process(command, {"EASE_DATABASE_URL": bench.url})
    bench.sql("VACUUM ANALYZE ease.today_events, ease.today_trend, ease.today_pairs")
    [(trending, with_pairs)] = bench.sql(
        "SELECT (SELECT cardinality(numbers) FROM ease.today_trend), (SELECT count(*) FROM ease.today_pairs)"
    )
    assert trending, "the reader wrote no terms"
    print(f"{trending:,} items are trending, and {with_pairs:,} have pairs.", flush=True)


def measure_today(bench: Bench, shape: Shape, items_by_user: dict[int, list[int]]) -> None:
    """Compare a request that finds three events with one that is passed them, and `recommend` for those with none."""
    random = np.random.default_rng(0)
    active = np.array(list(items_by_user))
    idle = np.setdiff1d(np.arange(shape.users), active)

    def with_events() -> Pair:
        user = int(random.choice(active))
        return Pair(
            today=f"recommend_at('home', {user})",
            released=f"recommend_at('home', {user}, '{{{', '.join(map(str, items_by_user[user]))}}}')",
        )

    def without_events() -> Pair:
        call = f"recommend({random.choice(idle)})"
        return Pair(today=call, released=call)

    compare(bench, "recommend_at, for somebody with three events today", with_events, CALLS_IN_EXACT_ROUND // 20)
    compare(bench, "recommend, for somebody with none", without_events, CALLS_IN_EXACT_ROUND)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="a share of the standard size")
    shape = STANDARD.scaled(parser.parse_args().scale)
    with scratch() as bench:
        bench.append("events", generate_shop(shape))
        bench.append("items", generate_catalog(shape))
        bench.sql("CREATE INDEX ON events (created_at)")
        apart = '[publish]\nschema = "released"\n[store]\npath = "released"\n'
        bench.run(SHOP + PLACEMENT + apart, python=install_release(RELEASES[-1]))
        bench.run(SHOP + PLACEMENT + "[model]\ntoday = true\n")
        items_by_user = add_today(bench, shape)
        read_today(bench)
        measure_today(bench, shape, items_by_user)


if __name__ == "__main__":
    main()
