"""A product page shows what goes with its item, and a cart gets what completes it."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

from ease_pipeline.core.score_constants import CART_DOUBT, CART_LEAST_SHARE, CART_LENDER_SHARE, CART_POPULAR_GAIN
from tests.support.clock import YESTERDAY
from tests.support.placements import shown
from tests.support.project import ADJUSTED, ANY_NEW_ROWS, SHOP

# Each kind has ten ids. People keep to one kind of main item, and take its extras along.
KINDS = ["stoneware mug", "cork coaster", "dome tent", "steel peg", "road bike", "brass bell"]
MUGS = set(range(10))
COASTERS = set(range(10, 20))
BAG = 90  # It is in more of every item's baskets than any extra is.
RARE_MUG = 91  # Three people have had it with a coaster, and one with the mug 0.
UNSOLD_MUG = 92
ITEMS = [*range(60), BAG, RARE_MUG, UNSOLD_MUG]
PLACEMENTS = {kind: {"list": kind, "k": 4} for kind in ("similar", "together", "basket")}


def kind_of(item):
    return {BAG: "paper bag", RARE_MUG: KINDS[0], UNSOLD_MUG: KINDS[0]}.get(item) or KINDS[item // 10]


def orders():
    random = np.random.default_rng(0)
    baskets = [(user, [RARE_MUG, 10]) for user in (0, 3, 6)] + [(9, [RARE_MUG, 0])]
    for user in range(600):
        for main in random.choice(10, 4, replace=False) + user % 3 * 20:
            extra = main + 10 if random.random() < 0.3 else main // 10 * 10 + 10 + random.integers(10)
            baskets.append((user, [main, extra, BAG] if random.random() < 0.42 else [main, extra]))
    times = YESTERDAY - pd.to_timedelta(random.integers(60 * 86_400, size=len(baskets)), unit="s")
    return [(user, int(item), time) for (user, items), time in zip(baskets, times, strict=True) for item in items]


def open_shop(project, rows):
    project.open_shop(rows)
    project.create("products", "id integer, kind text", [(item, kind_of(item)) for item in ITEMS])
    project.configure(model=ADJUSTED, placements=PLACEMENTS, gate=ANY_NEW_ROWS)
    return project


def listed(project, table, item, columns="items, width, scores"):
    query = f"""SELECT other.item_id, e.score FROM ease.{table} AS l, ease.unpacked({columns}) AS e
                JOIN ease.numbered_items AS other ON other.number = e.number
                WHERE l.number = (SELECT number FROM ease.numbered_items WHERE item_id = %s)
                  AND e.place <= 50 AND version = (SELECT version FROM ease.live_version)
                ORDER BY e.place"""
    return dict(project.sql(query, item))


def cart_by_hand(project, cart):
    """Give each item's score, and the item of the cart that adds most to it."""
    [(together_gain, weights_gain)] = project.sql(
        "SELECT cart_together_gain, cart_weights_gain FROM ease.version_scoring JOIN ease.live_version USING (version)"
    )
    popular = dict(project.sql("SELECT item_id, score FROM ease.popular_items WHERE rank <= 50"))
    totals = Counter({item: CART_POPULAR_GAIN * score / max(popular.values()) for item, score in popular.items()})
    shares = Counter()
    doubts = Counter({item: CART_DOUBT for item in ITEMS if kind_of(item) in map(kind_of, cart)})
    largest = {}
    for held in cart:
        together = listed(project, "together_lists", held)
        weights = listed(project, "weight_lists", held, "targets, width, weights")
        terms = [(together_gain, together)]
        if len(together) < 10:
            lent = together_gain * CART_LENDER_SHARE * (1 - len(together) / 10)
            lenders = list(listed(project, "similar_lists", held))[:3]
            terms += [(lent, listed(project, "together_lists", lender)) for lender in lenders]
        for _, entries in terms:
            shares |= Counter(entries)
        for gain, entries in [*terms, (weights_gain, weights)]:
            for item, score in entries.items():
                totals[item] += gain * score
                largest[item] = max(largest.get(item, (0, None)), (gain * score, held), key=lambda part: part[0])
        doubts |= Counter(listed(project, "substitute_lists", held))
    scores = {}
    for item, total in totals.items():
        share = shares[item] + CART_LEAST_SHARE
        scores[item] = total * share / (share + doubts[item])
    return {item: score for item, score in scores.items() if item not in cart}, largest


def test_a_mug_gets_coasters_and_not_the_bag_or_more_mugs(project):
    shop = open_shop(project, orders())
    viewers = [(user, mug) for user in range(0, 90, 3) for mug in (0, 1, 2, RARE_MUG, UNSOLD_MUG)]
    shop.create("views", "customer_id integer, product_id integer, created_at timestamptz")
    shop.insert("views", [(*viewer, YESTERDAY) for viewer in viewers] + [(1, 40, YESTERDAY), (1, RARE_MUG, YESTERDAY)])
    shop.configure(events={"view": SHOP | {"table": "views"}}, publish={"categories": "TABLE products"})
    assert shop.run()["status"] == "published"

    together = shop.frame("TABLE ease.bought_together")
    first = together[(together.item_id < 10) & (together["rank"] == 1)]
    assert (first.other_item_id == first.item_id + 10).sum() >= 7
    commonest = together[together.item_id < 10].groupby("item_id").baskets.idxmax()
    assert (together.other_item_id[commonest] == BAG).sum() >= 7

    # Views fill a short list up, if several people stand behind them. The counts stay those of the baskets.
    rare = together[together.item_id == RARE_MUG].set_index("other_item_id")
    assert rare.source.tolist() == ["bought"] + ["viewed"] * 9
    assert {10, 0, 1, 2, UNSOLD_MUG} <= set(rare.index)
    assert 40 not in rare.index
    assert rare.baskets[rare.baskets > 0].to_dict() == {10: 3, 0: 1}
    assert rare.score.is_monotonic_decreasing
    assert shown(shop, f"'together', NULL, '{{{RARE_MUG}}}'") == rare.index[:4].tolist()
    assert shown(shop, f"'together', NULL, '{{{RARE_MUG}}}'", "source") == ["personal"] + ["viewed"] * 3
    unsold = together[together.item_id == UNSOLD_MUG]
    assert set(zip(unsold.source, unsold.baskets, strict=True)) == {("viewed", 0)}
    assert set(together.source[together.item_id == 0]) == {"bought"}

    for mug in MUGS:
        assert set(shown(shop, f"'basket', NULL, '{{{mug}}}'")) <= {*COASTERS, BAG}
    assert set(shown(shop, f"'basket', NULL, '{{{UNSOLD_MUG}}}'")) <= {*COASTERS, BAG}
    for cart in ([1], [RARE_MUG], [2, 23, 44]):
        scores, largest = cart_by_hand(shop, cart)
        found = shown(shop, f"'basket', NULL, ARRAY{cart}", "item_id, score, because_item_id")
        assert [score for _, score, _ in found] == pytest.approx(sorted(scores.values())[:-5:-1], rel=1e-4)
        for item, score, reason in found:
            assert score == pytest.approx(scores[item], rel=1e-4)
            assert reason == largest[item][1]
    [(item, score), *_] = shown(shop, "'basket', NULL, '{1}'", "item_id, score")
    explained = shop.json("explain", 9999, item, "--placement", "basket", "--item", 1)
    assert explained["score"] == pytest.approx(score)
    scores, _ = cart_by_hand(shop, [1])
    fifth = sorted(scores, key=scores.get)[-5]
    explained = shop.json("explain", 9999, fifth, "--placement", "basket", "--item", 1)
    assert explained["score"] == pytest.approx(scores[fifth], rel=1e-4)

    # A version from before these gains gives what it gave then.
    shop.sql("UPDATE ease.version_scoring SET cart_together_gain = NULL, cart_weights_gain = NULL")
    assert shown(shop, "'basket', NULL, '{1}'") == shown(shop, "'similar', NULL, '{1}'")


def test_a_shop_without_baskets_gets_what_the_same_people_take_and_is_described_otherwise(project):
    rows = [(user, item, time - pd.Timedelta(seconds=item)) for user, item, time in orders() if item != BAG]
    shop = open_shop(project, rows)
    shop.configure(catalog={"table": "products", "item": "id", "text": "kind"})
    shop.run()
    assert shop.sql("TABLE ease.bought_together") == []
    similar = [item for mug in MUGS for item in shown(shop, f"'similar', NULL, '{{{mug}}}'")]
    assert sum(item in MUGS for item in similar) > 0
    for mug in MUGS:
        found = shown(shop, f"'basket', NULL, '{{{mug}}}'", "item_id, source, because_item_id")
        assert len(found) == 4
        assert set(found) <= {(coaster, "personal", mug) for coaster in COASTERS}
    assert set(shown(shop, "'basket', NULL, '{777}'", "source")) == {"popular"}
