"""`ease run` at the standard size: from nothing, after a 1% night, with tuning, and then the readers' latency."""

import numpy as np

from benchmarks.generate import DAY, STANDARD, generate
from benchmarks.harness import FIXED, SOURCE, Bench, describe, floor_seconds, scratch, warm_up
from benchmarks.reads import measure_reads


def add_a_night(bench: Bench, items: np.ndarray, after: int) -> None:
    """1% of the users buy five things each."""
    random = np.random.default_rng(1)
    users = np.repeat(random.choice(STANDARD.users, STANDARD.users // 100, replace=False), 5)
    bench.insert(users, random.choice(items, len(users)), after + random.integers(1, DAY, len(users)))


def main() -> None:
    warm_up()
    with scratch() as bench:
        users, items, seconds = generate(STANDARD)
        bench.insert(users, items, seconds)
        floor = floor_seconds(STANDARD.items)
        first = bench.run(FIXED)
        floor = (floor + floor_seconds(STANDARD.items)) / 2  # before and after, as a shared machine's speed drifts
        print(f"floor: {floor:.1f} s")
        describe("From nothing, λ fixed", first, floor)

        add_a_night(bench, items, int(seconds.max()))
        night = bench.run(FIXED)
        describe(f"1% of users changed ({night.answer['training']['method']})", night, floor)
        stages = night.answer["seconds"]
        print(f"    whole run: {night.seconds / first.seconds:.0%} of the run from nothing")
        print(f"    training: {stages['train'] / first.answer['seconds']['train']:.0%} of the refit")
        print(f"    gate: {(stages['screen'] + stages['validate']) / floor:.2f} × floor")
        measure_reads(bench, STANDARD)

        tuned = bench.run(SOURCE + '[publish]\nschema = "tuned"\n')
        describe("New schema, defaults", tuned, floor)
        print(f"    tuning: {tuned.answer['seconds']['tune'] / floor:.2f} × floor")


if __name__ == "__main__":
    main()
