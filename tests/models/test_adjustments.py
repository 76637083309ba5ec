import numpy as np
import pytest
from scipy import sparse

from ease_pipeline.models.adjustments import blend_bias, recency_weighted, recent_users, trend_factors
from ease_pipeline.models.matrices import as_matrix

MATRIX = as_matrix(sparse.csr_array([[2, 1, 0], [0, 0, 0], [0, 1, 1]]))
AGES = np.float32([10, 0, 30, 50])


def test_recency_counts_from_each_users_own_latest_item():
    expected = [[2 * (0.05 + 0.95 / 2), 1, 0], [0, 0, 0], [0, 1, 0.05 + 0.95 / 4]]
    np.testing.assert_allclose(recency_weighted(MATRIX, AGES, 10).toarray(), expected, rtol=1e-6)


def test_recent_users_halve_with_each_half_life():
    np.testing.assert_allclose(recent_users(MATRIX, AGES, 10), [1 / 2, 1 + 1 / 8, 1 / 32])


def test_trend_is_the_smoothed_recent_share_over_the_average():
    factors = trend_factors(np.array([30.0, 10.0, 0.0]), np.array([100.0, 100.0, 200.0]), 2)
    assert factors == pytest.approx([(325 / 125) ** 2, 1, (25 / 225) ** 2])


def test_the_blend_follows_the_scale_of_the_scores():
    assert blend_bias(np.array([4.0, 1.0]), np.array([10, 20, 90, -np.inf]), 0.5) == pytest.approx([10, 2.5])
