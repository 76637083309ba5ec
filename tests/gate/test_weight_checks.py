from dataclasses import replace

import numpy as np
import pytest

from ease_pipeline.core.errors import UsageError
from ease_pipeline.gate.check import failures
from ease_pipeline.gate.weights import check_diagonal, check_solution
from ease_pipeline.models.ease import dual_kernels
from ease_pipeline.models.ease.dense import DenseEase
from ease_pipeline.models.ease.dual import DualEase
from ease_pipeline.models.ease.sparse import SparseShape, fit_sparse
from ease_pipeline.publishing.reading import Published
from ease_pipeline.registry import components
from ease_pipeline.scoring.live import LiveScorer
from tests.support.project import outcomes
from tests.support.reference import random_matrix

MATRIX = random_matrix(400, 200, density=0.05)


def failed(model, matrix=MATRIX, regularization=20.0):
    diagonal = check_diagonal(model, Published({"similar": {}, "weights": {}}, {}, {}))
    return {check.name for check in failures([diagonal, *check_solution(model, matrix, regularization)])}


@pytest.mark.parametrize(
    ("array", "place", "value", "check"),
    [
        ("by_column", (199, 199), 1e-30, "zero_diagonal"),
        ("by_column", (70, 3), np.nan, "finite_weights"),
        ("by_column", (3, 70), np.inf, "finite_weights"),
        ("inverse_diagonal", 5, -0.01, "optimality"),
        ("inverse_diagonal", 5, np.nan, "optimality"),
        ("inverse_diagonal", 5, 0.5, "optimality"),
    ],
)
def test_each_check_sees_its_corruption(array, place, value, check):
    model = DenseEase.fit(MATRIX, 20.0)
    assert not failed(model)
    getattr(model, array)[place] = value
    assert check in failed(model)


@pytest.mark.parametrize(
    ("array", "place", "factor", "check"),
    [
        ("inverse_diagonal", 199, 1.000001, "zero_diagonal"),
        ("user_inverse", (70, 3), np.nan, "finite_weights"),
        ("inverse_diagonal", 5, -1, "optimality"),
        ("user_inverse", (9, 9), 1.05, "optimality"),
    ],
)
def test_the_dual_form_is_checked_without_building_w(array, place, factor, check):
    model = DualEase.fit(MATRIX, 20.0)
    getattr(model, array)[place] *= factor
    assert check in failed(model)


def test_one_wrong_weight_is_found_in_any_column():
    model = DenseEase.fit(MATRIX, 20.0)
    for column in range(200):
        model.by_column[column, column - 7] += 0.001
        assert failed(model) == {"optimality"}
        model.by_column[column, column - 7] -= 0.001


@pytest.mark.parametrize("kind", [DenseEase, DualEase])
def test_the_solution_of_another_problem_fails(kind):
    model = kind.fit(MATRIX, 20.0)
    assert not failed(model)
    assert failed(model, regularization=21.0) == {"optimality"}
    assert failed(model, matrix=MATRIX[1:]) == {"optimality"}


def test_the_sparse_check_says_what_is_approximate_and_can_fail():
    model = fit_sparse(MATRIX, 20.0, SparseShape(50, 20, 40))
    optimality = check_solution(model, MATRIX, 20.0)[-1]
    assert optimality.outcome == "passed"
    assert "W is approximate" in optimality.detail
    assert failed(replace(model, residual=0.01)) == {"optimality"}
    model.weights.data[0] = np.nan
    assert failed(model) == {"finite_weights"}


def test_the_dual_form_fails_if_its_scores_count_an_item_for_itself(monkeypatch):
    def leaving_it_in(panel, rows, *rest, score_lanes=dual_kernels.score_lanes):
        score_lanes(panel, (np.zeros_like(rows[0]), *rows[1:]), *rest)

    model = DualEase.fit(MATRIX, 20.0)
    monkeypatch.setattr(dual_kernels, "score_lanes", leaving_it_in)
    assert failed(model) == {"zero_diagonal"}


def stored_with_a_diagonal(monkeypatch):
    def write(folder, stem, array, write=components.write_array):
        return write(folder, stem, array + np.eye(len(array), dtype="f4") if stem.endswith("by_column") else array)

    monkeypatch.setattr(components, "write_array", write)


def published_with_a_diagonal(monkeypatch):
    def weights(self, start, stop, kept, weights=LiveScorer.weights):
        found = weights(self, start, stop, kept)
        found.outward.items[:, 0] = np.arange(start, stop)
        return found

    monkeypatch.setattr(LiveScorer, "weights", weights)


@pytest.mark.parametrize("spoil", [stored_with_a_diagonal, published_with_a_diagonal])
def test_the_diagonal_is_checked_as_it_was_stored_and_published(shop, monkeypatch, spoil):
    spoil(monkeypatch)
    assert [name for name, outcome in outcomes(shop.run()).items() if outcome == "failed"] == ["zero_diagonal"]
    assert shop.sql("SELECT FROM ease.personal_lists") == []
    with pytest.raises(UsageError, match="has no lists"):
        shop.promote(1)
