"""What where, boost and max_per do to a placement's list."""

import json
import re
from itertools import product

import psycopg
import pytest

from ease_pipeline.client import Client
from ease_pipeline.postgres.address import Addresses
from ease_pipeline.publishing.attributes.expressions import RuleError
from ease_pipeline.publishing.attributes.preview import TriedRules, preview, rules_in_force
from tests.client.pooler import transaction_pooler
from tests.support.placements import shown
from tests.support.project import new_project
from tests.support.reading import night
from tests.support.ruled_shop import (
    ATTRIBUTES,
    ITEMS,
    NEW_ITEMS,
    PRODUCTS,
    WHOLE_SOURCE,
    Rules,
    open_ruled_shop,
    whole_sources,
)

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


def reading(shop):
    return Client(Addresses.from_environment(shop.folder).ours, "ease")


def values(items, name):
    return [PRODUCTS[item][name] for item in items]


def test_a_page_without_items_keeps_the_rest_of_a_rule_and_an_unknown_item_has_no_attributes(shop):
    place(
        shop,
        cheap={"list": "popular", "k": 20, "where": "item.price < 20 AND item.brand <> page.brand"},
        either={"list": "popular", "k": 20, "where": "page.brand IS NULL OR item.brand = page.brand"},
        bare={"list": "popular", "k": 6, "where": "item.brand IS NULL", "max_per": {"brand": 1}},
    )
    prices = values(shown(shop, "'cheap', NULL"), "price")
    assert len(prices) == 20
    assert max(filter(None, prices)) < 20
    for unknown in (9999, 7):
        assert shown(shop, f"'cheap', NULL, '{{{unknown}}}'") == []
        assert shown(shop, f"'cheap', NULL, '{{0, {unknown}}}'") == []
        assert len(shown(shop, f"'either', NULL, '{{{unknown}}}'")) == 20
    # Items without a value are under no cap.
    assert values(shown(shop, "'bare', NULL"), "brand") == [None] * 6


def test_a_rare_rule_is_searched_by_an_index_and_new_items_fill_its_list(shop):
    rare = "item.brand = page.brand OR item.price < page.price - 1000"
    place(shop, rare={"list": "similar", "k": 10, "where": rare})
    scans = """SELECT count(*) FROM pg_index
               WHERE indrelid = 'ease.item_attributes'::regclass AND indexprs IS NOT NULL
                 AND pg_stat_get_xact_numscans(indexrelid) > 0"""
    with shop.connect(autocommit=False) as connection:
        listed = connection.execute("SELECT item_id FROM ease.recommend_at('rare', NULL, '{92}')").fetchall()
        assert connection.execute(scans).fetchone() == (2,)
    assert {item for (item,) in listed} == {item for item in PRODUCTS if PRODUCTS[item]["brand"] == "b92"} - {92}
    assert listed[-1][0] in NEW_ITEMS


def test_a_list_is_as_long_as_max_per_allows_with_todays_values(shop):
    place(shop, varied={"k": 10, "max_per": {"category": 1}})
    shop.sql("CREATE TABLE kept AS TABLE products; UPDATE products SET category = 'c' || id % 2")
    try:
        shop.ease("rules")
        assert sorted(item % 2 for item in shown(shop, "'varied', 1")) == [0, 1]
        shop.sql("UPDATE products SET category = 'rare' WHERE id = 479")
        shop.ease("rules")
        assert shown(shop, "'varied', 1")[2:] == [479]
    finally:
        shop.sql("UPDATE products AS p SET category = k.category FROM kept AS k WHERE k.id = p.id")


def test_a_rule_that_reads_no_attribute_needs_none_to_be_copied(shop):
    shop.configure(catalog={"attributes": None})
    try:
        place(shop, doubled={"k": K, "where": "now() > DATE '2000-01-01'", "boost": "2"})
        assert shop.value("SELECT count(*) FROM ease.item_attributes") == 0
        expected = [(item, 2 * score) for item, score in shown(shop, "'personal', 1", "item_id, score")]
        assert dict(shown(shop, "'doubled', 1", "item_id, score")) == pytest.approx(dict(expected))
    finally:
        shop.configure(catalog={"attributes": ATTRIBUTES})


def test_campaigns_meet_the_condition_and_picks_need_not_but_both_use_up_room(shop):
    rules = RULES["usual"]
    cheap = [item for item in ITEMS if rules.factor_of(item, [None]) and PRODUCTS[item]["category"] == "c1"]
    dear = [item for item in ITEMS if (PRODUCTS[item]["price"] or 0) > 150 and PRODUCTS[item]["category"] == "c2"]
    shop.insert("campaigns", [(item, slot, None, None) for slot, item in enumerate([*cheap[-2:], dear[0]], 1)])
    shop.insert("picks", [(0, dear[1])])
    led = {"list": "popular", "k": 6, "campaigns": "TABLE campaigns", "picks": "TABLE picks"}
    place(shop, led=led | rules.settings)
    with shop.connect() as connection:
        sources = whole_sources(connection, "popular", None, [0])
    expected = rules.applied(sources, [0], 6, leading=[*cheap[-2:], dear[1]])
    assert shown(shop, "'led', NULL, '{0}'") == [item for item, _ in expected]


def test_the_rules_hold_for_exploring_reminders_segments_and_search(shop):
    rules = RULES["usual"]
    shop.configure(publish={"segments": "SELECT DISTINCT customer_id, 's' || customer_id % 12 FROM orders"})
    kinds = {"tried": {"explore": 2}, "home": {}, "viewed": {"list": "viewed"}, "hits": {"list": "search"}}
    place(shop, **{name: {"k": K} | own | rules.settings for name, own in kinds.items()}, whole={"k": 50})
    night(shop)
    hits = list(range(100, 160))
    with shop.connect(autocommit=False) as connection:
        # The shop has no events, so the user's views are written as a night would write them.
        connection.execute("""
            UPDATE ease.version_scoring SET signs_clock = 0, reminder_cap = 3;
            INSERT INTO ease.interest_lists (version, user_id, viewed, strongest, weights, scores)
            SELECT version, 1, ARRAY(SELECT number FROM ease.numbered_items ORDER BY item_id), '{}', '{}', '{}'
            FROM ease.live_version
        """)
        for call, wanted in (
            ("'tried', 2", "explore"),
            ("'home', 1", "reminder"),
            ("'viewed', 1", "reminder"),
            (f"'hits', 2, among => ARRAY{hits}", "personal"),
        ):
            rows = connection.execute(f"SELECT item_id, source FROM ease.recommend_at({call})").fetchall()
            items = [item for item, _ in rows]
            assert wanted in {source for _, source in rows}, call
            assert len(items) >= (3 if wanted == "reminder" else K), call
            assert all(rules.factor_of(item, [None]) for item in items), call
            assert all(rules.has_room(item, items[:place]) for place, item in enumerate(items)), call
        connection.rollback()

        of_segment = "SELECT item_id, score FROM ease.recommend_at('home', NULL, segment => 's3')"
        source = "SELECT item_id, score FROM ease.recommend_at('whole', NULL, segment => 's3')"
        expected = rules.applied([connection.execute(source).fetchall()], [None], K)
        listed = connection.execute(of_segment).fetchall()
    assert dict(listed) == pytest.approx(dict(expected))
    assert list(dict(listed)) != shown(shop, "'home', NULL")


def test_why_not_names_the_rule_and_the_parts_of_a_score_add_up(shop):
    where = "item.price > page.price"
    boost = "CASE WHEN item.margin = 1 THEN 0 ELSE 1 + item.margin END"
    settings = {"k": K, "boost": boost, "max_per": {"category": 1}}
    place(shop, home=settings, product=settings | {"list": "similar", "where": where})
    page = next(item for item in ITEMS if 80 < (PRODUCTS[item]["price"] or 0) < 100)
    listed = shown(shop, f"'product', NULL, '{{{page}}}'")
    named = set()
    with reading(shop) as client, client.reading() as lists:
        for item in set(range(60, 100)) - {page, *listed}:
            own = PRODUCTS[item]
            if (own["price"] or 0) <= PRODUCTS[page]["price"]:
                expected = ("where", where, str(page))
            elif own["margin"] == 1:
                expected = ("boost", boost, None)
            elif own["category"] and own["category"] in values(listed, "category"):
                expected = ("max_per", "category = 1", None)
            else:
                expected = (None, None, None)
            standing = lists.why_not(None, str(item), placement="product", items=[str(page)])
            assert (standing.rule, standing.rule_text, standing.other) == expected
            named.add(standing.rule)

        for placement, user, items in (
            ("product", "1", [page]),
            ("home", "1", []),
            ("home", None, []),
            ("home", "1", [5]),
        ):
            items = [str(item) for item in items]
            for entry in lists.recommend_at(placement, user, items=items):
                parts = lists.account(user, entry.item_id, placement=placement, items=items).parts
                assert sum(part.part for part in parts) == pytest.approx(entry.score, rel=1e-4)
                margin = PRODUCTS[int(entry.item_id)]["margin"]
                boosts = [(part.factor, part.rule_text) for part in parts if part.source == "placement_boost"]
                assert boosts == ([(1 + margin, boost)] if margin else [])
    assert named == {"where", "boost", "max_per", None}

    [(first, score), *_] = shown(shop, "'home', 1", "item_id, score")
    found = shop.json("explain", 1, first, "--placement", "home")
    assert found["score"] == pytest.approx(score, rel=1e-4)
    assert found["night_score"] * (1 + PRODUCTS[first]["margin"]) == pytest.approx(score, rel=1e-4)
    assert "this placement's boost" in shop.ease("explain", 1, first, "--placement", "home").stdout
    cheap = next(item for item in range(300, 400) if (PRODUCTS[item]["price"] or 99) < 50)
    said = shop.json("explain", 9999, cheap, "--placement", "product", "--items", page)["standing"]
    assert said == f"It is not shown, because beside the item {page}, it does not meet the placement's where: {where}."


def test_a_preview_gives_what_applying_the_rules_would_and_writes_nothing(shop):
    usual = RULES["usual"].settings
    own = {"list": "similar", "k": K}
    tried = {name: RULES[name].settings for name in ("accessory", "same brand", "rare boost")}
    place(shop, ruled=own | usual, **{f"tried_{number}": own | rules for number, rules in enumerate(tried.values())})
    with reading(shop) as client, client.reading() as lists:
        request = {"user": "1", "items": ["5"]}
        assert rules_in_force(lists, "ruled") == TriedRules(**usual)
        assert rules_in_force(lists, "similar") == TriedRules()
        for mistake, cause in (
            (TriedRules(where="item.prize > 1"), "The where cannot be used. item.prize is not an attribute"),
            (TriedRules(boost="(SELECT 1)"), "The boost cannot be used. It has a subquery"),
            (TriedRules(max_per={"brand": 0}), "The max_per cannot be used"),
        ):
            with pytest.raises(RuleError, match=re.escape(cause)):
                preview(lists, "ruled", mistake, **request)

        for number, rules in enumerate(tried.values()):
            result = preview(lists, "ruled", TriedRules(**rules), **request)
            assert result.before == lists.recommend_at("ruled", **request)
            assert result.after == lists.recommend_at(f"tried_{number}", **request) != result.before
        without = preview(lists, "ruled", TriedRules(where=" "), **request)
        assert without.after == lists.recommend_at("similar", **request) != without.before
        assert lists.transaction.driver.execute("SELECT pg_current_xact_id_if_assigned()").fetchone() == (None,)


def test_rules_follow_edits_and_upgrades_in_an_open_session_of_a_reader_behind_a_pooler(shop, server):
    name = "it's a \\ $body$ 100%"
    call = "SELECT item_id FROM ease.recommend_page(ARRAY[%s], 1)"

    def apply(where):
        shop.sections["placements"] = {}
        shop.configure(placements={json.dumps(name): {"k": K, "where": where, "max_per": {"brand": 10**12}}})
        shop.ease("rules", "--force")

    apply("item.category = 'c1' AND item.brand <> 'a\\'")
    shop.sql("""
        CREATE ROLE ruled_reader;
        GRANT USAGE ON SCHEMA ease TO ruled_reader;
        GRANT EXECUTE ON FUNCTION ease.recommend_page TO ruled_reader
    """)
    with transaction_pooler(server, shop) as url, psycopg.connect(url, prepare_threshold=None) as reader:

        def categories():
            with reader.transaction():
                reader.execute("SET TRANSACTION READ ONLY; SET LOCAL ROLE ruled_reader")
                reader.execute("SET LOCAL standard_conforming_strings = off")
                return values([item for (item,) in reader.execute(call, [name])], "category")

        assert categories() == ["c1"] * K
        apply("item.category = 'c2'")
        assert categories() == ["c2"] * K

        shop.sql("UPDATE ease.definition_records SET digest = 'other'")
        shop.ease("upgrade")
        assert categories() == ["c2"] * K

        # A request runs no text that it finds in a table.
        shop.sql("UPDATE ease.attribute_rules SET where_sql = 'false'")
        assert categories() == ["c2"] * K
