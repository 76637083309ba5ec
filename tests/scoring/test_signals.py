"""Recency, trend and blend follow their formulas."""

import numpy as np
import pytest

from ease_pipeline.core.durations import DAY
from ease_pipeline.models.popularity import ItemCounts
from ease_pipeline.scoring.choices import Choices
from ease_pipeline.scoring.scorer import Scorer
from ease_pipeline.scoring.signals.blend import blend_bias
from ease_pipeline.scoring.signals.trend import trend_factors
from tests.support.data import data_of, events_of, settings_of

# The clock is at day 50. User 2 has only a returned order.
EVENTS = events_of(
    users=[1, 1, 2, 3, 3], items=list("abbbc"), seconds=DAY * np.array([40, 50, 30, 20, 0]), amounts=[2, 1, -1, 1, 1]
)
DATA = data_of(EVENTS, settings_of({"time": "t", "value": "v"}))


def test_recency_counts_from_each_users_own_latest_item():
    scorer = Scorer.fit(ItemCounts.fit(DATA.matrix), DATA, Choices(regularization=1, recency_half_life=10))
    expected = [[2 * (0.05 + 0.95 / 2), 1, 0], [0, 0, 0], [0, 1, 0.05 + 0.95 / 4]]
    np.testing.assert_allclose(scorer.history(np.arange(3)).toarray(), expected, rtol=1e-6)


def test_recent_users_halve_with_each_half_life():
    np.testing.assert_allclose(DATA.recent_users(10), [1 / 2, 1 + 1 / 8, 1 / 32])


def test_trend_is_the_smoothed_recent_share_over_the_average():
    factors = trend_factors(np.array([30.0, 10.0, 0.0]), np.array([100.0, 100.0, 200.0]), 2)
    assert factors == pytest.approx([(325 / 125) ** 2, 1, (25 / 225) ** 2])


def test_the_blend_follows_the_scale_of_the_scores():
    assert blend_bias(np.array([4.0, 1.0]), np.array([10, 20, 90, -np.inf]), 0.5) == pytest.approx([10, 2.5])
