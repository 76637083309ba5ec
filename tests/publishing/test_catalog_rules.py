"""Families, boosts and categories, in every list."""

from collections import Counter

import numpy as np
import pytest

from ease_pipeline.core.errors import DataError
from tests.support.clock import INTO_MONTHS
from tests.support.reference import ease_weights, shop_table

ALL = "ARRAY(SELECT generate_series(1, 112))"
LISTS = [
    "item_id FROM ease.recommend(5, 200)",
    "item_id FROM ease.recommend(NULL, 200)",
    "item_id FROM ease.popular_items",
    "item_id FROM ease.recommend_now(5, '{40}', k => 200)",
    f"item_id FROM ease.recommend_now(5, among => {ALL}, k => 200)",
    f"item_id FROM ease.recommend_now(NULL, among => {ALL}, k => 200)",
    f"item_id FROM ease.rank_items(5, {ALL}) WHERE score IS NOT NULL",
    "item_id FROM ease.recommend_again(5, 200)",
]
OF_ITEMS = [
    "item_id FROM ease.recommend_for_items('{2}', 200)",
    "similar_item_id FROM ease.similar_items WHERE item_id = 2",
    "other_item_id FROM ease.bought_together WHERE item_id = 2",
]


@pytest.fixture
def store(shop):
    """Families of three, but for the last items, which have none."""
    shop.sql(INTO_MONTHS)
    shop.sql(
        "CREATE TABLE items AS SELECT id, CASE WHEN id <= 99 THEN (id - 1) / 3 END AS family, NULL::numeric AS boost "
        "FROM generate_series(1, 112) AS id"
    )
    shop.configure(catalog={"table": "items", "item": "id"})
    shop.run()
    return shop


def refreshed(shop, **sections):
    """Applies the settings, and checks that new lists were published without training."""
    shop.configure(**sections)
    result = shop.run()
    assert result["status"] == "published", result["detail"]
    assert "train" not in result["seconds"], result["detail"]


def families_of(item):
    return [(item - 1) // 3] if item <= 99 else []


def most_of_a_group(items, groups_of):
    """How many of the items are in the group that has most of them."""
    counts = Counter()
    for item in items:
        counts.update(groups_of(item))
    return max(counts.values())


def most_of_a_family(items):
    return most_of_a_group(items, families_of)


def greedy(scores, groups_of, cap, k):
    """The best `k` items, with at most `cap` of any group. The item n has the score at n - 1."""
    best_first = np.argsort(-scores, kind="stable") + 1
    allowed = best_first[: np.isfinite(scores).sum()]
    chosen = []
    taken = Counter()
    for item in allowed.tolist():
        if all(taken[group] < cap for group in groups_of(item)):
            chosen.append(item)
            taken.update(groups_of(item))
    return chosen[:k]


def unseen_scores(shop, user):
    table = shop_table(shop)
    history = table.loc[user].to_numpy()
    return np.where(history > 0, -np.inf, history @ ease_weights(table, 50))


def test_families_are_capped_everywhere_and_lists_are_filled_up(store):
    for cap in (1, 2):
        refreshed(store, catalog={"family": "family"}, publish={"family_cap": cap})
        assert max(most_of_a_family(store.column(f"SELECT {query}")) for query in LISTS) == cap
        for query in OF_ITEMS:
            assert most_of_a_family([2, *store.column(f"SELECT {query}")]) == cap, query
        expected = greedy(unseen_scores(store, 5), families_of, cap, k=20)
        for function in ("recommend(5, 20)", f"recommend_now(5, among => {ALL}, k => 20)"):
            assert store.column(f"SELECT item_id FROM ease.{function}") == expected
        for function in ("recommend_now(5, '{40}', k => 25)", "recommend_for_items('{2, 50}', 25)"):
            assert len(store.sql(f"SELECT FROM ease.{function}")) == 25
    assert store.value(f"SELECT count(*) FROM ease.rank_items(5, {ALL})") == 112


def test_each_of_an_items_categories_counts(store):
    both = "SELECT id, 'a' || id / 14 FROM items UNION ALL SELECT id, 'b' || id % 9 FROM items WHERE id % 2 = 0"
    refreshed(store, publish={"categories": both, "category_cap": 2})

    def groups_of(item):
        groups = [f"a{item // 14}"]
        if item % 2 == 0:
            groups.append(f"b{item % 9}")
        return groups

    for query in LISTS:
        assert most_of_a_group(store.column(f"SELECT {query}"), groups_of) <= 2, query
    for user in range(1, 6):
        expected = greedy(unseen_scores(store, user), groups_of, cap=2, k=100)
        assert store.column("SELECT item_id FROM ease.recommendations WHERE user_id = %s", user) == expected


def test_a_boost_multiplies_every_score_and_zero_leaves_out(store):
    queries = [query.replace("(5, 200)", "(5, 60)").replace("}', 200)", "}', 15)") for query in (*LISTS, *OF_ITEMS)]

    def scores():
        return [dict(store.sql(f"SELECT {query.replace(' FROM', ', score FROM', 1)}")) for query in queries]

    before = scores()
    refreshed(store, catalog={"boost": "boost"})
    store.sql("UPDATE items SET boost = 3 WHERE id % 7 = 3")
    refreshed(store)
    store.sql("UPDATE items SET boost = 0 WHERE id = 1")
    refreshed(store)
    for then, now in zip(before, scores(), strict=True):
        common = sorted(then.keys() & now.keys(), key=lambda item: -now[item])[:30]
        assert 1 not in now
        boosted = [then[item] * (3 if item % 7 == 3 else 1) for item in common]
        assert [now[item] for item in common] == pytest.approx(boosted, abs=1e-4)
    item, score = store.sql("SELECT item_id, score FROM ease.recommend(5, 100) WHERE item_id % 7 = 3")[0]
    explained = store.json("explain", 5, item)
    assert explained["score"] == pytest.approx(score, abs=1e-5)
    assert explained["parts"][-1]["source"] == "boost"

    store.sql("UPDATE items SET boost = 0 WHERE id % 4 > 0")
    assert store.run()["status"] == "rejected"
    store.sql("UPDATE items SET boost = -1 WHERE id = 9")
    with pytest.raises(DataError, match="boost is '-1' for the item '9'"):
        store.run()
