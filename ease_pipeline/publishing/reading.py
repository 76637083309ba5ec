"""This module reads published lists back, for the gate, the live metrics and explanations."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np

from ease_pipeline.compute.matrices import row_sizes
from ease_pipeline.core.arrays import ListItems, Positions
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.data.ids import TEXT, Ids
from ease_pipeline.postgres.database import Transaction

GONE = -2  # In a published list, this stands for an item that the model no longer has.
SAMPLED_USERS = 400
SAMPLED_ITEMS = 200
DEPTH = 100  # The gate reads no more of a list.

NumberLists: TypeAlias = dict[str, list[int]]  # the numbers of items, under each list's user or item


def read_lists(transaction: Transaction, version: int, data: Dataset, users: Positions, depth: int) -> ListItems:
    """Read the first entries of those users' lists, in `data`'s columns. An item that `data` lacks is GONE."""
    wanted = data.users.take(users)
    lists = np.full((len(users), depth), -1, np.int32)
    found = transaction.rows("list_heads", version=version, users=wanted.texts(), depth=depth)
    if found:
        rows = wanted.positions(Ids.of(wanted.type_name, [row["user_id"] for row in found]))
        sizes = np.array([len(row["item_ids"]) for row in found])
        listed = Ids.of(data.items.type_name, [item for row in found for item in row["item_ids"]])
        columns = data.offered.positions(listed)
        ranks = np.concatenate([np.arange(size) for size in sizes])
        lists[np.repeat(rows, sizes), ranks] = np.where(columns < 0, GONE, columns)
    return lists


def read_boosts(transaction: Transaction, version: int, item_type: str) -> list[Ids] | None:
    """Read a version's boosts, in the form in which `Rules` holds them."""
    rows = transaction.rows("boosts", version=version)
    if not rows:
        return None
    return [Ids.of(item_type, [row["item_id"] for row in rows]), Ids.of(TEXT, [str(row["boost"]) for row in rows])]


def offered_boosts(transaction: Transaction, version: int) -> dict[int, float]:
    """Read the boost of each item that a version could offer, by its number."""
    [terms] = transaction.rows("eligible_boosts", version=version)
    return dict(zip(terms["numbers"] or (), terms["boosts"] or (), strict=True))


@dataclass(frozen=True)
class Published:
    """This is a sample of a version's tables, less today's bans. Items are given by their numbers.

    Attributes:
        tables: The sampled lists of each kind, such as "personal" or "similar".
        boosts: The boost of each item that the version could offer.
        ids: The id of each item in the lists.
        kinds: The kinds of event that count in its scores.
        sign_pairs: How many pairs of a person and an item those kinds have.
        interested: Those of the sampled users who have viewed or saved something.
    """

    tables: dict[str, NumberLists]
    boosts: dict[int, float]
    ids: dict[int, str]
    kinds: frozenset[str] = frozenset()
    sign_pairs: int = 0
    interested: frozenset[str] = frozenset()

    @classmethod
    def read(cls, transaction: Transaction, version: int, data: Dataset, depth: int) -> Self:
        """Read the sample. `data` decides which users and items it has, so that two versions can be compared."""
        tables: dict[str, NumberLists] = defaultdict(dict)
        is_known = np.arange(len(data.row_keys)) < len(data.users)  # The other rows of R are guests'.
        if data.interests:  # Somebody who has only signs loses their list when those are too old.
            is_known &= row_sizes(data.seen) > 0
        users = data.users.take(data.sample(SAMPLED_USERS, is_known))
        sample = {"users": users.texts(), "items": SAMPLED_ITEMS / len(data.items), "depth": min(depth, DEPTH)}
        for row in transaction.rows("sampled_tables", version=version, **sample):
            tables[row["kind"]][row["key"]] = row["numbers"]
        listed = list({item for lists in tables.values() for items in lists.values() for item in items})
        ids = dict(zip(listed, transaction.value("ids_of_numbers", numbers=listed), strict=True))
        [signs] = transaction.rows("sampled_interests", version=version, users=users.texts())
        return cls(
            tables=tables,
            boosts=offered_boosts(transaction, version),
            ids=ids,
            kinds=frozenset(signs["kinds"]),
            sign_pairs=signs["pairs"],
            interested=frozenset(signs["users"]),
        )
