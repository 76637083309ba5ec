"""Tuning learns what each kind of event is worth."""

import time
from datetime import UTC, datetime

import numpy as np
import pytest

from ease_pipeline.core.settings import Settings
from ease_pipeline.data.building import build_dataset
from ease_pipeline.evaluation.splits import make_fold, split_rows
from ease_pipeline.scoring.choices import Choices
from ease_pipeline.scoring.rules import ListRules
from ease_pipeline.scoring.signals.interest import Units
from ease_pipeline.tuning import interest_examples
from ease_pipeline.tuning.interest_examples import InterestExamples
from ease_pipeline.tuning.interest_likelihood import FLOOR, InterestLikelihood
from ease_pipeline.tuning.interests import FIRST_TRENDS, learn_interest
from ease_pipeline.tuning.options import Options
from ease_pipeline.tuning.trials import Trials
from tests.support.browsing import as_signs, browsing
from tests.support.data import shop_events
from tests.support.project import SHOP
from tests.support.shops import hobby_shop

BASE = Choices(regularization=50, blend=0.1)


class Shop:
    def __init__(self, names, **events):
        orders = hobby_shop(datetime(2025, 1, 1, tzinfo=UTC), customers=4000)
        orders = orders[orders.created_at > orders.created_at.max() - np.timedelta64(60, "D")]
        kinds = browsing(orders)
        kinds["copy"] = kinds["cart"]
        kinds["rare"] = kinds["noise"][:5]
        self.settings = Settings.model_validate({"source": SHOP, "events": events})
        self.events = shop_events(orders)
        self.signs = as_signs({name: kinds[name] for name in names}, orders.created_at.max())
        data = build_dataset(
            lambda: self.events, self.settings.source, self.settings.model, time.time(), signs=self.signs
        )
        self.untuned = BASE.changed(Options(self.settings, data).untuned_interest)

    def learned(self):
        values, users = learn_interest(self.events, self.signs, self.settings, self.untuned, time.time(), catalog=None)
        assert users > 200
        return values


def test_a_kind_that_foretells_orders_counts_and_fades_fast_while_noise_is_dropped():
    kinds = Shop(["cart", "noise"]).learned().kinds
    assert kinds["cart"].weight * kinds["cart"].reminder > 4
    assert kinds["cart"].half_life < 1
    assert kinds["noise"].weight == 0
    assert kinds["cart"] == Shop(["cart"]).learned().kinds["cart"]


def test_a_rare_kind_is_not_called_learned():
    values = Shop(["cart", "rare"]).learned()
    assert "One cart counts about" in str(values)
    assert "Too few events show yet what one rare is worth" in str(values)
    assert values.kinds["rare"].weight > 0


def test_a_few_events_leave_the_lists_of_those_who_have_none():
    shop = Shop(["rare"])
    fold = make_fold(shop.events, split_rows(shop.events), shop.settings, time.time(), 60, signs=shop.signs)
    trials = Trials(fold, shop.settings.model)
    users = np.flatnonzero(~fold.past.interests.has_any)
    rules = ListRules.unseen(fold.past, 10)
    before = trials.scorer(BASE).lists(users, rules).items
    for choices in (shop.untuned, BASE.changed({"interest": shop.learned()})):
        after = trials.scorer(choices).lists(users, rules).items
        assert np.mean([np.isin(one, other).mean() for one, other in zip(before, after, strict=True)]) > 0.97


def test_a_kind_that_another_repeats_still_counts():
    kinds = Shop(["cart", "copy"]).learned().kinds
    assert kinds["cart"].weight == pytest.approx(kinds["copy"].weight, rel=0.1)
    assert kinds["cart"].weight > 0


def test_noise_alone_leaves_the_scores_of_the_goal():
    values = Shop(["noise"]).learned()
    noise = values.kinds["noise"]
    assert not any([noise.weight, noise.together, noise.trend, values.trend, values.lasting_trend])


def test_a_fixed_weight_holds():
    kinds = Shop(["cart", "noise"], cart={"weight": 0.0}, noise={"weight": 0.123}).learned().kinds
    assert kinds["cart"].weight == 0
    assert kinds["noise"].weight == 0.123


def test_the_likelihood_has_the_scorers_scores_and_its_own_slopes(monkeypatch):
    monkeypatch.setattr(interest_examples, "WITH_SIGNS", 200)
    shop = Shop(["cart", "noise"])
    shop.untuned = shop.untuned.changed({"interest": shop.untuned.interest.model_copy(update=FIRST_TRENDS)})
    fold = make_fold(shop.events, split_rows(shop.events), shop.settings, time.time(), 60, signs=shop.signs)
    trials = Trials(fold, shop.settings.model)
    untuned = trials.scorer(shop.untuned)
    examples = InterestExamples.of(fold, trials.scorer(BASE), untuned, ["cart", "noise"])
    likelihood = InterestLikelihood(examples, shop.untuned.interest)

    # The shop has so few products that all which a user has not had are their candidates.
    expected = 0
    unit = Units.of(trials.scorer(BASE)).score
    for user, truth in zip(fold.users, fold.truth, strict=True):
        items = np.setdiff1d(np.arange(len(fold.past.items)), fold.past.seen[[user]].indices)
        scores = untuned.scores_at(np.array([user]), np.zeros_like(items), items).clip(0) / unit + FLOOR
        expected -= np.log(scores / scores.sum())[np.isin(items, truth.indices)].mean()
    assert likelihood(np.zeros(likelihood.size))[0] == pytest.approx(expected, rel=1e-4)

    moves = np.random.default_rng(0).normal(0, 0.3, likelihood.size)
    steps = 1e-3 * np.eye(likelihood.size)
    differences = [(likelihood(moves + step)[0] - likelihood(moves - step)[0]) / 2e-3 for step in steps]
    np.testing.assert_allclose(likelihood(moves)[1], differences, rtol=2e-2, atol=2e-2)
