"""The whole `ease run` with default settings, in turn with the last release, on the same rows.

Name any of demo, small, standard, retail and million to run those alone. A number gives the rounds, in which the two
take turns to go first.
"""

import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks.generate import DAY, HUGE, SMALL, STANDARD, Shape, as_table, generate_catalog, generate_shop
from benchmarks.harness import SHOP, Bench, Measured, describe, measure_process, scratch, warm_up
from benchmarks.request_cost import measure_requests
from tests.support.real_data import by_night, catalog_of, timed
from tests.support.releases import RELEASES, install_release

TODAY = "today"
RELEASE = RELEASES[-1]
Pythons = dict[str, Path | str]
Results = Iterator[tuple[str, dict[str, Measured]]]


def both(bench: Bench, pythons: Pythons, title: str, publish: str = "") -> tuple[str, dict[str, Measured]]:
    """Runs today's code and the release on the same rows, each in its own schema. `publish` has further settings."""
    shared = f"{SHOP}[publish]\n{publish}"
    settings = {TODAY: shared, RELEASE: shared + 'schema = "released"\n[store]\npath = "released"\n'}
    runs = {}
    for name, python in pythons.items():
        runs[name] = bench.run(settings[name], python=python)
        describe(f"{title}, {name} ({runs[name].answer['training']['method']})", runs[name])
    print(f"    Today's code keeps: {bench.room()}", flush=True)
    return title, runs


def open_shop(bench: Bench, shape: Shape) -> None:
    bench.append("events", generate_shop(shape))
    bench.append("items", generate_catalog(shape))


def add_a_night(bench: Bench, shape: Shape, seed: int = 1) -> None:
    """1% of the users buy a basket of about five things: one that they had before, and others of the last weeks.

    The gate would reject a night on which nothing went with its user.
    """
    random = np.random.default_rng(seed)
    [(last, recent)] = bench.sql(
        "SELECT date_part('epoch', max(created_at))::bigint, array_agg(item_id) FROM events "
        "WHERE created_at > (SELECT max(created_at) FROM events) - interval '14 days'"
    )
    buyers = np.sort(random.choice(shape.users, shape.users // 100, replace=False))
    theirs = f"events WHERE user_id = ANY (ARRAY{buyers.tolist()})"
    had = bench.sql(f"SELECT min(item_id) FROM {theirs} GROUP BY user_id ORDER BY user_id")
    sizes = 1 + random.geometric(1 / 4, len(buyers))
    users = buyers.repeat(sizes)
    items = random.choice(recent, sizes.sum())
    last_of_baskets = sizes.cumsum() - 1
    items[last_of_baskets] = np.ravel(had)
    seconds = last + random.integers(1, DAY, len(buyers)).repeat(sizes)
    baskets = -users - seed * shape.users  # No earlier basket has any of these numbers.
    bench.append("events", as_table(users, items, seconds, baskets))


def demo(bench: Bench, pythons: Pythons) -> Results:
    """Empty caches make each a new installation, which has to compile its kernels and set Prefect up."""
    runs = {}
    for name, python in pythons.items():
        ease = [str(python), "-P", "-m", "ease_pipeline"]
        folder = bench.folder / name
        caches = {"NUMBA_CACHE_DIR": str(folder / "kernels"), "XDG_CACHE_HOME": str(folder / "cache")}
        try:
            runs[name] = measure_process([*ease, "demo", "--json", "--folder", str(folder / "demo")], caches)
        finally:
            subprocess.run([*ease, "--config", str(folder / "demo" / "ease.toml"), "database", "stop"], check=False)
        print(f"`ease demo`, {name}: {runs[name].seconds:.1f} s", flush=True)
    yield "`ease demo` in a new installation", runs


def small(bench: Bench, pythons: Pythons) -> Results:
    open_shop(bench, SMALL)
    yield both(bench, pythons, "From nothing, a million rows")


def standard(bench: Bench, pythons: Pythons) -> Results:
    open_shop(bench, STANDARD)
    yield both(bench, pythons, "From nothing, standard size")
    measure_requests(bench, STANDARD)
    add_a_night(bench, STANDARD)
    yield both(bench, pythons, "1% of users changed, standard size")


def million(bench: Bench, pythons: Pythons) -> Results:
    open_shop(bench, HUGE)
    yield both(bench, pythons, "From nothing, a million items")


def retail(bench: Bench, pythons: Pythons) -> Results:
    rows = timed("online-retail")
    rows = rows.assign(created_at=rows.time, order_id=rows.groupby(["user_id", "time"]).ngroup())
    past, nights = by_night(rows, 3)
    catalog = catalog_of("online-retail").set_axis(["id", "title"], axis=1)
    bench.append("items", pa.Table.from_pandas(catalog.assign(family=catalog.id.str[:5]), preserve_index=False))
    for part in (past, *nights):
        events = part[["user_id", "item_id", "created_at", "order_id"]]
        bench.append("events", pa.Table.from_pandas(events, preserve_index=False))
        yield both(bench, pythons, "From nothing, Online Retail" if part is past else "One more day of Online Retail")


def main(arguments: list[str]) -> None:
    pythons = {TODAY: sys.executable, RELEASE: install_release(RELEASE)}
    every = [demo, small, standard, retail, million]
    works = [work for work in every if work.__name__ in arguments] or every
    for python in pythons.values():
        warm_up(python)
    round_count = max([int(argument) for argument in arguments if argument.isdigit()], default=1)
    ratios = defaultdict(list)
    for _ in range(round_count):
        pythons = dict(reversed(pythons.items()))
        for work in works:
            with scratch() as bench:
                for title, runs in work(bench, pythons):
                    today = runs[TODAY]
                    released = runs[RELEASE]
                    ratios[title].append([today.seconds / released.seconds, today.peak / released.peak])
    for title, rounds in ratios.items():
        seconds, peak = np.median(rounds, axis=0)
        print(f"{title}: {seconds:.2f} × the time of {RELEASE}, and {peak:.2f} × its peak memory")


if __name__ == "__main__":
    main(sys.argv[1:])
