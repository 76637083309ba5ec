"""Ids compare as the source compares them."""

import pytest

from tests.support.project import matrix
from tests.support.traces import traces

AS_SPELLED = 'SELECT customer_id COLLATE "C" AS customer_id, product_id, created_at FROM orders'
# Each kind has a column's type, and two ways to spell an id differently.
KINDS = {
    "citext": ("citext", str.lower, str.upper),
    "collation": ("text COLLATE loose", str.lower, lambda text: text.replace("d", "Ď")),
    "char": ("char(9)", "{} ".format, "{}  ".format),
}


@pytest.mark.parametrize("kind", matrix(KINDS, cut=["citext"]))
def test_every_spelling_is_the_same_id(shop, kind):
    column_type, second, third = KINDS[kind]
    shop.sql(f"""
        CREATE EXTENSION citext;
        CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level1', deterministic = false);
        ALTER TABLE orders ALTER customer_id TYPE {column_type} USING 'Id' || customer_id || 'x',
                           ALTER product_id TYPE {column_type} USING 'Prod' || product_id
    """)
    shop.run()
    lists = shop.lists()
    first, banned, sold_out = shop.column("SELECT item_id FROM ease.recommend('Id1x', 3)")
    had = shop.value("SELECT min(product_id::text) FROM orders WHERE customer_id = 'Id42x'")
    shop.sql("INSERT INTO orders VALUES (%s, %s, now())", second("Id42x"), second(had))
    assert shop.run(force=True)["users"] == 600
    assert shop.lists().equals(lists)

    assert shop.column("SELECT item_id FROM ease.recommend(%s, 1, %s)", third("Id1x"), [third(first)]) == [banned]
    basket = "SELECT item_id, source FROM ease.recommend_for_items(%s, 200, %s)"
    assert shop.sql(basket, [third(had)], [third(first)]) == shop.sql(basket, [had], [first])
    assert shop.json("explain", third("Id1x"), third(first))["item_id"] == first
    with shop.connect(autocommit=False) as connection:
        connection.execute("SELECT FROM ease.recommend(%s)", [third("Id1x")])
        counts = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'personal_lists'"
        assert connection.execute(counts).fetchall() == [(1,)]

    shop.create("stock", "id text", [(third(item),) for item in set(lists.item_id) - {sold_out}])
    rules = {"exclude": f"SELECT '{third('Id1x')}', '{third(banned)}'", "eligible_items": "TABLE stock"}
    shop.configure(publish=rules, report={"item_names": "SELECT id, 'A name' FROM stock"})
    for flow, parameters in (("refresh", {}), ("retrain", {"force": True})):
        assert shop.flow(flow, **parameters)["status"] == "published"
        listed = shop.column("SELECT item_id FROM ease.recommend('Id1x', 200)")
        assert listed[0] == first
        assert banned not in listed
        assert sold_out not in listed
    assert shop.json("recommend", third("Id1x"))[0]["item_name"] == "A name"

    assert shop.json("forget", third("Id42x"))["had_lists"] == 1
    assert not traces(shop, "Id42x")
    respelled = second("Id42x") if kind == "char" else second("Id42x").replace("x", "X")
    shop.sql("INSERT INTO orders VALUES (%s, %s, now())", respelled, first)
    assert shop.run()["users"] == 599
    assert traces(shop, "Id42x") == []


def test_arms_and_erasures_rest_on_no_key_of_the_collation_library(shop):
    shop.sql("""
        CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level1', deterministic = false);
        ALTER TABLE orders ALTER customer_id TYPE text COLLATE loose USING 'Zoë' || customer_id
    """)
    shop.run()
    assert shop.value("SELECT ease.comparable_user('ZOË5')") == "zoe5"
    shop.configure(source={"table": None, "query": AS_SPELLED})
    assert "a dry run cannot try it" in shop.ease("run", "--dry-run", status=2).stderr
    assert shop.column("SELECT source FROM ease.recommend('ZOË5', 1)") == ["personal"]
