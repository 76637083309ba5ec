"""The views and functions, as an application uses them."""

import re

import numpy as np
import psycopg
import pytest

from tests.support.reference import ease_weights, shop_table


def test_recommend_fills_up_from_unseen_popular_items(shop):
    shop.configure(publish={"k": 8})
    shop.run()
    popular = shop.column("SELECT item_id FROM ease.popular_items ORDER BY rank")
    user = shop.value("SELECT min(customer_id) FROM orders WHERE product_id = %s", popular[0])
    seen = shop.column("SELECT product_id FROM orders WHERE customer_id = %s", user)
    own = shop.column("SELECT item_id FROM ease.recommendations WHERE user_id = %s ORDER BY rank", user)
    fill = [item for item in popular if item not in own + seen]
    expected = [(item, "personal") for item in own[1:]] + [(item, "popular") for item in fill[1:]]
    rows = shop.sql(
        "SELECT rank, item_id, source FROM ease.recommend(%s, k => 50, exclude => ARRAY[%s, NULL, %s])",
        user,
        own[0],
        fill[0],
    )
    assert rows == [(rank, *entry) for rank, entry in enumerate(expected, start=1)]
    for stranger in (-1, None):
        assert shop.sql("SELECT item_id, source, version FROM ease.recommend(%s, 3, NULL)", stranger) == [
            (item, "popular", 1) for item in popular[:3]
        ]
    assert shop.sql("SELECT * FROM ease.recommend(1, 0)") == []
    assert shop.sql("SELECT * FROM ease.recommend_for_items('{1}', -1)") == []


def test_similar_items_reasons_and_baskets_follow_w(shop):
    shop.configure(publish={"min_shared_users": 1})
    shop.run()
    table = shop_table(shop)
    weights = ease_weights(table, 50)
    similar = shop.frame("SELECT * FROM ease.similar_items WHERE item_id = 1 ORDER BY rank")
    np.testing.assert_allclose(similar.score, np.sort(weights[0][weights[0] > 0])[::-1], atol=1e-5)
    assert similar.similar_item_id[0] == 2
    lists = shop.lists()
    assert lists.because_item_id.notna().equals(lists["rank"] <= 10)
    for row in lists[lists["rank"] <= 10].head(300).itertuples():
        parts = np.where(table.loc[row.user_id] > 0, weights[:, row.item_id - 1], -np.inf)
        assert parts[int(row.because_item_id) - 1] == pytest.approx(parts.max(), abs=1e-6)

    basket = shop.frame("SELECT * FROM ease.recommend_for_items('{1, 30, 30, 9999, NULL}', 5, exclude => '{2}')")
    scores = np.maximum(weights[[0, 29]], 0).sum(axis=0)
    scores[[0, 1, 29]] = 0
    best = np.argsort(-scores)[:5]
    assert basket.item_id.tolist() == (best + 1).tolist()
    assert basket["rank"].tolist() == [1, 2, 3, 4, 5]
    np.testing.assert_allclose(basket.score, scores[best], atol=1e-5)
    assert basket.because_item_id.tolist() == np.where(weights[0, best] > weights[29, best], 1, 30).tolist()
    everything = shop.frame("SELECT * FROM ease.recommend_for_items('{1}', 500)")
    assert everything.item_id.is_unique
    assert 1 not in set(everything.item_id)
    assert set(everything.source) == {"personal", "popular"}
    for nothing in ("'{}'", "'{9999}'", "NULL"):
        assert shop.column(f"SELECT source FROM ease.recommend_for_items({nothing})") == ["popular"] * 10


def test_popular_items_count_users_and_prefer_recent_ones(project):
    old = [(user, 1, "2020-01-01") for user in range(5)] * 3
    new = [(user, 2, "2024-01-01") for user in range(3)]
    project.create("t", "u integer, i integer, at date", old + new)
    project.configure(source={"table": "t", "user": "u", "item": "i"})
    project.run()
    assert project.sql("SELECT rank, item_id, score FROM ease.popular_items") == [(1, 1, 5), (2, 2, 3)]
    project.configure(source={"time": "at"})
    project.run()
    assert project.column("SELECT item_id FROM ease.popular_items") == [2, 1]


def test_kept_versions_are_read_by_number(shop):
    shop.run()
    of_user = shop.sql("SELECT * FROM ease.recommend(1)")
    of_item = shop.sql("SELECT * FROM ease.recommend_for_items('{1}')")
    shop.add_orders()
    shop.run()
    assert shop.sql("SELECT * FROM ease.recommend(1, version => 1)") == of_user
    assert shop.sql("SELECT * FROM ease.recommend_for_items('{1}', version => 1)") == of_item
    assert shop.sql("SELECT * FROM ease.recommend(1)") != of_user
    with pytest.raises(psycopg.errors.InvalidParameterValue, match="version 9 has no lists"):
        shop.sql("SELECT * FROM ease.recommend(1, version => 9)")


def test_plans_use_indexes_straight_after_a_publish(shop):
    # There must be many items, because Postgres is right to scan a tiny table.
    shop.sql("UPDATE orders SET product_id = product_id + 112 * (customer_id % 10)")
    shop.run()
    for query in ("recommendations WHERE user_id = 7", "similar_items WHERE item_id = 7"):
        plan = "\n".join(shop.column(f"EXPLAIN SELECT * FROM ease.{query}"))
        assert not re.search(r"Seq Scan on (\w+_lists|numbered_items)", plan), plan
