"""Pairs of items, and the evidence for them."""

from collections import Counter
from itertools import permutations

import pytest

from tests.support.shops import grocery


def test_bought_together_counts_baskets_and_needs_several_people(project):
    rows = grocery(users=80)[0]
    project.create("lines", "user_id int, item_id int, at timestamp, basket text", rows)
    project.configure(source={"table": "lines", "user": "user_id", "item": "item_id", "basket": "basket"})
    baskets = rows.groupby(["user_id", "basket"]).item_id.agg(set)
    held = Counter(item for items in baskets for item in items)
    together = Counter(pair for items in baskets for pair in permutations(items, 2))
    people = Counter(
        pair for _, pair in {(user, pair) for (user, _), items in baskets.items() for pair in permutations(items, 2)}
    )
    sharing = Counter(pair for items in rows.groupby("user_id").item_id.agg(set) for pair in permutations(items, 2))

    for least in (3, 1):
        project.configure(publish={"min_shared_users": least})
        assert project.run()["status"] == "published"
        found = project.frame("TABLE ease.bought_together ORDER BY item_id, rank")
        assert {(row.item_id, row.other_item_id): row.baskets for row in found.itertuples()} == {
            pair: count for pair, count in together.items() if people[pair] >= least
        }
        assert found.score.tolist() == pytest.approx((found.baskets / found.item_id.map(held)).tolist())
        assert found.groupby("item_id").score.is_monotonic_decreasing.all()
        similar = project.sql("SELECT item_id, similar_item_id FROM ease.similar_items")
        assert (min(sharing[pair] for pair in similar) >= 3) == (least == 3)


def test_basket_numbers_that_differ_in_both_halves_are_different_baskets(project):
    project.sql(
        "CREATE TABLE lines AS SELECT user_id, item_id + user_id % 5 * 10 AS item_id, basket "
        "FROM generate_series(1, 50) AS user_id, "
        "(VALUES (1, 1), (2, 1), (3, 4294967296), (4, 0), (5, 0)) AS bought (item_id, basket)"
    )
    project.configure(source={"table": "lines", "user": "user_id", "item": "item_id", "basket": "basket"})
    project.run()
    pairs = project.sql("SELECT item_id, other_item_id FROM ease.bought_together WHERE item_id < 10")
    assert sorted(pairs) == [(1, 2), (2, 1), (4, 5), (5, 4)]
