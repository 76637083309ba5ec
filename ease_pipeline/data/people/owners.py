"""This module says whose each row is: a user's, a visitor's, or nobody's."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ease_pipeline.compute.hashing import mix
from ease_pipeline.compute.kernels import kernel, kernel_part
from ease_pipeline.core.arrays import Array, EventPositions, Keys, Mask, Positions
from ease_pipeline.data.streams.kept import NO_VISITOR, DayRows

# Beside a user's number, an owner may be one of these.
VISITOR = -1
NOBODY = -2
SWARM = -3


@kernel_part
def _slot_of(slots: Array, visitor: int) -> int:
    """Find a visitor's slot in a hash table, or else the free one that it would take."""
    last = len(slots) - 1
    slot = int(mix(np.uint64(visitor)) >> np.uint64(1)) & last
    while slots[slot] != visitor and slots[slot] != NO_VISITOR:
        slot = (slot + 1) & last
    return slot


@kernel
def _insert(slots: Array, visitors: Array) -> Array:
    found = np.empty(len(visitors), np.int64)
    for at, visitor in enumerate(visitors):
        found[at] = _slot_of(slots, visitor)
        slots[found[at]] = visitor
    return found


@kernel
def _attribute(
    rows: tuple[Array, ...], is_lone: Array, table: tuple[Array, ...], is_crawler: Array, item_keys: Array
) -> tuple[Array, Array, np.uint64]:
    users, visitors, items, time_bits = rows
    slots, slot_owners, has_rows = table
    owners = np.full(len(users), NOBODY, np.int32)
    is_visitors = np.zeros(len(users), np.bool_)
    checksum = np.uint64(0)
    for row, visitor in enumerate(visitors):
        is_product = item_keys[items[row]] != 0
        if users[row] >= 0:
            if is_product and not is_crawler[users[row]]:
                owners[row] = users[row]
            continue
        if visitor == NO_VISITOR:
            continue
        slot = _slot_of(slots, visitor)
        owner = VISITOR
        if slots[slot] == visitor:
            has_rows[slot] = True
            owner = slot_owners[slot]
        elif len(is_lone) and is_lone[row]:
            owners[row] = SWARM
            continue
        if is_product and owner != NOBODY:
            owners[row] = owner
            is_visitors[row] = True
            checksum += mix(mix(np.uint64(visitor) + time_bits[row]) + item_keys[items[row]])
    return owners, is_visitors, checksum


class Attributed(NamedTuple):
    """These are some rows with their owners.

    Attributes:
        rows: The rows.
        owner: Each row's user, or VISITOR if it has joined none. A row that is left out has NOBODY or SWARM.
        is_visitors: Marks the rows that came without a user and are not left out, whether they have joined one or not.
        checksum: It changes whenever those rows do, whatever their order.
    """

    rows: DayRows
    owner: EventPositions
    is_visitors: Mask
    checksum: int


@dataclass(frozen=True, eq=False)
class Owners:
    """This holds the visitors of whom more is known than their rows, in a hash table.

    Attributes:
        slots: The visitor in each slot, or NO_VISITOR.
        slot_owners: The user who gets that visitor's rows, or VISITOR, or NOBODY.
        has_rows: Whether `attribute` has met a row of that visitor without a user.
        is_crawler: Marks the users whose rows are left out.
        item_keys: A hash of each item's id, or 0 if it is no product.
    """

    slots: Array
    slot_owners: Positions
    has_rows: Mask
    is_crawler: Mask
    item_keys: Keys

    @classmethod
    def of(cls, groups: list[tuple[Array, Positions | int]], is_crawler: Mask, item_keys: Keys) -> Self:
        """Make the table from groups of visitors, each with its owners. A later group overrides an earlier one."""
        count = sum(len(visitors) for visitors, _ in groups)
        slots = np.full(2 << count.bit_length(), NO_VISITOR, np.int64)
        slot_owners = np.full(len(slots), VISITOR, np.int32)
        for visitors, owners in groups:
            slot_owners[_insert(slots, np.array(visitors, np.int64))] = owners
        return cls(
            slots=slots,
            slot_owners=slot_owners,
            has_rows=np.zeros(len(slots), bool),
            is_crawler=is_crawler,
            item_keys=item_keys,
        )

    @property
    def visitors_with_rows(self) -> Array:
        return np.asarray(self.slots[self.has_rows])

    def attribute(self, rows: DayRows, is_lone: Mask | None = None) -> Attributed:
        """Find each row's owner.

        Args:
            rows: They have the numbers of the rosters.
            is_lone: Marks the rows that belong to a swarm, unless the table knows their visitor.
        """
        columns = (rows.user, rows.visitor, rows.item, rows.seconds.view(np.uint64))
        read_only = tuple(column.view() for column in columns)
        for column in read_only:  # Each mixture of writable and other arrays would be compiled by itself.
            column.flags.writeable = False
        owner, is_visitors, checksum = _attribute(
            read_only,
            np.zeros(0, bool) if is_lone is None else is_lone,
            (self.slots, self.slot_owners, self.has_rows),
            self.is_crawler,
            self.item_keys,
        )
        return Attributed(rows=rows, owner=owner, is_visitors=is_visitors, checksum=int(checksum))
