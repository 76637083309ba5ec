"""These checks ask whether W is the solution of the problem that it claims to solve. No setting moves their limits."""

import numpy as np

from ease_pipeline.compute.matrices import Matrix
from ease_pipeline.gate.check import Check
from ease_pipeline.models.ease.checked_fit import REMEDIES
from ease_pipeline.models.ease.optimality import RESIDUAL_LIMIT
from ease_pipeline.models.model import Model
from ease_pipeline.publishing.reading import Published

FINDING = "The arithmetic of the model went wrong."


def _check(name: str, value: float | None, limit: float, figure: str) -> Check:
    if value is None:
        return Check(name, "skipped", None, None, "It does not apply to this kind of model.")
    shown, figure = float(value) if np.isfinite(value) else None, figure.format(value)  # JSON holds no NaN.
    if value <= limit:
        return Check(name, "passed", shown, limit, figure, figure)
    return Check(
        name,
        "failed",
        shown,
        limit,
        f"{FINDING} {figure} Run again with --force. If that fails too: {REMEDIES}",
        FINDING,
    )


def check_solution(model: Model, matrix: Matrix, regularization: float) -> list[Check]:
    found, optimality = model.diagnose(matrix, regularization), "The largest KKT residual of a column is {:.1e}."
    if found.is_approximate:
        optimality += " W is approximate: each column is optimal only among the items that it was solved with."
    return [
        _check("finite_weights", found.not_finite, 0, "{:,} weights are NaN or infinite."),
        _check("optimality", found.residual, RESIDUAL_LIMIT, optimality),
    ]


def check_diagonal(stored: Model, published: Published) -> Check:
    """Check that no item scores itself, in the model as it was read back from its artifact or in the written tables."""
    if own := sum(
        int(key) in items for table in ("similar", "weights") for key, items in published.tables[table].items()
    ):
        return _check("zero_diagonal", own, 0, "{} of the sampled items were published with a weight to themselves.")
    return _check(
        "zero_diagonal", stored.largest_diagonal(), 0, "The largest value on the diagonal of the stored W is {:g}."
    )
