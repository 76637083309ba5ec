"""The dataset is R with its ids and times. On request, it works out all that R leaves out."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self
from weakref import WeakValueDictionary

import numpy as np

from ease_pipeline.compute.hashing import scrambled
from ease_pipeline.compute.matrices import (
    Matrix,
    column_sums,
    entries_of,
    from_rows,
    move_columns,
    resized,
    row_sizes,
    rows_of,
    with_values,
)
from ease_pipeline.core.arrays import Array, EntryValues, ItemTotals, Keys, Mask, Positions
from ease_pipeline.core.checksums import checksum, digest
from ease_pipeline.data.catalog import Catalog, word_neighbors, word_vectors
from ease_pipeline.data.cleaning import cleaned
from ease_pipeline.data.events import Events
from ease_pipeline.data.following import followers
from ease_pipeline.data.ids import Ids
from ease_pipeline.data.sequences import Baskets, Habits
from ease_pipeline.data.timeline import Timeline

_HELD_EVENTS = WeakValueDictionary[Callable[[], Events], Events]()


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
    declined: Matrix | None = None  # the pairs whose last word was a return or a dislike
    left_out: Ids | None = None  # the items that have rows, but are no products or have too few users for R
    new_items: Ids | None = None  # those that have words and no rows. Lists number them after R's columns.
    words: Matrix | None = None  # for R's items and then the new ones
    stored_baskets: Baskets | None = None  # for a dataset that cannot read its rows
    known_habits: Habits | None = None
    share: float = 1.0  # of the source's users, if tuning took a sample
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
        """Give each item's share of all users."""
        return self.item_users / len(self.row_keys)

    def recent_users(self, half_life: float | None) -> ItemTotals:
        """Count each item's users, where a user counts half as much for each half-life, in days, since they last had
        it.
        """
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
        """Pick rows, by default among those with an entry, and sort them.

        The ids alone decide, so nights get nearly the same.
        """
        among = row_sizes(self.matrix) > 0 if among is None else among
        return np.sort(self._rows_by_key[among[self._rows_by_key]][:count])

    def events(self) -> Events:
        """Read the source's rows anew, unless an earlier caller still holds them."""
        if self.read_events is None:
            raise ValueError("This dataset came from an artifact, which holds R but not the source's rows.")
        if (events := _HELD_EVENTS.get(self.read_events)) is None:
            events = _HELD_EVENTS[self.read_events] = self.read_events()
        return events

    @cached_property
    def baskets(self) -> Baskets:
        if self.stored_baskets:
            return self.stored_baskets
        events = cleaned(self.events())
        by_key = np.append(self._rows_by_key, np.int32(-1))
        guest_keys = scrambled(events.guests.keys)
        guest_rows = by_key[np.searchsorted(self.row_keys, guest_keys, sorter=self._rows_by_key)]
        rows = np.append(self.users.positions(events.users), guest_rows[::-1])
        return Baskets.of(events, rows, self.items.positions(events.items), self.matrix)

    @cached_property
    def habits(self) -> Habits:
        return self.known_habits or self.baskets.habits(self.matrix, self.timeline)

    @cached_property
    def followers(self) -> Matrix:
        return followers(self.baskets, self.matrix)

    def detached(self) -> Self:
        """Make a copy as an artifact or a worker has it, with no way back to the rows."""
        detached = copy(self)  # Unlike `replace`, this keeps what has been worked out.
        vars(detached).update(read_events=None, stored_baskets=self.baskets, known_habits=self.habits)
        return detached

    @cached_property
    def offered(self) -> Ids:
        """Give all items that a list may hold: R's, and then the new ones."""
        return self.items.including(self.new_items) if self.new_items else self.items

    def described_by(self, catalog: Catalog | None, with_new_items: bool = True) -> Self:
        """Add the catalogue's words, and its items that have no rows yet."""
        if catalog is None:
            return self
        had = self.items.including(self.left_out) if self.left_out else self.items
        is_new = (had.positions(catalog.items) < 0) & (row_sizes(catalog.words) > 0) & ~catalog.items.too_long()
        new = catalog.items.take(np.flatnonzero(is_new & with_new_items))
        return replace(self, new_items=new, words=catalog.words_of(self.items.including(new)))

    @cached_property
    def word_vectors(self) -> tuple[Matrix, Matrix]:
        """Return the vectors of R's items, and those of the new ones."""
        assert self.words is not None
        vectors = word_vectors(self.words)
        return vectors[: len(self.items)], vectors[len(self.items) :]

    @cached_property
    def word_neighbors(self) -> Matrix:
        """Give the items with the nearest words, among R's items."""
        known = self.word_vectors[0]
        return word_neighbors(known, known, self.item_users)

    @cached_property
    def fingerprint(self) -> str:
        arrays = [self.row_keys, self.items.keys, *rows_of(self.matrix), self.seen.indptr, self.seen.indices]
        arrays += [] if self.ages is None else [self.ages]
        sums = [checksum(np.ascontiguousarray(array).data) for array in arrays]
        return digest(sums, self.clock)

    def after_visit(self, users: Positions, visit: Matrix) -> Self:
        """Make a dataset of those users alone, as if each had just come back for their row of `visit`.

        That may have further columns.
        """
        past, own = resized(self.matrix[users], columns=visit.shape[1]), entries_of(self.matrix, users)
        # Each entry of the sum tells which entry of the past it was, and whether the visit has it.
        marks = with_values(past, 2 * np.arange(1, past.nnz + 1)) + with_values(visit, np.ones(visit.nnz, np.int64))
        was, is_visited = marks.data // 2, marks.data % 2 == 1

        def carried(values: Array) -> Array:
            return np.asarray(np.append(np.float32(0), values[own])[was])

        values, habits = carried(self.matrix.data), self.habits
        values[is_visited] = np.maximum(values[is_visited], visit.data)
        later = Habits(
            count=carried(habits.count) + is_visited,
            since=(carried(habits.since) + 1) * ~is_visited,
            first_ages=carried(habits.first_ages),
            visits=habits.visits[users] + 1,
        )
        ages = None if self.ages is None else carried(self.ages) * ~is_visited
        return replace(self, matrix=with_values(marks, values), ages=ages, known_habits=later)

    def without_users(self, rows: Positions) -> Self:
        keep = np.ones(len(self.row_keys), bool)
        keep[rows] = False
        matrix = self.matrix[keep]
        seen, training = (matrix if other is self.matrix else other[keep] for other in (self.seen, self.training))
        ages = None if self.ages is None else self.ages[np.repeat(keep, row_sizes(self.matrix))]
        users, keys = self.users.take(np.flatnonzero(keep[: len(self.users)])), self.row_keys[keep]
        declined = None if self.declined is None else self.declined[keep]
        baskets = self.stored_baskets and self.stored_baskets.of_users(self.matrix, keep)
        matrices = {"matrix": matrix, "seen": seen, "training": training, "declined": declined}
        return replace(
            self, users=users, row_keys=keys, ages=ages, stored_baskets=baskets, known_habits=None, **matrices
        )

    def aligned(self, matrix: Matrix, target: "Dataset", users: Positions) -> Matrix:
        """Rearrange one of our matrices for those users of `target`, and in its columns.

        What `target` lacks is dropped.
        """
        rows = self.users.positions(target.users.take(users))
        found = move_columns(matrix[rows[rows >= 0]], target.items.positions(self.items), len(target.items))
        sizes = np.zeros(len(rows) + 1, np.int64)
        sizes[1:][rows >= 0] = row_sizes(found)
        return from_rows(np.cumsum(sizes), found.indices, found.data, len(target.items))

    def only_items(self, columns: Positions) -> Self:
        """Keep only those columns, which must be sorted."""
        position = np.full(len(self.items), -1, np.int32)
        position[columns] = np.arange(len(columns))
        matrix = move_columns(self.matrix, position, len(columns))
        seen, training = (
            matrix if other is self.matrix else move_columns(other, position, len(columns))
            for other in (self.seen, self.training)
        )
        ages = None if self.ages is None else self.ages[position[self.matrix.indices] >= 0]
        declined = None if self.declined is None else move_columns(self.declined, position, len(columns))
        matrices = {"matrix": matrix, "seen": seen, "training": training, "declined": declined}
        rare = self.items.take(np.flatnonzero(position < 0))
        left_out = rare.including(self.left_out) if self.left_out else rare
        return replace(self, items=self.items.take(columns), ages=ages, left_out=left_out, **matrices)
