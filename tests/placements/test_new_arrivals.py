"""The list `new` has the items that arrived last."""

from tests.support.placements import open_placements, shown
from tests.support.project import ANY_NEW_ROWS

BY_FIRST_ROW = "SELECT product_id FROM orders GROUP BY 1 ORDER BY min(created_at) DESC, 1"


def add_products(shop, first, last):
    shop.sql(f"INSERT INTO stock SELECT generate_series({first}, {last})")
    shop.sql(f"INSERT INTO products SELECT generate_series({first}, {last}), 1")


def rule_for(shop, item, user="NULL"):
    return shop.value(f"SELECT rule FROM ease.why_not('arrivals', {user}, {item}, NULL, NULL, NULL, NULL)")


def test_the_newest_come_first_under_the_stock_the_bans_and_the_caps(shop):
    open_placements(shop, arrivals={"list": "new", "k": 12}).configure(gate=ANY_NEW_ROWS)
    add_products(shop, 200, 201)
    shop.run()
    sold = shop.column(BY_FIRST_ROW)
    assert shown(shop, "'arrivals', NULL") == [200, 201, *sold[:10]]
    assert set(shown(shop, "'arrivals', NULL", "source, score, because_item_id")) == {("new", None, None)}
    assert shown(shop, f"'arrivals', NULL, among => ARRAY{[*sold[50:45:-1], 201]}") == [201, *sold[46:51]]

    # What comes on offer by day needs no night, and what comes back into stock is not new.
    add_products(shop, 300, 307)
    shop.sql("DELETE FROM stock WHERE id IN (200, %s)", sold[-1])
    shop.sql("INSERT INTO bans VALUES (1, 301)")
    shop.ease("rules")
    shop.sql("INSERT INTO stock VALUES (%s)", sold[-1])
    shop.ease("rules")
    assert shown(shop, "'arrivals', NULL") == [*range(300, 308), 201, *sold[:3]]
    assert shown(shop, "'arrivals', 1, '{302}'")[:3] == [300, 303, 304]
    assert (rule_for(shop, 200), rule_for(shop, 301, user=1)) == ("stock", "ban")

    # A first sale does not make an item newer than it was, and nor does the loss of its oldest rows.
    shop.sql("INSERT INTO orders VALUES (1, 201, now())")
    shop.sql("UPDATE orders SET created_at = (SELECT max(created_at) FROM orders) WHERE product_id = %s", sold[-1])
    shop.configure(publish={"categories": "SELECT id, id / 100 FROM products WHERE id >= 300", "category_cap": 3})
    assert shop.run()["status"] == "published"
    assert shown(shop, "'arrivals', NULL") == [300, 301, 302, 201, *sold[:8]]
    assert rule_for(shop, 201, user=1) == "seen"


def test_arrivals_keep_their_caps_after_a_rollback(shop):
    open_placements(shop, arrivals={"list": "new", "k": 4})
    shop.configure(publish={"categories": "SELECT id, 'fresh' FROM products WHERE id >= 300", "category_cap": 1})
    shop.run()
    shop.run(force=True)
    add_products(shop, 300, 303)
    shop.ease("rules")
    before = shown(shop, "'arrivals', NULL")
    assert [item for item in before if item >= 300] == [300]
    shop.rollback()
    assert shown(shop, "'arrivals', NULL") == before


def test_a_long_tail_that_was_there_at_the_first_look_is_not_new(shop):
    shop.configure(placements={"arrivals": {"list": "new", "k": 5}})
    shop.run()
    newest = shop.column(BY_FIRST_ROW)[:5]
    assert shown(shop, "'arrivals', NULL") == newest

    shop.sql("CREATE TABLE products AS SELECT generate_series(1, 150) AS id")
    shop.configure(catalog={"table": "products", "item": "id"})
    shop.run()
    shop.sql("INSERT INTO products VALUES (151)")
    shop.ease("rules")
    assert shown(shop, "'arrivals', NULL") == [151, *newest[:4]]
