"""The preview shows what a rule will do once its lines stand in ease.toml."""

import html
import re
import tomllib

import pytest

from ease_pipeline.console.rule_form import RuleForm, toml_lines
from tests.support.console import pages_of, words
from tests.support.project import new_project

SETTINGS = """
[catalog]
table = "products"
item = "id"
name = "name"
attributes = ["brand", "price"]

[placements.home]
[placements.search]
list = "search"
[placements.cart]
list = "basket"
[placements.product]
list = "similar"
"""
RULE = {
    "where": "item.price < page.price -- it's \"cheaper\" \\ </textarea>\r\nAND item.brand <> 'Müller''s'",
    "boost": "CASE WHEN item.brand = 'brand 1' THEN 30 ELSE 1 END",
    "max_per": "brand = 3",
}


@pytest.fixture(scope="module")
def opened(server, prefect, orders, tmp_path_factory):
    with new_project(server, tmp_path_factory.mktemp("preview")) as shop:
        shop.open_shop(orders)
        shop.sql(
            """CREATE TABLE products AS
               SELECT id, 'Thing ' || id || '.' AS name, 'brand ' || id % 5 AS brand, id * 37 % 101 AS price
               FROM generate_series(1, 112) AS id"""
        )
        shop.config.write_text(shop.config.read_text() + SETTINGS)
        shop.run()
        with pages_of(shop) as pages:
            yield shop, lambda **fields: pages.get("/preview", params=fields).text


def listed(page, side):
    section = re.search(rf'<section class="{side}">(.*?)</section>', page, re.DOTALL)[1]
    return [int(item) for item in re.findall(r'href="/product\?id=(\d+)"', section)]


def served(shop, arguments):
    return shop.column(f"SELECT item_id FROM ease.recommend_at({arguments}) ORDER BY rank")


def test_it_starts_from_what_customers_get(opened):
    shop, preview = opened
    assert listed(preview(customer="7 "), "before") == served(shop, "'home', 7")
    assert listed(preview(placement="product", item=3, find="thing 40."), "before") == served(
        shop, "'product', NULL, '{40}'"
    )
    assert listed(preview(placement="cart", item=[3, 40]), "before") == served(shop, "'cart', NULL, '{3,40}'")
    found = preview(placement="search", item=[1, 2, 3], where="item.price > 30")
    assert (sorted(listed(found, "before")), sorted(listed(found, "after"))) == ([1, 2, 3], [1, 2])
    assert "Which product?" in preview(placement="product", find="thing 1")
    assert "No product has the id or the name" in preview(find="unicorn")
    assert "No customer can have the id" in preview(customer="x")
    assert "Did you mean 'brand 1'?" in words(preview(where="item.brand <> 'Brand 1'"))
    assert "No placement of that name" in preview(placement="nowhere")


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"where": "item.prize > 3"}, "prize"),
        ({"where": "item.price >"}, "cannot be read as SQL"),
        ({"where": "item.price > (SELECT 1)"}, "subquery"),
        ({"boost": "item.brand"}, "The boost cannot be used"),
        ({"max_per": "brand"}, "cannot be read at “brand”"),
        ({"max_per": "brand = 0"}, "The max_per cannot be used"),
        ({"max_per": "brand = 1, brand = 2"}, "twice"),
        ({"max_per": "<b>colour = 1"}, "<b>colour"),
    ],
)
def test_a_mistake_shows_its_cause_and_gives_no_lines(opened, fields, cause):
    shop, preview = opened
    page = preview(placement="product", item=40, **fields)
    assert cause in words(re.search(r'role="alert">(.*?)</p>', page, re.DOTALL)[1])
    assert "<pre" not in page
    assert all(text in html.unescape(page) for text in fields.values())
    assert listed(page, "before") == served(shop, "'product', NULL, '{40}'")


@pytest.mark.parametrize("text", ["plain", 'a "b" \\ \t\n\x7f\x01 é 😀', "größe", "a, b = 2"])
def test_any_text_comes_back_from_its_lines_and_from_its_field(text):
    rules = RuleForm(text, text, "").rules()
    rules.max_per.update({text: 2, "other": 1})
    assert tomllib.loads("\n".join(toml_lines(rules))) == {"where": text, "boost": text, "max_per": rules.max_per}
    assert RuleForm.of(rules).rules() == rules


def test_its_lines_give_customers_the_list_that_it_showed(opened):
    """This comes last, since it applies the rule."""
    shop, preview = opened
    request = "'product', 7, '{30}'"
    before = served(shop, request)
    page = preview(placement="product", item=30, customer=7, **RULE)
    assert listed(page, "before") == before == served(shop, request)
    assert shop.value("SELECT count(*) FROM ease.attribute_rules") == 0
    assert page.count("</textarea>") == 2
    after = listed(page, "after")
    assert len(after) == 10
    assert after != before

    lines = html.unescape(re.search(r"<pre[^>]*>(.*?)</pre>", page, re.DOTALL)[1])
    shop.config.write_text(shop.config.read_text() + lines, encoding="utf-8")
    shop.flow("rules")
    assert served(shop, request) == after
    assert 'value="brand = 3"' in preview(placement="product")
    without = preview(placement="product", item=30, customer=7, where="")
    assert (listed(without, "before"), listed(without, "after")) == (after, before)
    assert "Remove where and boost and max_per" in without
