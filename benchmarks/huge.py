"""`ease run` with default settings on a million items, and on a tenth of that."""

from benchmarks.generate import HUGE, generate
from benchmarks.harness import SOURCE, describe, scratch


def main() -> None:
    runs = []
    for shape in (HUGE.scaled(0.1), HUGE):
        with scratch() as bench:
            bench.insert(*generate(shape))
            runs.append(run := bench.run(SOURCE))
        describe(f"{shape.items:,} items, {shape.users:,} users ({run.answer['training']['solver']})", run)
        print(
            "    NDCG@10: " + ", ".join(f"{name} {each['ndcg@10']:.4f}" for name, each in run.answer["metrics"].items())
        )
    print(f"Growth: time {runs[1].seconds / runs[0].seconds:.1f}×, memory {runs[1].peak / runs[0].peak:.1f}×")


if __name__ == "__main__":
    main()
