"""The tour makes one call for each page of a shop, and shows what it answers."""

from collections.abc import Collection
from contextlib import closing
from typing import Any

from psycopg.rows import dict_row

from ease_pipeline.onboarding.demo.traffic import CUSTOMER, VISITOR
from ease_pipeline.postgres.address import DATABASE_VARIABLE, Address
from ease_pipeline.postgres.connections import connect
from ease_pipeline.postgres.faults import database_errors

CAMPING = "ARRAY(SELECT id FROM shop.products WHERE department = 'Camping')"
# Each of these pages leads to its placement and its call.
PLACEMENTS = {
    "The home page, with a campaign": ("home", f"ease.recommend_at('home', {CUSTOMER})"),
    "The tent's page": ("product", f"ease.recommend_at('product', {CUSTOMER}, items => '{{29}}')"),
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
    "A basket with a tent and a stove": "ease.recommend_for_items('{29, 33}')",
    "Buy again": f"ease.recommend_again({CUSTOMER})",
    "Bought with the tent": "ease.bought_together WHERE item_id = 29",
    "Like the new decaf beans": "ease.similar_items WHERE item_id = 125",
    "Whom to mail about the tent": "ease.audience(29)",
}


def _label(row: dict[str, Any], names: dict[int, str]) -> str:
    """Name what a row of an answer recommends, which is a customer or a product."""
    if "user_id" in row:
        return f"customer {row['user_id']}"
    name = names[row.get("other_item_id") or row.get("similar_item_id") or row["item_id"]]
    return f"{name} (a reminder)" if row.get("source") == "reminder" else name


def take_tour(url: str, placements: Collection[str]) -> list[dict[str, str]]:
    """Give the page, the SQL and the first few answers of each call.

    Args:
        url: The demo's database.
        placements: The names of the placements that its settings have. A page that needs another is left out.
    """
    address = Address.parse(url, DATABASE_VARIABLE)
    calls = {page: call for page, (name, call) in PLACEMENTS.items() if name in placements} | PAGES
    stops = []
    with database_errors(address), closing(connect(address)) as connection:
        names = dict(connection.execute("SELECT id, name FROM shop.products").fetchall())
        for page, call in calls.items():
            cursor = connection.cursor(row_factory=dict_row)
            rows = cursor.execute(f"SELECT * FROM {call} ORDER BY rank LIMIT 3").fetchall()
            labels = [_label(row, names) for row in rows]
            stops.append({"page": page, "sql": f"SELECT * FROM {call}", "answer": "; ".join(labels)})
    return stops
