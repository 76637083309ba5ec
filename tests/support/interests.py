"""The demo's shop with its views, carts and visitors, and short ways to call recommend_page."""

from datetime import timedelta

from ease_pipeline.onboarding.demo import shop as generated
from ease_pipeline.onboarding.demo.traffic import views_and_carts
from ease_pipeline.postgres.queries import query
from tests.support.clock import MIDNIGHT
from tests.support.project import ADJUSTED

PEOPLE = {"user": "customer_id", "visitor": "cookie", "item": "product_id"}
# The weights are fixed, so that tuning finds neither kind worthless.
KINDS = {
    "view": PEOPLE | {"table": "shop.page_views", "time": "viewed_at", "weight": 3},
    "cart": PEOPLE | {"table": "shop.cart_adds", "time": "added_at", "weight": 6},
}
STATEMENTS = {
    "view": "INSERT INTO shop.page_views VALUES (%s, %s, %s, %s)",
    "cart": "INSERT INTO shop.cart_adds VALUES (%s, %s, %s, %s)",
    "order": """INSERT INTO shop.orders (order_id, customer_id, cookie, product_id, created_at)
                VALUES (0, %s, %s, %s, %s)""",
}


def open_with_visitors(shop, *, has_events=True, **placements):
    """Creates the tables, with shop.bans beside them, and configures each further keyword as a placement."""
    orders = generated.orders(MIDNIGHT, customers=400)
    shop.sql(query("create_demo_shop"))
    shop.sql("""ALTER TABLE shop.orders ALTER customer_id DROP NOT NULL;
                CREATE TABLE shop.bans (who integer, what integer);
                TRUNCATE shop.campaigns""")
    shop.insert("shop.products", generated.products())
    shop.insert("shop.orders", orders)
    for table, rows in views_and_carts(orders, MIDNIGHT).items():
        shop.insert(f"shop.{table}", rows)
    shop.configure(
        source=PEOPLE | {"table": "shop.orders", "time": "created_at"},
        model=ADJUSTED | {"regularization": 50},
        publish={"k": 20, "exclude": "TABLE shop.bans", "min_shared_users": 1},
        placements=placements,
    )
    if has_events:
        shop.configure(events=KINDS)
    return shop


def add(shop, kind, items, *, user=None, visitor=None, hours_ago=5):
    """Adds a view, a cart or an order for each item. The first is the newest, and each next is a minute older."""
    with shop.connect() as connection:
        for place, item in enumerate(items):
            time = MIDNIGHT - timedelta(hours=hours_ago, minutes=place)
            connection.execute(STATEMENTS[kind], [user, visitor, item, time])


def listed(shop, placement, *, user=None, visitor=None, columns="item_id", **arguments):
    """The entries that recommend_page gives for one placement.

    Args:
        columns: What to select. One column gives a list of values, and several give a list of tuples.
        arguments: Further arrays of items, by the names of the function's arguments.
    """
    further = "".join(f", {name} => %s::bigint[]" for name in arguments)
    statement = f"SELECT {columns} FROM ease.recommend_page(ARRAY[%s], %s::bigint, %s{further}) ORDER BY rank"
    rows = shop.sql(statement, placement, user, visitor, *arguments.values())
    return rows if "," in columns else [value for (value,) in rows]


def rule_for(shop, placement, item, *, user=None, visitor=None, among=None):
    statement = "SELECT rule FROM ease.why_not(%s, %s::bigint, %s::bigint, '{}', %s::bigint[], NULL, NULL, %s)"
    return shop.value(statement, placement, user, item, among, visitor)
