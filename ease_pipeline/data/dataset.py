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
    with_values,
)
from ease_pipeline.core.arrays import Array, EntryValues, ItemTotals, Keys, Mask, Positions
from ease_pipeline.core.checksums import checksum, digest
from ease_pipeline.data.catalog import Catalog, word_neighbors, word_vectors
from ease_pipeline.data.cleaning import cleaned
from ease_pipeline.data.events import Events
from ease_pipeline.data.following import followers
from ease_pipeline.data.ids import Ids
from ease_pipeline.data.interests import Goal, Interests
from ease_pipeline.data.sequences import Baskets, Habits
from ease_pipeline.data.signs import Signs
from ease_pipeline.data.timeline import Timeline

MOST_HALVINGS = 100  # After many more half-lives, a weight would be too small for float32.

# This maps each reader to the rows that it gave, for as long as some caller holds them.
_HELD_EVENTS = WeakValueDictionary[Callable[[], Events], Events]()


@dataclass(frozen=True, eq=False)
class Dataset:
    """A dataset holds R, the matrix of users × items, and what is known about its rows, columns and entries.

    Attributes:
        users: The ids of R's first rows. The rows after them are guests, who are trained on but never published.
        items: The ids of R's columns.
        row_keys: A hash of each row's id, also for guests.
        matrix: R.
        seen: R's entries, and the pairs that only count as seen.
        training: R after model.min_user_items and model.max_user_weight.
        ages: For each entry of R, the days before the clock. None without times.
        timeline: The span of time that the rows cover. None without times.
        source_rows: How many rows the source gave, before cleaning and aggregation.
        read_events: Reads those rows again. None if the dataset came from an artifact, which does not hold them.
        declined: The pairs whose latest row was a return or a dislike, or that add up to nothing. None if no row
            counts against its item.
        left_out: The items that have rows, but are no products or have too few users for R.
        new_items: The items that have no rows, but signs of interest or words. Lists number them after R's columns.
        words: Items × words, for R's items and then the new ones. None without a catalogue.
        stored_baskets: The baskets of a dataset that cannot read its rows.
        known_habits: The habits, if they are not to be worked out from the baskets.
        share: The share of the source's users that R has. It is below 1 if tuning took a sample.
        signs: The rows of the further kinds of event. None if there are none, or if the dataset came from an artifact.
        interests: What those rows say of each user and item. None if there are none.
        crowds: The user ids that stand for many people. An artifact does not hold them.
        placeholders: The keys of the visitors that are no person. An artifact does not hold them either.
    """

    users: Ids
    items: Ids
    row_keys: Keys
    matrix: Matrix
    seen: Matrix
    training: Matrix
    ages: EntryValues | None
    timeline: Timeline | None
    source_rows: int
    read_events: Callable[[], Events] | None = None
    declined: Matrix | None = None
    left_out: Ids | None = None
    new_items: Ids | None = None
    words: Matrix | None = None
    stored_baskets: Baskets | None = None
    known_habits: Habits | None = None
    share: float = 1.0
    signs: Signs | None = None
    interests: Interests | None = None
    crowds: Ids | None = None
    placeholders: Array | None = None
    _recent_users: dict[float, ItemTotals] = field(default_factory=dict, init=False, repr=False)

    @property
    def clock(self) -> float | None:
        return self.timeline.clock if self.timeline else None

    @property
    def newest(self) -> float | None:
        """Give the newest trusted time among the source's rows and the signs of interest."""
        of_signs = self.interests.clock if self.interests else None
        return max(filter(None, [self.clock, of_signs]), default=None)

    @cached_property
    def user_count(self) -> int:
        """Count the users who have an entry in R. Guests do not count."""
        return int(np.count_nonzero(row_sizes(self.matrix)[: len(self.users)]))

    @cached_property
    def item_users(self) -> ItemTotals:
        """Add up each column of R. If R is binary, that is the item's number of users."""
        return column_sums(self.matrix)

    @property
    def item_shares(self) -> ItemTotals:
        """Give each item's share of all users."""
        return self.item_users / len(self.row_keys)

    def recent_users(self, half_life: float | None) -> ItemTotals:
        """Count each item's users, where a user counts less the longer ago they last had it.

        Args:
            half_life: The days after which a user counts half. With None, nobody fades.
        """
        if self.ages is None or half_life is None:
            return self.item_users
        if half_life not in self._recent_users:
            weights = np.exp2(np.maximum(-self.ages / np.float32(half_life), -MOST_HALVINGS))
            self._recent_users[half_life] = column_sums(self.matrix, weights)
        return self._recent_users[half_life]

    @cached_property
    def _rows_by_key(self) -> Positions:
        return np.argsort(self.row_keys, kind="stable").astype(np.int32)

    def sample(self, count: int, among: Mask | None = None) -> Positions:
        """Pick rows, and sort them. The ids alone decide, so each night gets nearly the same ones.

        Args:
            count: The most rows to pick.
            among: Marks the rows to pick from. By default they are those with an entry.
        """
        among = row_sizes(self.matrix) > 0 if among is None else among
        return np.sort(self._rows_by_key[among[self._rows_by_key]][:count])

    def events(self) -> Events:
        """Read the source's rows anew, unless an earlier caller still holds them."""
        if self.read_events is None:
            raise ValueError("This dataset came from an artifact, which holds R but not the source's rows.")
        events = _HELD_EVENTS.get(self.read_events)
        if events is None:
            events = self.read_events()
            _HELD_EVENTS[self.read_events] = events
        return events

    @cached_property
    def baskets(self) -> Baskets:
        if self.stored_baskets:
            return self.stored_baskets
        events = cleaned(self.events())
        # The dataset keeps no ids of guests, so their rows are found by their keys.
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
        vars(detached).update(read_events=None, signs=None, stored_baskets=self.baskets, known_habits=self.habits)
        return detached

    @cached_property
    def offered(self) -> Ids:
        """Give all items that a list may hold: R's, and then the new ones."""
        return self.items.including(self.new_items) if self.new_items else self.items

    def with_signs(self, signs: Signs, fewest_people: int) -> Self:
        """Add the interests, and the items that have only signs.

        Args:
            signs: Each of their users must have a row of R.
            fewest_people: An item that has only signs needs so many people.
        """
        had = self.items.including(self.left_out) if self.left_out else self.items
        has_signs = signs.has_people(fewest_people)
        new = signs.items.take(np.flatnonzero(has_signs & (had.positions(signs.items) < 0)))
        new = new.take(new.order)
        items = self.items.including(new)
        ages = np.zeros(self.matrix.nnz, np.float32) if self.ages is None else self.ages
        interests = Interests.of(
            signs,
            rows=self.users.positions(signs.users),
            columns=items.positions(signs.items),
            goal=Goal(seen=self.seen, ages=with_values(self.matrix, ages), row_keys=self.row_keys),
            width=len(items),
        )
        return replace(self, signs=signs, interests=interests, new_items=new if len(new) else None)

    def described_by(self, catalog: Catalog | None, *, with_new_items: bool = True) -> Self:
        """Add the catalogue's words, and its items that have no rows yet.

        Args:
            catalog: With None, nothing is added.
            with_new_items: Whether to add those items, or only the words of R's own.
        """
        if catalog is None:
            return self
        had = self.items.including(self.left_out) if self.left_out else self.items
        is_new = (had.positions(catalog.items) < 0) & (row_sizes(catalog.words) > 0) & ~catalog.items.too_long()
        new = catalog.items.take(np.flatnonzero(is_new & with_new_items))
        if self.new_items:
            new = self.new_items.including(new)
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
        """Digest the source's rows. A user who has only signs of interest does not change it."""
        counts = (row_sizes(self.seen) > 0) | (self.interests is None)
        edges = np.append(True, counts)
        arrays = [self.row_keys[counts], self.items.keys, self.matrix.indptr[edges], self.matrix.indices]
        arrays += [self.matrix.data, self.seen.indptr[edges], self.seen.indices]
        if self.ages is not None:
            arrays.append(self.ages)
        sums = [checksum(np.ascontiguousarray(array).data) for array in arrays]
        return digest(sums, self.clock)

    def after_visit(self, users: Positions, visit: Matrix) -> Self:
        """Make a dataset of those users alone, as if each had just come back for their row of `visit`.

        Only `matrix`, `ages` and `habits` of the result are theirs.

        Args:
            users: Rows of R.
            visit: A row of items for each of those users. It may have more columns than R.
        """
        past = resized(self.matrix[users], columns=visit.shape[1])
        own = entries_of(self.matrix, users)
        # The past's entries are marked 2, 4, 6 and so on, and the visit's are marked 1. So each entry of the sum tells
        # which entry of the past it was, and whether the visit has it.
        marks = with_values(past, 2 * np.arange(1, past.nnz + 1)) + with_values(visit, np.ones(visit.nnz, np.int64))
        past_number = marks.data // 2
        is_visited = marks.data % 2 == 1

        def carried(values: Array) -> Array:
            """Move values from R's entries to the new ones. An entry that only the visit has gets 0."""
            return np.asarray(np.append(np.float32(0), values[own])[past_number])

        values = carried(self.matrix.data)
        habits = self.habits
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
        """Remove those rows. The rows after them move up."""
        keep = np.ones(len(self.row_keys), bool)
        keep[rows] = False
        matrix = self.matrix[keep]
        # Matrices that are one object stay one, which saves their memory.
        return replace(
            self,
            users=self.users.take(np.flatnonzero(keep[: len(self.users)])),
            row_keys=self.row_keys[keep],
            matrix=matrix,
            seen=matrix if self.seen is self.matrix else self.seen[keep],
            training=matrix if self.training is self.matrix else self.training[keep],
            ages=None if self.ages is None else self.ages[np.repeat(keep, row_sizes(self.matrix))],
            declined=None if self.declined is None else self.declined[keep],
            stored_baskets=None if self.stored_baskets is None else self.stored_baskets.of_users(self.matrix, keep),
            known_habits=None,
            interests=self.interests and self.interests.of_rows(keep),
        )

    def aligned(self, matrix: Matrix, target: "Dataset", users: Positions, items: Ids | None = None) -> Matrix:
        """Rearrange a matrix to fit another dataset.

        Args:
            matrix: It has the rows and the columns of this dataset.
            target: The other dataset.
            users: Rows of `target`. The result has a row for each, which is empty if this dataset lacks the user.
            items: The result's columns, which are by default those of the other R. Further items are dropped.
        """
        items = items or target.items
        rows = self.users.positions(target.users.take(users))
        found = move_columns(matrix[rows[rows >= 0]], items.positions(self.items), len(items))
        sizes = np.zeros(len(rows) + 1, np.int64)
        sizes[1:][rows >= 0] = row_sizes(found)
        return from_rows(np.cumsum(sizes), found.indices, found.data, len(items))

    def only_items(self, columns: Positions) -> Self:
        """Keep only those columns, which must be sorted."""
        position = np.full(len(self.items), -1, np.int32)
        position[columns] = np.arange(len(columns))

        def narrowed(whole: Matrix) -> Matrix:
            return move_columns(whole, position, len(columns))

        matrix = narrowed(self.matrix)
        rare = self.items.take(np.flatnonzero(position < 0))
        # Matrices that are one object stay one, which saves their memory.
        return replace(
            self,
            items=self.items.take(columns),
            matrix=matrix,
            seen=matrix if self.seen is self.matrix else narrowed(self.seen),
            training=matrix if self.training is self.matrix else narrowed(self.training),
            ages=None if self.ages is None else self.ages[position[self.matrix.indices] >= 0],
            declined=None if self.declined is None else narrowed(self.declined),
            left_out=rare.including(self.left_out) if self.left_out else rare,
        )
