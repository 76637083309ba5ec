"""The Python class against the floor and blocked SciPy, for 0/1 and weighted R.

A shared machine's speed drifts, so each ratio comes from neighbouring measurements, and the median round counts.
"""

from collections import defaultdict
from functools import partial

import numpy as np

from benchmarks.contender import REGULARIZATION, K, ours, top_of
from benchmarks.generate import STANDARD, binary_matrix
from benchmarks.harness import floor_seconds, timed
from ease_pipeline import EASE
from ease_pipeline.compute.matrices import Matrix, with_values

ROUNDS = 3
SCIPY_USERS = 4000
BLOCK = 1000


def scipy_seconds(matrix: Matrix, weights: np.ndarray) -> float:
    """SciPy's time to rank for all users. It is scaled up from a sample of them, by the number of their entries."""
    blocks = [matrix[start : start + BLOCK] for start in range(0, SCIPY_USERS, BLOCK)]
    seconds, _ = timed(lambda: [top_of(block @ weights, block) for block in blocks])
    return seconds * matrix.nnz / sum(block.nnz for block in blocks)


def one_round(matrix: Matrix) -> dict[str, float]:
    floor = floor_seconds(STANDARD.items)
    fit, model = timed(partial(EASE(REGULARIZATION).fit, matrix))
    floor = (floor + floor_seconds(STANDARD.items)) / 2
    by_row = np.ascontiguousarray(model.weights)
    scipy = scipy_seconds(matrix, by_row)
    rank, _ = timed(partial(model.recommend, matrix, K))
    scipy = (scipy + scipy_seconds(matrix, by_row)) / 2
    seconds = {"floor": floor, "fit": fit, "rank": rank, "SciPy": scipy}
    return seconds | {"fit / floor": fit / floor, "SciPy / rank": scipy / rank}


def main() -> None:
    binary = binary_matrix(STANDARD)
    weighted = with_values(binary, (np.random.default_rng(0).integers(1, 11, binary.nnz) / 6).astype(np.float32))
    ours(binary)  # This loads the compiled kernels.
    figures = defaultdict(list)
    for _ in range(ROUNDS):
        for kind, matrix in (("0/1", binary), ("weighted", weighted)):
            for name, value in one_round(matrix).items():
                figures[kind, name].append(value)
    for (kind, name), values in figures.items():
        print(f"{kind}, {name}: median {np.median(values):.2f} of {', '.join(f'{value:.2f}' for value in values)}")


if __name__ == "__main__":
    main()
