"""The comparisons with the live version, on profiles that are spoilt one way at a time."""

import time

import numpy as np
import pandas as pd
import pytest

from ease_pipeline.core.durations import DAY
from ease_pipeline.core.settings import GateSettings
from ease_pipeline.gate.baseline import Baseline
from ease_pipeline.gate.data_checks import check_data
from ease_pipeline.gate.profile import DataProfile, ModelProfile, Profile, Quality, id_keys
from ease_pipeline.gate.quality_checks import check_quality
from tests.support.data import data_of, shop_events

GATE = GateSettings()
GOOD = Quality(users=1000, ndcg=0.3, error=0.008, lead=0.2, lead_error=0.008)
LISTS = {user: list(range(user, user + 10)) for user in range(300)}


def profile(orders, settings="same"):
    data = data_of(shop_events(orders))
    return DataProfile.of(data, id_keys(data), settings), id_keys(data)


def with_outcome(checks, outcome):
    return {check.name for check in checks if check.outcome == outcome}


def judge_data(live, tonight, days=1, settings="same"):
    baseline = Baseline(1, Profile(data=profile(live)[0], model=None), days * DAY)
    return check_data(*profile(tonight, settings), baseline, GATE, time.time())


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
    assert with_outcome(judge_data(orders, spoil(orders)), "failed") == expected


def test_limits_on_growth_widen_with_time_but_not_those_on_loss(orders):
    half = orders[orders.customer_id % 2 == 0]
    assert with_outcome(judge_data(half, orders), "failed") == {"row_count", "user_count"}
    assert not with_outcome(judge_data(half, orders, days=30), "failed")
    assert "user_count" in with_outcome(judge_data(orders, half, days=30), "failed")


def test_rows_that_age_out_of_a_window_are_no_loss(orders):
    age = (orders.created_at.max() - orders.created_at).dt.days
    assert not with_outcome(judge_data(orders[age.between(45, 135)], orders[age < 90]), "failed")


def test_other_settings_and_little_data_are_skipped_with_the_reason(orders):
    few = orders[orders.customer_id < 50]
    for checks, reason in [
        (judge_data(orders, few, settings="other"), "settings"),
        (judge_data(few, orders), "49 users"),
    ]:
        assert [check.name for check in checks if check.outcome != "skipped"] == ["fresh_source"]
        assert reason in checks[0].detail


def test_a_stale_source_only_warns(orders):
    old = orders.assign(created_at=orders.created_at - pd.Timedelta(days=9))
    checks = judge_data(old, old)
    assert (with_outcome(checks, "warned"), with_outcome(checks, "failed")) == ({"fresh_source"}, set())


def judge_model(orders, live=GOOD, lists=LISTS, settings="same", days=1, **quality):
    data = profile(orders)[0]
    baseline = Baseline(
        1, Profile(data=data, model=ModelProfile(settings="same", quality=live, lists=LISTS)), days * DAY
    )
    tonight = ModelProfile(settings=settings, quality=live.model_copy(update=quality), lists=lists)
    checks = check_quality(tonight, data, baseline, GATE)
    return with_outcome(checks, "failed"), with_outcome(checks, "warned")


def test_a_drop_must_be_large_and_beyond_noise(orders):
    assert judge_model(orders, ndcg=0.2) == ({"metric_drop"}, set())
    assert judge_model(orders, ndcg=0.26) == judge_model(orders, ndcg=0.2, error=0.05) == (set(), set())
    assert judge_model(orders, ndcg=0.2, users=20) == judge_model(orders, ndcg=0.2, settings="new λ") == (set(), set())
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
