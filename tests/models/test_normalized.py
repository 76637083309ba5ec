"""Normalised weights against their definition in float64, with every solver, and through an update."""

import numpy as np
import pytest

from ease_pipeline.compute.matrices import as_matrix, scaled_columns
from ease_pipeline.compute.topk.lists import Ranking
from ease_pipeline.models.ease.normalized import Normalized
from ease_pipeline.models.ease.update import Change, update_inverse
from ease_pipeline.models.kinds import KINDS, FitOptions, open_model
from tests.support.reference import assert_top_k, normalized_weights

REGULARIZATION = 20.0
GROWTH = 2.0
POWER = 0.2


def ratings(users, items, seed=0):
    random = np.random.default_rng(seed)
    is_rated = random.random((users, items)) < 0.6 / np.arange(1, items + 1) ** 0.4
    is_rated[random.integers(users, size=items), np.arange(items)] = True
    return is_rated * random.integers(1, 4, (users, items)).astype(float)


def reference(dense):
    return normalized_weights(dense, REGULARIZATION, GROWTH, POWER)


def options(**further):
    return FitOptions(REGULARIZATION, ridge_growth=GROWTH, popularity_power=POWER, **further)


@pytest.mark.parametrize(
    ("users", "solver", "layout"), [(200, "auto", "dense"), (12, "auto", "dual"), (200, "sparse", "sparse")]
)
def test_every_solver_gives_the_defined_weights_whatever_is_asked(users, solver, layout):
    dense = ratings(users, 60)
    matrix = as_matrix(dense)
    weights = reference(dense)
    fitted = KINDS["ease"].fit(matrix, options(solver=solver)).model
    found = fitted.diagnose(matrix, REGULARIZATION)
    assert fitted.layout == layout
    assert found.not_finite == 0
    assert found.residual < 2e-5

    model = open_model(layout, fitted.to_arrays())
    scores = dense @ weights
    close = {"atol": 2e-5}
    assert model.largest_diagonal() < 1e-9
    np.testing.assert_allclose(model.scores(matrix), scores, **close)
    lists = model.rank(matrix, matrix, Ranking.plain(60, 5))
    best_unseen = -np.sort(np.where(dense > 0, np.inf, -scores))[:, :5]
    np.testing.assert_allclose(lists.scores, best_unseen, **close)
    np.testing.assert_allclose(model.scores_at(matrix, lists.items), lists.scores, **close)
    parts = dense[:, None, :] * weights.T[lists.items]
    np.testing.assert_allclose(model.parts(matrix[[0]], lists.items[0, 0]), parts[0, 0][dense[0] > 0], **close)
    reasons = model.reasons(matrix, lists.items)[..., None]
    np.testing.assert_allclose(np.take_along_axis(parts, reasons, 2)[..., 0], parts.max(axis=2), **close)
    np.testing.assert_allclose(model.weights_at(np.arange(59), np.arange(1, 60)), weights.diagonal(1), **close)
    ranking = Ranking.plain(60, 4)
    similar, *heaviest = model.item_weights(10, 30, ranking, ranking, ranking)
    assert_top_k(*similar, weights[10:30], ~np.eye(60, dtype=bool)[10:30])
    for (items, values), whole in zip(heaviest, (weights[10:30], weights.T[10:30]), strict=True):
        np.testing.assert_allclose(values, np.take_along_axis(whole, items, 1), **close)
        np.testing.assert_allclose(np.abs(values), -np.sort(-np.abs(whole))[:, :4], **close)


def test_an_update_follows_ridges_that_rise_and_fall_and_items_that_come_and_go():
    old = ratings(200, 60)
    new = np.vstack([old[25:], ratings(30, 60, seed=1)])
    before = as_matrix(old[:, :57])
    after = as_matrix(new[:, 2:])
    base = KINDS["ease"].fit(before, options()).model
    now = options().normalization(after)
    change = Change.between(before, np.arange(57), after, np.arange(2, 60))
    change = change.normalized(base.normalization.column_factors, now.column_factors, REGULARIZATION)
    assert change.rescaling.min() < 1 < change.rescaling.max()
    solved = update_inverse([[(0, base.solved.by_column)]], base.solved.inverse_diagonal, change, REGULARIZATION)
    assert solved.diagnose(scaled_columns(after, now.column_factors), REGULARIZATION).residual < 2e-5
    np.testing.assert_allclose(Normalized(solved, now).scores(as_matrix(np.eye(58))), reference(new[:, 2:]), atol=2e-5)
