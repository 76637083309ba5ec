"""Publishing, tuning, evaluation and `explain` give the same scores, and a new signal reaches them all."""

import time
from typing import ClassVar

import numpy as np
import pytest

from ease_pipeline.core.durations import DAY
from ease_pipeline.evaluation.metrics import measure
from ease_pipeline.evaluation.splits import make_fold, split_rows
from ease_pipeline.jobs.commands.lookups import Request, explain
from ease_pipeline.scoring.signal import Signal
from ease_pipeline.scoring.signals import SIGNALS
from ease_pipeline.tuning.search import evaluate
from ease_pipeline.tuning.trials import Trials
from tests.support.data import data_of, shop_events
from tests.support.project import ADJUSTED, ANY_NEW_ROWS
from tests.support.reference import assert_top_k, ease_weights


def reference_scores(rows):
    """The formula of the manual, for ADJUSTED, in float64."""
    latest = rows.groupby(["customer_id", "product_id"]).created_at.max()
    ages = ((rows.created_at.max() - latest).dt.total_seconds() / DAY).unstack()
    had = ages.notna().to_numpy()
    ages = ages.to_numpy()
    recency = 0.05 + 0.95 * 2 ** ((np.nanmin(ages, axis=1, keepdims=True) - ages) / 30)
    recent = np.nansum(2 ** (-ages / 20), axis=0)
    total = had.sum(axis=0)
    trend = (recent / (recent.sum() / total.sum()) + 25) / (total + 25)
    scores = np.nan_to_num(recency) @ ease_weights(had, 50) * trend
    best = np.where(had, -np.inf, scores).max(axis=1)
    return scores + 0.2 * np.median(best[best > 0]) * recent / recent.max(), had


def published(project, users):
    """Their top tens, as columns of R and scores."""
    lists = project.lists().set_index("user_id").loc[users]
    return (lists.item_id.to_numpy() - 1).reshape(-1, 10), lists.score.to_numpy().reshape(-1, 10)


@pytest.mark.parametrize("exclude_seen", [True, False])
def test_every_caller_gets_the_scores_that_are_published(project, orders, exclude_seen):
    orders = orders[orders.customer_id <= 450]  # few enough that all of them set the blend's scale
    events = shop_events(orders)
    split = split_rows(events)
    project.open_shop(orders[split.before])
    project.configure(model=ADJUSTED, publish={"exclude_seen": exclude_seen, "k": 10})
    project.run()
    settings = project.settings
    choices = project.registry.live.choices
    fold = make_fold(events, split, settings, time.time(), 1000)
    everyone = fold.past.users.values.to_numpy()

    expected, had = reference_scores(orders[split.before])
    assert_top_k(*published(project, everyone), expected, ~(had & exclude_seen))

    items, scores = published(project, everyone[fold.users])
    tuners = Trials(fold, settings.model).scorer(choices).lists(fold.users, fold.rules)
    assert (tuners.items == items).all()
    np.testing.assert_allclose(tuners.scores, scores, rtol=1e-5)

    evaluated = evaluate(data_of(events), settings, time.time()).models["ease"]
    assert evaluated.values == measure(items, fold.truth, fold.past.item_shares).values

    for user, item, score in zip(everyone[fold.users][:5], items[:, 3] + 1, scores[:, 3], strict=False):
        found = explain(settings, Request(str(user)), str(item))
        assert sum(part["part"] for part in found["parts"]) == pytest.approx(found["score"])
        assert found["score"] == pytest.approx(score, rel=1e-5)


class Clearance(Signal):
    """Pushes the first item. Only tuning can make that strong."""

    name = part_name = "clearance"
    off: ClassVar = {"clearance": 0.0}

    @classmethod
    def fit(cls, scorer):
        push = scorer.choices.model_dump().get("clearance")
        if not push:
            return None
        bias = np.zeros(len(scorer.data.items), np.float32)
        bias[0] = push
        return cls(bias=bias)

    @classmethod
    def candidates(cls, data):
        return [{"clearance": 9.0}]


@pytest.fixture
def one_more_signal():
    SIGNALS.append(Clearance)
    yield
    SIGNALS.remove(Clearance)


def test_a_new_signal_is_tuned_published_stored_and_explained(shop, one_more_signal):
    # Product 0 is one that everybody will buy tomorrow, and next to nobody has bought so far.
    shop.sql("INSERT INTO orders SELECT 1, 0, min(created_at) FROM orders")
    shop.sql("INSERT INTO orders SELECT generate_series(2, 300), 0, now()")
    shop.configure(model=ADJUSTED, gate=ANY_NEW_ROWS)
    assert shop.run()["choices"]["clearance"] == 9
    lists = shop.lists()
    assert set(lists[(lists.user_id > 300) & (lists["rank"] == 1)].item_id) == {0}
    shop.configure(publish={"eligible_items": "SELECT product_id FROM orders"})
    assert shop.flow("refresh")["version"] == 2
    assert shop.lists().equals(lists)
    assert "+9.000000  its clearance" in shop.ease("explain", 400, 0).stdout
