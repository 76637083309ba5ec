"""A merchandiser's picks lead an item's page, and a query of such pairs is no answer for eligible_items."""

import pytest

from ease_pipeline.core.list_kinds import PLACEMENT_KINDS
from tests.support.placements import CAMPAIGNS, PAIRS, log, open_placements, place, shown
from tests.support.project import new_project

PICKS = "SELECT page, item FROM picks ORDER BY position"
PRODUCT = {"list": "similar", "k": 5, "picks": PICKS, "campaigns": CAMPAIGNS, "never_together": PAIRS}
PAGE = "'product', 3, '{29}'"
EVERY_ITEM = "ARRAY(SELECT id FROM every_item)"


@pytest.fixture(scope="module")
def published(server, prefect, orders, tmp_path_factory):
    with new_project(server, tmp_path_factory.mktemp("shop")) as shop:
        shop.open_shop(orders)
        open_placements(shop, product=PRODUCT).sql("""
            CREATE TABLE picks (page integer, item integer, position integer);
            ALTER TABLE products ADD family integer, ADD size integer;
            UPDATE products SET size = id % 10;
            UPDATE products SET family = 1 WHERE id IN (29, 101, 102)
        """)
        shop.configure(catalog={"family": "family", "attributes": ["size"]})
        shop.run()
        yield shop


@pytest.fixture
def shop(published):
    """The published shop, with only the placement product, no rows in its rules' tables, and its whole stock."""
    published.sql("TRUNCATE picks, campaigns, pairs, bans, stock; INSERT INTO stock SELECT id FROM every_item")
    published.sections["placements"] = {"product": PRODUCT}
    published.configure(publish={"segments": None})
    published.ease("rules", "--force")
    return published


def pick(shop, *items, page=29):
    """Adds picks after those that there are, and applies them."""
    first = shop.value("SELECT count(*) FROM picks")
    shop.insert("picks", [(page, item, position) for position, item in enumerate(items, first)])
    shop.ease("rules")


def test_picks_come_first_in_their_order_and_once(shop):
    own = shown(shop, PAGE)
    pick(shop, 90, own[1], None, 29, 90, 70)
    assert shown(shop, PAGE) == [90, own[1], 70, own[0], own[2]]
    assert shown(shop, PAGE, "source, score, because_item_id")[:3] == [("pick", None, 29)] * 3
    assert "pick" not in shown(shop, "'product', 3, '{30}'", "source") + shown(shop, "'product', 3", "source")

    shop.sql("UPDATE picks SET position = -position")
    assert shop.json("rules")["placements"] == ["product"]
    assert shown(shop, PAGE)[:3] == [70, 90, own[1]]
    place(shop, product={"list": "similar", "k": 5})
    assert shown(shop, PAGE) == own
    assert not shop.sql("TABLE ease.picked_items")


def test_a_cart_gets_the_picks_of_all_its_items_around_the_campaigns(shop):
    shop.sql("INSERT INTO campaigns VALUES (80, 2)")
    pick(shop, 90, 33, 80)
    pick(shop, 91, 90, 92, 93, 94, page=33)
    assert shown(shop, "'product', 3, '{33, 29}'", "item_id, source, because_item_id") == [
        (90, "pick", 29),
        (80, "campaign", None),
        (91, "pick", 33),
        (92, "pick", 33),
        (93, "pick", 33),
    ]


def test_every_kind_of_list_shows_them_whatever_was_had_or_shown_and_stays_full(shop):
    had = shop.value("SELECT min(product_id) FROM orders WHERE customer_id = 3 AND product_id <> 29")
    rules = {"k": 6, "picks": PICKS, "rest_after": 1, "rest_for": "1d", "explore": 5}
    place(shop, **{kind: {"list": kind} | rules for kind in PLACEMENT_KINDS})
    pick(shop, had, 101, 102)
    for kind in PLACEMENT_KINDS:
        log(shop, kind, 3, [101])
        found = shown(shop, f"'{kind}', 3, '{{29}}', {EVERY_ITEM}")
        assert found[:3] == [had, 101, 102], kind
        assert len(found) == 6, kind


def test_each_rule_that_keeps_a_pick_out_is_the_one_that_is_named(shop):
    shop.sql(
        "DELETE FROM stock WHERE id = 81; INSERT INTO bans VALUES (3, 82); INSERT INTO pairs VALUES (29, 83), (90, 84)"
    )
    place(shop, product=PRODUCT | {"k": 2, "eligible_items": "SELECT id FROM every_item WHERE id <> 85"})
    pick(shop, 81, 82, 29, 83, 90, 84, 85, 86, 101, 102)
    among = "ARRAY(SELECT id FROM every_item WHERE id <> 86)"
    assert shown(shop, f"{PAGE}, {among}") == [90, 101]
    assert shown(shop, "'product', 4, '{29}'") == [82, 90]
    assert shown(shop, f"{PAGE}, exclude => '{{90}}'") == [84, 86]
    named = shop.sql(f"SELECT id, rule FROM every_item, ease.why_not('product', 3, id, '{{29}}', {among}, NULL, NULL)")
    picked = shop.column("SELECT item FROM picks")
    assert {item: rule for item, rule in named if item in picked} == {
        81: "stock",
        82: "ban",
        29: "page",
        83: "never_together",
        90: None,
        84: "never_together",
        85: "eligible_items",
        86: "among",
        101: None,
        102: "picks_full",
    }
    assert "at rank 1, as a pick" in shop.ease("explain", 3, 90, "--placement", "product", "--items", 29).stdout


def test_a_pick_goes_before_the_rules_by_attribute_and_uses_up_room(shop):
    rules = {"where": "item.size < 5", "boost": "item.size", "max_per": {"size": 1}}
    place(shop, product={"list": "basket", "k": 5, "picks": PICKS} | rules)
    pick(shop, 99, 91, 81, 90)
    found = shown(shop, PAGE)
    assert found[:4] == [99, 91, 81, 90]
    assert found[4] % 10 in (2, 3, 4)


def test_a_pick_needs_no_rows_and_outlasts_the_clearing_of_old_numbers(shop):
    shop.sql("INSERT INTO picks VALUES (700, 90, 1)")
    shop.flow("refresh")
    assert shown(shop, "'product', 3, '{700}'", "item_id, source") == [(90, "pick")]


def test_a_page_shows_neither_a_pick_nor_its_family_twice(shop):
    place(shop, second=PRODUCT | {"picks": "VALUES (29, 90), (29, 102), (29, 91)"})
    pick(shop, 90, 101)
    page = shop.sql("SELECT placement, item_id FROM ease.recommend_page('{product, second}', 3, NULL, '{29}')")
    assert [item for _, item in page[:2]] == [90, 101]
    assert page[5] == ("second", 91)
    assert len({item for _, item in page} - {102}) == 10


@pytest.mark.parametrize(
    ("query", "complaint"),
    [
        ("SELECT item FROM picks", "must select: the page's item, the item to show"),
        ("SELECT page, item FROM pciks", "pciks"),
        ("SELECT 29, 'a tent'", "a tent"),
    ],
)
def test_a_mistake_is_refused_and_the_last_picks_stay(shop, query, complaint):
    pick(shop, 90)
    shop.configure(placements={"product": PRODUCT | {"picks": query}})
    said = shop.ease("rules", status=2).stderr
    assert "placements.product.picks was not applied" in said
    assert complaint in said
    assert shown(shop, PAGE)[0] == 90


@pytest.mark.parametrize(
    ("query", "advice"),
    [
        (
            "SELECT a.id, b.id FROM products AS a JOIN products AS b ON a.id / 14 = b.id / 14",
            "move the query to `picks`",
        ),
        ("SELECT a.id, b.id FROM products AS a, products AS b WHERE b.id < 3", "move the query to `picks`"),
        ("VALUES (29, 30), (29, 31), (33, 34)", "move the query to `picks`"),
        ("SELECT id, 1 + id % 3 AS offered_item_id FROM products", "move the query to `picks`"),
        ("SELECT id, 'Product ' || id AS name FROM products", "Select only the item"),
        ("SELECT text 'France' AS country, id FROM products", "Select the item first"),
    ],
)
def test_a_second_column_of_eligible_items_that_holds_no_segments_is_refused(shop, query, advice):
    before = shown(shop, PAGE)
    shop.configure(placements={"product": PRODUCT | {"eligible_items": query}})
    said = shop.ease("rules", status=2).stderr
    assert "placements.product.eligible_items was not applied" in said
    assert advice in said
    assert shown(shop, PAGE) == before


@pytest.mark.parametrize(
    ("second", "segments", "segment"),
    [
        ("CASE WHEN id % 2 = 0 THEN 'France' ELSE 'Spain' END", None, "France"),
        ("1 + id % 3", None, "2"),
        ("50 + id % 40 AS store_id", None, "51"),
        ("id AS segment", None, "30"),
        ("50 + id % 40", "SELECT n, 50 + n % 40 FROM generate_series(1, 600) AS n", "51"),
    ],
)
def test_true_segments_are_applied_even_if_they_look_like_items(shop, second, segments, segment):
    query = f"SELECT id, {second} FROM products"
    shop.configure(publish={"segments": segments})
    place(shop, product={"list": "popular", "k": 112, "eligible_items": query})
    wanted = {item for item, found in shop.sql(query) if str(found) == segment} - {29, 101, 102}
    assert set(shown(shop, f"'product', NULL, segment => '{segment}'")) - {29, 101, 102} == wanted
