"""Today's entries obey the catalogue, also for items that have no rows, and postage leads nowhere."""

import pytest

from ease_pipeline.jobs.commands.lookups import Request, explain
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
    buy(shop, range(1, 20), [9, POSTAGE, PLAIN, DAMPED])
    buy(shop, [ASKER], [POSTAGE])
    read_once(shop)
    for call in (f"recommend_now({ASKER})", f"recommend_now(NULL, '{{{POSTAGE}}}')"):
        assert POSTAGE not in shop.column(f"SELECT because_item_id FROM ease.{call}")
    origins = "SELECT ease.passed_numbers(ease.request_of(ease.list_kind_of('recommend_now'), s, 1, %s, NULL, NULL))"
    assert shop.value(f"{origins} FROM ease.version_scoring AS s", f"{{{POSTAGE}, 5}}") == [5]

    found = scores(shop, f"rank_items(NULL, '{{{PLAIN}, {DAMPED}}}')")
    assert found[DAMPED] == pytest.approx(found[PLAIN] / 1000, rel=0.01)


def test_items_that_are_added_today_obey_their_boosts_and_caps(shop):
    of_night = shop.sql("SELECT * FROM ease.item_terms WHERE standing > 0 ORDER BY number")
    shop.sql(f"""INSERT INTO products (id, family, boost, shelf) VALUES
                 (500, 'hat', 1, NULL), (501, 'hat', 1, NULL), (502, 'shirt', 1, NULL), (503, '{LONE}', 1, NULL),
                 (504, NULL, 1, 'top'), (505, NULL, 1, 'top'), (506, NULL, 1, 'top'), (507, NULL, 0.5, NULL)""")
    shop.ease("rules")
    assert "today's events do not bring it" in explain(shop.settings, Request(str(ASKER)), "507")["standing"]
    buy(shop, range(1, 40), [*range(500, 508), PLAIN, *SHIRTS, LONE])
    read_once(shop)
    found = scores(shop, "recommend_now(NULL, k => 50)")
    for group, cap in (({500, 501}, 1), ({502, *SHIRTS}, 1), ({503, LONE}, 1), ({504, 505, 506}, 2)):
        assert len(group & found.keys()) == cap, group
    assert found[507] == pytest.approx(found[PLAIN] / 2, rel=0.05)
    assert "because it is trending" in explain(shop.settings, Request(str(ASKER)), str(PLAIN))["standing"]

    # A catalogue that has gone wrong does not reach the night's items past the gate.
    shop.sql(
        "UPDATE products SET family = 'all' WHERE id < 500 OR id = 503; UPDATE products SET boost = 3 WHERE id = 5"
    )
    shop.ease("rules")
    assert shop.sql("SELECT * FROM ease.item_terms WHERE standing > 0 ORDER BY number") == of_night
