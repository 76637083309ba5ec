"""The dataset: R with its ids and times, and on request all that R leaves out."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from ease_pipeline.compute.hashing import scrambled
from ease_pipeline.compute.matrices import Matrix, column_sums, from_rows, move_columns, row_sizes, rows_of
from ease_pipeline.core.arrays import EntryValues, ItemTotals, Keys, Mask, Positions
from ease_pipeline.core.checksums import checksum, digest
from ease_pipeline.data.events import Events
from ease_pipeline.data.ids import Ids
from ease_pipeline.data.sequences import Baskets, Repeats, Sequences
from ease_pipeline.data.timeline import Timeline


@dataclass(frozen=True, eq=False)
class Dataset:
    users: Ids  # the first rows; those after them are guests, who are trained on but never published
    items: Ids
    row_keys: Keys
    matrix: Matrix  # R
    seen: Matrix  # R's entries, and the pairs that count as seen only
    training: Matrix  # R, after model.min_user_items and model.max_user_weight
    ages: EntryValues | None  # days before the clock, for each entry of R
    timeline: Timeline | None
    source_rows: int
    read_events: Callable[[], Events] | None = None  # an artifact does not hold the source's rows
    catalog: Ids | None = None  # the items on offer, with or without rows
    _recent_users: dict[float, ItemTotals] = field(default_factory=dict, init=False, repr=False)

    @property
    def clock(self) -> float | None:
        return self.timeline.clock if self.timeline else None

    @cached_property
    def user_count(self) -> int:
        return int(np.count_nonzero(row_sizes(self.matrix)[: len(self.users)]))

    @cached_property
    def item_users(self) -> ItemTotals:
        return column_sums(self.matrix)

    @property
    def item_shares(self) -> ItemTotals:
        """Each item's share of all users."""
        return self.item_users / len(self.row_keys)

    def recent_users(self, half_life: float | None) -> ItemTotals:
        """Each item's users, every one counting half as much for each half-life, in days, since they last had it."""
        if self.ages is None or half_life is None:
            return self.item_users
        if half_life not in self._recent_users:
            weights = np.exp2(np.maximum(-self.ages / np.float32(half_life), -100))
            self._recent_users[half_life] = column_sums(self.matrix, weights)
        return self._recent_users[half_life]

    @cached_property
    def _rows_by_key(self) -> Positions:
        return np.argsort(self.row_keys, kind="stable").astype(np.int32)

    def sample(self, count: int, among: Mask | None = None) -> Positions:
        """Sorted rows, by default of those with an entry. The ids alone decide, so nights get nearly the same."""
        among = row_sizes(self.matrix) > 0 if among is None else among
        return np.sort(self._rows_by_key[among[self._rows_by_key]][:count])

    def events(self) -> Events:
        """The source's rows, read anew at each call."""
        if self.read_events is None:
            raise ValueError("This dataset came from an artifact, which holds R but not the source's rows.")
        return self.read_events()

    @cached_property
    def sequences(self) -> Sequences:
        """Each user's rows that count, in the order of their times."""
        events = self.events()
        by_key = np.append(self._rows_by_key, np.int32(-1))
        guest_keys = scrambled(events.guests.keys)
        guest_rows = by_key[np.searchsorted(self.row_keys, guest_keys, sorter=self._rows_by_key)]
        rows = np.append(self.users.positions(events.users), guest_rows[::-1])[events.user]
        columns = self.items.positions(events.items)[events.item]
        return Sequences.of(events, rows, columns, self.matrix)

    @cached_property
    def repeats(self) -> Repeats:
        """How often, and when, each pair of R happened."""
        return self.sequences.repeats()

    @cached_property
    def baskets(self) -> Baskets:
        """A user's rows with one time are one basket."""
        return self.sequences.baskets(len(self.items))

    @cached_property
    def items_without_rows(self) -> Ids:
        """Those of the catalogue that R lacks, in the order of their ids."""
        none = self.items.take(np.empty(0, np.int32))
        if self.catalog is None:
            return none
        missing = none.including(self.catalog.take(np.flatnonzero(self.items.positions(self.catalog) < 0)))
        return missing.take(missing.order())

    @cached_property
    def fingerprint(self) -> str:
        arrays = [self.row_keys, self.items.keys, *rows_of(self.matrix), self.seen.indptr, self.seen.indices]
        arrays += [] if self.ages is None else [self.ages]
        sums = [checksum(np.ascontiguousarray(array).data) for array in arrays]
        return digest(sums, self.clock)

    def without_users(self, rows: Positions) -> Self:
        keep = np.ones(len(self.row_keys), bool)
        keep[rows] = False
        matrix = self.matrix[keep]
        seen, training = (matrix if other is self.matrix else other[keep] for other in (self.seen, self.training))
        ages = None if self.ages is None else self.ages[np.repeat(keep, row_sizes(self.matrix))]
        users, keys = self.users.take(np.flatnonzero(keep[: len(self.users)])), self.row_keys[keep]
        return replace(self, users=users, row_keys=keys, matrix=matrix, seen=seen, training=training, ages=ages)

    def aligned(self, matrix: Matrix, target: "Dataset", users: Positions) -> Matrix:
        """One of our matrices, for those users of `target` and in its columns. What it lacks is dropped."""
        rows = self.users.positions(target.users.take(users))
        found = move_columns(matrix[rows[rows >= 0]], target.items.positions(self.items), len(target.items))
        sizes = np.zeros(len(rows) + 1, np.int64)
        sizes[1:][rows >= 0] = row_sizes(found)
        return from_rows(np.cumsum(sizes), found.indices, found.data, len(target.items))

    def only_items(self, columns: Positions) -> Self:
        """`columns` is sorted."""
        position = np.full(len(self.items), -1, np.int32)
        position[columns] = np.arange(len(columns))
        matrix = move_columns(self.matrix, position, len(columns))
        seen, training = (
            matrix if other is self.matrix else move_columns(other, position, len(columns))
            for other in (self.seen, self.training)
        )
        ages = None if self.ages is None else self.ages[position[self.matrix.indices] >= 0]
        return replace(self, items=self.items.take(columns), matrix=matrix, seen=seen, training=training, ages=ages)
