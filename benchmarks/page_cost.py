"""The server's CPU time for a page of three spots, beside three calls of `recommend_at`, at the standard size."""

import argparse
from collections import Counter
from typing import NamedTuple

import numpy as np
import psutil
import psycopg

from benchmarks.generate import STANDARD, Shape, generate_catalog, generate_shop
from benchmarks.harness import SHOP, Bench, scratch
from benchmarks.reads import with_random_ids

ROUNDS = 15
PAGES_IN_ROUND = 200
PLACEMENTS = """
[placements.home]
[placements.similar]
list = "similar"
[placements.together]
list = "together"
[placements.cart]
list = "basket"
[placements.again]
list = "again"
[placements.popular]
list = "popular"
"""


class Page(NamedTuple):
    """These are a page's spots, and the arguments that all of them get, as `with_random_ids` reads them."""

    placements: tuple[str, ...]
    arguments: str


PAGES = {
    "a product page": Page(("together", "similar", "home"), ":user, items => :1"),
    "a stranger's product page": Page(("together", "similar", "popular"), "NULL, items => :1"),
    "a cart": Page(("cart", "together", "again"), ":user, items => :3"),
    "a home page": Page(("home", "again", "popular"), ":user"),
}


def set_up(bench: Bench, shape: Shape) -> None:
    bench.append("events", generate_shop(shape))
    bench.append("items", generate_catalog(shape))
    bench.run(SHOP + PLACEMENTS)


def measure_page(url: str, shape: Shape, page: Page, rounds: int = ROUNDS) -> str:
    """Ask for the same pages both ways. The single calls exclude nothing, so they do less than the page does."""
    random = np.random.default_rng(0)
    names = ",".join(page.placements)
    seconds = Counter[str]()
    with psycopg.connect(url, autocommit=True) as connection:
        server = psutil.Process(connection.info.backend_pid)
        for number in range(rounds + 1):  # The first round makes the plans.
            drawn = [with_random_ids(page.arguments, shape, random) for _ in range(PAGES_IN_ROUND)]
            ways = [
                ("page", [f"recommend_page('{{{names}}}', {given})" for given in drawn]),
                ("calls", [f"recommend_at('{name}', {given})" for given in drawn for name in page.placements]),
            ]
            # Whichever way comes second finds its rows in memory, so they take turns.
            for way, calls in ways if number % 2 else reversed(ways):
                before = sum(server.cpu_times()[:2])
                rows = sum(len(connection.execute(f"SELECT * FROM ease.{call}").fetchall()) for call in calls)
                assert rows, way
                if number > 0:
                    seconds[way] += sum(server.cpu_times()[:2]) - before
    milliseconds = 1e3 * seconds["page"] / rounds / PAGES_IN_ROUND
    return f"{milliseconds:.2f} ms of the server's CPU, {seconds['page'] / seconds['calls']:.2f} × three calls"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="a share of the standard size")
    shape = STANDARD.scaled(parser.parse_args().scale)
    with scratch() as bench:
        set_up(bench, shape)
        for title, page in PAGES.items():
            print(f"{title}: {measure_page(bench.url, shape, page)}", flush=True)


if __name__ == "__main__":
    main()
