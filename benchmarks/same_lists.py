"""Every function's lists and the server's CPU time for them, beside those of another checkout, on public data.

    python -m benchmarks.same_lists CHECKOUT [SHOP ...]

The other checkout runs a night. Its database is then copied and upgraded, so both answer from the same version.
"""

import os
import random
import re
import statistics
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psycopg
from psycopg import sql

from benchmarks.harness import Bench, scratch
from benchmarks.real_shops import PLACEMENT_RULES, SHOPS
from ease_pipeline.core.list_kinds import PLACEMENT_KINDS

ROUNDS = 10
CALLS_IN_ROUND = 10
# `:user` is a user, `:heavy` one of those who have had most, and a number such as `:3` is an array of so many items.
FUNCTIONS = (
    "recommend(:user)",
    "recommend(:user, 10, :50)",
    "recommend(:user, 150)",
    "recommend(NULL)",
    "recommend(-1)",
    "recommend_now(:user)",
    "recommend_now(:user, :3)",
    "recommend_now(:heavy, :3)",
    "recommend_now(NULL, :3)",
    "recommend_now(:user, :60, k => 150, exclude => :50)",
    "recommend_now(:user, among => :8)",
    "recommend_now(:user, :3, :200)",
    "recommend_now(NULL, among => :200)",
    "recommend_now(:user, :3, :3000)",
    "rank_items(:user, :20)",
    "rank_items(:user, :200, :3)",
    "rank_items(NULL, :200)",
    "rank_items(:heavy, :3000)",
    "recommend_again(:user)",
    "recommend_again(:heavy, 20, :50)",
    "recommend_for_items(:1)",
    "recommend_for_items(:10, 10, :50)",
    "recommend_for_items(:3, 150)",
    "recommend_for_items(:1000)",
    "audience((:1)[1], 20)",
    "arm('all', :user)",
)
PAGES = (":user", ":heavy", "NULL", ":user, :1", "NULL, :3", ":user, among => :8", ":user, :3, :200")
SHOW_ONCE = """
SELECT ease.log_shown(name, user_id, ARRAY(SELECT item_id FROM ease.recommend(user_id)))
FROM ease.placement_records, (SELECT DISTINCT user_id FROM events) AS users
WHERE rest_after IS NOT NULL AND user_id % 2 = 0
"""


def calls() -> Iterator[str]:
    yield from FUNCTIONS
    for kind, traits in PLACEMENT_KINDS.items():
        for rule in (*PLACEMENT_RULES, "arms"):
            for page in PAGES:
                if not traits.needs_among or page.endswith((":8", ":200")):
                    yield f"recommend_at('{kind}_{rule}', {page})"


@dataclass(frozen=True)
class Ids:
    """These are the ids that calls are made with. Better known items are drawn more often."""

    users: list[int]
    heavy_users: list[int]
    items: list[Any]
    item_type: str

    @classmethod
    def of(cls, bench: Bench) -> "Ids":
        users = [user for (user,) in bench.sql("SELECT user_id FROM events GROUP BY 1 ORDER BY count(*) DESC, 1")]
        items = [item for (item,) in bench.sql("SELECT id FROM sellers ORDER BY place")]
        [(item_type,)] = bench.sql("SELECT item_type FROM ease.installation")
        return cls(users=users, heavy_users=users[:30], items=items, item_type=item_type)

    def filled_in(self, call: str, draw: random.Random) -> bytes:
        def some_items(size: re.Match[str]) -> str:
            count = int(size[1])
            pool = self.items[: draw.choice([300, len(self.items)]) + 2 * count]
            return f"CAST({sql.Literal(draw.sample(pool, count)).as_string()} AS {self.item_type}[])"

        call = re.sub(r":(\d+)", some_items, call)
        call = call.replace(":user", str(draw.choice(self.users)))
        call = call.replace(":heavy", str(draw.choice(self.heavy_users)))
        return f"SELECT * FROM ease.{call}".encode()


def answers(connection: psycopg.Connection[Any], statements: list[bytes]) -> tuple[int, list[Any]]:
    """Give the nanoseconds of CPU that the server took, and each statement's rows."""
    clock = Path(f"/proc/{connection.info.backend_pid}/schedstat")
    before = int(clock.read_text().split()[0])
    rows = [connection.execute(statement, prepare=False).fetchall() for statement in statements]
    return int(clock.read_text().split()[0]) - before, rows


def compare(ids: Ids, call: str, ours: psycopg.Connection[Any], theirs: psycopg.Connection[Any]) -> tuple[int, float]:
    """Count the lists that differ in any column, and give the median ratio of our time to theirs."""
    draw = random.Random(call)
    different = 0
    ratios = []
    for number in range(ROUNDS):
        statements = [ids.filled_in(call, draw) for _ in range(CALLS_IN_ROUND)]
        # The one who goes second finds warmer caches, so they take turns.
        in_turn = (ours, theirs) if number % 2 else (theirs, ours)
        found = {connection: answers(connection, statements) for connection in in_turn}
        our_time, our_lists = found[ours]
        their_time, their_lists = found[theirs]
        different += sum(own != other for own, other in zip(our_lists, their_lists, strict=True))
        ratios.append(our_time / their_time)
    return different, statistics.median(ratios)


def run_ease(checkout: Path, url: str, config: Path, *arguments: str) -> None:
    environment = os.environ | {"PYTHONPATH": str(checkout), "EASE_DATABASE_URL": url}
    command = [sys.executable, "-P", "-m", "ease_pipeline", *arguments, "--config", str(config)]
    subprocess.run(command, env=environment, check=True, stdout=subprocess.DEVNULL)


def publish_with(checkout: Path, bench: Bench, shop: str) -> None:
    """Run a night, and then let more items sell out, so that today's rules differ from the night's."""
    config = bench.folder / "ease.toml"
    config.write_text(SHOPS[shop]().open(bench))
    run_ease(checkout, bench.url, config, "run")
    bench.sql("INSERT INTO sold_out SELECT id FROM sellers WHERE lot % 50 = 1")
    bench.sql("DELETE FROM sold_out WHERE id IN (SELECT id FROM sellers WHERE lot % 100 = 0)")
    run_ease(checkout, bench.url, config, "rules", "--force")
    bench.sql(SHOW_ONCE)
    bench.sql("VACUUM ANALYZE")


def upgraded_copy(bench: Bench) -> str:
    """Copy the database, bring the copy up to date, and return its address."""
    with psycopg.connect(bench.url, dbname="template1", autocommit=True) as connection:
        connection.execute("DROP DATABASE IF EXISTS upgraded WITH (FORCE)")
        connection.execute("CREATE DATABASE upgraded TEMPLATE postgres")
    url = bench.url.replace("/postgres?", "/upgraded?")
    run_ease(Path(__file__).parents[1], url, bench.folder / "ease.toml", "upgrade")
    return url


def report(bench: Bench, url: str, wanted: str = "") -> None:
    """Print a line for each call that matches the regular expression `wanted`."""
    ids = Ids.of(bench)
    with psycopg.connect(url, autocommit=True) as ours, psycopg.connect(bench.url, autocommit=True) as theirs:
        for call in calls():
            if re.search(wanted, call):
                different, ratio = compare(ids, call, ours, theirs)
                print(f"    {call}: {different} of {ROUNDS * CALLS_IN_ROUND} differ, {ratio:.2f}× the CPU", flush=True)


if __name__ == "__main__":
    for shop_name in sys.argv[2:] or SHOPS:
        print(shop_name)
        with scratch() as scratch_bench:
            publish_with(Path(sys.argv[1]).resolve(), scratch_bench, shop_name)
            report(scratch_bench, upgraded_copy(scratch_bench))
