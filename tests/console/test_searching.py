"""Names and pictures in the user's catalogue, and the search through them."""

from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ease_pipeline.console.pasted import readings_of
from ease_pipeline.postgres.address import Addresses
from ease_pipeline.postgres.queries import literal
from ease_pipeline.publishing.name_patterns import condition_for, words_of
from ease_pipeline.publishing.names import NameSource, Naming
from tests.support.project import SHOP, new_project

# Each name is found by each of its texts, and no other name is.
TYPED = {
    "Ölkanne": ["olkanne", "oelkanne", "ölkanne", "ÖLKANNE", "O\u0308lkanne"],
    "Café crème": ["cafe", "CAFÉ", "creme cafe", " cafe\u00a0creme\u200b"],
    "Men\u2019s socks": ["men's", "mens socks", "MEN\u2019S", "men`s"],
    "Kid's boots": ["kid\u2019s", "kids"],
    "Cre\u0302pe pan": ["crepe", "crêpe"],
    "Fußball": ["fussball", "FUSSBALL", "fußball"],
    "Strasse": ["straße"],
    "Mueller grater": ["müller"],
    "Smørrebrød Łódź": ["smorrebrod lodz"],
    "İstanbul \u0131ş\u0131k": ["istanbul isik", "İSTANBUL"],
    "Bánh tráng Việt": ["banh viet"],
    "ΚΑΦΈΣ": ["καφες", "καφές"],
    "Ёлка": ["елка", "ёлка"],
    "Wi\u2011Fi plug 2×4": ["wi-fi", "2x4"],
    "Plain tee 100% (a_b) [x].*\\": ["100%", "(a_b)", "[x].*\\"],
    "急須 🍵": ["急須", "🍵"],
}


def naming_of(shop, **catalog):
    shop.configure(source=SHOP, catalog={"table": "products", "item": "id", "name": "name"} | catalog)
    source = NameSource(Addresses.from_environment(shop.settings.home).source, shop.settings)
    return Naming(source, SimpleNamespace(item_type="bigint", comparisons={}))


@pytest.fixture(scope="module")
def catalogue(server, tmp_path_factory):
    with new_project(server, tmp_path_factory.mktemp("catalogue")) as shop:
        shop.create("products", "id integer, name text", enumerate(TYPED))
        yield shop


def test_a_name_is_found_however_it_is_typed(catalogue):
    naming = naming_of(catalogue)
    for item, texts in enumerate(TYPED.values()):
        for text in texts:
            assert naming.search(text) == [str(item)], text
    for text in ("kanno", "c.fe", "1%0", "'", "ö" * 5000):
        assert naming.search(text) == [], text
    assert catalogue.column("SELECT extname FROM pg_extension") == ["plpgsql"]


@given(name=st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1, max_size=12))
def test_any_name_is_found_by_its_own_words(catalogue, name):
    if words := words_of(name):
        condition = condition_for('name COLLATE "C"', words, "UTF8")
        assert catalogue.value(f"SELECT {condition} FROM (SELECT {literal(name)}) AS given (name)"), words


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_the_databases_encoding_does_not_matter(server, tmp_path, encoding):
    with new_project(server, tmp_path, f"ENCODING '{encoding}' LOCALE 'C' TEMPLATE template0") as shop:
        shop.sql("CREATE TABLE products (id integer, name text)")
        shop.sql("INSERT INTO products VALUES (1, 'Ölkanne'), (2, 'Men''s café')", client_encoding="UTF8")
        naming = naming_of(shop)
        found = [naming.search(text) for text in ("olkanne", "ölk", "men\u2019s CAFE", "急須")]
    assert found == [["1"], ["1"], ["2"], []]


@pytest.mark.parametrize("picture", ["missing", "broken"])
def test_a_fault_in_the_pictures_leaves_the_names_and_the_search(database, picture):
    database.create("kept", "id integer, name text", [(1, "Ölkanne")])
    database.sql("CREATE VIEW products AS SELECT *, 'https://' || 1 / (id - 1) AS broken FROM kept")
    naming = naming_of(database, image=picture)
    labels = naming.labels(["1"])
    assert labels["1"].title == "Ölkanne"
    [trouble] = labels.troubles
    assert "without pictures" in trouble
    assert "catalog.image" in trouble
    assert naming.search("olkanne") == ["1"]


def test_a_fault_in_the_names_leaves_the_pictures_and_blames_no_item(database):
    database.create("products", "id integer, picture text", [(1, "https://shop.example/1.png")])
    label = naming_of(database, image="picture").labels(["1"])["1"]
    assert (label.title, label.image) == ("Item 1", "https://shop.example/1.png")


def test_a_pasted_text_is_tried_as_it_stands_before_it_is_tidied():
    assert readings_of("\ufeffA\u00a01 \n") == ["\ufeffA\u00a01 \n", "A 1  ", "A\u00a01", "A 1"]
    assert readings_of("A1") == ["A1"]
