"""This module reads published lists back, for the gate and for the live metrics."""

import numpy as np

from ease_pipeline.core.arrays import ListItems, Positions
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.data.ids import TEXT, Ids
from ease_pipeline.postgres.database import Transaction

GONE = -2  # In a published list, this stands for an item that the model no longer has.


def read_lists(transaction: Transaction, version: int, data: Dataset, users: Positions, depth: int) -> ListItems:
    """Read the first entries of those users' lists, in `data`'s columns. An item that `data` lacks is GONE."""
    wanted, lists = data.users.take(users), np.full((len(users), depth), -1, np.int32)
    found = transaction.rows("list_heads", version=version, users=wanted.texts(), depth=depth)
    if found:
        rows = wanted.positions(Ids.of(wanted.type_name, [row["user_id"] for row in found]))
        sizes = np.array([len(row["item_ids"]) for row in found])
        columns = data.offered.positions(
            Ids.of(data.items.type_name, [item for row in found for item in row["item_ids"]])
        )
        lists[np.repeat(rows, sizes), np.concatenate([np.arange(size) for size in sizes])] = np.where(
            columns < 0, GONE, columns
        )
    return lists


def read_boosts(transaction: Transaction, version: int, item_type: str) -> list[Ids] | None:
    """Read a version's boosts, in the form in which `Rules` holds them."""
    if not (rows := transaction.rows("boosts", version=version)):
        return None
    return [Ids.of(item_type, [row["item_id"] for row in rows]), Ids.of(TEXT, [str(row["boost"]) for row in rows])]
