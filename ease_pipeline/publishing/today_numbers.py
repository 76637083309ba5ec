"""This module finds the numbers of the items that today's terms name, and gives one to an item that is new today."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ease_pipeline.core.arrays import Positions
from ease_pipeline.data.ids import Ids
from ease_pipeline.data.source.spellings import Comparison
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.postgres.lock import RULING, lock_key
from ease_pipeline.publishing.numbering import Numbering

UNNUMBERED = -1


@dataclass(frozen=True)
class TodayNumbers:
    """This looks numbers up, and adds to them.

    Attributes:
        items: The activity's items, in their comparable form.
        comparison: Which spellings of an item's id are equal.
    """

    items: Ids
    comparison: Comparison

    def _ask(self, transaction: Transaction, name: str, places: Positions) -> list[Any]:
        """Run a query that takes the ids at those places, and gives an array."""
        statement = transaction.query(name).format(type=self.items.type_name.replace("%", "%%"))
        [(answer,)] = transaction.driver.execute(statement, [self.items.take(places).texts()])
        return list(answer)

    def _number(self, transaction: Transaction, places: Positions) -> None:
        """Number some items, each as an event spells it, unless somebody else is changing the numbers just now.

        Waiting could deadlock, since an erasure takes the same locks in the other order.
        """
        if not transaction.value("try_lock", class_id=RULING, key=lock_key(transaction.schema)):
            return
        places = places[np.argsort(self.items.keys[places])]
        new = self.items.take(places)
        if self.comparison.template:
            new = Ids.of(new.type_name, self._ask(transaction, "spellings_of_today", places))
        Numbering.read(transaction, new.type_name, self.comparison).including(transaction, new)

    def completed(self, transaction: Transaction, numbers: Positions, wanted: Positions) -> Positions:
        """Fill in the numbers of the wanted items.

        Args:
            transaction: New numbers are written in it.
            numbers: For each item, its number as far as that is known, and else UNNUMBERED.
            wanted: Places among the items. One may be given several times.
        """
        numbers = numbers.copy()
        missing = np.unique(wanted[numbers[wanted] == UNNUMBERED])
        if len(missing):
            numbers[missing] = self._ask(transaction, "numbers_of_today", missing)
        new = missing[numbers[missing] == UNNUMBERED]
        if len(new):
            self._number(transaction, new)
            numbers[new] = self._ask(transaction, "numbers_of_today", new)
        return numbers
