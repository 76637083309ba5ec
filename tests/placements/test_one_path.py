"""What all kinds of list share: the caps, and the rules that why_not names."""

from collections import Counter
from typing import Annotated

from ease_pipeline.core.list_kinds import PLACEMENT_KINDS
from ease_pipeline.core.placement_settings import PlacementSettings
from ease_pipeline.core.roles import Changes
from tests.support.placements import CAMPAIGNS, PAIRS, log, open_placements, shown

CATEGORY_CAP = 4
USER = 3
PAGE = [29, 33]
OWN_RULES = {
    "eligible_items": "SELECT id FROM every_item WHERE place % 7 <> 0",
    "never_together": PAIRS,
    "campaigns": CAMPAIGNS,
    "rest_after": 1,
    "rest_for": "1d",
}


def category_of(item):
    return item // 14


def open_capped(shop, **placements):
    open_placements(shop, **placements)
    shop.configure(publish={"categories": "SELECT id, id / 14 FROM every_item", "category_cap": CATEGORY_CAP})
    return shop


def within_cap(items, k):
    """The slow and obvious way to apply the cap."""
    chosen = []
    for item in items:
        if [category_of(other) for other in chosen].count(category_of(item)) < CATEGORY_CAP:
            chosen.append(item)
    return chosen[:k]


def test_short_and_long_lists_and_their_filling_keep_the_cap_in_one_way(shop):
    open_capped(shop, whole={"list": "search", "k": 112, "given_order": 0}).configure(publish={"k": 12})
    shop.run()
    had = shop.column("SELECT product_id FROM orders WHERE customer_id = %s", USER)
    unseen = sorted(set(range(1, 113)) - set(had))
    uncapped = shown(shop, f"'whole', {USER}, among => ARRAY{unseen}")
    # The first length is counted in a loop, and the second with the help of a statement.
    for k in (20, 30):
        capped = shop.column("SELECT item_id FROM ease.recommend_now(%s, among => %s, k => %s)", USER, unseen, k)
        assert capped == within_cap(uncapped, k)
        assert capped != uncapped[:k]

    # An array need not start at the subscript 1.
    basket = "SELECT * FROM ease.recommend_for_items(%s)"
    assert shop.sql(basket, "[0:1]={29,33}") == shop.sql(basket, "{29,33}")

    popular = shop.column("SELECT item_id FROM ease.popular_items ORDER BY rank")
    fillers = Counter()
    for user in range(1, 30):
        own = shop.column("SELECT item_id FROM ease.recommendations WHERE user_id = %s ORDER BY rank", user)
        seen = shop.column("SELECT product_id FROM orders WHERE customer_id = %s", user)
        others = [item for item in popular if item not in own + seen]
        filled = shop.column("SELECT item_id FROM ease.recommend(%s, 30, %s)", user, own[:1])
        assert filled == within_cap(own[1:] + others, 30)
        own_categories = {category_of(item) for item in own[1:]}
        fillers.update(category_of(item) in own_categories for item in filled[len(own) - 1 :])
    assert fillers[True] > 0


def test_why_not_names_a_rule_for_just_those_items_that_a_longer_list_lacks(shop):
    open_capped(shop, **{kind: {"list": kind, "k": 112} | OWN_RULES for kind in PLACEMENT_KINDS})
    shop.sql(f"""
        DELETE FROM stock WHERE id = 50;
        INSERT INTO bans VALUES ({USER}, 51);
        INSERT INTO pairs VALUES (29, 52), (53, 54);
        INSERT INTO campaigns VALUES (55, 2)
    """)
    shop.run()
    # The shop has no events, so the user's views are written as a night would write them.
    shop.sql(f"""
        UPDATE ease.version_scoring SET signs_clock = 0;
        INSERT INTO ease.interest_lists (version, user_id, viewed, strongest, weights, scores)
        VALUES (1, {USER}, ARRAY(SELECT generate_series(60, 29, -1)), '{{}}', '{{}}', '{{}}')
    """)
    assert shown(shop, f"'viewed', {USER}")[:3] == [60, 55, 59]
    named = set()
    for kind in PLACEMENT_KINDS:
        log(shop, kind, USER, [57, 58])
        among = list(range(2, 113))
        listed = shown(shop, f"'{kind}', {USER}, ARRAY{PAGE}, ARRAY{among}")
        standings = shop.sql(
            """SELECT id, rank, rule FROM every_item,
               ease.why_not(%s, %s::bigint, id::bigint, %s::bigint[], %s::bigint[], NULL, NULL)""",
            *(kind, USER, PAGE, among),
        )
        assert {item: rank for item, rank, rule in standings if not rule} == {
            item: rank for rank, item in enumerate(listed, 1)
        }
        named.update(rule for _, _, rule in standings)
    assert named - {None} == {
        "stock",
        "ban",
        "page",
        "among",
        "seen",
        "not_had",
        "not_viewed",
        "rest",
        "eligible_items",
        "never_together",
        "category_cap",
    }


def test_a_key_without_a_column_reaches_sql_unless_it_is_a_query():
    class Later(PlacementSettings):
        least_score: Annotated[float | None, Changes.EXPERIMENT_LISTS] = None

    assert Later(k=3, campaigns=CAMPAIGNS).further_keys() == {}
    assert Later(k=3, campaigns=CAMPAIGNS, least_score=0.5).further_keys() == {"least_score": 0.5}


def test_why_not_names_a_lost_slot_and_a_cap_that_only_the_nights_list_met(shop):
    open_capped(shop, weekly={"k": 5, "rest_after": 1, "rest_for": "1d", "campaigns": CAMPAIGNS}).run()
    own = shop.column("SELECT item_id FROM ease.recommendations WHERE user_id = %s ORDER BY rank", USER)
    had = shop.column("SELECT product_id FROM orders WHERE customer_id = %s", USER)
    [(full, _)] = Counter(map(category_of, own)).most_common(1)
    log(shop, "weekly", USER, [item for item in own if category_of(item) == full])
    capped = min(item for item in range(1, 113) if category_of(item) == full and item not in own + had)
    assert "taken from the night's longer one" in shop.ease("explain", USER, capped, "--placement", "weekly").stdout

    winner, loser = [item for item in own if category_of(item) != full][-2:]
    shop.sql("INSERT INTO campaigns VALUES (%s, 1, now(), NULL), (%s, 1, NULL, NULL)", winner, loser)
    shop.ease("rules")
    assert "another campaign has its slot" in shop.ease("explain", USER, loser, "--placement", "weekly").stdout

    # An item that was sold out during the night is in no list, whatever room its category has.
    shop.sql("DELETE FROM stock WHERE id = %s", capped)
    shop.flow("refresh")
    shop.sql("INSERT INTO stock VALUES (%s)", capped)
    shop.ease("rules")
    assert shop.json("explain", USER, capped)["rule"] == "left_out"

    shop.sql("UPDATE ease.live_version SET version = NULL")
    assert shop.sql("SELECT FROM ease.recommend_now(%s, among => '{1, 2, 3}')", USER) == []
