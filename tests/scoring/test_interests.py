"""Scores with signs of interest, and the cap on reminders, are held to a slow reference."""

import time
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ease_pipeline.compute.matrices import from_entries
from ease_pipeline.core.durations import DAY
from ease_pipeline.core.settings import ModelSettings, SourceSettings
from ease_pipeline.data import viewed_together
from ease_pipeline.data.building import build_dataset
from ease_pipeline.evaluation.fitting import fit_options
from ease_pipeline.models.kinds import KINDS
from ease_pipeline.scoring import reminders
from ease_pipeline.scoring.choices import Choices, InterestValues, KindValues
from ease_pipeline.scoring.explaining import explain_score
from ease_pipeline.scoring.rules import ListRules
from ease_pipeline.scoring.scorer import Scorer
from ease_pipeline.scoring.signals.interest import WORTHLESS_KIND
from tests.support.browsing import ONLY_VIEWED, ONLY_VIEWERS, as_signs, browsing
from tests.support.data import shop_events
from tests.support.project import SHOP
from tests.support.reference import ease_weights

VALUES = InterestValues(
    kinds={
        "cart": KindValues(weight=0.8, reminder=2, half_life=1.5, together=0.3, trend=0.05),
        "noise": WORTHLESS_KIND,
        "view": KindValues(weight=0.2, reminder=3, half_life=4, together=0.7, trend=0.1),
    }
)
CHOICES = Choices(regularization=50, interest=VALUES)


@pytest.fixture
def rows(orders, monkeypatch):
    monkeypatch.setattr(viewed_together, "NEIGHBORS", 200)  # The reference has no rule for ties at the cut.
    orders = orders[orders.customer_id <= 450]  # All of them set the units, since they are so few.
    return orders, browsing(orders)


def dataset(orders, kinds=None):
    signs = as_signs(kinds, orders.created_at.max()) if kinds else None
    events = shop_events(orders)
    return build_dataset(lambda: events, SourceSettings(**SHOP), ModelSettings(), time.time(), signs=signs)


def scorer_of(data, choices=CHOICES):
    model = KINDS["ease"].fit(data.training, fit_options(ModelSettings(), choices)).model
    return Scorer.fit(model, data, choices)


def reference(orders, kinds, users, items):
    """The method of the manual, in dense tables. It returns the scores, what was had, and what was only viewed."""

    def table(values):
        return values.unstack().reindex(index=users, columns=items).to_numpy()

    pairs = ["customer_id", "product_id"]
    had = table(orders.groupby(pairs).size()) > 0
    is_known = had.any(axis=0)
    weights = ease_weights(had, 50)
    best = np.where(had | ~is_known, -np.inf, had @ weights).max(axis=1)
    unit = np.median(best[best > 0])

    history = own = together = trend = takers = expected = 0
    viewed = np.zeros_like(had)
    for name, events in kinds.items():
        values = VALUES.kinds[name]
        ages = (orders.created_at.max() - events.created_at).dt.total_seconds() / DAY
        by_pair = events.assign(age=ages).groupby(pairs).age
        times = np.nan_to_num(table(by_pair.size()))
        latest = np.nan_to_num(table(by_pair.min()))
        has = times > 0
        viewed |= has & ~had
        strength = values.weight * np.sqrt(times) / (1 + latest / values.half_life) * ~had
        history = history + strength
        own = own + values.reminder * strength
        has_or_had = has | (had & has.any(axis=1, keepdims=True))
        shared = has.T.astype(float) @ has_or_had
        lengths = np.sqrt(has_or_had.sum(axis=0) + 20)
        np.fill_diagonal(shared, 0)
        shared *= is_known | (shared > 1)
        together = together + values.together * shared / np.outer(lengths, lengths)
        recent = (has * 2 ** (-latest / (ages.mean() / 2))).sum(axis=0)
        trend = trend + values.trend * recent / max(recent.max(), 5) * is_known
        if values.weight:
            takers = takers + (has & had).sum(axis=0)
            expected = expected + has.sum(axis=0) * (has & had).sum() / has.sum()
    is_strongest = (-own).argsort(axis=1, kind="stable").argsort(axis=1) < 20
    history = had + history * is_strongest
    own = own * is_strongest * np.sqrt((takers + 2) / (expected + 2))
    return history @ weights + unit * (history @ together + own + trend), had, viewed


def test_scores_and_their_parts_follow_the_method(rows):
    data = dataset(*rows)
    scorer = scorer_of(data)
    expected, _, _ = reference(*rows, data.users.values.to_numpy(), data.offered.values.to_numpy())
    users, items = np.indices(expected.shape).reshape(2, -1)
    found = scorer.scores_at(np.arange(len(expected)), users, items).reshape(expected.shape)
    np.testing.assert_allclose(found, expected, atol=2e-4)

    sources = set()
    for user in np.flatnonzero(data.interests.has_any)[::10]:
        item = int(
            np.argmax(np.where(scorer.viewed(np.array([user])).toarray()[0], expected[user], -9)[: len(data.items)])
        )
        explanation = explain_score(scorer, user, item)
        assert explanation.score == pytest.approx(expected[user, item], abs=2e-4)
        sources |= {part.source for part in explanation.parts}
    assert sources == {"history", "interest", "viewed", "viewed_together", "popularity"}


@pytest.mark.parametrize("spare_places", [1, reminders.SPARE_PLACES])
@pytest.mark.parametrize("most", [0, 1, 3])
def test_a_list_is_the_best_with_at_most_so_many_reminders(rows, most, spare_places, monkeypatch):
    monkeypatch.setattr(reminders, "SPARE_PLACES", spare_places)
    data = dataset(*rows)
    expected, had, viewed = reference(*rows, data.users.values.to_numpy(), data.offered.values.to_numpy())
    is_known = had.any(axis=0)
    rules = replace(ListRules.unseen(data, 10), reminders=most, eligible=is_known)
    lists = scorer_of(data).lists(np.arange(len(had)), rules)

    for user, scores in enumerate(expected):
        is_open = is_known & ~had[user]
        best_reminders = np.sort(scores[is_open & viewed[user]])[::-1][:most]
        best = np.sort([*best_reminders, *scores[is_open & ~viewed[user]]])[::-1][:10]
        np.testing.assert_allclose(lists.scores[user], best, atol=2e-4)
        assert viewed[user, lists.items[user]].sum() <= most
    assert np.take_along_axis(viewed, lists.items, axis=1).sum(axis=1).max() == most


def test_signs_change_neither_r_nor_its_fingerprint(rows):
    orders, kinds = rows
    alone = dataset(orders)
    data = dataset(orders, kinds)
    assert data.fingerprint == alone.fingerprint
    assert data.items.texts() == alone.items.texts()
    assert data.new_items.texts() == [str(ONLY_VIEWED + number) for number in range(3)]
    assert data.users.texts() == alone.users.texts() + [str(user) for user in ONLY_VIEWERS]


def test_the_order_of_the_signs_changes_nothing(rows):
    orders, kinds = rows
    shuffled = {name: events.sample(frac=1, random_state=1) for name, events in kinds.items()}
    assert dataset(orders, shuffled).interests.fingerprint == dataset(orders, kinds).interests.fingerprint
    fewer = kinds | {"view": pd.DataFrame(kinds["view"][1:])}
    assert dataset(orders, fewer).interests.fingerprint != dataset(orders, kinds).interests.fingerprint


def test_only_a_persons_latest_items_count_as_viewed_together():
    items = np.arange(60)
    ages = from_entries(np.repeat([0, 2], [60, 2]), np.append(items, [0, 59]), np.append(items, [0, 0]), (3, 60))
    nothing_had = ages * 0
    nothing_had.eliminate_zeros()
    shared = viewed_together.ViewedTogether.of(ages, nothing_had, row_keys=np.arange(3, dtype=np.uint64)).shared
    assert shared[[0]].indices.tolist() == [*range(1, 50), 59]
    assert shared[[55]].nnz == 0
