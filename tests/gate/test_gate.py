"""The outer limits, on evidence that is spoilt one way at a time."""

import time

import numpy as np
import pandas as pd
import pytest

from ease_pipeline.core.durations import DAY
from ease_pipeline.data.probe import Probe
from ease_pipeline.data.store.sync import Extraction
from ease_pipeline.gate.baseline import Baseline
from ease_pipeline.gate.check import Check
from ease_pipeline.gate.checks.quality import Likeness, check_quality
from ease_pipeline.gate.checks.sizes import SIZE_CHECKS
from ease_pipeline.gate.evidence import Evidence
from ease_pipeline.gate.history import Accepted, History
from ease_pipeline.gate.profiles.profile import ModelProfile, Profile, Quality
from ease_pipeline.gate.screening import screen_data
from ease_pipeline.scoring.choices import Choices
from tests.support.data import data_of, settings_of, shop_events

SETTINGS = settings_of()
OUTER = {*SIZE_CHECKS, "lookalike_users"}
GOOD = Quality(users=1000, ndcg=0.3, error=0.008, lead=0.2, lead_error=0.008)
LISTS = {user: list(range(user, user + 10)) for user in range(300)}


def evidence(orders, settings=SETTINGS):
    extraction = Extraction(None, "verify", 0, 0, time.time(), None, Probe("t", "u", "i", "d", None, None), None)
    return Evidence.of(data_of(shop_events(orders)), extraction, settings, None)


def history(orders, model=None):
    profile = Profile(data=evidence(orders).profile, model=model)
    pairs, ndcg = profile.data.counts["pairs"], {"item-knn": (0.25, 0.008)}
    return History([Accepted(1, 1, False, True, pairs, SETTINGS, Choices(regularization=50), ("", ""), ndcg, profile)])


def with_outcome(checks, outcome):
    return {check.name for check in checks if check.outcome == outcome}


def judge_data(live, tonight, settings=SETTINGS):
    return screen_data(evidence(tonight, settings), history(live), settings, lambda: None).checks


def with_bots(orders, noise):
    random = np.random.default_rng(0)
    rows = [(bot, item) for bot in range(9000, 9200) for item in (*range(1, 100, 10), *random.integers(1, 113, noise))]
    return pd.concat(
        [orders, pd.DataFrame(rows, columns=["customer_id", "product_id"]).assign(created_at=orders.created_at.max())]
    )


@pytest.mark.parametrize(
    ("spoil", "expected"),
    [
        (lambda rows: rows[rows.customer_id % 2 == 0], {"row_count", "user_count", "user_ids", "pair_ids"}),
        (lambda rows: rows[rows.product_id < 60], {"row_count", "item_count", "item_ids", "pair_ids"}),
        (lambda rows: pd.concat([rows, rows]), {"row_count"}),
        (lambda rows: rows.assign(product_id=rows.product_id + 1000), {"item_ids", "pair_ids"}),
        (lambda rows: rows.assign(customer_id=rows.customer_id + 1000), {"user_ids", "pair_ids"}),
        (lambda rows: rows.assign(product_id=113 - rows.product_id), {"pair_ids"}),
        (lambda rows: with_bots(rows, noise=0), {"lookalike_users"}),
        (lambda rows: with_bots(rows, noise=2), {"lookalike_users"}),
        (lambda rows: rows, set()),
    ],
)
def test_each_data_check_sees_its_fault(orders, spoil, expected):
    assert with_outcome(judge_data(orders, spoil(orders)), "failed") & OUTER == expected


def test_limits_on_growth_widen_with_new_days_but_not_those_on_loss(orders):
    half, age = orders[orders.customer_id % 2 == 0], (orders.created_at.max() - orders.created_at).dt.days
    assert with_outcome(judge_data(half, orders), "failed") & OUTER == {"row_count", "user_count"}
    earlier = orders[age >= age.median()]
    assert not with_outcome(judge_data(earlier, orders), "failed")
    assert "user_count" in with_outcome(judge_data(orders[age >= 30], half), "failed")


def test_rows_that_age_out_of_a_window_are_no_loss(orders):
    age = (orders.created_at.max() - orders.created_at).dt.days
    assert not with_outcome(judge_data(orders[age.between(45, 135)], orders[age < 90]), "failed")


def test_little_data_is_skipped_with_the_reason(orders):
    checks = judge_data(orders[orders.customer_id < 50], orders)
    assert with_outcome(checks, "passed") == {"fresh_source", "same_source"}
    assert all("49 users" in check.detail for check in checks if check.outcome == "skipped")


def test_an_edit_of_the_settings_excuses_no_loss(orders):
    checks = judge_data(orders, orders[orders.customer_id < 50], settings_of({"where": "true"}))
    assert {"user_count", "same_source"} <= with_outcome(checks, "failed")


def test_a_check_may_be_told_only_to_warn(orders):
    checks = judge_data(orders, pd.concat([orders, orders]), settings_of(gate={"warn_only": ["row_count"]}))
    assert "row_count" in with_outcome(checks, "warned")
    assert "past_rows" in with_outcome(checks, "failed")


def test_a_rejection_keeps_the_limit_that_it_met():
    def later(value):
        return Check.at_most("row_count", value, 1.5, "It grew.", "")

    standing = History(standing=[(2, [Check.at_most("row_count", 1.0, 0.5, "It grew.", "")])])
    assert [check.outcome for check in standing.uphold([later(1.0), later(0.4)])] == ["failed", "passed"]


def test_a_stale_source_only_warns(orders):
    old = orders.assign(created_at=orders.created_at - pd.Timedelta(days=9))
    checks = judge_data(old, old)
    assert (with_outcome(checks, "warned"), with_outcome(checks, "failed")) == ({"fresh_source"}, set())


def judge_model(orders, live=GOOD, lists=LISTS, likeness=Likeness.SAME, days=1, neighbors=0.25, **quality):
    past = history(orders, ModelProfile(quality=live, lists=LISTS, neighbor_lists=LISTS))
    tonight = ModelProfile(quality=live.model_copy(update=quality), lists=lists, neighbor_lists=LISTS)
    baseline = Baseline(past.live, past, days, days * DAY)
    checks = check_quality(tonight, {"item-knn": (neighbors, 0.008)}, baseline, likeness, SETTINGS.gate, "")
    return with_outcome(checks, "failed"), with_outcome(checks, "warned")


def test_a_drop_must_be_large_and_beyond_noise(orders):
    assert judge_model(orders, ndcg=0.2) == ({"metric_drop"}, set())
    assert judge_model(orders, ndcg=0.26) == judge_model(orders, ndcg=0.2, error=0.05) == (set(), set())
    assert judge_model(orders, ndcg=0.2, users=20) == (set(), set())
    assert judge_model(orders, ndcg=0.54) == (set(), {"metric_drop"})


def test_losing_to_popularity_rejects_only_if_the_live_version_won(orders):
    assert judge_model(orders, lead=-0.05) == ({"beats_popularity"}, set())
    assert judge_model(orders, live=GOOD.model_copy(update={"lead": -0.01}), lead=-0.05) == (
        set(),
        {"beats_popularity"},
    )
    assert judge_model(orders, lead=-0.005) == (set(), {"beats_popularity"})


def test_lists_that_collapse_or_change_wholesale(orders):
    half_same = {user: [*items[:5], *range(900, 905)] for user, items in LISTS.items()}
    shifted = {user: [item + 8 for item in items] for user, items in LISTS.items()}
    assert judge_model(orders, lists=half_same)[0] == {"list_concentration"}
    assert judge_model(orders, lists=shifted)[0] == {"list_churn"}
    assert judge_model(orders, lists=shifted, days=30)[0] == set()


def test_under_another_lambda_item_knn_stands_in(orders):
    assert judge_model(orders, ndcg=0.2, likeness=Likeness.OTHER_MODEL) == (set(), set())
    assert judge_model(orders, neighbors=0.15, likeness=Likeness.OTHER_MODEL) == ({"metric_drop"}, set())
