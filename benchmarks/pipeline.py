"""`ease run` at the standard size, in turn with the last release: from nothing, after a 1% night, and with tuning.

The readers' latency follows. Give a number to run that many rounds, in which the two take turns to go first.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.generate import DAY, STANDARD, generate
from benchmarks.harness import FIXED, SOURCE, Bench, Measured, describe, floor_seconds, scratch, warm_up
from benchmarks.reads import measure_reads
from tests.support.releases import RELEASES, install_release

TODAY, RELEASE = "today", RELEASES[-1]
SCHEMAS = {TODAY: "ease", RELEASE: "released"}


def add_a_night(bench: Bench, items: np.ndarray, after: int) -> None:
    """1% of the users buy five things each."""
    random = np.random.default_rng(1)
    users = np.repeat(random.choice(STANDARD.users, STANDARD.users // 100, replace=False), 5)
    bench.insert(users, random.choice(items, len(users)), after + random.integers(1, DAY, len(users)))


def one_round(pythons: dict[str, Path | str], with_reads: bool) -> Iterator[tuple[str, dict[str, Measured]]]:
    with scratch() as bench:

        def both(title: str, settings: str, suffix: str = "") -> tuple[str, dict[str, Measured]]:
            runs, floor = {}, floor_seconds(STANDARD.items)
            for name, python in pythons.items():
                own = f'[publish]\nschema = "{SCHEMAS[name]}{suffix}"\n[store]\npath = "{name}"\n'
                runs[name] = bench.run(settings + own, python=python)
                describe(f"{title}, {name} ({runs[name].answer['training']['method']})", runs[name], floor)
            return title, runs

        users, items, seconds = generate(STANDARD)
        bench.insert(users, items, seconds)
        yield both("From nothing, λ fixed", FIXED)
        add_a_night(bench, items, int(seconds.max()))
        yield both("1% of users changed", FIXED)
        if with_reads:
            measure_reads(bench, STANDARD)
        yield both("From nothing, defaults", SOURCE, "_tuned")


def main(rounds: int = 1) -> None:
    pythons, ratios = {TODAY: sys.executable, RELEASE: install_release(RELEASE)}, defaultdict(list)
    for python in pythons.values():
        warm_up(python)
    for number in range(rounds):
        pythons = dict(reversed(pythons.items()))
        for title, runs in one_round(pythons, with_reads=number == 0):
            ratios[title].append(
                [getattr(runs[TODAY], key) / getattr(runs[RELEASE], key) for key in ("seconds", "peak")]
            )
    for title, each in ratios.items():
        seconds, peak = np.median(each, axis=0)
        print(f"{title}: {seconds:.2f} × the time of {RELEASE}, and {peak:.2f} × its peak memory")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
