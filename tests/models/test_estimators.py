"""The Python classes, as somebody uses them without the pipeline."""

import doctest
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, strategies
from scipy import sparse

from ease_pipeline import EASE, ItemKNN, Popularity, UserKNN
from tests.support.reference import assert_top_k, ease_weights, matrices, random_matrix


def test_weights_solve_each_columns_constrained_least_squares():
    dense = random_matrix(40, 12, weighted=True).toarray().astype(float)
    weights = EASE(regularization=3).fit(sparse.csr_matrix(dense)).weights
    for column in range(12):
        others = np.delete(dense, column, axis=1)
        # The further rows put the penalty on the weights.
        design = np.vstack([others, np.sqrt(3) * np.eye(11)])
        target = np.append(dense[:, column], np.zeros(11))
        solution, *_ = np.linalg.lstsq(design, target)
        np.testing.assert_allclose(weights[:, column], np.insert(solution, column, 0), atol=1e-5)


@given(matrices, strategies.sampled_from([5.0, 50.0, 5000.0]), strategies.integers(1, 170))
def test_ease_equals_the_reference(matrix, regularization, k):
    dense = matrix.toarray()
    model = EASE(regularization).fit(matrix)
    weights = ease_weights(dense, regularization)
    assert not model.weights.diagonal().any()
    np.testing.assert_allclose(model.weights, weights, atol=2e-5)
    assert_top_k(*model.recommend(matrix, k), dense @ weights, dense == 0, tolerance=1e-4 * dense.max(initial=1))


def test_lists_made_in_blocks_equal_those_made_at_once(monkeypatch):
    matrix = random_matrix(50, 70, weighted=True)
    model = EASE(5).fit(matrix)
    at_once = model.recommend(matrix, 6)
    monkeypatch.setattr("ease_pipeline.models.estimators.ENTRIES_IN_BLOCK", 100)
    np.testing.assert_equal(model.recommend(matrix, 6), at_once)


def nearest_by_cosine(vectors, neighbors, shrinkage):
    lengths = np.linalg.norm(vectors, axis=1)
    similarity = vectors @ vectors.T / (np.outer(lengths, lengths) + shrinkage)
    np.fill_diagonal(similarity, 0)
    ranks = np.argsort(np.argsort(-similarity, axis=1), axis=1)
    return np.where(ranks < neighbors, similarity, 0)


@pytest.mark.parametrize(("weighted", "neighbors"), [(True, 5), (True, 500), (False, 500)])
def test_baselines_equal_their_references(weighted, neighbors):
    matrix = random_matrix(50, 70, weighted=weighted)
    dense = matrix.toarray().astype(float)
    for model, expected in [
        (ItemKNN(neighbors, 2), dense @ nearest_by_cosine(dense.T, neighbors, 2)),
        (UserKNN(neighbors, 2), nearest_by_cosine(dense, neighbors, 2) @ dense),
        (Popularity(), np.tile((dense > 0).sum(axis=0), (50, 1))),
    ]:
        assert_top_k(*model.fit(matrix).recommend(matrix, k=65), expected, dense == 0)


@pytest.mark.parametrize("kind", [EASE, ItemKNN, UserKNN, Popularity])
def test_ties_go_to_the_lower_column_and_short_lists_are_padded(kind):
    matrix = sparse.csr_array([[0, 1, 0, 0], [0, 1, 0, 0]])
    items, scores = kind().fit(matrix).recommend(np.array([[0, 1, 0, 0], [1, 1, 1, 1]]), k=5)
    assert items.tolist() == [[0, 2, 3, -1, -1], [-1] * 5]
    assert np.isneginf(scores[1]).all()


@pytest.mark.parametrize(
    "layout", [sparse.coo_matrix, sparse.csc_array, sparse.lil_matrix, sparse.dok_array, np.asarray]
)
@pytest.mark.parametrize("dtype", [bool, np.int8, np.float64])
def test_any_layout_and_type(layout, dtype):
    dense = random_matrix(20, 9).toarray()
    np.testing.assert_allclose(EASE(2).fit(layout(dense.astype(dtype))).weights, ease_weights(dense, 2), atol=1e-5)


def test_the_callers_untidy_matrix_is_understood_and_left_alone():
    matrix = sparse.csr_array((np.float32([1, 0, 2, 3, 1]), [2, 1, 0, 0, 1], [0, 4, 5]), shape=(2, 3))
    items, _ = EASE(1).fit(matrix).recommend(matrix, k=1)
    assert items[0, 0] == 1
    assert matrix.indices.tolist() == [2, 1, 0, 0, 1]


def test_heavy_values_fall_back_to_float64():
    dense = random_matrix(200, 30).toarray()
    dense[0, :4] = [80_995, 74_215, 12_540, 60_000]
    np.testing.assert_allclose(EASE(10).fit(dense).weights, ease_weights(dense, 10), atol=1e-5)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: EASE(0), "above 0; got 0"),
        (lambda: EASE(float("nan")), "got nan"),
        (lambda: ItemKNN(neighbors=0), "neighbors must"),
        (lambda: EASE().weights, "not been fitted"),
        (lambda: EASE().fit([[1, np.nan]]), "NaN"),
        (lambda: EASE().fit([1, 2]), "two-dimensional"),
        (lambda: EASE().fit(np.ones((0, 3))), "at least one user"),
        (lambda: EASE().fit(np.eye(3)).recommend(np.eye(4)), "4 columns"),
        (lambda: EASE().fit(np.eye(3)).recommend(np.eye(3), k=0), "k must"),
    ],
)
def test_bad_arguments(attempt, message):
    with pytest.raises(ValueError, match=message):
        attempt()


def test_a_catalogue_too_big_is_refused_with_its_size():
    with pytest.raises(MemoryError, match=r"2,000,000 items needs 14\.\d TiB"):
        EASE().fit(sparse.csr_array((1, 2_000_000)))


@pytest.mark.parametrize("kind", [EASE, ItemKNN, UserKNN, Popularity])
def test_the_example_in_each_docstring_is_right(kind):
    [examples] = doctest.DocTestFinder(recurse=False).find(kind)
    result = doctest.DocTestRunner().run(examples)
    assert result.failed == 0
    assert result.attempted > 0


def test_importing_the_models_imports_no_pipeline():
    code = "import sys; from ease_pipeline import EASE; print({'prefect', 'psycopg', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
