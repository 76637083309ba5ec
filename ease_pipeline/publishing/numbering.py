"""Each item has a lasting number, by which every version and every rule names it.

Whoever reads the numbers in order to add to them must have taken the turn of RULING.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ease_pipeline.core.arrays import Mask, Positions
from ease_pipeline.data.ids import BIGINT, Ids
from ease_pipeline.data.source.spellings import Comparison
from ease_pipeline.postgres.database import Transaction

ROWS_AT_ONCE = 100_000
MOST_GAPS = 16  # Numbers may run up to this many times the count of items. Larger ones would only waste room.
TWO_BYTES = 2**16 - 1  # A number up to this is never too large, since lists pack it into two bytes.


def write_pairs(transaction: Transaction, name: str, ids: Ids, numbers: Positions) -> None:
    """Run the query of that name, which takes an array of ids and one of numbers."""
    statement = transaction.query(name).format(type=ids.type_name.replace("%", "%%"))
    for start in range(0, len(ids), ROWS_AT_ONCE):
        rows = np.arange(start, min(start + ROWS_AT_ONCE, len(ids)))
        transaction.driver.execute(statement, [ids.take(rows).texts(), numbers[rows].tolist()])


@dataclass(frozen=True, eq=False)
class Numbering:
    """This is the table numbered_items. One id has several rows only if the source once told its spellings apart."""

    ids: Ids
    numbers: Positions
    is_offered: Mask
    comparison: Comparison

    @classmethod
    def read(cls, transaction: Transaction, item_type: str, comparison: Comparison) -> Self:
        [row] = transaction.rows("numbered_items")
        return cls(
            ids=Ids.of(item_type, row["ids"]),
            numbers=np.array(row["numbers"], np.int32),
            is_offered=np.array(row["is_offered"], bool),
            comparison=comparison,
        )

    @cached_property
    def forms(self) -> Ids:
        return self.comparison.comparable(self.ids)

    def rows_of(self, items: Ids) -> Positions:
        """Find each item's row, under its own spelling if there is one. An item without a number gets -1."""
        exact = self.ids.positions(items)
        return np.where(exact >= 0, exact, self.forms.positions(self.comparison.comparable(items)))

    def is_among(self, items: Ids) -> Mask:
        """Mark the numbered items that are among those, in any spelling."""
        return self.comparison.comparable(items).positions(self.forms) >= 0

    def missing(self, items: Ids) -> Ids:
        """List the items that have no number, each in one spelling."""
        new = items.take(np.flatnonzero(self.rows_of(items) < 0))
        return new.take(np.unique(self.comparison.groups(new)))

    def _free_numbers(self, new: Ids) -> Positions:
        """Choose numbers for new items. A small whole id is its own number, which spares readers a lookup."""
        count = len(self.ids) + len(new)
        numbers = np.zeros(len(new), np.int32)
        if new.type_name == BIGINT:
            ids = new.values.to_numpy()
            is_own = (ids > 0) & (ids <= max(TWO_BYTES, MOST_GAPS * count)) & ~np.isin(ids, self.numbers)
            numbers[is_own] = ids[is_own]
        free = np.setdiff1d(np.arange(1, count + 1), np.append(self.numbers, numbers))
        numbers[numbers == 0] = free[: np.count_nonzero(numbers == 0)]
        return numbers

    def including(self, transaction: Transaction, items: Ids) -> Self:
        """Give those items numbers, if they have none."""
        new = self.missing(items)
        if not len(new):
            return self
        write_pairs(transaction, "number_items", new, self._free_numbers(new))
        transaction.run("update_item_filter")
        return self.read(transaction, items.type_name, self.comparison)


def number_items(transaction: Transaction, items: Ids, comparison: Comparison) -> Positions:
    """Return the numbers of a dataset's items. From now on, they are published as the dataset spells them."""
    numbering = Numbering.read(transaction, items.type_name, comparison).including(transaction, items)
    rows = numbering.rows_of(items)
    is_respelled: pa.Array = pc.not_equal(numbering.ids.take(rows).values, items.values)
    respelled = np.flatnonzero(is_respelled.to_numpy(zero_copy_only=False))
    write_pairs(transaction, "respell_items", items.take(respelled), numbering.numbers[rows[respelled]])
    transaction.run("update_item_filter")
    return np.asarray(numbering.numbers[rows])
