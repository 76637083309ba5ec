"""What where, boost and max_per do to a placement's list."""

from itertools import product

import pytest

from tests.support.project import new_project
from tests.support.reading import night
from tests.support.ruled_shop import ITEMS, NEW_ITEMS, WHOLE_SOURCE, Rules, open_ruled_shop, whole_sources

K = 4
KINDS = ["personal", "similar", "basket", "again", "popular", "new"]
RULES = {
    "usual": Rules(
        {"where": "item.price < 150", "boost": "1 + item.margin", "max_per": {"category": 1}},
        meets=lambda item, page: item["price"] < 150,
        factor=lambda item, page: 1 + item["margin"],
    ),
    "same brand": Rules(
        {"where": "item.brand = page.brand"},
        meets=lambda item, page: item["brand"] + "" == page["brand"] + "",
    ),
    "accessory": Rules(
        {"where": "item.category <> page.category AND item.price * 2 < page.price", "max_per": {"category": 2}},
        meets=lambda item, page: item["category"] + "" != page["category"] + "" and item["price"] * 2 < page["price"],
    ),
    "rare boost": Rules(
        {"boost": "CASE WHEN item.brand = 'b5' THEN 1000 WHEN item.price > 180 THEN 0 ELSE 1 END"},
        factor=lambda item, page: 1000 if item["brand"] == "b5" else 0 if item["price"] > 180 else 1,
    ),
    "boost by page": Rules(
        {
            "boost": "CASE WHEN item.category = page.category THEN 0.25 ELSE 3 END",
            "max_per": {"margin": 1, "category": 1},
        },
        factor=lambda item, page: 0.25 if item["category"] and item["category"] == page["category"] else 3,
    ),
    "rare": Rules({"where": "item.price > 197"}, meets=lambda item, page: item["price"] > 197),
}


def place(shop, **placements):
    """Makes these the only placements, beside one without rules for each kind."""
    shop.sections["placements"] = {kind: {"list": kind, "k": K} for kind in KINDS} | placements
    shop.configure()
    shop.ease("rules", "--force")


@pytest.fixture(scope="module")
def shop(server, tmp_path_factory):
    with new_project(server, tmp_path_factory.mktemp("shop")) as shop:
        open_ruled_shop(shop)
        night(shop)
        shop.sql(WHOLE_SOURCE)
        yield shop


@pytest.mark.parametrize("name", RULES)
def test_every_kind_of_list_is_what_the_rules_make_of_all_its_candidates(shop, name):
    rules = RULES[name]
    place(shop, **{f"ruled_{kind}": {"list": kind, "k": K} | rules.settings for kind in KINDS})
    is_filled = "where" in rules.settings or "max_per" in rules.settings
    askers = [(1, [0]), (2, [41, 138]), (None, [5])]
    if "page." not in str(rules.settings):
        askers += [(3, []), (4, []), (None, [])]
    call = "SELECT item_id, score FROM ease.recommend_at(%s, %s::bigint, %s::bigint[], %s::bigint[])"
    changed = 0
    with shop.connect() as connection:
        for kind, (user, page) in product(KINDS, askers):
            # A short list for a user's visit reads fewer weights than the whole one, unless it has `among`.
            among = list(ITEMS) if kind == "personal" and user and page else None
            listed = connection.execute(call, [f"ruled_{kind}", user, page, among]).fetchall()
            changed += listed != connection.execute(call, [kind, user, page, among]).fetchall()
            sources = whole_sources(connection, kind, user, page, among, is_filled=is_filled)
            expected = rules.applied(sources, page or [None], K)
            # The last resort has the items that nobody has had.
            assert {item for item, _ in listed[len(expected) :]} <= set(NEW_ITEMS)
            case = (kind, user, page)
            assert [item for item, _ in listed[: len(expected)]] == [item for item, _ in expected], case
            scores = [score or 0 for _, score in expected]
            assert [score or 0 for _, score in listed[: len(expected)]] == pytest.approx(scores, rel=1e-4), case
    assert changed > 10
