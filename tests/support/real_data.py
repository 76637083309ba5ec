"""Public data sets, which are not part of the project. docs/contributing.md says where they go."""

from functools import cache
from pathlib import Path

import pandas as pd
import pytest

FOLDER = Path(__file__).parents[3] / "shared" / "data"
RETAIL, RATINGS = "online-retail/invoice_lines.csv.gz", "movielens-small/ratings.csv"


def path_of(name):
    if not (FOLDER / name).exists():
        pytest.skip(f"{name} is not in ../shared/data")
    return FOLDER / name


@cache
def retail():
    """The lines with a customer and a positive quantity, in time order."""
    lines = pd.read_csv(path_of(RETAIL), dtype={"StockCode": str, "CustomerID": "Int64"}, parse_dates=["InvoiceDate"])
    lines = lines[lines.CustomerID.notna() & (lines.Quantity > 0)].sort_values("InvoiceDate", kind="stable")
    return lines[["CustomerID", "StockCode", "InvoiceDate", "Quantity"]].set_axis(
        ["user", "item", "time", "quantity"], axis=1
    )


def open_retail(project, lines):
    project.create("lines", "customer bigint, code text, at timestamp, quantity integer", lines)
    project.configure(source={"table": "lines", "user": "customer", "item": "code", "time": "at"})


def retail_split():
    """The first 90% by time, and for each known user the known items that were new to them afterwards."""
    lines = retail()
    past, future = lines[: int(len(lines) * 0.9)], lines[int(len(lines) * 0.9) :]
    had, known = past.groupby("user").item.agg(set), set(past.item)
    wanted = {
        user: (items & known) - had[user] for user, items in future.groupby("user").item.agg(set).items() if user in had
    }
    return past, {user: items for user, items in wanted.items() if items}
