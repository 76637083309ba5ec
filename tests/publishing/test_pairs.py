"""Pairs of items, and the evidence for them."""

import re
from collections import Counter, defaultdict
from itertools import permutations
from pathlib import Path

import pytest

from tests.support.project import ANY_NEW_ROWS, matrix
from tests.support.shops import grocery


def count_pairs(item_sets):
    """For each ordered pair of items, how many of the sets hold both."""
    return Counter(pair for items in item_sets for pair in permutations(items, 2))


def test_bought_together_counts_baskets_and_needs_several_people(project):
    rows = grocery(users=80)[0]
    project.create("lines", "user_id int, item_id int, at timestamp, basket text", rows)
    project.configure(source={"table": "lines", "user": "user_id", "item": "item_id", "basket": "basket"})
    baskets = rows.groupby(["user_id", "basket"]).item_id.agg(set)
    counted = Counter(item for items in baskets for item in items)
    held = Counter()
    weighed = Counter()
    for items in baskets:
        held.update(dict.fromkeys(items, len(items) ** -0.5))
        weighed.update(dict.fromkeys(permutations(items, 2), len(items) ** -0.5))
    usual = held.total() / len(held)
    together = count_pairs(baskets)
    sharing = count_pairs(rows.groupby("user_id").item_id.agg(set))
    people = defaultdict(set)
    for (user, _), items in baskets.items():
        for pair in permutations(items, 2):
            people[pair].add(user)

    for least in (3, 1):
        project.configure(publish={"min_shared_users": least})
        night = project.run()
        assert night["status"] == "published"
        found = project.frame("TABLE ease.bought_together ORDER BY item_id, rank")
        expected = {pair: count for pair, count in together.items() if len(people[pair]) >= least}
        assert {(row.item_id, row.other_item_id): row.baskets for row in found.itertuples()} == expected
        power = night["choices"]["together_power"]
        assert power > 0
        scores = [
            counted[item]
            / (counted[item] + 10)
            * weighed[item, other]
            / held[item]
            / (1 + held[other] / usual) ** power
            for item, other in zip(found.item_id, found.other_item_id, strict=True)
        ]
        assert found.score.tolist() == pytest.approx(scores, rel=1e-5)
        assert set(found.source) == {"bought"}
        assert found.groupby("item_id").score.is_monotonic_decreasing.all()
        similar = project.sql("SELECT item_id, similar_item_id FROM ease.similar_items")
        fewest = min(sharing[pair] for pair in similar)
        assert (fewest >= 3) == (least == 3)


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


@pytest.mark.parametrize(
    "model", matrix([{}, {"plain": None}, {"kind": "item-knn"}, {"kind": "user-knn"}], cut=[{}, {"plain": None}])
)
def test_no_function_and_no_report_gives_a_pair_that_rests_on_one_person(shop, model):
    """One customer had 900 and then 901. So that the report starts from 900, many others had nothing else."""
    shop.sql("INSERT INTO orders SELECT n, 900, now() - interval '2 days' FROM generate_series(2000, 2400) AS n")
    shop.sql("INSERT INTO orders VALUES (2000, 901, now() - interval '1 day')")
    shop.configure(model=model, gate=ANY_NEW_ROWS)
    calls = [
        "recommend_for_items('{900}', 200)",
        "recommend_now(NULL, '{900}', k => 200)",
        "rank_items(-1, '{901}', '{900}')",
        "recommend_now(1, '{900}', '{901}')",
    ]
    for least in (1, 3):
        shop.configure(publish={"min_shared_users": least})
        page = Path(shop.run()["report"]).read_text()
        is_allowed = least == 1
        for call in calls:
            linked = shop.sql(f"SELECT FROM ease.{call} WHERE item_id = 901 AND because_item_id = 900")
            assert bool(linked) == is_allowed, call
        if not model:  # Popular items crowd the pair out of the other models' examples.
            text = re.sub("<[^>]*>", "", page)
            assert ("Item 901because of Item 900" in text) == is_allowed
