"""Tuning never sees the future, finds what is there to find, and keeps within its limits."""

import time
from dataclasses import replace

import numpy as np
import pytest

from ease_pipeline.data.ids import Ids
from ease_pipeline.evaluation.splits import make_fold, slices, split_rows
from ease_pipeline.scoring.choices import Choices, MixValues
from ease_pipeline.scoring.features import as_table, item_features, with_constant
from ease_pipeline.scoring.signals.trend import Trend
from ease_pipeline.tuning.folds import ENOUGH_ITEMS, MOST_ITEMS, tenths, tomorrows
from ease_pipeline.tuning.options import Options
from ease_pipeline.tuning.race import Race
from ease_pipeline.tuning.search import evaluate, simplest_of_the_best, tune
from ease_pipeline.tuning.trials import Judged
from tests.support.data import data_of, events_of, settings_of, shop_events

NOW = time.time()


def tuned(events, **model):
    settings = settings_of(model=model)
    return tune(data_of(events), settings, NOW)


def test_a_time_split_keeps_the_future_out(orders):
    events = shop_events(orders)
    for step in range(3):
        split = split_rows(events, step)
        assert events.seconds[split.before].max() < events.seconds[split.after].min()
        assert split.before.mean() == pytest.approx(0.9 - step / 10, abs=0.01)
        fold = make_fold(events, split, settings_of(), NOW, 1000)
        assert fold.past.clock < split.cutoff
        assert fold.truth.multiply(fold.past.seen[fold.users]).nnz == 0


def test_what_happens_after_the_cutoff_changes_no_choice_and_no_list(orders):
    events = shop_events(orders)
    after = split_rows(events).after
    # The same users buy the same things, but now all in the last second.
    seconds = np.where(after, events.seconds.max(), events.seconds)
    first = evaluate(data_of(events), settings_of(), NOW)
    second = evaluate(data_of(replace(events, seconds=seconds)), settings_of(), NOW)
    assert first.choices == second.choices
    assert set(first.models) == {"ease", "ease-plain", "item-knn", "user-knn", "popularity", "trending"}
    assert all(first.models[name].values == second.models[name].values for name in first.models)
    shuffled = replace(events, item=np.where(after, np.roll(events.item, 500), events.item))
    assert evaluate(data_of(shuffled), settings_of(), NOW).choices == first.choices


def test_a_split_without_times_is_seeded_and_by_pair(orders):
    events = events_of(orders.customer_id, orders.product_id)
    backwards = events_of(orders.customer_id[::-1], orders.product_id[::-1])
    after = split_rows(events).after
    assert (after == split_rows(backwards).after[::-1]).all()
    assert orders.assign(after=after).groupby(["customer_id", "product_id"]).after.nunique().max() == 1
    assert after.mean() == pytest.approx(0.1, abs=0.02)


def test_tuning_finds_the_seasons(orders):
    models = evaluate(data_of(shop_events(orders)), settings_of(), NOW).models
    assert models["ease"].values["ndcg@10"] > max(models[name].values["ndcg@10"] for name in ("ease-plain", "trending"))


def test_where_only_fashion_matters_the_default_keeps_up_with_trending_items():
    random = np.random.default_rng(0)
    days = np.sort(random.uniform(0, 200, 20_000))
    users = random.integers(3000, size=20_000)
    items = days // 25 * 30 + random.zipf(1.5, 20_000) % 30  # Every 25 days, 30 other items are in fashion.
    events = events_of(users, items.astype(int), days * 86_400)
    models = evaluate(data_of(events), settings_of(), NOW, in_slices=True).models
    ndcg = {name: measured.values["ndcg@10"] for name, measured in models.items()}
    assert ndcg["ease"] >= 0.97 * ndcg["trending"] > 2 * ndcg["ease-plain"]


def test_little_data_gets_the_safe_defaults(orders):
    events = shop_events(orders[orders.customer_id <= 12])
    choices = tuned(events).choices
    safe = Options(settings_of(), data_of(events)).safe()
    # The usual number of strangers is counted, and not chosen.
    today = safe.today.model_copy(update={"strangers": choices.today.strangers})
    assert choices == safe.changed({"today": today})


def test_a_pin_holds_its_own_choice_alone(orders):
    events = shop_events(orders)
    choices = tuned(events, regularization=7, recency_half_life="12h", blend=0.25).choices
    assert choices.regularization == 7
    assert choices.recency_half_life == 0.5
    assert choices.blend == 0.25
    assert choices.trend > 0
    plain = tuned(events, plain=True).choices
    assert plain == plain.plain()


def test_a_sample_holds_whole_users_and_guests_whatever_the_order_of_the_rows():
    user = np.random.default_rng(0).integers(-2000, 2000, 40_000).astype(np.int32)
    ids = {"users": Ids.of("bigint", list(range(2000))), "guests": Ids.of("text", [f"g{at}" for at in range(2000)])}
    events = replace(events_of(user, np.arange(len(user)) % 50), user=user, **ids)
    sample = events.sample(10_000)
    assert len(sample) == pytest.approx(10_000, rel=0.1)
    is_guest = sample.user < 0
    assert is_guest.mean() == pytest.approx(0.5, rel=0.1)
    assert len(sample) == np.isin(user, sample.user).sum()
    assert set(events.subset(np.arange(len(user))[::-1]).sample(10_000).user) == set(sample.user)
    assert events.sample(len(events)) is events


def test_a_sample_gives_the_mix_the_item_sizes_of_the_whole():
    random = np.random.default_rng(0)
    events = events_of(random.integers(20_000, size=60_000), random.integers(10, size=60_000), np.arange(60_000.0))
    whole = as_table(with_constant(item_features(data_of(events), 0.3)))
    part = as_table(with_constant(item_features(data_of(events.sample(15_000)), 0.3)))
    np.testing.assert_allclose(part[:, 1], whole[:, 1], atol=0.1)


def test_very_many_rows_are_tuned_on_a_sample(orders, monkeypatch):
    events = shop_events(orders)
    expected = tuned(events.sample(len(events) // 2), plain=True)
    assert expected.summary != tuned(events, plain=True).summary
    monkeypatch.setattr("ease_pipeline.tuning.folds.ENOUGH_ROWS", len(events) // 2)
    assert tuned(events, plain=True).summary == expected.summary


def test_regularization_climbs_from_a_poor_start(orders):
    events = shop_events(orders)
    settings = settings_of(model={"plain": True})
    start = Options(settings, data_of(events)).safe().changed({"regularization": 0.3})
    assert tune(data_of(events), settings, NOW, start).choices.regularization >= 8


@pytest.mark.parametrize("seconds", [np.arange(1000) // 40, np.minimum(np.arange(1000), 600), np.arange(1000)])
def test_slices_follow_each_other_and_divide_no_date_or_burst(seconds):
    events = events_of(np.arange(1000), np.arange(1000), seconds)
    found = slices(events, 8, 0.02)
    assert len(found) == 8
    assert (sum(split.after.astype(int) for split in found) == ~found[-1].before).all()
    for split in found:
        assert seconds[split.before].max() < seconds[split.after].min()
        assert split.after.sum() >= 20


def test_the_form_in_force_stays_on_a_tie_and_the_simpler_wins_one_otherwise():
    formula = Choices(regularization=1, trend=1)
    mix = formula.changed({"mix": MixValues(pace=1, scale={}, bias={}, gains={}, again=None)})
    noise = np.tile([0.1, -0.1], 200)

    def winner(gain, previous):
        return simplest_of_the_best({formula: np.zeros(400), mix: noise + gain}, previous)

    assert winner(0, None) == formula
    assert winner(0, formula) == formula
    assert winner(0, mix) == mix
    assert winner(0.02, formula) == mix
    assert winner(-0.02, mix) == formula


@pytest.mark.parametrize(
    ("catalog", "limit", "items"),
    [(6000, None, 2500), (24_000, None, 3000), (50_000, None, 5000), (50_000, "360000000B", 3000), (6000, "1MB", 2000)],
)
def test_the_catalogue_and_the_memory_limit_say_among_how_many_items_to_tune(catalog, limit, items):
    random = np.random.default_rng(0)
    events = events_of(random.integers(300, size=150_000), np.arange(150_000) % catalog, np.arange(150_000.0))
    folds = tenths(events, settings_of(model={"memory_limit": limit}), NOW, None)
    assert {len(fold.past.items) for fold in folds} == {items}


def test_a_race_finds_the_winner_of_a_full_search_with_fewer_trials(orders, monkeypatch):
    events = shop_events(orders)
    settings = settings_of()
    options = Options(settings, data_of(events))
    folds = tomorrows(events, settings, NOW, None)
    start = options.safe().plain()
    changes = Trend.candidates(options.data)

    def new_race():
        return Race(folds, options, start, evidence=0, models_kept=1)

    means = [new_race().ndcg(options.vary(start, change)).mean() for change in changes]
    monkeypatch.setattr("ease_pipeline.tuning.race.USERS_IN_HEAT", 100)
    monkeypatch.setattr("ease_pipeline.tuning.race.COVERAGE_PRICE", 0)
    race = new_race()
    tried = []
    judge = Judged.of

    def counted_judge(*arguments):
        tried.append(1)
        return judge(*arguments)

    monkeypatch.setattr(Judged, "of", counted_judge)
    race.consider(changes)
    assert race.ndcg(race.best).mean() >= 0.98 * max(means) > race.ndcg(start).mean()
    assert len(tried) < 0.7 * len(changes) * len(folds)


def test_regularization_stays_where_w_is_more_than_a_count_of_shared_users():
    """Nothing but popularity decides what these users take, so every larger λ would win."""
    random = np.random.default_rng(0)
    events = events_of(random.integers(3000, size=60_000), (400 * random.random(60_000) ** 1.3).astype(int))
    previous = Choices(regularization=30)
    data = data_of(events)
    chosen = tune(data, settings_of(model={"plain": True}), NOW, previous).choices
    assert previous.regularization < chosen.regularization <= 3 * data.item_users.max()


def test_variety_gives_up_no_more_accuracy_than_the_settings_allow(orders):
    events = shop_events(orders)

    def variety(model=None, **publish):
        return tune(data_of(events), settings_of(model=model or {}, publish=publish), NOW).choices.variety

    assert variety(variety=0) == 0
    assert 0 <= variety() < variety(variety=0.3)
    assert variety({"blend": 0.2}) == 0
    assert variety({"plain": True}, variety=0.3) == 0
    assert variety({"blend": 0.2}, variety=0.3) > 0


def test_a_long_tail_gets_a_fold_of_its_own():
    """Sixty towns have 200 places each, of which the commonest 2,000 hold under half of the rows."""
    random = np.random.default_rng(0)
    users = random.integers(12_000, size=150_000)
    events = events_of(users, users % 60 * 200 + (200 * random.random(len(users)) ** 1.5).astype(int))
    head, tail = tenths(events, settings_of(model={"memory_limit": "1MB"}), NOW, None)[:2]
    assert not head.is_local
    assert tail.is_local
    assert np.median(tail.past.item_users) < 0.7 * np.median(head.past.item_users)


@pytest.mark.parametrize(("skew", "items"), [(1.5, MOST_ITEMS), (12, ENOUGH_ITEMS)])
def test_the_slices_have_more_items_where_rare_ones_hold_many_rows(skew, items):
    random = np.random.default_rng(0)
    users = random.integers(300, size=100_000)
    seconds = NOW - random.uniform(0, 1e7, 100_000)
    events = events_of(users, (12_000 * random.random(len(users)) ** skew).astype(int), seconds)
    assert len(tomorrows(events, settings_of(), NOW, None)[0].past.items) == items
