"""Whether W is the solution of the problem that it claims to solve."""

import numpy as np

from ease_pipeline.models.exact import REMEDIES
from ease_pipeline.models.exact_model import ExactEase
from ease_pipeline.models.kernels import in_threads
from ease_pipeline.models.matrices import Array, Matrix
from ease_pipeline.models.optimality import RESIDUAL_LIMIT, column_residuals
from ease_pipeline.models.ranking import Model
from ease_pipeline.models.sparse_solver import SparseEase
from ease_pipeline.models.sparse_weights import SparseWeights
from ease_pipeline.validation.checks import Check

NAMES = ("zero_diagonal", "finite_weights", "positive_inverse_diagonal", "optimality")
ADVICE = f"Run again with --force. If that fails too: {REMEDIES}"
VALUES_AT_ONCE = 1_000_000


def _not_finite(values: Array) -> int:
    pieces = np.array_split(values, 1 + values.size // VALUES_AT_ONCE)
    return sum(in_threads(lambda piece: piece.size - int(np.count_nonzero(np.isfinite(piece))), pieces))


def _scan(model: ExactEase | SparseWeights) -> tuple[float, int]:
    """The largest value on the diagonal, and how many of the values that make up W are not finite."""
    diagonal = model.weights.diagonal() if isinstance(model, SparseWeights) else model.diagonal()
    values = [array for array in model.to_arrays().values() if array.dtype.kind == "f"]
    return float(np.abs(diagonal).max()), sum(map(_not_finite, values))


def check_weights(model: Model, matrix: Matrix, regularization: float) -> list[Check]:
    checks = []
    if isinstance(model, ExactEase | SparseWeights):
        diagonal, broken = _scan(model)
        checks += [
            Check.at_most(NAMES[0], diagonal, 0, f"The largest value on the diagonal of W is {diagonal:g}.", ADVICE),
            Check.at_most(NAMES[1], broken, 0, f"{broken:,} weights are NaN or infinite.", ADVICE),
        ]
    if isinstance(model, ExactEase | SparseEase):
        wrong = int(np.count_nonzero(~(model.inverse_diagonal > 0)))
        checks.append(
            Check.at_most(NAMES[2], wrong, 0, f"{wrong:,} values on the diagonal of P are not above 0.", ADVICE)
        )
        if isinstance(model, ExactEase):
            residual = float(column_residuals(model, matrix, regularization).max())
            finding = f"The largest KKT residual of {model.item_count:,} columns is {residual:.1e}."
        else:
            residual = model.residual
            finding = (
                f"W is approximate: each column is optimal only among the items that it was solved with (largest KKT "
                f"residual {residual:.1e}), and weak weights were then dropped. Held-out items judge the result."
            )
        checks.append(Check.at_most(NAMES[3], residual, RESIDUAL_LIMIT, finding, ADVICE))
    return checks + [Check.skipped(name, "It does not apply to this kind of model.") for name in NAMES[len(checks) :]]
