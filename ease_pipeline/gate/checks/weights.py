"""These checks ask whether W is the solution of the problem that it claims to solve."""

import numpy as np

from ease_pipeline.compute.matrices import Matrix
from ease_pipeline.gate.check import Check
from ease_pipeline.models.ease.checked_fit import REMEDIES
from ease_pipeline.models.ease.optimality import RESIDUAL_LIMIT
from ease_pipeline.models.model import Model

DIAGONAL, FINITE, INVERSE, OPTIMALITY = WEIGHT_CHECKS = (
    "zero_diagonal",
    "finite_weights",
    "positive_inverse_diagonal",
    "optimality",
)
ADVICE = f"Run again with --force. If that fails too: {REMEDIES}"


def check_weights(model: Model, matrix: Matrix, regularization: float) -> list[Check]:
    found = model.diagnose(matrix, regularization)
    wrong = None if found.inverse_diagonal is None else int(np.count_nonzero(~(found.inverse_diagonal > 0)))
    optimality = f"The largest KKT residual of {model.item_count:,} columns is {{:.1e}}."
    if found.is_approximate:
        optimality = (
            "W is approximate: each column is optimal only among the items that it was solved with (largest KKT "
            "residual {:.1e}), and weak weights were then dropped. Held-out items judge the result."
        )
    findings = [
        (DIAGONAL, found.largest_diagonal, 0, "The largest value on the diagonal of W is {:g}."),
        (FINITE, found.not_finite, 0, "{:,} weights are NaN or infinite."),
        (INVERSE, wrong, 0, "{:,} values on the diagonal of P are not above 0."),
        (OPTIMALITY, found.residual, RESIDUAL_LIMIT, optimality),
    ]
    return [
        Check.skipped(name, "It does not apply to this kind of model.")
        if value is None
        else Check.at_most(name, value, limit, finding.format(value), ADVICE)
        for name, value, limit, finding in findings
    ]
