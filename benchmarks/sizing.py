"""`ease run` with default settings, from a small shop to a million items. Name some sizes to run only those."""

import sys

from benchmarks.generate import HUGE, STANDARD, Shape, binary_matrix, generate
from benchmarks.harness import GIB, SOURCE, Measured, describe, scratch, warm_up
from ease_pipeline.compute.machine import free_bytes
from ease_pipeline.models.ease import planner

SCHEMA_BYTES = "SELECT sum(pg_total_relation_size(relid))::bigint FROM pg_stat_user_tables WHERE schemaname = 'ease'"
SIZES = {
    "small": Shape(30_000, 5000, 1_000_000),
    "standard": STANDARD,
    "few-users": Shape(7000, 131_000, 600_000),
    "tenth": HUGE.scaled(0.1),
    "huge": HUGE,
}


def measure(shape: Shape) -> Measured:
    plan = planner.plan(binary_matrix(shape), free_bytes())
    with scratch() as bench:
        bench.insert(*generate(shape))
        run = bench.run(SOURCE)
        [(published,)] = bench.sql(SCHEMA_BYTES)
        artifact = sum(file.stat().st_size for file in bench.folder.glob(".ease/artifacts/*/*/*"))
    describe(f"{shape.items:,} items, {shape.users:,} users ({run.answer['training']['solver']})", run)
    print(f"    planned: {plan}")
    print(f"    artifact {artifact / GIB:.2f} GiB, in Postgres {published / GIB:.2f} GiB")
    print("    NDCG@10: " + ", ".join(f"{name} {each['ndcg@10']:.4f}" for name, each in run.answer["metrics"].items()))
    return run


def main(names: list[str]) -> None:
    warm_up()
    runs = {name: measure(SIZES[name]) for name in names}
    if (tenth := runs.get("tenth")) and (huge := runs.get("huge")):
        print(f"Growth from a tenth: time {huge.seconds / tenth.seconds:.1f}×, memory {huge.peak / tenth.peak:.1f}×")


if __name__ == "__main__":
    main(sys.argv[1:] or list(SIZES))
