"""[catalog], and the items that have words and no rows."""

import numpy as np
import pytest

from ease_pipeline.data.catalog import Catalog, word_neighbors, word_vectors, words_in
from ease_pipeline.data.ids import Ids
from ease_pipeline.jobs.commands.lookups import Request, explain
from tests.support.project import ADJUSTED, SHOP, matrix
from tests.support.real_data import catalog_of
from tests.support.shops import grocery

ROWS, TITLES = grocery(users=300, visits=4)
# One for each aisle, whose first item has the number 20 times its place here.
NEW = dict(
    enumerate(["Coffee, BEANS!", "Garden-hose", "新鲜咖啡豆", "ลูกฟุตบอล", "नई किताब कहानी", "Стальной ЧАЙНИК"], 1000)
)


@pytest.fixture
def grocer(project):
    project.create("orders", "customer_id int, product_id int, created_at timestamp, basket text", ROWS)
    project.create("products", "id text, title text", [*TITLES, *NEW.items()])
    catalog = {"table": "products", "item": "id", "name": "title", "text": "title"}
    project.configure(source=SHOP, catalog=catalog, model=ADJUSTED | {"regularization": 50})
    return project


def test_a_new_item_finds_its_kind_in_any_language_and_crowds_nothing_out(grocer):
    assert grocer.run()["items"] == len(TITLES)
    lists = grocer.lists()
    for aisle, item in enumerate(NEW):
        similar = grocer.column("SELECT similar_item_id FROM ease.similar_items WHERE item_id = %s AND rank <= 5", item)
        basket = grocer.column("SELECT item_id FROM ease.recommend_for_items(%s, 5)", [item])
        assert {other // 20 for other in similar} == {aisle}
        assert set(basket) == set(similar)
        best_placed = lists[lists.item_id == item].nsmallest(10, "rank")
        assert (best_placed.user_id % 6 == aisle).sum() >= 8
    top = lists[lists["rank"] <= 10]
    assert 0 < (top.item_id >= 1000).mean() <= 0.02
    assert set(top[top.item_id >= 1000].eval("because_item_id // 20 - item_id")) == {-1000}
    for row in lists[lists.item_id >= 1000][:4].itertuples():
        explained = explain(grocer.settings, Request(str(row.user_id)), str(row.item_id))
        assert explained["score"] == pytest.approx(row.score, rel=1e-5)
    assert "it is new, and has the words of" in grocer.ease("explain", row.user_id, row.item_id).stdout

    rules = {
        "eligible_items": "SELECT id FROM products WHERE id <> '1000'",
        "exclude": "SELECT customer_id, 1001 FROM orders",
    }
    grocer.configure(publish=rules)
    assert grocer.flow("refresh")["status"] == "published"
    assert set(grocer.lists().item_id) & set(NEW) == {1002, 1003, 1004, 1005}


def test_an_edit_of_the_catalogue_alone_is_new_input(grocer):
    grocer.run()
    grocer.sql("INSERT INTO products VALUES (NULL, 'nothing'), ('1', NULL), ('1000', 'coffee')")
    again = grocer.ease("run")
    assert "repeats 2 ids" in again.stderr
    assert "Nothing changed" in again.stdout
    grocer.sql("INSERT INTO products VALUES ('2000', 'garden hose')")
    assert grocer.run()["status"] == "published"
    assert 2000 in set(grocer.lists().item_id)


@pytest.mark.parametrize("solver", matrix(["auto", "exact"], cut=["exact"]))
def test_words_leave_r_on_the_night_when_they_outgrow_an_exact_fit(project, solver, monkeypatch):
    monkeypatch.setattr("ease_pipeline.models.ease.planner.cores", lambda: 2)
    users = np.arange(300).repeat(12)
    items = users % 100 * 30 + np.random.default_rng(0).integers(30, size=len(users))
    project.create("orders", "customer_id int, product_id int", list(zip(users.tolist(), items.tolist(), strict=True)))
    project.create("products", "id int, title text", [(item, f"topic{item // 30}") for item in range(3000)])
    project.configure(
        source=SHOP | {"time": None},
        catalog={"table": "products", "item": "id", "text": "title"},
        model={"solver": solver, "memory_limit": "12MB", "plain": None, "regularization": None},
        gate={"min_users": 1000},  # The lists change wholesale with their words.
    )
    first = project.run()
    assert first["training"]["solver"] == "dual"
    assert first["choices"]["words"] > 0
    project.sql("UPDATE products SET title = concat(title, ' a', id / 2, ' b', (id + 1) / 2, ' c', id / 3)")
    second = project.run()
    assert second["status"] == "published"
    assert second["training"]["solver"] == "dual"
    assert second["choices"]["words"] == 0


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"text": ["titel"]}, "Did you mean title?"),
        ({"item": "title"}, "Correct [catalog]"),
        ({"table": "product"}, "Correct catalog.table"),
        ({"table": None, "query": "SELECT -1 AS id, 'mug' AS title"}, "none of them is in the source"),
        ({"item": None}, "set item"),
    ],
)
def test_a_catalogue_that_cannot_be_used_names_the_cause(grocer, keys, message):
    grocer.configure(catalog=keys)
    assert message in grocer.ease("run", status=1 if "query" in keys else 2).stderr


def test_amazon_beautys_new_items_find_their_category():
    items = catalog_of("amazon-beauty").fillna("").sort_values("item_id", ignore_index=True)
    vectors = word_vectors(Catalog.of(Ids.of("text", items.item_id.tolist()), items.title.tolist()).words)
    is_hidden = np.arange(len(items)) % 20 == 0
    categories = items.category.to_numpy()
    nearest = np.argsort(-word_neighbors(vectors[is_hidden], vectors[~is_hidden]).toarray(), axis=1)[:, :5]
    share = (categories[~is_hidden][nearest] == categories[is_hidden, None]).mean()
    print(f"{share:.1%} share the category")
    assert share >= 0.4


def test_a_long_text_gives_about_as_many_words_in_any_script():
    chinese = "".join(map(chr, range(0x4E00, 0x4E00 + 2000)))
    assert set(words_in(chinese)) == {*chinese[:500], *(chinese[at : at + 2] for at in range(499))}
    assert len(words_in("a " * 2000)) == len(words_in("é " * 2000)) == 1000
    assert len(words_in(f"é {chinese[:100]} " * 20)) <= 1000


def test_agreeing_on_a_category_outranks_one_rare_word():
    films = [("Frozen", "cartoon"), ("Frozen River", "drama"), ("Tangled Up", "cartoon")]
    films += [(f"Title{n} film", ("cartoon", "drama")[n % 2]) for n in range(200)]
    catalog = Catalog.of(Ids.of("bigint", list(range(len(films)))), *map(list, zip(*films, strict=True)))
    vectors = word_vectors(catalog.words)
    river, tangled = (vectors[[0]] @ vectors[[1, 2]].T).toarray()[0]
    assert tangled > river > 0
