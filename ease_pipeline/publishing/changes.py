"""This module finds how a new answer differs from the stock or the bans that readers get, and writes that difference.

A change has two halves. Taking away is always safe, so it may be written without the half that gives back.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ease_pipeline.compute.matrices import Matrix, entry_rows, from_entries, is_stored, keep_rows, without
from ease_pipeline.core.arrays import ListItems, Mask, Positions
from ease_pipeline.data.ids import BIGINT, Ids
from ease_pipeline.data.source.lookups import Lookup
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.postgres.queries import identifier
from ease_pipeline.publishing.answers import Answer, storable_pairs
from ease_pipeline.publishing.numbering import Numbering, write_pairs
from ease_pipeline.registry.installation import Installation


def _numbering(transaction: Transaction, installation: Installation) -> Numbering:
    return Numbering.read(transaction, installation.registry.item_type, installation.comparisons.item)


def _offer(transaction: Transaction, numbers: Positions, is_offered: bool) -> None:
    if len(numbers):
        transaction.run("offer_items", numbers=numbers.tolist(), is_offered=is_offered)
        transaction.run("update_item_filter")


@dataclass(frozen=True, eq=False)
class StockChange:
    numbering: Numbering
    stays: Mask  # for each numbered item, whether the new answer offers it
    arrivals: Ids  # the items on offer that have no number yet

    @classmethod
    def to(cls, answer: Answer, transaction: Transaction, installation: Installation) -> Self:
        numbering = _numbering(transaction, installation)
        if answer.columns is None:
            return cls(numbering, np.ones(len(numbering.ids), bool), Ids.of(numbering.ids.type_name, []))
        [offered] = answer.columns
        return cls(numbering, numbering.is_among(offered), numbering.missing(offered))

    @property
    def withdrawn(self) -> Positions:
        return np.asarray(self.numbering.numbers[self.numbering.is_offered & ~self.stays])

    @property
    def returned(self) -> Positions:
        return np.asarray(self.numbering.numbers[~self.numbering.is_offered & self.stays])

    @property
    def sizes(self) -> tuple[int, int]:
        return len(self.withdrawn), len(self.returned) + len(self.arrivals)

    def take_away(self, transaction: Transaction) -> None:
        _offer(transaction, self.withdrawn, is_offered=False)
        transaction.run("note_stock_changes", numbers=self.withdrawn.tolist(), is_arrival=False)

    def give_back(self, transaction: Transaction) -> None:
        numbering = self.numbering.including(transaction, self.arrivals)
        arrivals = numbering.numbers[numbering.rows_of(self.arrivals)]
        _offer(transaction, np.append(self.returned, arrivals), is_offered=True)
        transaction.run("note_stock_changes", numbers=np.unique(arrivals).tolist(), is_arrival=True)


@dataclass(frozen=True, eq=False)
class BanChange:
    """The matrices are of users × the numbers of items."""

    installation: Installation
    users: Ids
    before: int  # the number of bans that readers get
    added: Matrix
    lifted: Matrix
    of_erased: dict[str, list[object]]  # all bans of erased users, as their digests and the items' numbers

    @classmethod
    def to(cls, answer: Answer, transaction: Transaction, installation: Installation) -> Self:
        """Find the change. Banned items that had no number get one here."""
        registry, types = installation.registry, {"user": installation.registry.user_type, "item": BIGINT}
        table = f"TABLE {identifier(registry.schema, 'banned_pairs')}"
        old_users, old_numbers = Lookup(installation.addresses.ours, table, "banned_pairs", types, False).read()
        nothing = [Ids.of(type_name, []) for type_name in (registry.user_type, registry.item_type)]
        who, what = storable_pairs(answer.columns or nothing, installation.comparisons, frozenset())
        items = what.distinct()
        numbering, users = _numbering(transaction, installation).including(transaction, items), old_users.distinct()
        users, forms, width = users.including(who), numbering.forms, int(numbering.numbers.max(initial=0)) + 1
        is_erased = installation.comparisons.user.erased(users, registry.erased)
        # A ban holds under every number that its item has.
        first_rows = forms.positions(forms)
        spellings = from_entries(first_rows, numbering.numbers, None, (len(forms), width))
        banned_rows = first_rows[numbering.rows_of(items)][items.positions(what)]
        new = (
            from_entries(users.positions(who), banned_rows, None, (len(users), len(forms))) @ spellings
        ).sorted_indices()
        old = from_entries(users.positions(old_users), old_numbers.values.to_numpy(), None, (len(users), width))
        hidden = keep_rows(new, is_erased)
        digests = installation.comparisons.user.comparable(users.take(entry_rows(hidden))).digests()
        new = keep_rows(new, ~is_erased)
        of_erased = {"digests": list[object](digests), "numbers": hidden.indices.tolist()}
        return cls(installation, users, old.nnz, without(new, old), without(old, new), of_erased)

    @property
    def sizes(self) -> tuple[int, int]:
        return self.added.nnz, self.lifted.nnz

    def removes(self, users: Ids, lists: ListItems) -> Mask:
        """Mark the entries of those users' lists of numbers that would go."""
        comparable = self.installation.comparisons.user.comparable
        theirs = comparable(users).positions(comparable(self.users))[entry_rows(self.added)]
        shape = (len(users), self.added.shape[1])
        return is_stored(lists, from_entries(theirs[theirs >= 0], self.added.indices[theirs >= 0], None, shape))

    def take_away(self, transaction: Transaction) -> None:
        write_pairs(transaction, "add_bans", self.users.take(entry_rows(self.added)), self.added.indices)
        transaction.run("add_erased_bans", **self.of_erased)
        if self.added.nnz > self.before:  # Readers' plans were made for a much smaller table.
            transaction.driver.execute(f"ANALYZE {transaction.named('banned_pairs')}")

    def give_back(self, transaction: Transaction) -> None:
        write_pairs(transaction, "lift_bans", self.users.take(entry_rows(self.lifted)), self.lifted.indices)
        transaction.run("keep_erased_bans", **self.of_erased)
