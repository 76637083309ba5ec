"""What any model must do. A kind that is added to the table is tested here with no further line."""

import pickle
from collections import Counter
from dataclasses import replace
from typing import get_args

import numpy as np
import pytest

from ease_pipeline.compute.matrices import column_sums, empty, identity_rows
from ease_pipeline.compute.topk.lists import Ranking, best_columns
from ease_pipeline.compute.topk.product_ranking import Addition
from ease_pipeline.core.settings import ModelSettings
from ease_pipeline.gate.check import failures
from ease_pipeline.gate.weights import check_solution
from ease_pipeline.models.ease.planner import Plan
from ease_pipeline.models.ease.sparse import SparseShape
from ease_pipeline.models.kinds import KINDS, FitOptions, open_model
from tests.support.reference import random_matrix

MATRIX = random_matrix(40, 150, weighted=True, density=0.08)
OPTIONS = FitOptions(regularization=9.0, neighbors=10)
VARIANTS = {name: (name, OPTIONS) for name in KINDS} | {
    "ease, dual": ("ease", replace(OPTIONS, plan=Plan("dual", 0, 0, 10**9))),
    "ease, sparse": ("ease", replace(OPTIONS, plan=Plan("sparse", 0, 0, 10**9, SparseShape(60, 20, 100)))),
}


@pytest.fixture(scope="module", params=VARIANTS)
def variant(request):
    name, options = VARIANTS[request.param]
    return KINDS[name], options


@pytest.fixture(scope="module")
def model(variant):
    kind, options = variant
    return kind.fit(MATRIX, options).model


def test_the_settings_offer_every_kind_and_these_tests_reach_every_layout():
    assert set(get_args(ModelSettings.model_fields["kind"].annotation)) == KINDS.keys()
    reached = {KINDS[name].fit(MATRIX, options).model.layout for name, options in VARIANTS.values()}
    assert reached == {layout.layout for kind in KINDS.values() for layout in kind.layouts}


def greedy(scores, allowed, ranking):
    chosen, counts = [], Counter()
    for item in np.argsort(-scores):
        category = ranking.categories[item]
        if allowed[item] and (category < 0 or not ranking.category_cap or counts[category] < ranking.category_cap):
            chosen.append(item)
            counts[category] += 1
    return (chosen + [-1] * ranking.k)[: ranking.k]


@pytest.mark.parametrize("cap", [0, 4])
def test_a_sparse_product_is_added_and_its_further_items_count_less_and_less(model, cap):
    random, blocked = np.random.default_rng(2), random_matrix(40, 170, seed=5)
    scale, bias = random.uniform(0.5, 2, 150).astype("f"), random.normal(0, 0.05, 150).astype("f")
    ranking = Ranking(30, random.random(170) < 0.8, scale, bias, random.integers(-1, 6, 170, "i"), cap)
    left, right = random_matrix(40, 9, 3, weighted=True), random_matrix(9, 170, 4, 0.1, weighted=True)
    plus = Addition(left, right, random.uniform(0.1, 1, 170).astype("f") * model.scores(MATRIX).std(), 3)
    added = left.toarray().astype(float) @ right.toarray()
    added[:, 150:] *= (ranking.eligible & (blocked.toarray() == 0))[:, 150:]  # A forbidden one takes no place.
    place = (-added[:, 150:]).argsort().argsort() + 1
    added[:, 150:] = np.where((place <= 3) & (added[:, 150:] > 0), added[:, 150:] / place, -np.inf)
    expected = added * plus.boost + np.pad(model.scores(MATRIX) * scale + bias, ((0, 0), (0, 20)))
    allowed = ranking.eligible & (blocked.toarray() == 0) & np.isfinite(expected)
    lists = model.rank_with(MATRIX, blocked, ranking, plus)
    exact = 30 if model.layout == "sparse" else 10  # the end of a list may lack an item that neither shortlist holds
    assert lists.items[:, :exact].tolist() == [
        greedy(*row, ranking)[:exact] for row in zip(expected, allowed, strict=True)
    ]
    assert (lists.items[:, :exact] >= 150).any()
    np.testing.assert_allclose(lists.scores, np.take_along_axis(expected, lists.items, axis=1), atol=1e-5)


@pytest.mark.parametrize(("k", "cap"), [(12, 0), (12, 2), (140, 3)])
def test_rules_apply_before_the_cut(model, k, cap):
    random, blocked = np.random.default_rng(1), random_matrix(40, 150, seed=5)
    scale, bias = random.uniform(0.5, 2, 150).astype("f"), random.normal(0, 0.05, 150).astype("f")
    ranking = Ranking(k, random.random(150) < 0.7, scale, bias, random.integers(-1, 6, 150).astype("i"), cap)
    scores, allowed = model.scores(MATRIX), ranking.eligible & (blocked.toarray() == 0)
    expected = [greedy(*row, ranking) for row in zip(scores.astype(float) * scale + bias, allowed, strict=True)]
    assert model.rank(MATRIX, blocked, ranking).items.tolist() == expected
    assert best_columns(scores, blocked, ranking).items.tolist() == expected


def test_single_scores_and_weights_are_those_of_the_whole_table(model):
    random = np.random.default_rng(0)
    items, (sources, targets) = (
        random.integers(150, size=(MATRIX.shape[0], 7), dtype="i"),
        random.integers(150, size=(2, 300)),
    )
    np.testing.assert_allclose(
        model.scores_at(MATRIX, items), np.take_along_axis(model.scores(MATRIX), items, 1), atol=1e-5
    )
    weights = model.scores(identity_rows(0, 150, 150)) - model.scores(empty(1, 150))
    np.testing.assert_allclose(model.weights_at(sources, targets), weights[sources, targets], atol=1e-5)


def test_parts_add_up_and_the_reason_is_the_largest(model):
    lists = model.rank(MATRIX, MATRIX, Ranking.plain(150, 4))
    reasons, alone = model.reasons(MATRIX, lists.items), model.scores(empty(1, 150))[0]
    for user, rank in np.ndindex(lists.items.shape):
        item = lists.items[user, rank]
        parts = model.parts(MATRIX[[user]], item)
        assert parts.sum() + alone[item] == pytest.approx(lists.scores[user, rank], abs=1e-5)
        assert reasons[user, rank] == (MATRIX[[user]].indices[parts.argmax()] if parts.max() > 0 else -1)


def test_a_users_list_does_not_depend_on_who_else_is_served(model):
    together = model.rank(MATRIX, MATRIX, Ranking.plain(150, 5))
    alone = model.rank(MATRIX[[7]], MATRIX[[7]], Ranking.plain(150, 5))
    assert alone.items[0].tolist() == together.items[7].tolist()
    assert model.rank(empty(0, 150), empty(0, 150), Ranking.plain(150, 5)).items.shape == (0, 5)


def test_it_is_the_same_when_fitted_again_stored_or_sent_to_a_worker(variant, model):
    kind, options = variant
    copies = (
        kind.fit(MATRIX, options).model,
        open_model(model.layout, model.to_arrays()),
        pickle.loads(pickle.dumps(model)),
    )
    for copy in copies:
        np.testing.assert_equal(copy.scores(MATRIX), model.scores(MATRIX))


def test_the_table_says_what_it_depends_on(variant, model):
    kind, options = variant
    scores, stronger = model.scores(MATRIX), kind.fit(MATRIX, replace(options, regularization=90.0)).model
    assert (stronger.scores(MATRIX) != scores).any() == kind.uses_regularization
    assert (scores[0] != scores[1]).any() == kind.uses_history


def test_naming_the_items_of_the_histories_changes_none_of_their_scores(variant, model):
    kind, options = variant
    partly = kind.fit(MATRIX, replace(options, history_items=column_sums(MATRIX[:3]) > 0)).model
    np.testing.assert_equal(partly.scores(MATRIX[:3]), model.scores(MATRIX[:3]))


def test_similar_items_are_never_the_item_itself(variant, model):
    similar = model.between_items(MATRIX).item_weights(10, 60, *[Ranking.plain(150, 5)] * 3).similar
    assert (similar.scores > 0).any() == variant[0].uses_history
    assert not (similar.items == np.arange(10, 60)[:, None]).any()


def test_a_fresh_fit_passes_the_checks_of_its_weights(model):
    assert not failures(check_solution(model, MATRIX, OPTIONS.regularization))
