import numpy as np
import pytest

from ease_pipeline.compute.matrices import keep_entries
from ease_pipeline.evaluation.holdout import draw_sample
from ease_pipeline.models.ease.dense import DenseEase
from ease_pipeline.models.ease.dual import DualEase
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

    everyone, some = hidden_by_user(orders), hidden_by_user(orders[orders.customer_id > 100])
    assert len(some) > 400
    assert some.items() <= everyone.items()
