"""`ease init` takes the goal as the source, and finds the signs of interest and the visitors beside it."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.support.project import matrix
from tests.support.real_data import path_of

CASES = Path(__file__).parent / "cases"
# Each of 300 users takes one item from their own twenty for each of the kinds that are filled in.
ONE_TABLE = """
    CREATE TABLE events AS
    SELECT u AS user_id, 1 + mod(u, 6) * 20 + mod(u / 6 + place * 3, 20) AS item_id, event,
           CASE event WHEN 'purchase' THEN sign(mod(u, 30)) WHEN 'view' THEN nullif(mod(u, 2), 1) END AS quantity,
           date_trunc('day', now()) - mod(u * 7 + place, 25) * interval '1 day' - u * interval '1 minute' AS created_at
    FROM generate_series(1, 300) AS u, unnest(ARRAY[{}]) WITH ORDINALITY AS kinds (event, place);
    ANALYZE"""


def started(project, name):
    project.sql((CASES / f"{name}.sql").read_text())
    return project.ease("init", "--yes").stdout


def started_on_kinds(project, kinds):
    project.sql(ONE_TABLE.format(", ".join(f"'{kind}'" for kind in kinds)))
    project.ease("init", "--yes")
    return project.settings.source


def rows_of(project, section):
    origin = section.table or f"({section.query}) AS found"
    return project.frame(f"SELECT * FROM {origin} WHERE {section.where or 'true'}")


def test_a_table_for_each_thing(project):
    printed = started(project, "carts_and_wishes")
    source = project.settings.source
    events = project.settings.events
    assert "FROM order_items" in source.query
    assert source.visitor == "cookie_id"
    assert {name: (kind.user, kind.visitor, kind.keep) for name, kind in events.items()} == {
        "view": (None, "cookie", "30d"),
        "cart": ("customer_id", "session_token", "30d"),
        "wishlist": ("customer_id", None, "365d"),
    }
    assert rows_of(project, events["cart"]).customer_id.count() == 400
    assert "cart_items has 1,600 additions to carts" in printed
    assert "post_views may hold views, but is left out" in printed
    assert project.run()["status"] == "published"
    assert project.value("SELECT count(DISTINCT visitor) FROM ease.visitor_events") > 3000


def test_a_tracker_beside_the_orders_gives_a_section_for_each_sign(project):
    printed = started(project, "tracker_beside_orders")
    source = project.settings.source
    events = project.settings.events
    assert source.table == "purchases"
    assert source.visitor is None
    kinds = {name: set(rows_of(project, kind).action) for name, kind in events.items()}
    assert kinds == {"view": {"view_item", "Product Viewed"}, "cart": {"add_to_cart"}}
    assert events["view"].user == "user_id"
    assert events["view"].visitor == "visitor_id"
    assert "favourites may hold entries of wish lists, but is left out, since it has no time" in printed
    assert project.run()["status"] == "published"
    assert project.value("SELECT count(*) FROM ease.interest_lists") > 200


@pytest.mark.parametrize("has_signs", [True, False])
def test_customers_who_order_once_lack_lists_only_without_signs(database, has_signs):
    database.sql((CASES / "tracker_beside_orders.sql").read_text())
    database.sql("""CREATE SEQUENCE customers; UPDATE purchases SET user_id = nextval('customers');
                    ALTER TABLE purchases DROP guest_token; DROP TABLE favourites; ANALYZE""")
    if not has_signs:
        database.sql("DROP TABLE user_events")
    printed = " ".join(database.ease("init", "--yes", "--table", "purchases").stdout.split())
    assert "Hardly any user_id comes back" in printed
    assert ("few will see a list of their own" in printed) != has_signs


def test_the_goal_may_have_its_items_in_text_that_holds_json(database):
    started(database, "table_per_event")
    source = database.settings.source
    events = database.settings.events
    assert "FROM web.order_completed" in source.query
    assert len(rows_of(database, source)) == 600
    tables = {name: kind.table for name, kind in events.items()}
    assert tables == {"view": "web.product_viewed", "cart": "web.product_added"}
    assert {section.visitor for section in (source, *events.values())} == {"anonymous_id"}


def test_a_table_of_views_that_cannot_tell_the_shops_apart_is_left_out(database):
    database.sql((CASES / "tenants.sql").read_text())
    database.sql("""CREATE TABLE product_views AS
                    SELECT customer_id, product_id, now() AS viewed_at, i.tenant_id
                    FROM order_items i JOIN orders o ON (o.tenant_id, o.id) = (i.tenant_id, order_id); ANALYZE""")
    database.ease("init", "--yes", "--shop", 1)
    assert set(rows_of(database, database.settings.events["view"]).tenant_id) == {1}
    database.sql("ALTER TABLE product_views DROP tenant_id")
    assert "to tell the shops apart" in database.ease("init", "--yes", "--shop", 1, "--force").stdout
    assert not database.settings.events


@pytest.mark.parametrize(
    ("kinds", "goal"),
    [
        (["view_item", "view_item", "add_to_cart", "begin_checkout", "purchase"], ["purchase"]),
        (["pv", "pv", "fav", "cart"], ["cart", "fav"]),
        (["played", "played", "wishlist"], ["played"]),
        (["view", "view", "review", "like"], ["like", "review"]),
        (["view", "view", "click"], []),
    ],
)
def test_the_goal_is_the_kind_that_is_nearest_to_a_purchase(database, kinds, goal):
    source = started_on_kinds(database, kinds)
    assert sorted(source.goal) == goal
    assert not source.weights


def test_a_short_table_is_matched_with_the_sample_of_a_long_source(database):
    database.sql("""
        CREATE TABLE orders AS
        SELECT n / 2 AS customer_id, mod(n * 7, 500) AS product_id, now() - n * interval '1 minute' AS created_at
        FROM generate_series(1, 400000) AS n;
        CREATE TABLE wishes AS
        SELECT n * 97 AS user_id, mod(n, 500) AS item_id, now() AS created_at FROM generate_series(1, 2000) AS n;
        ANALYZE""")
    database.ease("init", "--yes")
    assert database.settings.events["wishlist"].user == "user_id"


def test_the_lines_of_orders_are_all_the_goal_whatever_their_words(database):
    database.sql(ONE_TABLE.format("'view', 'cart', 'wishlist'"))
    database.sql("""CREATE TABLE order_details AS SELECT user_id, item_id, event AS origin, created_at FROM events;
                    ALTER TABLE events DROP event; ALTER TABLE events RENAME TO page_views; ANALYZE""")
    database.ease("init", "--yes")
    assert database.settings.source.table == "order_details"
    assert not database.settings.source.goal
    assert database.settings.events["view"].table == "page_views"


def test_only_signs_of_interest_are_remembered(project):
    kinds = ["purchase", "purchase", "view", "wishlist", "remove_from_cart", "return"]
    source = started_on_kinds(project, kinds)
    assert "quantity > 0" in source.positive
    assert project.settings.events["wishlist"].keep == "365d"
    project.config.write_text(project.config.read_text() + '[placements.viewed]\nlist = "viewed"\n')
    assert project.run()["status"] == "published"

    def kinds_in(call):
        listed = f"SELECT DISTINCT event FROM events AS e, ease.{call} AS r WHERE r.item_id = e.item_id"
        return set(project.column(f"{listed} AND e.user_id < 30"))

    assert kinds_in("recommend_at('viewed', e.user_id)") == {"view", "wishlist"}
    assert kinds_in("recommend_again(e.user_id)") == {"purchase"}
    assert "return" not in kinds_in("recommend(e.user_id, 100)")


def test_an_export_of_analytics(database):
    lines = []
    for number in range(600):
        browser = number % 200
        line = {
            "event_date": "20261230",
            "event_timestamp": str(1798600000000000 + number * 10**7),
            "event_name": ("view_item_list", "view_item", "purchase")[number % 3],
            "user_pseudo_id": f"{browser}.17600",
            "items": [{"item_id": f"SKU{number % 37}", "item_name": f"Thing {number % 37}"}],
        }
        lines.append(line | {"user_id": f"c{browser}"} if browser < 60 else line)
    (database.folder / "export.jsonl").write_text("\n".join(map(json.dumps, lines)))
    database.ease("load", "export.jsonl", "--table", "export")
    database.ease("init", "--yes")
    source = database.settings.source
    assert source.user == "user_id"
    assert source.visitor == "user_pseudo_id"
    assert source.time == "event_timestamp"
    assert source.goal == ["purchase"]
    rows = rows_of(database, source)
    assert set(rows.event_name) == {"view_item", "purchase"}
    assert rows[source.item].str.fullmatch(r"SKU\d+").all()


def test_from_the_merchandise_stores_files_to_lists_that_foresee_purchases(project):
    """It learns from the first nine tenths of the events, and is judged on first purchases in the last."""
    events = pd.read_parquet(path_of("merchandise-store/events.parquet")).sort_values("time", kind="stable")
    cut = int(0.9 * len(events))
    past = events[:cut]
    past.to_parquet(project.folder / "events.parquet", index=False)
    project.ease("load", "events.parquet", "--table", "events")
    project.ease("load", path_of("merchandise-store/items.parquet"), "--table", "items")
    project.ease("init", "--yes")
    source = project.settings.source
    assert source.goal == ["purchase"]
    assert not any([source.where, source.positive, source.value, source.weights])
    assert project.settings.catalog.table == "items"
    assert project.run()["status"] == "published"

    purchases = events[events.event == "purchase"].drop_duplicates(["user_id", "item_id"])
    later = purchases.drop(past.index, errors="ignore")
    later = later[later.user_id.isin(past.user_id) & later.item_id.isin(past.item_id)]
    scores = []
    for user, wanted in later.groupby("user_id").item_id.agg(set).items():
        listed = project.column("SELECT item_id FROM ease.recommend(%s) ORDER BY rank", user)
        gains = 1 / np.log2(np.arange(10) + 2)
        scores.append(gains[np.isin(listed, list(wanted))].sum() / gains[: len(wanted)].sum())
    assert np.mean(scores) > 0.29  # Purchases alone give 0.165.


REAL = [
    ("taobao-carts", ["purchase"]),
    ("deskdrop", ["LIKE", "COMMENT CREATED", "FOLLOW"]),
    ("ifdb", ["played"]),
]


@pytest.mark.parametrize(("name", "goal"), matrix(REAL, cut=[]))
def test_the_goal_of_other_real_sets(database, name, goal):
    database.ease("load", path_of(f"{name}/events.parquet"), "--table", "events")
    database.ease("init", "--yes")
    assert sorted(database.settings.source.goal) == sorted(goal)
