"""`ease rules` copies the attributes, and applies the rules on them or refuses them."""

import copy

import pytest

from ease_pipeline.jobs.daytime.attribute_plans import Planner
from ease_pipeline.publishing import catalog_copy
from tests.support.placements import open_placements, place, shown
from tests.support.project import matrix, new_project

PRODUCTS = """
    DROP TABLE products;
    CREATE TABLE products AS
    SELECT id, 1 AS boost, 'brand ' || place % 4 AS brand, CAST(place AS numeric) AS price FROM every_item;
    TRUNCATE stock;
    INSERT INTO stock SELECT id FROM every_item
"""
CHEAP = {"where": "item.price < 50", "boost": "CASE WHEN item.brand = 'brand 1' THEN 2 END", "max_per": {"brand": 5}}


@pytest.fixture(scope="module")
def published(server, prefect, orders, tmp_path_factory):
    """The first night already has rules, of which one is wrong. That keeps only its own placement from readers."""
    with new_project(server, tmp_path_factory.mktemp("attributes")) as shop:
        shop.open_shop(orders)
        open_placements(shop, cheap=CHEAP, plain={"k": 5}, wrong={"where": "price < 5"}).sql(PRODUCTS)
        shop.configure(catalog={"attributes": ["brand", "price"]})
        assert shop.run()["status"] == "published"
        assert served(shop) == ["cheap", "plain"]
        assert copied(shop)[7] == {"brand": "brand 3", "price": 7}
        shop.configure(placements={"wrong": None})
        yield shop, copy.deepcopy(shop.sections)


@pytest.fixture
def shop(published):
    shop, sections = published
    shop.sql(f"{PRODUCTS}; DELETE FROM ease.item_attributes; UPDATE ease.rule_records SET fingerprint = NULL")
    shop.sections = copy.deepcopy(sections)
    shop.configure()
    shop.ease("rules", "--force")
    return shop


def served(shop):
    return shop.column("SELECT name FROM ease.placement_records ORDER BY 1")


def copied(shop, column="attributes"):
    return dict(
        shop.sql(f"SELECT item_id, {column} FROM ease.item_attributes a JOIN ease.numbered_items USING (number)")
    )


def passing(shop, placement="cheap"):
    """The items that the stored condition lets through."""
    sql = shop.value("SELECT where_sql FROM ease.attribute_rules WHERE placement = %s", placement)
    verdicts = copied(shop, f"(SELECT {sql} FROM (SELECT attributes AS item, attributes AS page) AS pair)")
    return sorted(item for item, passes in verdicts.items() if passes)


def refusal(shop, **placements):
    shop.configure(placements=placements)
    return " ".join(shop.ease("rules", status=2).stderr.split())


def warnings(shop):
    return {row[0]: row[1] for row in shop.sql("SELECT name, trouble FROM ease.rule_records WHERE trouble IS NOT NULL")}


@pytest.mark.parametrize("most_named", [0, catalog_copy.MOST_NAMED])
def test_only_what_has_changed_is_written_and_new_items_need_no_night(shop, monkeypatch, most_named):
    monkeypatch.setattr(catalog_copy, "MOST_NAMED", most_named)
    monkeypatch.setattr(catalog_copy, "ROWS_AT_ONCE", 2)
    before = copied(shop, "a.xmin::text")
    assert shop.json("rules")["status"] == "unchanged"
    new, sold_out = (500, 501) if most_named else (502, 503)
    shop.sql(f"""
        UPDATE products SET price = 1 WHERE id = 100;
        UPDATE products SET price = 'NaN', brand = NULL WHERE id = 2;
        DELETE FROM products WHERE id = 3;
        INSERT INTO products VALUES ({new}, 1, 'new', 3), ({sold_out}, 1, 'new', 99), (NULL, 1, 'none', 1);
        INSERT INTO stock VALUES ({new})
    """)
    assert "The attributes of 4 item(s) were copied." in shop.json("rules")["detail"]
    after = copied(shop, "a.xmin::text")
    assert {item for item in before | after if before.get(item) != after.get(item)} == {2, 3, 100, new, sold_out}
    assert copied(shop)[2] == {}
    assert passing(shop) == [1, *range(4, 50), 100, new]
    assert shop.column("SELECT item_id FROM ease.numbered_items WHERE is_offered AND item_id > 112") == [new]
    assert shop.json("rules")["status"] == "unchanged"


def test_an_import_that_stopped_half_way_takes_no_attributes_from_what_is_still_on_offer(shop):
    shop.sql("DELETE FROM products WHERE id > 20; UPDATE products SET price = 70 WHERE id = 1")
    shop.ease("rules", status=3)
    assert passing(shop) == list(range(2, 50))
    shop.ease("rules", "--force")
    assert sorted(copied(shop)) == list(range(1, 21))


def test_a_refused_rule_leaves_the_last_good_one_and_holds_up_nothing_else(shop):
    said = refusal(
        shop,
        cheap=CHEAP | {"where": "item.prize < 10", "max_per": {"brand": 1}},
        plain={"k": 5, "where": "item.price < 3"},
        fresh={"boost": "item.brand"},
    )
    assert "placements.cheap.where was not applied, so readers keep what they had." in said
    assert "item.prize is not an attribute. Did you mean price?" in said
    assert "The new placement fresh is not served until that is mended." in said
    assert served(shop) == ["cheap", "plain"]
    assert passing(shop) == list(range(1, 50))
    assert sorted(shown(shop, "'plain', NULL")) == [1, 2]
    cheap = shown(shop, "'cheap', NULL")
    assert max(cheap) < 50
    assert sorted(item % 4 for item in cheap) == [0, 1, 2, 3]
    kept = shop.value("SELECT further_keys FROM ease.placement_records WHERE name = 'cheap'")
    assert kept == CHEAP | {"max_per": {"brand": 1}}
    assert "Did you mean price?" in " ".join(shop.ease("status", status=6).stdout.split())

    mended = place(shop, cheap={"where": "item.price < 10"}, plain={"k": 5}, fresh={"boost": "item.price"})
    assert mended["placements"] == ["cheap", "plain", "fresh"]
    assert passing(shop) == list(range(1, 10))
    assert shop.column("SELECT placement FROM ease.attribute_rules ORDER BY 1") == ["cheap", "fresh"]
    assert not warnings(shop)
    assert "The placement cheap was updated." in shop.value(
        "SELECT detail FROM ease.run_history ORDER BY 1 DESC LIMIT 1"
    )


def test_an_attribute_that_the_settings_lose_is_still_copied_while_a_kept_rule_needs_it(shop):
    shop.configure(catalog={"attributes": ["brand"]})
    shop.sql("UPDATE products SET price = 1 WHERE id = 100")
    assert "add it to catalog.attributes" in refusal(shop)
    assert passing(shop) == [*range(1, 50), 100]
    place(shop, cheap={"max_per": {"brand": 2}})
    assert copied(shop)[7] == {"brand": "brand 3"}
    shop.configure(catalog={"attributes": None})
    place(shop, cheap=None)
    assert not copied(shop)
    assert not shop.sql("TABLE ease.attribute_rules")
    assert not shop.sql("SELECT FROM ease.rule_records WHERE name ~ 'attributes|cheap'")


def test_a_column_that_is_dropped_keeps_its_last_values_while_the_others_go_on(shop):
    shop.sql("ALTER TABLE products RENAME price TO net_price; UPDATE products SET brand = 'other', net_price = 20")
    said = refusal(shop)
    assert "'price' is not a column of the catalog. Did you mean net_price?" in said
    assert "items keep the values that were last copied" in said
    assert copied(shop)[7] == {"brand": "other", "price": 7}
    assert passing(shop) == list(range(1, 50))
    shop.sql("ALTER TABLE products RENAME net_price TO price")
    shop.ease("rules")
    assert passing(shop) == list(range(1, 113))


def test_a_column_of_another_type_is_taken_once_no_kept_rule_needs_the_old_one(shop):
    place(shop, plain={"where": "item.price >= page.price"})
    shop.sql("ALTER TABLE products ALTER price TYPE text USING 'EUR ' || price")
    assert "The column price was a number, and is now text. item.price is text and 50 is" in refusal(shop)
    assert "letter by letter" in warnings(shop)["placements.plain.where"]
    assert passing(shop) == list(range(1, 50))
    assert sorted(shown(shop, "'plain', NULL, ARRAY[109]")) == [110, 111, 112]

    said = refusal(shop, plain={"where": "item.price LIKE 'EUR 1_'"})
    assert "It needs price with its new type, but placements.cheap.where still needs the old one." in said
    place(shop, cheap={"where": "item.price = 'EUR 5'"})
    assert passing(shop) == [5]
    assert passing(shop, "plain") == list(range(10, 20))


def test_a_column_that_rules_cannot_use_and_rows_that_differ_are_named(shop):
    shop.sql(
        "ALTER TABLE products ADD extra jsonb; INSERT INTO products SELECT id, 1, brand, 0 FROM products WHERE id = 9"
    )
    shop.sql("INSERT INTO products SELECT * FROM products WHERE id = 10")
    shop.configure(catalog={"attributes": ["brand", "price", "extra"]})
    for _ in range(2):
        said = refusal(shop)
        assert "The column extra has the type jsonb, which rules cannot use." in said
        assert "rows that differ for 1 item(s), such as '9'" in said
    assert len(copied(shop)) == 112


def test_a_catalogue_that_cannot_be_read_leaves_the_copy_and_lets_rules_be_edited(shop):
    query = "SELECT id, boost, brand, price, 1 / (id - 5) AS share FROM products"
    shop.configure(catalog={"table": None, "query": query, "attributes": ["brand", "price", "share"]})
    said = refusal(shop, cheap={"where": "item.price < 3"}, plain={"boost": "item.share"})
    assert "catalog.attributes was not applied, so readers keep what they had." in said
    assert "division by zero" in said
    assert "item.share cannot be used. catalog.attributes could not be copied." in said
    assert passing(shop) == [1, 2]


@pytest.mark.parametrize("key", ["where", "attributes"])
def test_a_mistake_in_the_file_lifts_no_rule_and_stops_no_copy(shop, key):
    shop.config.write_text(shop.config.read_text().replace(key, key[:-1]))
    shop.sql("UPDATE products SET price = 1 WHERE id = 100")
    shop.ease("rules", status=2)
    assert passing(shop) == [*range(1, 50), 100]


def test_a_reading_that_was_overtaken_writes_nothing(shop, monkeypatch):
    plan = Planner.with_copy

    def plan_and_be_overtaken(*arguments):
        planned = plan(*arguments)
        monkeypatch.setattr(Planner, "with_copy", plan)
        shop.sql("UPDATE products SET price = 3000 WHERE id = 1")
        place(shop, cheap={"where": "item.price > 2500"})
        return planned

    monkeypatch.setattr(Planner, "with_copy", plan_and_be_overtaken)
    shop.sql("UPDATE products SET price = 2000 WHERE id = 1")
    shop.ease("rules")
    assert passing(shop) == [1]


def test_rules_that_may_be_mistakes_are_applied_and_reported(shop):
    shop.sql("ALTER TABLE products ADD tags text[] DEFAULT '{Sale}'")
    shop.configure(catalog={"attributes": ["brand", "price", "tags"]})
    rules = {
        "cheap": {"where": "item.brand = 'Brand 1'"},
        "none": {"where": "item.price < 0", "boost": "0"},
        "spaced": {"where": "coalesce(item.brand, 'Brand 2') NOT IN ('brand 1', 'brand 3 ', 'absent')"},
        "tagged": {"boost": "CASE WHEN 'sale' = ANY (item.tags) THEN 2 END"},
        "halved": {"list": "similar", "where": "item.price < page.price * (1 / 2)"},
        "sound": {"where": "upper(item.brand) <> 'BRAND 1' AND item.price > page.price AND item.brand <> 'absent'"},
    }
    said = place(shop, **rules)["detail"]
    found = {name.removeprefix("placements."): why.partition(". ")[2] for name, why in warnings(shop).items()}
    compare = "that is on offer. Compare its values with those of the catalogue, also in their case."
    assert found == {
        "cheap.where": "It names 'Brand 1', which no item has as its brand. Did you mean 'brand 1'?",
        "none.where": f"It is met by no item {compare}",
        "none.boost": f"It is above 0 for no item {compare}",
        "spaced.where": "It names 'brand 3 ', which no item has as its brand. Did you mean 'brand 3'?",
        "tagged.boost": "It names 'sale', which no item has as its tags. Did you mean 'Sale'?",
        "halved.where": "It is met by no item on the pages that were tried. Try it on a product in the console.",
    }
    assert f"placements.cheap.where was applied, but may be a mistake. {found['cheap.where']}" in said
    assert passing(shop) == []
    shop.sql("UPDATE products SET brand = 'Brand 1' WHERE id = 1")
    shop.ease("rules")
    assert not {"placements.cheap.where", "placements.halved.where"} & warnings(shop).keys()


EMPTIED = "NULL, 0 or empty for 96%"
# Each has the statement that spoils the prices, and what they are said to become.
IMPORTS = {
    "no prices": ("UPDATE products SET price = NULL WHERE id > 5", EMPTIED),
    "zeros of another type": (
        "ALTER TABLE products ALTER price TYPE integer USING CASE WHEN id > 5 THEN 0 ELSE id END",
        EMPTIED,
    ),
    "cents": ("UPDATE products SET price = price * 100", "about 100 times"),
}


def test_drafts_without_prices_are_no_broken_import(shop):
    shop.sql(
        "INSERT INTO products (id) SELECT generate_series(1000, 1200); UPDATE products SET price = 99 WHERE id = 1"
    )
    shop.ease("rules")
    assert passing(shop) == list(range(2, 50))


def test_an_import_that_ran_twice_leaves_each_item_its_row(shop):
    before = copied(shop)
    shop.sql("INSERT INTO products SELECT id, boost, brand, price + 1 FROM products")
    assert "has rows that differ for 112 item(s)" in refusal(shop)
    assert copied(shop) == before


def test_picks_and_campaigns_that_name_no_product_are_reported(shop):
    campaign = "SELECT {}, 1, CAST(NULL AS date), CAST(NULL AS date)"
    said = place(shop, plain={"picks": "VALUES (1, 9001)", "campaigns": campaign.format(9002)})["detail"]
    assert "placements.plain.picks selects no item that is on offer" in said
    assert "placements.plain.campaigns has no item that is on offer" in said
    said = place(shop, plain={"picks": "VALUES (1, 9001), (1, 2)", "campaigns": campaign.format(3)})["detail"]
    assert "on offer" not in said


def test_an_arrival_that_only_stands_too_far_down_is_told_so(shop):
    shop.sql("INSERT INTO products SELECT id, 1, 'fresh', 5 FROM generate_series(201, 203) AS id")
    shop.sql("INSERT INTO stock SELECT generate_series(201, 203)")
    place(shop, plain={"list": "similar", "k": 2, "where": "item.brand = 'fresh' OR item.price = 100"})
    assert shown(shop, "'plain', NULL, '{1}'") == [100, 201]
    assert shop.sql("SELECT rank, rule FROM ease.why_not('plain', NULL, 203, '{1}', NULL, NULL, NULL)") == [(4, None)]


def test_a_rule_stays_until_the_one_that_replaces_it_has_passed(shop):
    def is_restricted():
        return set(shown(shop, "'plain', NULL")) == {100, 101}

    by_query = "SELECT id FROM products WHERE price IN (100, 101)"
    place(shop, plain={"eligible_items": by_query})
    assert "eligible_items was not applied" in refusal(shop, plain={"where": "item.prize IN (100, 101)"})
    assert is_restricted()
    place(shop, plain={"where": "item.price IN (100, 101)"})
    assert is_restricted()
    assert not warnings(shop)
    assert "Its removal waits" in refusal(shop, plain={"eligible_items": by_query.replace("price", "prize")})
    assert is_restricted()
    place(shop, plain={"k": 5})
    assert len(shown(shop, "'plain', NULL")) == 5
    assert not warnings(shop)


@pytest.mark.parametrize("fault", matrix(IMPORTS, cut=["zeros of another type", "cents"]))
def test_a_broken_import_of_prices_does_not_reach_readers(shop, fault):
    breaking, finding = IMPORTS[fault]
    before = passing(shop)
    shop.sql(f"{breaking}; UPDATE products SET brand = 'other' WHERE id = 7")
    for _ in range(2):
        assert f"price would become {finding}" in refusal(shop)
        assert passing(shop) == before
    assert copied(shop)[7] == {"brand": "other", "price": 7}

    shop.sql("UPDATE products SET price = id + 10")
    shop.ease("rules")
    assert copied(shop)[7]["price"] == 17
    assert not warnings(shop)

    shop.sql(breaking)
    # The first use of --force is for the placement alone.
    refusal(shop, plain=None, other={"k": 5})
    shop.ease("rules", "--force", status=2)
    assert "plain" not in served(shop)
    assert copied(shop)[7]["price"] == 17
    shop.ease("rules", "--force")
    shop.ease("rules")
    assert copied(shop)[7].get("price") == shop.value("SELECT price FROM products WHERE id = 7")


@pytest.mark.long
def test_a_copy_that_cannot_be_written_changes_nothing_and_holds_up_no_rule(shop):
    shop.sql("ALTER TABLE ease.item_attributes ADD CONSTRAINT small CHECK (length(attributes::text) < 99)")
    shop.sql("UPDATE products SET brand = repeat('x', 99), price = 0 WHERE id = 9")
    said = refusal(shop, cheap={"where": "item.price < 3"})
    shop.sql("ALTER TABLE ease.item_attributes DROP CONSTRAINT small")
    assert "catalog.attributes was not applied" in said
    assert passing(shop) == [1, 2]
    shop.ease("rules")
    assert passing(shop) == [1, 2, 9]


def test_an_item_that_the_catalogue_lists_before_it_is_in_stock_still_counts_as_an_arrival(shop):
    shop.sql("INSERT INTO products VALUES (600, 1, 'soon', 1); DELETE FROM stock WHERE id = 5")
    shop.ease("rules")
    shop.sql("INSERT INTO stock VALUES (600), (5)")
    shop.ease("rules")
    changes = dict(
        shop.sql("SELECT item_id, is_arrival FROM ease.stock_changes JOIN ease.numbered_items USING (number)")
    )
    assert changes[600]
    assert not changes[5]


@pytest.mark.long
@pytest.mark.parametrize(
    ("id_type", "spelled", "listed"),
    [
        ("citext", "'Sku %'' ' || @", "upper(id)"),
        ("uuid", "md5(@::text)::uuid", "id"),
        ("numeric", "@ + 0.5", "id * 1.0"),
    ],
)
def test_any_type_of_id_keeps_its_attributes_through_a_night(project, orders, id_type, spelled, listed):
    project.open_shop(orders)
    project.sql("CREATE EXTENSION citext")
    open_placements(project, id_type, spelled, cheap={"where": 'item."Net price" < 3'}).sql(f"""
        DROP TABLE products;
        CREATE TABLE products AS
        SELECT CAST({listed} AS {id_type}) AS id, 1 AS boost, place AS "Net price" FROM every_item;
        INSERT INTO products VALUES ({spelled.replace("@", "500")}, 1, 0)
    """)
    project.configure(catalog={"attributes": "Net price"})
    project.run()
    assert len(copied(project)) == 113
    project.sql('UPDATE products SET "Net price" = 1 WHERE "Net price" = 50')
    assert project.run(force=True)["status"] == "published"
    rows = copied(project)
    assert sorted(rows[item]["Net price"] for item in passing(project)) == [0, 1, 1, 2]


@pytest.mark.long
def test_a_long_text_that_a_condition_reads_is_copied(shop):
    shop.sql("UPDATE products SET brand = (SELECT string_agg(md5(n::text), '') FROM generate_series(1, 400) AS n)")
    shop.sql("UPDATE products SET brand = 'short' WHERE id > 2")
    place(shop, cheap={"where": "item.brand = page.brand"})
    assert shown(shop, "'cheap', NULL, ARRAY[1]") == [2]
