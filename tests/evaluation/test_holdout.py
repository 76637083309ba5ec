"""Held-out scores are those of a model that never saw what was held out."""

import numpy as np
import pytest

from ease_pipeline.compute.matrices import column_sums, entry_rows, identity_rows, keep_entries, stacked, without
from ease_pipeline.evaluation.holdout import draw_sample
from ease_pipeline.models.ease.dense import DenseEase
from ease_pipeline.models.ease.dual import DualEase
from ease_pipeline.models.ease.sparse import SparseShape, fit_sparse
from ease_pipeline.models.model import Hidden
from tests.support.data import data_of, shop_events
from tests.support.reference import ease_weights, random_matrix


@pytest.mark.parametrize("kind", [DenseEase, DualEase])
def test_scores_equal_those_of_a_fit_without_the_user(kind):
    matrix = random_matrix(60, 40, weighted=True)
    queries = keep_entries(matrix, np.arange(matrix.nnz) % 3 > 0)
    scores, usable = kind.fit(matrix, 8.0).scores_without(matrix, queries)
    assert usable.all()
    for user in range(60):
        expected = queries[[user]] @ ease_weights(np.delete(matrix.toarray(), user, axis=0), 8)
        np.testing.assert_allclose(scores[user], expected[0], atol=2e-4)


def test_a_users_hidden_items_do_not_depend_on_other_users(orders):
    def hidden_by_user(rows):
        data = data_of(shop_events(rows))
        sample = draw_sample(data)
        assert (sample.visible + sample.hidden != data.matrix[sample.users]).nnz == 0
        users = data.users.take(sample.users).texts()
        return {user: data.items.take(sample.hidden[[row]].indices).texts() for row, user in enumerate(users)}

    everyone = hidden_by_user(orders)
    some = hidden_by_user(orders[orders.customer_id > 100])
    assert len(some) > 400
    assert some.items() <= everyone.items()


@pytest.mark.parametrize(("hiding", "is_updated"), [(5, True), (150, False)])
def test_a_sparse_fit_gives_the_weights_of_a_fit_without_the_hidden_entries(hiding, is_updated, monkeypatch):
    matrix = random_matrix(300, 200, density=0.05, weighted=True)
    shape = SparseShape(head=80, neighbors=199, width=200)
    # These further rows keep the first 80 items the most popular, whatever is hidden.
    matrix = stacked([matrix, *[identity_rows(0, 80, 200)] * 30])
    entries = keep_entries(matrix, (entry_rows(matrix) < hiding) & (np.arange(matrix.nnz) % 4 == 0))
    history_items = column_sums(matrix[:hiding]) > 0
    inversions = []
    fit = DenseEase.fit

    def counted_fit(*arguments):
        inversions.append(1)
        return fit(*arguments)

    monkeypatch.setattr(DenseEase, "fit", counted_fit)
    model = fit_sparse(matrix, 8.0, shape, hidden=Hidden(entries, history_items))
    assert len(inversions) == (1 if is_updated else 2)

    assert (model.weights != fit_sparse(matrix, 8.0, shape).weights).nnz == 0
    found = model.without_hidden.weights.toarray()
    refitted = fit_sparse(without(matrix, entries), 8.0, shape)
    expected = refitted.weights.toarray() * history_items[:, None]
    solved_again = history_items | (np.arange(200) < 80)
    np.testing.assert_allclose(found[:, solved_again], expected[:, solved_again], atol=1e-5)
    leak = np.abs(model.weights.toarray() - expected)[history_items].max()
    assert np.abs(found - expected).max() < leak / 3
