"""Each solver and the update against the textbook's weights, and the planner's choice among the solvers."""

import numpy as np
import pytest
from hypothesis import given, strategies

from ease_pipeline.compute.linalg import cholesky
from ease_pipeline.compute.matrices import as_matrix, empty
from ease_pipeline.compute.topk.lists import Ranking
from ease_pipeline.core.errors import PrecisionError, TooLargeError
from ease_pipeline.models.ease import planner
from ease_pipeline.models.ease.checked_fit import fit_exact
from ease_pipeline.models.ease.dense import DenseEase
from ease_pipeline.models.ease.dual import DualEase
from ease_pipeline.models.ease.sparse import SparseShape, fit_sparse
from ease_pipeline.models.ease.update import Change, update_inverse, update_is_cheaper
from ease_pipeline.models.sparse_weights import SparseWeights
from tests.support.reference import assert_top_k, ease_weights, matrices, random_matrix


@pytest.mark.parametrize("size", [1, 7, 64, 131, 300])
def test_the_tiled_inverse_equals_numpys(size, monkeypatch):
    monkeypatch.setattr(cholesky, "FACTOR_TILE", 5)
    monkeypatch.setattr(cholesky, "PRODUCT_TILE", 11)
    root = np.random.default_rng(size).random((size, size))
    matrix = root @ root.T + np.eye(size)
    buffer = np.asfortranarray(np.where(np.tri(size), matrix, np.nan))  # The upper triangle must never be read.
    cholesky.invert(buffer)
    np.testing.assert_allclose(np.tril(buffer), np.tril(np.linalg.inv(matrix)), atol=1e-9)


@given(matrices)
def test_the_dual_form_equals_the_reference(matrix):
    model = DualEase.fit(matrix, 7.0)
    weights = ease_weights(matrix.toarray(), 7)
    np.testing.assert_allclose(model.scores(as_matrix(np.eye(matrix.shape[1]))), weights, atol=1e-5)


@pytest.mark.parametrize("density", [0.004, 0.1])  # These lie on either side of the switch to a dense product.
@pytest.mark.parametrize("heavy", [(1, 1), (80_995, 3), (5000, 3000)])
def test_dual_lists_and_reasons_are_right_across_batches_and_for_seen_items(density, heavy):
    dense = random_matrix(150, 400, density=density, weighted=True).toarray()
    dense[:2, 7] = heavy
    matrix = as_matrix(dense)
    weights = ease_weights(dense, 50)
    model = DualEase.fit(matrix, 50.0)
    expected = dense @ weights
    lists = model.rank(matrix, empty(150, 400), Ranking.plain(400, 5))
    tolerance = 1e-5 * np.maximum(1, np.abs(expected).max(axis=1, keepdims=True))
    assert_top_k(*lists, expected, np.ones(dense.shape, bool), tolerance)
    for user, reasons in enumerate(model.reasons(matrix, lists.items)):
        parts = np.where(dense[user], dense[user] * weights[:, lists.items[user]].T, -np.inf)
        of_reasons = np.where(reasons >= 0, parts[range(5), reasons], 0)
        np.testing.assert_allclose(of_reasons, parts.max(axis=1).clip(0), rtol=1e-4, atol=1e-6)


@given(strategies.integers(0, 10_000), strategies.booleans())
def test_an_update_equals_a_fit_as_users_and_items_come_and_go(seed, weighted):
    random = np.random.default_rng(seed)
    old = random_matrix(80, 90, seed, weighted=weighted).toarray()
    old[1] = old[0]
    staying = old[random.integers(3) :]
    twins = old[: random.integers(2)]
    newcomers = random_matrix(3, 90, seed + 1).toarray()
    new = np.vstack([staying, twins, newcomers])
    new[random.integers(len(new), size=3), random.integers(90, size=3)] += 1
    old_columns = np.flatnonzero(random.random(90) > random.choice([0, 0.03]))
    new_columns = np.flatnonzero(random.random(90) > random.choice([0, 0.03]))
    old = old[:, old_columns]
    new = new[:, new_columns]
    union = np.union1d(old_columns, new_columns)
    change = Change.between(
        as_matrix(old), union.searchsorted(old_columns), as_matrix(new), union.searchsorted(new_columns)
    )
    base = DenseEase.fit(as_matrix(old), 40.0)
    parts = [[(0, base.by_column[:9]), (9, base.by_column[9:50])], [(50, base.by_column[50:])]]
    updated = update_inverse(parts, base.inverse_diagonal, change, 40.0)
    np.testing.assert_allclose(updated.by_column.T, ease_weights(new, 40), atol=5e-5)


def test_an_update_refuses_a_tiny_pivot():
    old = random_matrix(50, 20).toarray()
    old[0, 0] = 80_995
    base = DenseEase.fit(as_matrix(old), 10.0)
    columns = np.arange(20)
    change = Change.between(as_matrix(old), columns, as_matrix(old[1:]), columns)
    with pytest.raises(PrecisionError):
        update_inverse([[(0, base.by_column)]], base.inverse_diagonal, change, 10.0)


def test_the_cost_model_updates_for_few_rows_only():
    old = random_matrix(900, 300)
    columns = np.arange(300)
    few = Change.between(old, columns, old[9:], columns)
    many = Change.between(old, columns, old[300:], columns)
    assert few.rows == 9
    assert many.rows == 300
    assert update_is_cheaper(few, limit=10**9)
    assert not update_is_cheaper(many, limit=10**9)
    assert not update_is_cheaper(few, limit=4 * 300**2)


def test_float64_is_refused_where_it_does_not_fit():
    dense = random_matrix(200, 30).toarray()
    dense[0, :4] = 80_995
    with pytest.raises(PrecisionError, match=r"needs float64.*\n.*transform"):
        fit_exact(as_matrix(dense), 10.0, memory_limit=4 * 30**2)


@pytest.mark.parametrize("heavy", [1, 80_995])
def test_each_sparse_column_is_exact_among_its_own_items(heavy):
    dense = random_matrix(300, 40, weighted=True, density=0.1).toarray()
    dense[0, np.argsort(-np.count_nonzero(dense, axis=0))[:3]] = heavy
    model = fit_sparse(as_matrix(dense), 5.0, SparseShape(head=10, neighbors=8, width=40))
    weights = model.weights.toarray()
    by_popularity = np.argsort(-np.count_nonzero(dense, axis=0), kind="stable")
    assert not weights.diagonal().any()
    head = by_popularity[: 10 if heavy == 1 else 7]  # Heavy values need float64, in which fewer items fit.
    np.testing.assert_allclose(weights[np.ix_(head, head)], ease_weights(dense[:, head], 5), atol=1e-5)
    for column in by_popularity[10:]:
        members = np.append(np.flatnonzero(weights[:, column]), column)
        assert len(members) == 9
        np.testing.assert_allclose(weights[members, column], ease_weights(dense[:, members], 5)[:, -1], atol=1e-5)


def test_a_sparse_row_keeps_its_largest_weights():
    matrix = random_matrix(200, 30, weighted=True)
    exact = ease_weights(matrix.toarray(), 5)
    kept = fit_sparse(matrix, 5.0, SparseShape(head=30, neighbors=8, width=6)).weights.toarray()
    ranks = np.argsort(np.argsort(-abs(exact)), axis=1)
    np.testing.assert_allclose(kept, np.where(ranks < 6, exact, 0), atol=1e-5)


@pytest.mark.parametrize(
    ("users", "limit", "solver", "method"),
    [
        (3000, 10**9, "auto", "dense"),
        (100, 10**9, "auto", "dual"),
        (3000, 5 * 10**6, "auto", "sparse"),
        (3000, 10**9, "sparse", "sparse"),
        (501, 5 * 10**6, "exact", "dual"),
    ],
)
def test_the_planner_picks_by_shape_and_memory(users, limit, solver, method, monkeypatch):
    monkeypatch.setattr(planner, "cores", lambda: 2)
    plan = planner.plan(random_matrix(users, 2000, density=0.003), limit, solver)
    assert plan.method == method
    assert plan.memory <= limit


@pytest.mark.parametrize(
    ("items", "more_rows", "is_about_as_quick"),
    [(131_000, 2000, True), (131_000, 45_000, False), (20_000, 45_000, True)],
)
def test_more_rows_may_cost_the_dual_form_far_more_time(items, more_rows, is_about_as_quick):
    few = planner.plan(empty(7000, items), 24 * 2**30)
    many = planner.plan(empty(7000 + more_rows, items), 24 * 2**30)
    assert many.method != "sparse"
    assert many.can_replace(few) == is_about_as_quick


@pytest.mark.parametrize(
    ("items", "cores", "solver", "methods"),
    [
        (41_000, 2, "auto", ["dense", "sparse"]),
        (70_000, 2, "auto", ["sparse", "dense"]),
        (70_000, 8, "auto", ["dense", "sparse"]),
        (70_000, 2, "exact", ["dense"]),
    ],
)
def test_an_exact_fit_that_takes_too_long_gives_way(items, cores, solver, methods, monkeypatch):
    monkeypatch.setattr(planner, "cores", lambda: cores)
    plan = planner.plan(empty(500_000, items), 24 * 2**30, solver, time_limit=900)
    assert [found.method for found in (plan, plan.fallback) if found] == methods
    assert ("model.time_limit" in str(plan)) == (methods[0] == "sparse")


def test_no_time_limit_makes_a_fit_sparse_that_is_quicker_exact():
    assert planner.plan(random_matrix(3000, 2000, density=0.003), 10**9, time_limit=0.001).method == "dense"


def test_data_too_heavy_for_the_dual_form_goes_to_the_next_solver(monkeypatch):
    monkeypatch.setattr(planner, "cores", lambda: 2)
    dense = random_matrix(50, 400, weighted=True).toarray()
    dense[:2, 7] = 80_995, 40_000
    matrix = as_matrix(dense)
    plan = planner.plan(matrix, 10**9)
    model, _ = planner.fit(matrix, 50.0, plan)
    assert plan.method == "dual"
    assert model.layout == "dense"
    np.testing.assert_allclose(model.by_column.T, ease_weights(dense, 50), rtol=1e-3, atol=1e-2)
    with pytest.raises(PrecisionError, match=r"as large as 80995.*\n.*transform"):
        planner.fit(matrix, 50.0, planner.plan(matrix, plan.memory, "exact"))


def test_without_room_for_float64_auto_goes_sparse_and_exact_refuses():
    dense = random_matrix(3000, 600, density=0.003).toarray()
    dense[0, :4] = 80_995
    matrix = as_matrix(dense)
    plan = planner.plan(matrix, planner.dense_bytes(matrix))
    assert plan.method == "dense"
    model, _ = planner.fit(matrix, 10.0, plan)
    assert model.layout == "sparse"
    with pytest.raises(PrecisionError, match="needs float64"):
        planner.fit(matrix, 10.0, planner.plan(matrix, plan.limit, "exact"))


def test_the_planner_refuses_with_the_sizes():
    with pytest.raises(TooLargeError, match=r"2,000 items and 3,000 users need \d+\.\d MiB.*limit is 4\.8 MiB"):
        planner.plan(random_matrix(3000, 2000, density=0.003), 5 * 10**6, "exact")


@pytest.mark.parametrize("density", [0.05, 0.9])
def test_sparse_reasons_are_right_for_short_rows_and_long_ones(density):
    matrix = random_matrix(20, 400)
    weights = random_matrix(400, 400, seed=1, density=density)
    weights.data = np.random.default_rng(0).standard_normal(weights.nnz, np.float32)
    items = np.random.default_rng(1).integers(-1, 400, (20, 6), np.int32)
    parts = matrix.toarray()[:, None] * weights.toarray().T[items] * (items >= 0)[..., None]
    expected = np.where(parts.max(axis=2) > 0, parts.argmax(axis=2), -1)
    np.testing.assert_array_equal(SparseWeights(weights).reasons(matrix, items), expected)
