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
DUAL = Plan(method="dual", memory=0, seconds=0, limit=10**9)
SPARSE = replace(DUAL, method="sparse", sparse_shape=SparseShape(head=60, neighbors=20, width=100))
VARIANTS = {name: (name, OPTIONS) for name in KINDS} | {
    "ease, dual": ("ease", replace(OPTIONS, plan=DUAL)),
    "ease, sparse": ("ease", replace(OPTIONS, plan=SPARSE)),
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
    """One user's list, chosen item by item and padded with -1."""
    chosen = []
    counts = Counter()
    for item in np.argsort(-scores):
        category = ranking.categories[item]
        is_capped = category >= 0 and ranking.category_cap > 0
        is_full = is_capped and counts[category] >= ranking.category_cap
        if allowed[item] and not is_full:
            chosen.append(item)
            counts[category] += 1
    return (chosen + [-1] * ranking.k)[: ranking.k]


@pytest.mark.parametrize("cap", [0, 4])
def test_a_sparse_product_is_added_and_its_further_items_count_less_and_less(model, cap):
    """The model knows 150 items, and the product has 20 more."""
    random = np.random.default_rng(2)
    ranking = Ranking(
        k=30,
        scale=random.uniform(0.5, 2, 150).astype("f"),
        bias=random.normal(0, 0.05, 150).astype("f"),
        eligible=random.random(170) < 0.8,
        categories=random.integers(-1, 6, 170, "i"),
        category_cap=cap,
    )
    blocked = random_matrix(40, 170, seed=5)
    left = random_matrix(40, 9, seed=3, weighted=True)
    right = random_matrix(9, 170, seed=4, density=0.1, weighted=True)
    boost = random.uniform(0.1, 1, 170).astype("f") * model.scores(MATRIX).std()
    plus = Addition(left=left, right=right, boost=boost, others=3)

    allowed = ranking.eligible & (blocked.toarray() == 0)
    added = left.toarray().astype(float) @ right.toarray()
    further = added[:, 150:] * allowed[:, 150:]  # A forbidden item takes no place.
    place = (-further).argsort().argsort() + 1
    added[:, 150:] = np.where((place <= 3) & (further > 0), further / place, -np.inf)
    own = model.scores(MATRIX) * ranking.scale + ranking.bias
    expected = added * boost + np.pad(own, ((0, 0), (0, 20)))
    allowed &= np.isfinite(expected)

    lists = model.rank_with(MATRIX, blocked, ranking, plus)
    # Other layouts merge two shortlists, so the end of a list may lack an item that neither holds.
    exact = 30 if model.layout == "sparse" else 10
    best = [greedy(*row, ranking)[:exact] for row in zip(expected, allowed, strict=True)]
    assert lists.items[:, :exact].tolist() == best
    assert (lists.items[:, :exact] >= 150).any()
    np.testing.assert_allclose(lists.scores, np.take_along_axis(expected, lists.items, axis=1), atol=1e-5)


@pytest.mark.parametrize(("k", "cap"), [(12, 0), (12, 2), (140, 3)])
def test_rules_apply_before_the_cut(model, k, cap):
    random = np.random.default_rng(1)
    ranking = Ranking(
        k=k,
        scale=random.uniform(0.5, 2, 150).astype("f"),
        bias=random.normal(0, 0.05, 150).astype("f"),
        eligible=random.random(150) < 0.7,
        categories=random.integers(-1, 6, 150).astype("i"),
        category_cap=cap,
    )
    blocked = random_matrix(40, 150, seed=5)
    allowed = ranking.eligible & (blocked.toarray() == 0)
    scores = model.scores(MATRIX)
    adjusted = scores.astype(float) * ranking.scale + ranking.bias
    expected = [greedy(*row, ranking) for row in zip(adjusted, allowed, strict=True)]
    assert model.rank(MATRIX, blocked, ranking).items.tolist() == expected
    assert best_columns(scores, blocked, ranking).items.tolist() == expected


def test_single_scores_and_weights_are_those_of_the_whole_table(model):
    random = np.random.default_rng(0)
    items = random.integers(150, size=(MATRIX.shape[0], 7), dtype="i")
    expected = np.take_along_axis(model.scores(MATRIX), items, 1)
    np.testing.assert_allclose(model.scores_at(MATRIX, items), expected, atol=1e-5)
    sources, targets = random.integers(150, size=(2, 300))
    weights = model.scores(identity_rows(0, 150, 150)) - model.scores(empty(1, 150))
    np.testing.assert_allclose(model.weights_at(sources, targets), weights[sources, targets], atol=1e-5)


def test_parts_add_up_and_the_reason_is_the_largest(model):
    lists = model.rank(MATRIX, MATRIX, Ranking.plain(150, 4))
    reasons = model.reasons(MATRIX, lists.items)
    alone = model.scores(empty(1, 150))[0]
    for user, rank in np.ndindex(lists.items.shape):
        item = lists.items[user, rank]
        parts = model.parts(MATRIX[[user]], item)
        assert parts.sum() + alone[item] == pytest.approx(lists.scores[user, rank], abs=1e-5)
        largest = MATRIX[[user]].indices[parts.argmax()]
        assert reasons[user, rank] == (largest if parts.max() > 0 else -1)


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
    scores = model.scores(MATRIX)
    stronger = kind.fit(MATRIX, replace(options, regularization=90.0)).model
    assert (stronger.scores(MATRIX) != scores).any() == kind.uses_regularization
    assert (scores[0] != scores[1]).any() == kind.uses_history


def test_naming_the_items_of_the_histories_changes_none_of_their_scores(variant, model):
    kind, options = variant
    partly = kind.fit(MATRIX, replace(options, history_items=column_sums(MATRIX[:3]) > 0)).model
    np.testing.assert_equal(partly.scores(MATRIX[:3]), model.scores(MATRIX[:3]))


def test_similar_items_are_never_the_item_itself(variant, model):
    kind, _ = variant
    ranking = Ranking.plain(150, 5)
    similar = model.between_items(MATRIX).item_weights(10, 60, ranking, ranking, ranking).similar
    assert (similar.scores > 0).any() == kind.uses_history
    assert not (similar.items == np.arange(10, 60)[:, None]).any()


def test_a_fresh_fit_passes_the_checks_of_its_weights(model):
    assert not failures(check_solution(model, MATRIX, OPTIONS.regularization))
