"""The server's CPU time for a placement with rules by attribute, in turn with the same placement without them."""

import argparse
import sys
from collections import Counter

import numpy as np
import psutil
import psycopg
import pyarrow as pa

from benchmarks.generate import STANDARD, Shape, generate_catalog, generate_shop
from benchmarks.harness import SHOP, Bench, measure_process, scratch
from benchmarks.reads import with_random_ids

ROUNDS = 10
# The system counts CPU time in hundredths of a second, so a round must take many of them.
CALLS_IN_ROUND = 300
K = 10
BOOST_AND_CAP = """boost = "CASE WHEN item.is_own THEN 1.5 ELSE 1 END"\nmax_per = { category = 2 }\n"""
# Each has the most times as long as a placement may take with it.
CONDITIONS = {
    "most qualify": ("item.price >= 200", 1.5),
    "most qualify, by the page": ("item.category <> page.category AND item.price < 8 * page.price + 100", 1.5),
    "one in a hundred": ("item.brand IN ('brand 7', 'none')", 4),
    "one in a hundred, by the page's brand": ("item.brand = page.brand", 4),
    "one in a hundred, by the page's price": ("item.price BETWEEN page.price - 5 AND page.price + 5", 4),
}
# Each has its kind of list, and the arguments that follow the placement.
REQUESTS = {
    "a product page": ("similar", ":user, :1"),
    "a cart of three": ("basket", ":user, :3"),
    "a personal list after one item": ("personal", ":user, :1"),
    "the night's personal list": ("personal", ":user"),
}


def catalog_with_attributes(shape: Shape) -> pa.Table:
    """Add 100 brands, 20 categories, prices up to 1,000, and own brands for one item in five."""
    catalog = generate_catalog(shape)
    random = np.random.default_rng(1)
    size = len(catalog)
    columns = {
        "brand": [f"brand {number}" for number in random.integers(100, size=size)],
        "category": [f"category {number}" for number in random.integers(20, size=size)],
        "price": random.integers(1, 1001, size=size),
        "is_own": random.random(size) < 0.2,
    }
    for name, values in columns.items():
        catalog = catalog.append_column(name, pa.array(values))
    return catalog


def settings() -> str:
    text = SHOP + 'attributes = ["brand", "category", "price", "is_own"]\n'
    for kind in sorted({kind for kind, _ in REQUESTS.values()}):
        plain = f'list = "{kind}"\nk = {K}\n'
        text += f"[placements.{kind}]\n{plain}"
        for number, (condition, _) in enumerate(CONDITIONS.values()):
            text += f'[placements.{kind}_{number}]\n{plain}where = "{condition}"\n{BOOST_AND_CAP}'
    return text


def apply_rules(bench: Bench) -> None:
    config = bench.folder / "ease.toml"
    config.write_text(settings())
    command = [sys.executable, "-P", "-m", "ease_pipeline", "rules", "--json", "--config", str(config)]
    measure_process(command, {"EASE_DATABASE_URL": bench.url})
    bench.sql("VACUUM ANALYZE ease.item_attributes")


def compare(url: str, shape: Shape, plain: str, ruled: str, arguments: str, rounds: int) -> str:
    """Each round asks both placements for the same people and pages."""
    random = np.random.default_rng(0)
    seconds = Counter[str]()
    full = 0
    with psycopg.connect(url, autocommit=True) as connection:
        server = psutil.Process(connection.info.backend_pid)
        for number in range(rounds + 1):  # The first round makes the plans.
            drawn = [with_random_ids(arguments, shape, random) for _ in range(CALLS_IN_ROUND if number else 20)]
            for placement in (plain, ruled):
                before = sum(server.cpu_times()[:2])
                calls = [f"SELECT * FROM ease.recommend_at('{placement}', {filled})" for filled in drawn]
                lengths = [connection.execute(call).rowcount for call in calls]
                if number > 0:
                    seconds[placement] += sum(server.cpu_times()[:2]) - before
                    full += lengths.count(K) if placement == ruled else 0
    count = rounds * CALLS_IN_ROUND
    milliseconds = 1e3 * seconds[ruled] / count
    return f"{milliseconds:.2f} ms, {seconds[ruled] / seconds[plain]:.2f} × without, {full / count:.0%} full"


def measure_rules(url: str, shape: Shape, rounds: int = ROUNDS) -> None:
    for title, (kind, arguments) in REQUESTS.items():
        print(f"{title}:")
        for number, (name, (condition, target)) in enumerate(CONDITIONS.items()):
            # Next to nothing has the brand or the price of each of several items.
            if "page." not in condition or arguments.endswith(":1"):
                result = compare(url, shape, kind, f"{kind}_{number}", arguments, rounds)
                print(f"    {name}: {result} (target {target} ×)", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="a share of the standard size")
    shape = STANDARD.scaled(parser.parse_args().scale)
    with scratch() as bench:
        bench.append("events", generate_shop(shape))
        bench.append("items", catalog_with_attributes(shape))
        bench.run(SHOP)
        apply_rules(bench)
        measure_rules(bench.url, shape)


if __name__ == "__main__":
    main()
