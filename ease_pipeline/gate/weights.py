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
    """Judge a value, which is None if the model has none. `figure` is a sentence with a placeholder for it."""
    if value is None:
        return Check(name, "skipped", value=None, limit=None, detail="It does not apply to this kind of model.")
    shown = float(value) if np.isfinite(value) else None  # JSON holds no NaN.
    figure = figure.format(value)
    if value <= limit:
        return Check(name, "passed", value=shown, limit=limit, detail=figure, finding=figure)
    detail = f"{FINDING} {figure} Run again with --force. If that fails too: {REMEDIES}"
    return Check(name, "failed", value=shown, limit=limit, detail=detail, finding=FINDING)


def check_solution(model: Model, matrix: Matrix, regularization: float) -> list[Check]:
    """Check that a model's weights are finite, and optimal for the rows and the λ that it was fitted to."""
    found = model.diagnose(matrix, regularization)
    optimality = "The largest KKT residual of a column is {:.1e}."
    if found.is_approximate:
        optimality += " W is approximate: each column is optimal only among the items that it was solved with."
    return [
        _check("finite_weights", found.not_finite, 0, "{:,} weights are NaN or infinite."),
        _check("optimality", found.residual, RESIDUAL_LIMIT, optimality),
    ]


def check_diagonal(stored: Model, published: Published) -> Check:
    """Check that no item scores itself, in the model as it was read back from its artifact or in the written tables."""
    own = 0
    for table in ("similar", "weights"):
        own += sum(int(key) in items for key, items in published.tables[table].items())
    if own:
        return _check("zero_diagonal", own, 0, "{} of the sampled items were published with a weight to themselves.")
    figure = "The largest value on the diagonal of the stored W is {:g}."
    return _check("zero_diagonal", stored.largest_diagonal(), 0, figure)
