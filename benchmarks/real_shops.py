"""Public data as shops that use every rule, and a placement for each kind of list with each of its rules."""

from dataclasses import dataclass

import pandas as pd
import pyarrow as pa

from benchmarks.harness import Bench
from ease_pipeline.core.list_kinds import PLACEMENT_KINDS
from tests.support.real_data import RETAIL, path_of

SOURCE = """
[source]
table = "events"
user = "user_id"
item = "item_id"
time = "created_at"
basket = "basket_id"
"""
# The rules pick their items by hashes, so that they suit any data and give the same answer each time.
SIDE_TABLES = """
UPDATE events SET created_at = created_at + (date_trunc('day', now()) - (SELECT max(created_at) FROM events));
CREATE TABLE sellers AS
SELECT id, row_number() OVER (ORDER BY (SELECT count FROM counts WHERE item_id = id) DESC NULLS LAST, id) AS place,
       abs(hashtext(CAST(id AS text))) AS lot
FROM items;
CREATE TABLE sold_out AS SELECT id FROM sellers WHERE lot % 50 = 0;
CREATE TABLE bans AS
SELECT user_id, id FROM (SELECT DISTINCT user_id FROM events) AS users, sellers
WHERE place <= 60 AND user_id % 3 = 0 AND (user_id + lot) % 7 = 0
"""
RULES = """
[publish]
eligible_items = "SELECT id FROM items EXCEPT TABLE sold_out"
exclude = "TABLE bans"
"""
PLACEMENT_RULES = {
    "plain": "",
    "long": "k = 150",
    "few": 'eligible_items = "SELECT id FROM sellers WHERE lot % 200 = 1"',
    "many": 'eligible_items = "SELECT id FROM sellers WHERE lot % 10 < 7"',
    "pairs": """never_together = '''
        SELECT a.id, b.id FROM sellers AS a, sellers AS b
        WHERE a.place <= 500 AND b.place <= 500 AND a.lot % 6 = b.lot % 6
    '''""",
    "campaigns": """campaigns = '''
        SELECT id, 2 + place % 2, NULL, NULL FROM sellers WHERE place BETWEEN 3 AND 6
    '''""",
    "rest": 'rest_after = 1\nrest_for = "7d"',
    "explore": "explore = 2",
    "ordered": "given_order = 0.5",
}
# Each placement of this kind is in an experiment, so that half of its users get popular items.
EXPERIMENT = """
[experiments.all]
placements = {placements}
arms = {{ live = 50, popular = 50 }}
starts = 2020-01-01
"""


@dataclass(frozen=True)
class Shop:
    events: pd.DataFrame
    items: pd.DataFrame
    settings: str

    def open(self, bench: Bench) -> str:
        """Create the shop's tables, and return its whole settings."""
        bench.append("events", pa.Table.from_pandas(self.events, preserve_index=False))
        bench.append("items", pa.Table.from_pandas(self.items, preserve_index=False))
        bench.sql("CREATE TABLE counts AS SELECT item_id, count(*) FROM events GROUP BY 1")
        bench.sql("CREATE INDEX ON counts (item_id)")
        bench.sql(SIDE_TABLES)
        return SOURCE + RULES + self.settings + placements()


def placements() -> str:
    sections = []
    for kind in PLACEMENT_KINDS:
        for name, keys in (PLACEMENT_RULES | {"arms": ""}).items():
            sections.append(f'\n[placements.{kind}_{name}]\nlist = "{kind}"\n{keys}\n')
    return "".join(sections) + EXPERIMENT.format(placements=[f"{kind}_arms" for kind in PLACEMENT_KINDS])


def online_retail() -> Shop:
    """This shop has ids that are text, words, new items, families, capped categories and segments."""
    lines = pd.read_csv(path_of(RETAIL), dtype={"StockCode": str, "CustomerID": "Int64"}, parse_dates=["InvoiceDate"])
    items = lines.dropna(subset="Description").drop_duplicates("StockCode")
    sold = lines[lines.CustomerID.notna() & (lines.Quantity > 0)]
    names = {
        "CustomerID": "user_id",
        "StockCode": "item_id",
        "InvoiceDate": "created_at",
        "InvoiceNo": "basket_id",
        "Country": "country",
    }
    return Shop(
        events=sold[list(names)].rename(columns=names).astype({"basket_id": str}),
        items=pd.DataFrame({"id": items.StockCode, "title": items.Description, "family": items.StockCode.str[:5]}),
        settings="""
            categories = "SELECT id, left(id, 3) FROM items"
            category_cap = 3
            segments = "SELECT DISTINCT user_id, country FROM events"
            [catalog]
            table = "items"
            item = "id"
            text = ["title"]
            family = "family"
        """,
    )


def ta_feng() -> Shop:
    """This shop has whole ids and no caps, and its lists repeat what people have had."""
    events = pd.read_parquet(path_of("ta-feng/events.parquet")).rename(columns={"time": "created_at"})
    items = pd.read_parquet(path_of("ta-feng/items.parquet")).rename(columns={"item_id": "id"})
    return Shop(events=events, items=items, settings="exclude_seen = false\n[model]\nmin_item_users = 10\n")


def amazon_beauty() -> Shop:
    """This shop has short histories, brands as families, and short stored lists."""
    events = pd.read_parquet(path_of("amazon-beauty/events.parquet")).rename(columns={"time": "created_at"})
    items = pd.read_parquet(path_of("amazon-beauty/items.parquet")).rename(columns={"item_id": "id"})
    return Shop(
        events=events.assign(basket_id=events.groupby(["user_id", "created_at"]).ngroup()),
        items=items,
        settings="""
            k = 20
            family_cap = 2
            [catalog]
            table = "items"
            item = "id"
            family = "brand"
        """,
    )


SHOPS = {"online-retail": online_retail, "ta-feng": ta_feng, "amazon-beauty": amazon_beauty}
