"""Best sellers are held back as far as that costs next to nothing."""

import time

import numpy as np

from ease_pipeline.tuning.folds import tenths
from ease_pipeline.tuning.options import TOGETHER_POWER
from ease_pipeline.tuning.together import POWERS, choose_together_power
from tests.support.data import events_of, settings_of


def power_for(staples_share, visits=9000, in_force=None):
    """Each visit has three items of one range of twelve, and each of twelve staples with that chance."""
    random = np.random.default_rng(0)
    of_range = 12 + random.integers(30, size=(visits, 1)) * 12 + random.random((visits, 12)).argsort()[:, :3]
    visit, staple = np.nonzero(random.random((visits, 12)) < staples_share)
    visit = np.append(np.arange(visits).repeat(3), visit)
    events = events_of(visit % 3000, np.append(of_range, staple), seconds=1e9 + 600.0 * visit)
    return choose_together_power(tenths(events, settings_of(), time.time(), None), 3, in_force)


def test_the_power_is_low_where_staples_really_fill_the_baskets():
    assert power_for(staples_share=0.05) == max(POWERS)
    assert power_for(staples_share=0.35) < TOGETHER_POWER


def test_too_few_visits_leave_the_power_at_its_default():
    assert power_for(staples_share=0.35, visits=300) == TOGETHER_POWER
