"""What `ease init --yes` writes must mean the right thing. Each schema stands for a kind of misreading."""

import io
import re
from pathlib import Path

import pytest

from tests.support.project import matrix

CASES = Path(__file__).parent / "cases"


def started(project, name, *flags):
    project.sql((CASES / f"{name}.sql").read_text())
    project.ease("init", "--yes", *flags)
    return project


def published(project, name, *flags):
    result = started(project, name, *flags).run()
    assert result["status"] == "published", result["detail"]
    return result


def listed(project, condition="true", joins=""):
    return project.value(f"SELECT count(*) FROM ease.recommendations r {joins} WHERE {condition}")


def names(project):
    return project.frame(project.settings.catalog.query)["name"]


def test_a_join_follows_the_whole_key_and_keeps_to_one_shop(project):
    result = published(project, "tenants", "--shop", 1)
    assert result["rows_read"] == project.value("SELECT count(*) FROM order_items WHERE tenant_id = 1")
    assert project.value("SELECT max(item_id) FROM ease.recommendations") <= 40
    assert names(project).str.startswith("Tea ").all()


@pytest.mark.parametrize("flags", matrix(["--yes", "--shop=3"], cut=["--shop=3"]))
def test_no_customer_gets_another_shops_product(project, flags):
    published(project, "tenants_global_ids", flags)
    assert listed(project) > 0
    assert listed(project, "user_id / 1000 <> item_id / 1000") == 0


def test_the_recipe_for_several_shops(project):
    project.sql((CASES / "tenants_global_ids.sql").read_text())
    for shop in (2, 3):
        path = project.folder / f"{shop}.toml"
        project.ease("init", "--yes", "--shop", shop, "--config", path)
        path.write_text(path.read_text().replace('schema = "ease"', f'schema = "ease_{shop}"'))
        project.ease("run", "--config", path)
    for shop in (2, 3):
        assert project.column(f"SELECT DISTINCT item_id / 1000 FROM ease_{shop}.recommendations") == [shop]


def test_on_a_terminal_an_unclear_state_is_asked_about(database, monkeypatch):
    database.sql((CASES / "sylius_like.sql").read_text())
    answers = io.StringIO("1\nnew\n\n")
    monkeypatch.setattr("sys.stdin", answers)
    monkeypatch.setattr(answers, "isatty", lambda: True)
    assert "Which of fulfilled, new in state should not count?" in database.ease("init").stdout
    assert "'new'" in database.settings.source.where


def test_a_shop_that_is_not_there_is_refused(database):
    database.sql((CASES / "tenants.sql").read_text())
    assert "There is no shop '9'" in database.ease("init", "--yes", "--shop", 9, status=2).stderr
    assert not database.config.exists()


def test_the_shortest_way_to_the_item_drops_no_line(project):
    result = published(project, "oscar_like")
    assert result["rows_read"] == 3600
    assert result["items"] == 120


def test_carts_are_no_purchases_and_dead_products_are_not_offered(project):
    result = published(project, "vendure_like")
    placed = """SELECT count(*) FROM order_line JOIN "order" o ON o.id = "orderId"
                WHERE state NOT IN ('AddingItems', 'Cancelled')"""
    dead = listed(project, 'p."deletedAt" IS NOT NULL OR NOT enabled', "JOIN product p ON p.id = r.item_id")
    assert result["rows_read"] == project.value(placed)
    assert dead == 0
    found = names(project)
    assert len(found) == 120
    assert found.str.startswith("en product").all()


def test_what_is_only_disliked_is_in_no_list(project):
    published(project, "dislike_events")
    assert listed(project) > 0
    assert listed(project, "item_id::int <= 5") == 0
    assert project.value("SELECT min(item_id::int) FROM ease.popular_items") > 5


def test_watched_and_not_rated_counts(project):
    published(project, "unrated")
    own_kind = listed(project, "user_id <= 80 AND rank = 1 AND (item_id - 1) / 20 = mod(user_id, 6)")
    assert own_kind > 70


def test_an_item_in_json(project):
    assert published(project, "json_events")["items"] <= 120
    assert "->>" in project.settings.source.query


def test_users_may_be_items(project):
    published(project, "follows_like", "--table", "follows", "--user", "account_id", "--item", "target_account_id")
    assert listed(project) > 0
    assert listed(project, "user_id = item_id") == 0


def test_a_family_is_proposed(database):
    assert started(database, "sequels").settings.catalog.family == "collection_id"


@pytest.mark.parametrize("is_written_by_hand", matrix([False, True], cut=[False]))
def test_what_was_sold_is_not_offered(project, is_written_by_hand):
    started(project, "one_of_a_kind")
    if is_written_by_hand:
        project.config.write_bytes((CASES / "one_of_a_kind.toml").read_bytes())
    project.run()
    assert listed(project, "rank <= 10 AND mod(item_id, 6) <> mod(user_id - 1, 6)") == 0
    assert listed(project, "rank = 10") == 300
    assert listed(project, "item_id <= 900") == 0


def test_an_item_in_an_array(project):
    project.sql("""CREATE TABLE products AS SELECT n AS id, 'Product ' || n AS name FROM generate_series(1, 60) n;
        ALTER TABLE products ADD PRIMARY KEY (id);
        CREATE TABLE orders AS SELECT n AS id, 1 + mod(n, 200) AS customer_id,
          date_trunc('day', now()) - n * interval '1 hour' AS created_at,
          ARRAY[1 + mod(n, 59), 1 + mod(n * 7, 60)] AS product_ids FROM generate_series(1, 900) n; ANALYZE""")
    project.ease("init", "--yes")
    assert project.value(f"SELECT count(*) FROM ({project.settings.source.query}) lines") == 1800


APPLICATIONS = [
    (
        "sylius_like",
        "customer_id",
        "product_id",
        "count(*) FROM sylius_order_item JOIN sylius_order o ON o.id = order_id WHERE state ~ 'new|fulfilled'",
    ),
    ("koha_like", "borrowernumber", "biblionumber", "count(*) FROM old_issues"),
    (
        "opencart_like",
        "customer_id",
        "product_id",
        "count(*) FROM oc_order_product JOIN oc_order USING (order_id) WHERE order_status_id <> 7",
    ),
    ("lemmy_like", "person_id", "post_id", "count(*) FROM post_like"),
    ("medusa_like", "customer_id", "product_id", "count(*) FROM line_item WHERE order_id !~ '7$'"),
]


@pytest.mark.parametrize(("name", "user", "item", "rows"), APPLICATIONS)
def test_the_person_and_the_product_are_found(database, name, user, item, rows):
    database.sql((CASES / f"{name}.sql").read_text())
    found = database.json("init", "--yes")["candidates"][0]
    assert found["source"]["user"] == user
    assert found["source"]["item"] == item
    assert found["counts"]["rows"] == database.value(f"SELECT {rows}")


SCHEMAS = sorted(path.stem for path in CASES.glob("*.sql"))


@pytest.mark.parametrize("name", matrix(SCHEMAS, cut=["sylius_like"]))
def test_what_a_comment_suggests_works(project, name):
    started(project, name)
    project.config.write_text(re.sub(r"(?m)^# (?=\w+ = )", "", project.config.read_text()))
    assert project.run()["status"] == "published"
