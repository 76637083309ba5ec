"""The exact solver and its update at 47,000 items, where n² passes 2³¹, against conjugate gradients in float64."""

import resource

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from benchmarks.generate import Shape, binary_matrix
from benchmarks.harness import GIB, scratch, timed
from ease_pipeline.compute.matrices import Matrix, stacked
from ease_pipeline.compute.topk.lists import Ranking
from ease_pipeline.core.files import Folder
from ease_pipeline.models.ease.dense import DenseEase
from ease_pipeline.models.ease.optimality import column_residuals
from ease_pipeline.models.ease.update import Change, update_inverse
from ease_pipeline.registry.arrays import stream_rows, write_array

SHAPE = Shape(users=150_000, items=47_000, rows=8_000_000)
FIRST_PAST_INT32 = 46_341  # This is the first number whose square does not fit in 32 bits.
REGULARIZATION = 500.0
TOLERANCE = 1e-4


def verify(title: str, model: DenseEase, matrix: Matrix) -> None:
    size = matrix.shape[1]
    exact = matrix.astype(np.float64)
    normal = LinearOperator((size, size), lambda vector: exact.T @ (exact @ vector) + REGULARIZATION * vector)
    users = matrix[-20:]
    lists = model.rank(users, users, Ranking.plain(size, 1))
    weight_error = 0.0
    score_error = 0.0
    for row, column in enumerate([*lists.items[:, 0], 0, size // 2, size - 1, FIRST_PAST_INT32]):
        inverse, failed = cg(normal, np.eye(1, size, column)[0], rtol=1e-12)
        assert not failed
        weights = -inverse / inverse[column]
        weights[column] = 0
        weight_error = max(weight_error, np.abs(weights - model.by_column[column]).max())
        if row < len(lists.items):
            score_error = max(score_error, abs((users[[row]] @ weights)[0] - lists.scores[row, 0]))
    residual = column_residuals(model, matrix, REGULARIZATION).max()
    print(
        f"{title}: KKT residual {residual:.1e}, weights off by {weight_error:.1e}, scores by {score_error:.1e}",
        flush=True,
    )
    assert max(residual, weight_error, score_error) < TOLERANCE


def main() -> None:
    new = binary_matrix(SHAPE)
    changed = SHAPE.users // 100
    old_items = SHAPE.items - 50
    # Last night, the last users had other rows, and only they have the last items.
    new = stacked([new[:-changed].multiply(np.arange(SHAPE.items) < old_items).tocsr(), new[-changed:]])
    new.eliminate_zeros()
    old = stacked([new[:-changed], new[:changed]])[:, :old_items]
    seconds, model = timed(lambda: DenseEase.fit(old, REGULARIZATION))
    verify(f"Fit, {seconds:.0f} s", model, old)
    with scratch() as bench:
        folder = Folder(str(bench.folder))
        diagonal = model.inverse_diagonal
        entry = write_array(folder, "weights", model.by_column)
        del model
        change = Change.between(old, np.arange(old_items), new, np.arange(SHAPE.items))
        seconds, model = timed(lambda: update_inverse(stream_rows(folder, entry), diagonal, change, REGULARIZATION))
    verify(f"Update, {seconds:.0f} s", model, new)
    print(f"Peak: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / GIB:.1f} GiB")


if __name__ == "__main__":
    main()
