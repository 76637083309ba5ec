"""Tuning finds out how much everybody's latest events add, and how fast they fade."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime

from ease_pipeline.core.settings import Settings
from ease_pipeline.data.building import build_dataset
from ease_pipeline.data.events import Events
from ease_pipeline.data.ids import Ids
from ease_pipeline.tuning.search import tune
from ease_pipeline.tuning.today_gains import Trial
from ease_pipeline.tuning.today_moments import Day
from tests.support.project import SHOP
from tests.support.today_terms import activity_of, first_events, news_site

START = 1.7e9
NOW = 1.8e9


def learned(rows, **model):
    settings = Settings.model_validate({"source": SHOP, "model": model})
    events = Events(
        users=Ids.of("bigint", list(range(rows.person.max() + 1))),
        guests=Ids.of("bigint", []),
        items=Ids.of("bigint", list(range(rows.item.max() + 1))),
        user=rows.person.to_numpy(np.int32),
        item=rows.item.to_numpy(np.int32),
        seconds=START + rows.seconds.to_numpy(),
        amount=None,
    )
    data = build_dataset(lambda: events, settings.source, settings.model, NOW)
    choices = tune(data, settings, NOW).choices
    return choices.today, choices.today_gain


def test_the_half_life_follows_the_sites_pace():
    quick, quick_gain = learned(news_site(hours_of_fame=0.5))
    slow, slow_gain = learned(news_site(hours_of_fame=12))
    assert quick.fast_half_life * 24 <= 1
    assert slow.fast_half_life >= 3 * quick.fast_half_life
    assert quick_gain.ndcg > 0.5 > 0.1 > quick_gain.without
    assert slow_gain.is_clear


def test_where_nothing_changes_the_terms_are_off_unless_the_settings_insist():
    rows = news_site(hours_of_fame=np.inf)
    values, gain = learned(rows)
    assert values is None
    assert gain.moments > 2000
    assert gain.ndcg == pytest.approx(gain.without, abs=0.02)
    insisted, _ = learned(rows, today=True)
    assert insisted.is_guess


def test_a_few_events_give_mild_values():
    values, gain = learned(news_site(visits=10))
    assert values.is_guess
    assert gain is None


def test_the_slopes_are_those_of_the_loss():
    random = np.random.default_rng(0)
    trial = Trial(
        night=random.random((50, 20)), terms=0.1 * random.random((3, 50, 20)) ** 3, target=random.integers(20, size=50)
    )
    logs = np.log([3.0, 10.0, 30.0])
    _, slopes = trial.loss(logs)
    assert slopes == pytest.approx(approx_fprime(logs, lambda at: trial.loss(at)[0], 1e-3), rel=0.03, abs=0.01)


def test_views_that_lead_to_no_order_teach_nothing():
    """Only the third article of a visit is taken."""
    rows = news_site(days=3)
    is_goal = np.arange(len(rows)) % 3 == 2
    activity = activity_of(rows.assign(is_known=True, is_goal=is_goal))
    day = Day(activity, night_clock=2 * 86_400.0, strangers=1.0, share=1.0)
    firsts = first_events(rows.assign(is_known=True, is_goal=is_goal), day.night_clock)
    taken = rows[is_goal & (rows.seconds > day.night_clock)]
    expected = firsts[firsts.day > 0].merge(taken[["person", "item"]].drop_duplicates())
    assert 100 < len(day.moments) == len(expected) < day.event_count / 2
