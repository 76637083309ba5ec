"""This module finds how a new answer differs from the stock or the bans that readers get, and writes that difference.

A change has two halves. Taking away is always safe, so it may be written without the half that gives back.
"""

from dataclasses import dataclass, field, replace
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


def _offer(transaction: Transaction, numbers: Positions, *, is_offered: bool) -> None:
    if len(numbers):
        transaction.run("offer_items", numbers=numbers.tolist(), is_offered=is_offered)
        transaction.run("update_item_filter")


@dataclass(frozen=True, eq=False)
class StockChange:
    """This is how a new answer differs from the stock that readers get.

    Attributes:
        numbering: The numbered items, with what is on offer so far.
        stays: For each of them, whether the new answer offers it.
        arrivals: The items on offer that have no number yet.
        announced: The numbers of further arrivals, which the catalogue listed before they came on offer.
    """

    numbering: Numbering
    stays: Mask
    arrivals: Ids
    announced: list[int] = field(default_factory=list)

    @classmethod
    def to(cls, answer: Answer, transaction: Transaction, installation: Installation) -> Self:
        numbering = _numbering(transaction, installation)
        if answer.columns is None:
            return cls(numbering, np.ones(len(numbering.ids), bool), Ids.of(numbering.ids.type_name, []))
        [offered] = answer.columns
        change = cls(numbering, numbering.is_among(offered), numbering.missing(offered))
        return replace(change, announced=transaction.value("numbered_for_attributes", numbers=change.returned.tolist()))

    @property
    def withdrawn(self) -> Positions:
        return np.asarray(self.numbering.numbers[self.numbering.is_offered & ~self.stays])

    @property
    def returned(self) -> Positions:
        return np.asarray(self.numbering.numbers[~self.numbering.is_offered & self.stays])

    @property
    def sizes(self) -> tuple[int, int]:
        """Give the number of items that go, and of those that come."""
        return len(self.withdrawn), len(self.returned) + len(self.arrivals)

    def take_away(self, transaction: Transaction) -> None:
        _offer(transaction, self.withdrawn, is_offered=False)
        transaction.run("note_stock_changes", numbers=self.withdrawn.tolist(), is_arrival=False)

    def give_back(self, transaction: Transaction) -> None:
        numbering = self.numbering.including(transaction, self.arrivals)
        arrivals = numbering.numbers[numbering.rows_of(self.arrivals)]
        _offer(transaction, np.append(self.returned, arrivals), is_offered=True)
        transaction.run("note_stock_changes", numbers=sorted({*arrivals.tolist(), *self.announced}), is_arrival=True)


def _current_bans(installation: Installation) -> list[Ids]:
    """Read the bans that readers get, as users and the numbers of items."""
    registry = installation.registry
    table = f"TABLE {identifier(registry.schema, 'banned_pairs')}"
    types = {"user": registry.user_type, "item": BIGINT}
    return Lookup(installation.addresses.ours, table, "banned_pairs", types, allow_row_security=False).read()


@dataclass(frozen=True, eq=False)
class BanChange:
    """This is how a new answer differs from the bans that readers get.

    Attributes:
        users: The users of the old and the new bans, who are the rows of the matrices.
        before: The number of bans that readers get.
        added: The new bans, as users × the numbers of items.
        lifted: The bans that are gone, in the same shape.
        of_erased: All bans of erased users, as their "digests" and the items' "numbers".
    """

    installation: Installation
    users: Ids
    before: int
    added: Matrix
    lifted: Matrix
    of_erased: dict[str, list[object]]

    @classmethod
    def to(cls, answer: Answer, transaction: Transaction, installation: Installation) -> Self:
        """Find the change. Banned items that had no number get one here."""
        registry = installation.registry
        old_users, old_numbers = _current_bans(installation)
        nothing = [Ids.of(type_name, []) for type_name in (registry.user_type, registry.item_type)]
        who, what = storable_pairs(answer.columns or nothing, installation.comparisons, frozenset())
        items = what.distinct()
        numbering = _numbering(transaction, installation).including(transaction, items)
        forms = numbering.forms
        width = int(numbering.numbers.max(initial=0)) + 1
        users = old_users.distinct().including(who)
        is_erased = installation.comparisons.user.erased(users, registry.erased)
        # A ban holds under every number that its item has.
        first_rows = forms.positions(forms)
        spellings = from_entries(first_rows, numbering.numbers, None, (len(forms), width))
        banned_rows = first_rows[numbering.rows_of(items)][items.positions(what)]
        new = from_entries(users.positions(who), banned_rows, None, (len(users), len(forms))) @ spellings
        new = new.sorted_indices()
        old = from_entries(users.positions(old_users), old_numbers.values.to_numpy(), None, (len(users), width))
        hidden = keep_rows(new, is_erased)
        digests = installation.comparisons.user.comparable(users.take(entry_rows(hidden))).digests()
        new = keep_rows(new, ~is_erased)
        of_erased = {"digests": list[object](digests), "numbers": hidden.indices.tolist()}
        return cls(
            installation=installation,
            users=users,
            before=old.nnz,
            added=without(new, old),
            lifted=without(old, new),
            of_erased=of_erased,
        )

    @property
    def sizes(self) -> tuple[int, int]:
        """Give the number of bans that are added, and of those that are lifted."""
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
