"""The cheap upper bounds of scores are never too low, so skipping items by them changes no list."""

import numba
import numpy as np
import pytest

from ease_pipeline.compute.matrices import with_values
from ease_pipeline.compute.panels import bounds as panel_bounds
from ease_pipeline.compute.panels import ranking as panel_ranking
from ease_pipeline.compute.topk.lists import Ranking
from ease_pipeline.models.ease.dense import DenseEase
from tests.support.reference import random_matrix


@numba.njit
def bound_reaches(levels, indices, shares, unit, bias, bar):
    return panel_bounds.may_reach(levels, indices, shares, 0, len(indices), unit, bias, bar)


@pytest.mark.parametrize("size", [1e-12, 1, 1e12])
@pytest.mark.parametrize("length", [0, 1, 2, 70, panel_bounds.LONGEST_HISTORY])
@pytest.mark.parametrize("spread", [0, 6])  # With no spread, every level is the largest or the smallest.
def test_a_bound_is_never_below_its_sum_and_not_far_above(size, length, spread):
    random = np.random.default_rng(length)
    rows = panel_bounds.LONGEST_HISTORY
    magnitudes = size * 10 ** random.uniform(-spread, 0, (2, rows, 64))
    panels = (magnitudes * random.choice([-1, 1], 64)).astype("f")
    values = (10 ** random.uniform(-spread / 2, 0, length)).astype("f")
    indices = np.arange(length, dtype="i")
    levels = np.empty((2, rows, 32), "h")
    steps = np.empty(rows, "f")
    shares = np.empty(length, "h")
    units = np.empty(1, "f")
    panel_bounds.round_up(panels, levels, steps, 0, rows)
    panel_bounds.share_out((np.array([0, length], "i"), indices, values), steps, shares, units, 0, 1)
    slack = size * (values.sum() * 0.02 + 1e-6)
    for lane, total in enumerate(values.astype(float) @ panels[1, :length]):
        only_lane = np.where(np.arange(64) == lane, 0, np.nan).astype("f")
        assert bound_reaches(levels[1], indices, shares, units[0], only_lane, total) == 1 << lane
        assert bound_reaches(levels[1], indices, shares, units[0], only_lane, total + slack) == 0


@pytest.mark.parametrize(("sign", "cap"), [(1, 0), (1, 2), (-1, 0)])
def test_bounds_change_no_list_by_a_bit(sign, cap, monkeypatch):
    random = np.random.default_rng(2)
    matrix = random_matrix(600, 1100, weighted=True, density=0.03)
    model = DenseEase.fit(matrix, 9.0)
    history = with_values(matrix, matrix.data * np.resize([1, sign], matrix.nnz).astype("f"))
    ranking = Ranking(
        k=3,
        scale=random.uniform(0.5, 2, 1100).astype("f"),
        bias=random.normal(0, 0.05, 1100).astype("f"),
        eligible=random.random(1100) < 0.9,
        categories=random.integers(-1, 6, 1100).astype("i"),
        category_cap=cap,
    )
    without = model.rank(history, matrix, ranking)
    monkeypatch.setattr(panel_bounds, "FEWEST_ITEMS", 1)
    monkeypatch.setattr(panel_bounds, "FEWEST_READS", 1)
    monkeypatch.setattr(panel_ranking, "MOST_CONTENDING", 2)
    monkeypatch.setattr(panel_ranking, "LONGEST_HISTORY", 40)
    assert panel_bounds.bounds_help(history) == (sign > 0)
    np.testing.assert_equal(model.rank(history, matrix, ranking), without)
