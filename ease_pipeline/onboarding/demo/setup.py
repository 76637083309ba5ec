"""This module makes the demo's folder and database."""

from contextlib import closing
from pathlib import Path

import pandas as pd

from ease_pipeline.core.errors import UsageError, storage_errors
from ease_pipeline.core.settings_file import load_workspace
from ease_pipeline.onboarding.demo import shop
from ease_pipeline.postgres.address import DATABASE_VARIABLE, Address
from ease_pipeline.postgres.database import connect
from ease_pipeline.postgres.embedded.server import EmbeddedServer
from ease_pipeline.postgres.faults import database_errors
from ease_pipeline.postgres.queries import query

CUSTOMER = 42
SETTINGS = """\
# Written by `ease demo`. The shop's data is generated.
[source]
table = "shop.orders"
user = "customer_id"
item = "product_id"
time = "created_at"
basket = "order_id"

[catalog]
table = "shop.products"
item = "id"
name = "name"
text = ["name", "department"]
family = "family"
"""


def set_up_demo(folder: Path) -> tuple[Path, EmbeddedServer, list[str]]:
    """Set the demo up, or keep what is there. Return the settings file, the server, and what one customer bought."""
    config = folder / "ease.toml"
    with storage_errors(folder):
        folder.mkdir(parents=True, exist_ok=True)
        if not config.exists():
            config.write_text(SETTINGS)
        elif not config.read_bytes().startswith(SETTINGS.partition("\n")[0].encode()):
            raise UsageError(f"{config} is not the demo's.\nChoose another --folder.")
    server = EmbeddedServer(load_workspace(config).home / "postgres")
    address = Address.parse(server.start(), DATABASE_VARIABLE)
    with database_errors(address), closing(connect(address)) as connection, connection.transaction():
        if connection.execute("SELECT to_regclass('shop.orders')").fetchone() == (None,):
            connection.execute(query("create_demo_shop"))
            for table, rows in (("products", shop.products()), ("orders", shop.orders(pd.Timestamp.now("UTC")))):
                with connection.cursor().copy(f"COPY shop.{table} FROM STDIN (FORMAT csv)") as copy:
                    copy.write(rows.to_csv(index=False, header=False))
        bought = [name for (name,) in connection.execute(query("demo_purchases"), [CUSTOMER])]
    return config, server, bought
