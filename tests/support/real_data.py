"""Public data sets, which are not part of the project. docs/contributing.md says where they go."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

FOLDER = Path(__file__).parents[3] / "shared" / "data"
RETAIL = "online-retail/invoice_lines.csv.gz"
RATINGS = "movielens-small/ratings.csv"


def path_of(name):
    """The path of a file in the folder of data sets. The test is skipped if the file is not there."""
    if not (FOLDER / name).exists():
        pytest.skip(f"{name} is not in ../shared/data")
    return FOLDER / name


@cache
def retail():
    """The lines with a customer and a positive quantity, in time order."""
    lines = pd.read_csv(path_of(RETAIL), dtype={"StockCode": str, "CustomerID": "Int64"}, parse_dates=["InvoiceDate"])
    lines = lines[lines.CustomerID.notna() & (lines.Quantity > 0)].sort_values("InvoiceDate", kind="stable")
    lines = lines[["CustomerID", "StockCode", "InvoiceDate", "Quantity"]]
    return lines.set_axis(["user", "item", "time", "quantity"], axis=1)


def open_retail(project, lines):
    project.create("lines", "customer bigint, code text, at timestamp, quantity integer", lines)
    project.configure(source={"table": "lines", "user": "customer", "item": "code", "time": "at"})


def retail_split():
    """The first 90% by time, and for each known user the known items that were new to them afterwards."""
    lines = retail()
    cut = int(len(lines) * 0.9)
    past = lines[:cut]
    had = past.groupby("user").item.agg(set)
    known = set(past.item)
    later = lines[cut:].groupby("user").item.agg(set)
    wanted = {user: (items & known) - had[user] for user, items in later.items() if user in had}
    return past, {user: items for user, items in wanted.items() if items}


TIMED = ("online-retail", "ta-feng", "amazon-beauty", "movietweetings", "deskdrop", "movielens-small", "ifdb")
EVENT_COLUMNS = "user_id text, item_id text, at timestamp, amount float8, event text"
EVENTS = {"table": "events", "user": "user_id", "item": "item_id", "time": "at"}


@cache
def timed(name):
    """The rows of one of the TIMED sets, in time order, with the same five columns for every set.

    Where a set has no kinds of events, a fixed fifth of its rows count as purchases.
    """
    if name == "online-retail":
        rows = retail().set_axis(["user_id", "item_id", "time", "amount"], axis=1)
    elif name == "movielens-small":
        rows = pd.read_csv(path_of(RATINGS)).set_axis(["user_id", "item_id", "amount", "time"], axis=1)
        rows["time"] = pd.to_datetime(rows.time, unit="s")
    else:
        rows = pd.read_parquet(path_of(f"{name}/events.parquet"))
        rows["time"] = rows.time.dt.tz_localize(None)
        rows["amount"] = rows.get("quantity", rows.get("rating", 1))
    rows = rows.sort_values("time", kind="stable").reset_index(drop=True)
    is_purchase = ~rows.event.isin(["VIEW", "wishlist"]) if "event" in rows else rows.index % 5 == 0
    rows["event"] = np.where(is_purchase, "buy", "view")
    return rows[["user_id", "item_id", "time", "amount", "event"]]


def by_night(rows, count):
    """The rows before the last `count` days that have any, and then each of those days' rows."""
    days = rows.time.dt.normalize()
    last = days.unique()[-count:]
    return rows[days < last[0]], [rows[days == day] for day in last]


@cache
def catalog_of(name):
    """Each item's id, then the columns that describe it. None for a set that has no words."""
    if name == "online-retail":
        lines = pd.read_csv(
            path_of(RETAIL), usecols=["StockCode", "Description", "CustomerID", "Quantity"], dtype={"StockCode": str}
        )
        sold = lines[lines.CustomerID.notna() & (lines.Quantity > 0)].drop_duplicates("StockCode")
        return sold[["StockCode", "Description"]].set_axis(["item_id", "title"], axis=1)
    if name == "movielens-small":
        return pd.read_csv(path_of(f"{name}/movies.csv")).set_axis(["item_id", "title", "category"], axis=1)
    if name == "deskdrop":
        return None
    return pd.read_parquet(path_of(f"{name}/items.parquet"))
