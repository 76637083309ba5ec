"""Today's entries obey the catalogue, also for items that have no rows, and postage leads nowhere."""

import pytest

from tests.support.project import ADJUSTED, new_project
from tests.support.reading import copy_of, night, night_clock, read_once

POSTAGE = 400
DAMPED = 410
PLAIN = 411
ASKER = 599
SHIRTS = [1, 2]  # These have rows, and form one family.
LONE = 3  # This has rows, and the night knows no other item of its family.


@pytest.fixture(scope="module")
def original(server, orders, tmp_path_factory):
    with new_project(server, tmp_path_factory.mktemp("catalogue")) as project:
        project.open_shop(orders)
        project.sql(f"""
            INSERT INTO orders SELECT customer_id, {POSTAGE}, max(created_at) FROM orders GROUP BY customer_id;
            CREATE TABLE products (id integer, family text, boost float8, shelf text, name text);
            INSERT INTO products SELECT id, id, 1, NULL, 'Product ' || id FROM generate_series(0, {PLAIN}) AS id;
            UPDATE products SET name = 'Postage' WHERE id = {POSTAGE};
            UPDATE products SET boost = 0.001 WHERE id = {DAMPED};
            UPDATE products SET family = 'shirt' WHERE id = ANY (ARRAY{SHIRTS})""")
        project.configure(
            model=ADJUSTED | {"regularization": 50},
            catalog={"table": "products", "item": "id", "family": "family", "boost": "boost", "name": "name"},
            publish={"categories": "SELECT id, shelf FROM products WHERE shelf IS NOT NULL", "category_cap": 2},
        )
        assert night(project).status == "published"
        yield project


@pytest.fixture
def shop(original, server, tmp_path):
    with copy_of(original, server, tmp_path) as project:
        yield project


def buy(shop, customers, items):
    """Those customers buy the items in turn, a minute after the night's last row."""
    shop.sql(
        """INSERT INTO orders
           SELECT customer, item, to_timestamp(%s + 60 + step)
           FROM unnest(%s::integer[]) AS customer, unnest(%s::integer[]) WITH ORDINALITY AS items (item, step)""",
        night_clock(shop),
        list(customers),
        items,
    )


def scores(shop, call):
    return dict(shop.sql(f"SELECT item_id, score FROM ease.{call}"))


def test_postage_leads_nowhere_and_an_item_without_rows_has_its_boost(shop):
    buy(shop, range(1, 20), [POSTAGE, PLAIN, DAMPED])
    buy(shop, [ASKER], [POSTAGE])
    read_once(shop)
    for call in (f"recommend_now({ASKER})", f"recommend_now(NULL, '{{{POSTAGE}}}')"):
        assert POSTAGE not in shop.column(f"SELECT because_item_id FROM ease.{call}")
    origins = "SELECT ease.passed_numbers(ease.request_of(ease.list_kind_of('recommend_now'), s, 1, %s, NULL, NULL))"
    assert shop.value(f"{origins} FROM ease.version_scoring AS s", f"{{{POSTAGE}, 5}}") == [5]

    found = scores(shop, f"rank_items(NULL, '{{{PLAIN}, {DAMPED}}}')")
    assert found[DAMPED] == pytest.approx(found[PLAIN] / 1000, rel=0.01)
