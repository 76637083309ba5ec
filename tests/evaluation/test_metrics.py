"""The measures of ranking equal those of trec_eval, and their intervals have the right width."""

import numpy as np
import pytest
import pytrec_eval

from ease_pipeline.evaluation.metrics import measure
from tests.support.reference import random_matrix

THEIR_NAMES = {
    "ndcg": "ndcg_cut_10",
    "recall": "recall_10",
    "precision": "P_10",
    "map": "map_cut_10",
    "mrr": "recip_rank",
    "hit_rate": "success_10",
}


def random_case(users, seed=0):
    """Lists of ten, of which some are cut short, the items that each user wanted, and each item's popularity."""
    random = np.random.default_rng(seed)
    items = np.array([random.permutation(60)[:10] for _ in range(users)])
    items[::7, 6:] = -1
    return items, random_matrix(users, 80, seed, density=0.15), random.random(80)


def test_metrics_equal_trec_evals():
    items, truth, popularity = random_case(200)
    relevant = {str(user): {str(item): 1 for item in truth[[user]].indices} for user in range(200)}
    ranked = {
        str(user): {str(item): 10.0 - rank for rank, item in enumerate(row) if item >= 0}
        for user, row in enumerate(items)
    }
    theirs = pytrec_eval.RelevanceEvaluator(relevant, set(THEIR_NAMES.values())).evaluate(ranked)
    ours = measure(items, truth, popularity).values
    for name, their_name in THEIR_NAMES.items():
        assert ours[f"{name}@10"] == pytest.approx(np.mean([user[their_name] for user in theirs.values()]))
    assert ours["coverage@10"] == 60 / 80
    assert ours["popularity_bias@10"] == pytest.approx(np.mean([popularity[row[row >= 0]].mean() for row in items]))


def test_intervals_hold_the_value_and_match_the_standard_error():
    measured = measure(*random_case(800))
    assert all(low <= measured.values[name] <= high for name, (low, high) in measured.intervals.items())
    low, high = measured.intervals["ndcg@10"]
    assert high - low == pytest.approx(2 * 1.96 * measured.ndcg_by_user.std() / np.sqrt(800), rel=0.2)
