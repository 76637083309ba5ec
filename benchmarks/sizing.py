"""`ease run` with default settings, from a small shop to a million items. Name some sizes to run only those."""

import sys
from dataclasses import replace

from benchmarks.generate import HUGE, SMALL, STANDARD, Shape, binary_matrix
from benchmarks.harness import SHOP, Measured, describe, scratch, warm_up
from benchmarks.pipeline import open_shop
from ease_pipeline.compute.machine import free_bytes
from ease_pipeline.models.ease import planner

SIZES = {
    "small": SMALL,
    "few-rows": replace(STANDARD.scaled(0.1), items=STANDARD.items),
    "standard": STANDARD,
    "many-rows": replace(STANDARD.scaled(10), items=STANDARD.items),
    "few-users": Shape(users=7000, items=131_000, rows=600_000),
    "tenth": HUGE.scaled(0.1),
    "huge": HUGE,
}


def measure(shape: Shape) -> Measured:
    plan = planner.plan(binary_matrix(shape), free_bytes())
    with scratch() as bench:
        open_shop(bench, shape)
        run = bench.run(SHOP)
        room = bench.room()
    describe(f"{shape.items:,} items, {shape.users:,} users ({run.answer['training']['solver']})", run)
    print(f"    planned: {plan}")
    print(f"    {room}")
    figures = [f"{name} {values['ndcg@10']:.4f}" for name, values in run.answer["metrics"].items()]
    print(f"    NDCG@10: {', '.join(figures)}")
    return run


def main(names: list[str]) -> None:
    warm_up()
    runs = {name: measure(SIZES[name]) for name in names}
    for small, large in (("few-rows", "standard"), ("standard", "many-rows"), ("tenth", "huge")):
        if small in runs and large in runs:
            time = runs[large].seconds / runs[small].seconds
            memory = runs[large].peak / runs[small].peak
            print(f"From {small} to {large}: time {time:.1f}×, memory {memory:.1f}×")


if __name__ == "__main__":
    main(sys.argv[1:] or list(SIZES))
