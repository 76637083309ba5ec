"""The tour makes one call for each page of a shop, and shows what it answers."""

from collections.abc import Collection
from contextlib import closing
from typing import Any

import psycopg
from psycopg.rows import dict_row

from ease_pipeline.core.settings import Settings
from ease_pipeline.jobs.today.reader import Reader
from ease_pipeline.onboarding.demo.traffic import CUSTOMER, NEWCOMER, VISITOR
from ease_pipeline.postgres.address import DATABASE_VARIABLE, Address
from ease_pipeline.postgres.connections import connect
from ease_pipeline.postgres.faults import database_errors
from ease_pipeline.postgres.queries import query

CAMPING = "ARRAY(SELECT id FROM shop.products WHERE department = 'Camping')"
# Each of these pages has several spots, which one call fills. It leads to their placements and to its own items.
WHOLE_PAGES = {
    "The tent's page": (("together", "cheaper", "product"), "{29}"),
    "A cart with a tent and a stove": (("cart", "new"), "{29, 33}"),
}
# Each of these pages leads to its placement and its call.
PLACEMENTS = {
    "The home page, with a campaign": ("home", f"ease.recommend_at('home', {CUSTOMER})"),
    "This week's mail": ("mail", f"ease.recommend_at('mail', {CUSTOMER})"),
    "Looked at, and not bought": ("viewed", f"ease.recommend_at('viewed', {CUSTOMER})"),
    "The home page of a visitor who has looked at camping gear": (
        "home",
        f"ease.recommend_page('{{home}}', NULL, visitor => '{VISITOR}')",
    ),
}
PAGES = {
    "After a look at the burr grinder": f"ease.recommend_now({CUSTOMER}, recent => '{{3}}')",
    "The camping department": f"ease.recommend_now({CUSTOMER}, among => {CAMPING})",
    'A search for "paper"': f"ease.rank_items({CUSTOMER}, ARRAY(SELECT id FROM shop.products WHERE name ~* 'paper'))",
    "Like the tent and the stove": "ease.recommend_for_items('{29, 33}')",
    "Buy again": f"ease.recommend_again({CUSTOMER})",
    "Bought with the tent": "ease.bought_together WHERE item_id = 29",
    "Like the new decaf beans": "ease.similar_items WHERE item_id = 125",
    "Whom to mail about the tent": "ease.audience(29)",
}
REMARKS = {"reminder": " (a reminder)", "pick": " (a pick)"}
NEWCOMERS_PAGE = f"ease.recommend_page('{{home}}', NULL, visitor => '{NEWCOMER}')"
NEWCOMERS_VIEW = f"INSERT INTO shop.page_views VALUES (NULL, '{NEWCOMER}', 99, now())"


def _label(row: dict[str, Any], names: dict[int, str]) -> str:
    """Name what a row of an answer recommends, which is a customer or a product."""
    if "user_id" in row:
        return f"customer {row['user_id']}"
    name = names[row.get("other_item_id") or row.get("similar_item_id") or row["item_id"]]
    return name + REMARKS.get(row.get("source", ""), "")


def _names(connection: psycopg.Connection[Any]) -> dict[int, str]:
    return dict(connection.execute("SELECT id, name FROM shop.products").fetchall())


def _stop(connection: psycopg.Connection[Any], page: str, call: str) -> dict[str, str]:
    names = _names(connection)
    cursor = connection.cursor(row_factory=dict_row)
    rows = cursor.execute(f"SELECT * FROM {call} ORDER BY rank LIMIT 3").fetchall()
    labels = [_label(row, names) for row in rows]
    return {"page": page, "sql": f"SELECT * FROM {call}", "answer": "; ".join(labels)}


def _whole_page(connection: psycopg.Connection[Any], page: str, spots: list[str], items: str) -> dict[str, str]:
    """Give a stop whose answer has a line for each spot."""
    names = _names(connection)
    sql = f"SELECT * FROM ease.recommend_page('{{{', '.join(spots)}}}', {CUSTOMER}, items => '{items}')"
    rows = connection.cursor(row_factory=dict_row).execute(f"{sql} ORDER BY rank").fetchall()
    lines = []
    for spot in spots:
        labels = [_label(row, names) for row in rows if row["placement"] == spot]
        lines.append(f"\n    {spot}: {'; '.join(labels) or 'nothing'}")
    return {"page": page, "sql": sql, "answer": "".join(lines)}


def show_a_view(url: str, settings: Settings) -> list[dict[str, str]]:
    """Give a visitor's list, a view, and their next list, as stops of a tour. Today's events are read on the way.

    Args:
        url: The demo's database.
        settings: Without the placement `home` and the kind `view`, there is nothing to show.
    """
    if "home" not in settings.placements or "view" not in settings.events:
        return []
    address = Address.parse(url, DATABASE_VARIABLE)
    with database_errors(address), closing(connect(address, autocommit=True)) as connection, Reader(settings) as reader:
        connection.execute(query("add_demo_views_of_today"))
        reader.read(thorough=True)
        before = _stop(connection, "A new visitor's home page", NEWCOMERS_PAGE)
        connection.execute(NEWCOMERS_VIEW)
        reader.read(thorough=True)
        after = _stop(connection, "Their next home page, with no run between", NEWCOMERS_PAGE)
    view = {
        "page": "They view a product, and `ease events` reads that",
        "sql": NEWCOMERS_VIEW,
        "answer": "Acoustic guitar",
    }
    return [before, view, after]


def take_tour(url: str, placements: Collection[str]) -> list[dict[str, str]]:
    """Give the page, the SQL and the first few answers of each call.

    Args:
        url: The demo's database.
        placements: The names of the placements that its settings have. A spot that needs another is left out.
    """
    address = Address.parse(url, DATABASE_VARIABLE)
    calls = {page: call for page, (name, call) in PLACEMENTS.items() if name in placements} | PAGES
    with database_errors(address), closing(connect(address)) as connection:
        stops = []
        for page, (wanted, items) in WHOLE_PAGES.items():
            if spots := [name for name in wanted if name in placements]:
                stops.append(_whole_page(connection, page, spots, items))
        return stops + [_stop(connection, page, call) for page, call in calls.items()]
