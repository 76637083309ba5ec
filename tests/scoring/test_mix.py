"""The learned mix, against its definition, and from tuning to the published tables."""

import json
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import optimize

from ease_pipeline.compute.matrices import entry_rows, row_sizes, with_values
from ease_pipeline.data.catalog import Catalog
from ease_pipeline.data.ids import Ids
from ease_pipeline.evaluation.splits import make_fold, split_rows
from ease_pipeline.jobs.commands.lookups import Request, explain
from ease_pipeline.models.ease.dense import DenseEase
from ease_pipeline.models.ease.update import Change, update_inverse
from ease_pipeline.scoring.choices import Choices
from ease_pipeline.scoring.explaining import explain_score
from ease_pipeline.scoring.features import WEIGHTINGS, Histories, at_rows, item_features, recent_shares
from ease_pipeline.scoring.rules import ListRules
from ease_pipeline.scoring.scorer import Scorer
from ease_pipeline.scoring.signals import mix
from ease_pipeline.scoring.signals.mix import available_links
from ease_pipeline.scoring.signals.trend import trend_factors
from ease_pipeline.scoring.weighting import fitted_rows
from ease_pipeline.tuning.examples import Examples
from ease_pipeline.tuning.learning import Likelihood, learn_mixes
from tests.support.data import data_of, events_of, seconds_of, settings_of
from tests.support.project import SHOP, matrix
from tests.support.reference import assert_top_k, ease_weights
from tests.support.shops import grocery

ROWS, TITLES = grocery()
CATALOG = Catalog.of(Ids.of("bigint", [item for item, _ in TITLES]), [title for _, title in TITLES])
FORMULA = Choices(regularization=50, trend=0.5, trend_half_life=10, recency_half_life=20, blend=0.1)
NAMES = [*WEIGHTINGS, "follows", "words"]


@pytest.fixture(scope="module")
def lesson():
    events = events_of(ROWS.user_id, ROWS.item_id, seconds_of(ROWS.time))
    settings = settings_of(publish={"exclude_seen": False})
    fold = make_fold(events, split_rows(events), settings, time.time(), 100, CATALOG)
    scorer = Scorer.fit(DenseEase.fit(fold.past.training, 50), fold.past, FORMULA)
    examples = Examples.of(fold, scorer, 50, with_repeats=True)
    return fold, scorer.model, examples, Likelihood(examples)


def reference_scores(data, weights, choices):
    """The formula of the manual, dense and in float64."""
    mix = choices.mix
    everyone = np.arange(data.matrix.shape[0])
    histories = Histories.of(data, everyone, mix.pace)
    items = item_features(data, mix.pace)
    users = histories.user_features
    links = available_links(data)

    def dense(values):
        return with_values(data.matrix, np.asarray(values, float)).toarray()

    def factor(features, coefficients):
        assert coefficients.keys() == {"constant", *features}
        return np.exp(
            coefficients["constant"] + sum(coefficients[name] * features[name].astype(float) for name in features)
        )

    personal = 0
    for name, gain in mix.gains.items():
        history = dense(data.matrix.data * histories.weights(name, 20))
        link = links[name].toarray() if name in links else weights
        personal += factor(users, gain)[:, None] * (history @ link)
    personal *= trend_factors(data.recent_users(10), data.item_users, 0.5) * factor(items, mix.scale)
    pairs = histories.pair_features() | at_rows(users, entry_rows(data.matrix)) | at_rows(items, data.matrix.indices)
    return personal, recent_shares(data, 10) * factor(items, mix.bias), dense(factor(pairs, mix.again))


def test_a_stored_mix_outlives_a_new_feature_and_a_new_order(lesson, monkeypatch):
    fold, model, examples, _ = lesson
    choices = FORMULA.changed({"mix": learn_mixes([examples], [examples], NAMES, 50)[1]})
    stored = Choices(**json.loads(json.dumps(choices.model_dump(), sort_keys=True)))
    before = Scorer.fit(model, fold.past, choices).lists(fold.users, fold.rules)
    monkeypatch.setattr(mix, "item_features", lambda data, pace: {"new": data.item_users} | item_features(data, pace))
    after = Scorer.fit(model, fold.past, stored).lists(fold.users, fold.rules)
    assert all(map(np.array_equal, before, after))


def test_the_loss_is_that_of_the_published_scores_and_its_slopes_are_right(lesson):
    fold, _, examples, likelihood = lesson
    coefficients = np.random.default_rng(0).normal(0, 0.2, likelihood.size)
    choices = FORMULA.changed({"mix": likelihood.values(coefficients, NAMES, 50)})
    personal, bias, again = reference_scores(fold.past, ease_weights(fold.past.matrix.toarray(), 50), choices)
    scores = np.maximum(personal, -0.75 * bias) + bias + again
    loss = 15 * coefficients @ coefficients
    for user, first, last in zip(fold.users, examples.starts, examples.starts[1:], strict=False):
        if last > first:
            odds = scores[user, examples.items[first:last]] ** np.exp(coefficients[-1])
            loss -= np.log(odds / odds.sum())[examples.is_hit[first:last]].mean()
    found, slopes = likelihood(coefficients)
    assert found == pytest.approx(loss, rel=1e-4)
    np.testing.assert_allclose(
        slopes, optimize.approx_fprime(coefficients, lambda point: likelihood(point)[0]), atol=0.01
    )


@pytest.mark.parametrize("exclude_seen", [True, False])
def test_lists_parts_and_reasons_follow_the_definition(lesson, exclude_seen):
    fold, model, examples, _ = lesson
    data = fold.past
    choices = FORMULA.changed({"mix": learn_mixes([examples], [examples], NAMES, 50)[1]})
    scorer = Scorer.fit(model, data, choices)
    everyone = np.arange(len(data.users))
    eligible = np.arange(len(data.items)) % 7 > 0
    rules = replace(ListRules.unseen(data, 40, exclude_seen), eligible=eligible)
    lists, reasons = scorer.lists_with_reasons(everyone, rules, 10)
    expected = sum(reference_scores(data, ease_weights(data.matrix.toarray(), 50), choices))
    # The end of a list may lack an item that neither shortlist holds.
    assert_top_k(*(array[:, :20] for array in lists), expected, eligible & (rules.blocked.toarray() == 0))
    assert (reasons >= 0).mean() > 0.9
    assert eligible[reasons[reasons >= 0]].all()
    for user, rank in np.ndindex(8, 10):
        found = explain_score(scorer, user, lists.items[user, rank])
        assert found.score == pytest.approx(lists.scores[user, rank], rel=1e-4)
        reason = reasons[user, rank]
        if reason >= 0:
            assert sum(part.value for part in found.parts if part.item == reason) > 0


@pytest.mark.parametrize("layout", matrix(["dense", "sparse"], cut=["dense"]))
def test_a_grocery_gets_a_mix_that_is_stored_explained_and_updated(project, layout):
    project.create("orders", "customer_id int, product_id int, created_at timestamp, basket text", ROWS)
    project.create("products", "id int, title text", TITLES)
    catalog = {"table": "products", "item": "id", "text": ["title"]}
    project.configure(source=SHOP | {"basket": "basket"}, catalog=catalog, publish={"exclude_seen": False})
    project.configure(model={"solver": "sparse", "memory_limit": "300KiB"} if layout == "sparse" else {})
    result = project.run()
    assert result["choices"]["mix"]["again"]
    assert "Personal lists are better than trending items" in Path(result["report"]).read_text()
    lists = project.lists()
    is_repeat = lists[lists["rank"] <= 10].merge(ROWS.drop_duplicates(["user_id", "item_id"]), how="left").time.notna()
    assert 0.1 < is_repeat.mean() < 0.9

    project.ease("forget", 0)
    project.configure(publish={"eligible_items": "SELECT id FROM products"})
    project.flow("refresh")
    assert project.lists().equals(lists[lists.user_id > 0].reset_index(drop=True))
    sources = set()
    for row in project.lists()[:5].itertuples():
        parts = explain(project.settings, Request("1"), str(row.item_id))["parts"]
        assert sum(part["part"] for part in parts) == pytest.approx(row.score, rel=1e-4)
        sources |= {part["source"] for part in parts}
    assert sources == {"history", "follows", "words", "again", "popularity"}

    project.run()
    project.sql("INSERT INTO orders SELECT 1, 119, max(created_at), 'last' FROM orders")
    assert project.run()["training"]["method"] == ("update" if layout == "dense" else "refit")
    updated = project.lists()
    project.run(force=True)
    np.testing.assert_allclose(project.lists().score, updated.score, rtol=1e-3, atol=1e-6)


def test_damped_rows_and_words_keep_the_update_exact():
    choices = Choices(regularization=20, damping=0.5, damping_size=10, words=2)
    old = data_of(events_of(ROWS[:-5].user_id, ROWS[:-5].item_id)).described_by(CATALOG)
    new = data_of(events_of(ROWS.user_id, ROWS.item_id)).described_by(CATALOG)
    before = fitted_rows(old, choices)
    after = fitted_rows(new, choices)
    columns = np.arange(len(new.items))
    sizes = row_sizes(new.matrix)[:, None]
    np.testing.assert_allclose(after[: len(sizes)].toarray(), new.matrix.toarray() * np.sqrt(10 / sizes), rtol=1e-6)
    model = DenseEase.fit(before, 20)
    change = Change.between(before, columns, after, columns)
    assert after.shape[0] > len(sizes)
    assert change.rows <= 10
    updated = update_inverse([[(0, model.by_column)]], model.inverse_diagonal, change, 20)
    np.testing.assert_allclose(updated.by_column.T, ease_weights(after.toarray(), 20), atol=1e-5)
