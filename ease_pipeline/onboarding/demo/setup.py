"""This module makes the demo's folder and database."""

from contextlib import closing
from pathlib import Path
from typing import Any

import pandas as pd
import psycopg

from ease_pipeline.core.errors import UsageError, storage_errors
from ease_pipeline.core.settings_file import load_workspace
from ease_pipeline.onboarding.demo import shop
from ease_pipeline.onboarding.demo.simulation import EXPERIMENT, clicks, experiment_days, simulate
from ease_pipeline.onboarding.demo.traffic import CUSTOMER, NEWCOMER, views_and_carts
from ease_pipeline.postgres.address import DATABASE_VARIABLE, Address
from ease_pipeline.postgres.connections import connect
from ease_pipeline.postgres.embedded.server import EmbeddedServer
from ease_pipeline.postgres.faults import database_errors
from ease_pipeline.postgres.queries import query

SETTINGS = """\
# Written by `ease demo`. The shop's data is generated.
[source]
table = "shop.orders"
user = "customer_id"
visitor = "cookie"
item = "product_id"
time = "created_at"
basket = "order_id"
revenue = "amount"

[events.view]
table = "shop.page_views"
user = "customer_id"
visitor = "cookie"
item = "product_id"
time = "viewed_at"
keep = "60d"

[events.cart]
table = "shop.cart_adds"
user = "customer_id"
visitor = "cookie"
item = "product_id"
time = "added_at"
keep = "60d"

[events.click]  # It has no table, so log_event fills it.

[catalog]
table = "shop.products"
item = "id"
name = "name"
text = ["name", "department"]
family = "family"
attributes = ["department", "price"]

[api]
fields = ["price"]

[publish]
categories = "SELECT id, department FROM shop.products"
segments = "SELECT id, country FROM shop.customers"

[placements.home]
list = "personal"
k = 6
campaigns = "SELECT product_id, slot, starts_at, ends_at FROM shop.campaigns"
explore = 1

# A product's page has the next three spots.
[placements.together]
list = "together"
k = 3
picks = "SELECT product_id, offered_id FROM shop.cross_sells ORDER BY position"

[placements.cheaper]
list = "similar"
k = 2
where = "item.department = page.department AND item.price < page.price"

[placements.product]
list = "similar"
k = 4

# The cart's page has the next two.
[placements.cart]
list = "basket"
k = 4
picks = "SELECT product_id, offered_id FROM shop.cross_sells ORDER BY position"
where = "item.price < 40"
boost = "CASE WHEN item.department = page.department THEN 2 ELSE 1 END"

[placements.new]
list = "new"
k = 3
max_per = { department = 1 }

[placements.viewed]
list = "viewed"
k = 4

[placements.search]
list = "search"
k = 20

[placements.mail]
list = "personal"
k = 5
eligible_items = "SELECT id FROM shop.products WHERE price > 10"
rest_after = 1
rest_for = "28d"
"""
SIMULATED = """
[impact]
note = "The demo's showings and its experiment are simulated, and the winner was built in. They prove nothing."

[experiments.{}]
placements = ["home"]
arms = {{ popular = 50, live = 50 }}
starts = {}
ends = {}
backdated = true
"""


def _copy(connection: psycopg.Connection[Any], table: str, rows: pd.DataFrame) -> None:
    with connection.cursor().copy(f"COPY {table} FROM STDIN (FORMAT csv)") as copy:
        copy.write(rows.to_csv(index=False, header=False))


def _is_demos(config: Path) -> bool:
    first_line = SETTINGS.splitlines()[0]
    return config.read_bytes().startswith(first_line.encode())


def set_up_demo(folder: Path) -> tuple[Path, EmbeddedServer, list[str]]:
    """Set the demo up, or keep what is there. Return the settings file, the server, and what one customer bought."""
    config = folder / "ease.toml"
    # The rows end at midnight, so that they fall into the same days, and get the same verdict, at any hour.
    end = pd.Timestamp.now("UTC").normalize()
    with storage_errors(folder):
        folder.mkdir(parents=True, exist_ok=True)
        if not config.exists():
            config.write_text(SETTINGS + SIMULATED.format(EXPERIMENT, *experiment_days(end.date())))
        elif not _is_demos(config):
            raise UsageError(f"{config} is not the demo's.\nChoose another --folder.")
    server = EmbeddedServer(load_workspace(config).home / "postgres")
    address = Address.parse(server.start(), DATABASE_VARIABLE)
    with database_errors(address), closing(connect(address)) as connection, connection.transaction():
        if connection.execute("SELECT to_regclass('shop.orders')").fetchone() == (None,):
            connection.execute(query("create_demo_shop"))
            orders = shop.orders(end)
            showings, further = simulate(orders, end)
            tables = {
                "products": shop.products(),
                "customers": shop.customers(),
                "tracking": showings,
                "clicks": clicks(showings, further),
                "orders": pd.concat([orders, further]),
                **views_and_carts(orders, end),
            }
            for table, rows in tables.items():
                _copy(connection, f"shop.{table}", rows)
        elif connection.execute("SELECT to_regclass('shop.page_views')").fetchone() != (None,):
            connection.execute(query("delete_demo_views"), [NEWCOMER])  # The night must not learn of that view.
        bought = [name for (name,) in connection.execute(query("demo_purchases"), [CUSTOMER])]
    return config, server, bought


def load_showings(url: str) -> None:
    """Load the simulated showings and clicks once, as a shop would load its own tracking."""
    address = Address.parse(url, DATABASE_VARIABLE)
    with database_errors(address), closing(connect(address)) as connection, connection.transaction():
        is_new = connection.execute(query("load_demo_showings")).rowcount > 0
        # The shop of an earlier release has no clicks.
        if is_new and connection.execute("SELECT to_regclass('shop.clicks')").fetchone() != (None,):
            connection.execute(query("load_demo_clicks"))
