"""R, with its ids and times.

Rows and columns are in the order of their ids, and only ids that have rows take part. So the same source gives the
same R, and the same ties, whatever the history of the store.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ease_pipeline.errors import DataError
from ease_pipeline.files import checksum, digest
from ease_pipeline.interactions.aggregation import aggregate_pairs
from ease_pipeline.interactions.events import Events
from ease_pipeline.models.hashing import scrambled
from ease_pipeline.models.matrices import (
    Array,
    Matrix,
    column_sums,
    from_rows,
    keep_entries,
    keep_rows,
    move_columns,
    row_sizes,
    rows_of,
    with_values,
)
from ease_pipeline.models.sparse_product import row_lengths
from ease_pipeline.settings import ModelSettings, SourceSettings
from ease_pipeline.source.ids import Ids
from ease_pipeline.units import DAY

STRAY_SHARE = 0.001
STRAY_GAP = 30 * DAY


@dataclass(frozen=True)
class Timeline:
    """The data's own clock. Recency counts back from it, so the same data always gives the same lists."""

    clock: float
    span: float

    @classmethod
    def of(cls, seconds: Array, now: float) -> Self | None:
        """Neither the future nor a few lone dates far from the rest move it."""
        known = seconds[np.isfinite(seconds)]
        if not len(known):
            return None
        if (past := known <= now + DAY).any() and not past.all():
            known = known[past]
        strays = min(int(len(known) * STRAY_SHARE) + 1, (len(known) - 1) // 2)
        known.partition([strays, len(known) - 1 - strays])
        start, newest = known[strays], known[len(known) - 1 - strays :]
        clock = newest[newest <= newest[0] + max(STRAY_GAP, (newest[0] - start) / 20)].max()
        return cls(float(clock), float(max(clock - start, 1.0)))


@dataclass(frozen=True, eq=False)
class Interactions:
    users: Ids  # the first rows; those after them are guests, who are trained on but never published
    items: Ids
    row_keys: Array
    matrix: Matrix
    seen: Matrix  # R's entries, and the pairs that count as seen only
    training: Matrix  # R, after model.min_user_items and model.max_user_weight
    ages: Array | None  # days before the clock, for each entry of R
    timeline: Timeline | None
    source_rows: int

    @property
    def clock(self) -> float | None:
        return self.timeline.clock if self.timeline else None

    @cached_property
    def user_count(self) -> int:
        return int(np.count_nonzero(row_sizes(self.matrix)[: len(self.users)]))

    @cached_property
    def item_users(self) -> Array:
        return column_sums(self.matrix)

    @cached_property
    def fingerprint(self) -> str:
        arrays = [self.row_keys, self.items.keys, *rows_of(self.matrix), self.seen.indptr, self.seen.indices]
        arrays += [] if self.ages is None else [self.ages]
        sums = [checksum(np.ascontiguousarray(array).data) for array in arrays]
        return digest(sums, self.clock)

    def without_users(self, rows: Array) -> Self:
        keep = np.ones(len(self.row_keys), bool)
        keep[rows] = False
        matrix = self.matrix[keep]
        seen, training = (matrix if other is self.matrix else other[keep] for other in (self.seen, self.training))
        ages = None if self.ages is None else self.ages[np.repeat(keep, row_sizes(self.matrix))]
        users, keys = self.users.take(np.flatnonzero(keep[: len(self.users)])), self.row_keys[keep]
        return replace(self, users=users, row_keys=keys, matrix=matrix, seen=seen, training=training, ages=ages)

    def aligned(self, matrix: Matrix, target: "Interactions", users: Array) -> Matrix:
        """One of our matrices, for those users of `target` and in its columns. What it lacks is dropped."""
        rows = self.users.positions(target.users.take(users))
        found = move_columns(matrix[rows[rows >= 0]], target.items.positions(self.items), len(target.items))
        sizes = np.zeros(len(rows) + 1, np.int64)
        sizes[1:][rows >= 0] = row_sizes(found)
        return from_rows(np.cumsum(sizes), found.indices, found.data, len(target.items))

    def only_items(self, columns: Array) -> Self:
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


def _in_id_order(ids: Ids, present: Array) -> tuple[Ids, Array]:
    """The ids that are present, sorted, and each stored position's place among them."""
    order = ids.order()
    order = order[present[order]]
    place = np.full(len(ids), -1, np.int32)
    place[order] = np.arange(len(order))
    return ids.take(order), place


def _present(codes: Array, size: int) -> Array:
    present = np.zeros(size, bool)
    present[codes] = True
    return present


def _for_training(matrix: Matrix, settings: ModelSettings) -> Matrix:
    if settings.min_user_items > 1:
        matrix = keep_rows(matrix, row_sizes(matrix) >= settings.min_user_items)
    if settings.max_user_weight:
        limit = np.float32(np.sqrt(settings.max_user_weight))
        factors = limit / np.maximum(row_lengths(matrix), limit)
        matrix = with_values(matrix, matrix.data * np.repeat(factors, row_sizes(matrix)))
    return matrix


def build_interactions(events: Events, source: SourceSettings, model: ModelSettings, now: float) -> Interactions:
    # A guest's code is negative, so it indexes from the end: guests stand there in reverse.
    present = _present(events.user, len(events.users) + len(events.guests))
    users, user_rows = _in_id_order(events.users, present[: len(events.users)])
    guests, guest_rows = _in_id_order(events.guests, present[len(events.users) :][::-1])
    rows = np.append(user_rows, (len(users) + guest_rows)[::-1])[events.user]
    items, item_columns = _in_id_order(events.items, _present(events.item, len(events.items)))
    columns = item_columns[events.item]
    pairs = aggregate_pairs(rows, len(users) + len(guests), columns, events.seconds, events.amount, source.aggregate)
    del rows, columns

    values, positive = pairs.values, pairs.values > 0
    if source.transform == "binary" or not (source.value or source.event):
        values = positive.astype(np.float32)
    elif source.transform == "log":
        values = np.log1p(values)
    seen = from_rows(pairs.starts, pairs.items, values, len(items))
    matrix = seen if positive.all() else keep_entries(seen, positive)
    seconds = pairs.seconds if matrix is seen or events.seconds is None else pairs.seconds[positive]
    timeline, ages = Timeline.of(seconds, now), None
    if timeline:
        ages = np.maximum((timeline.clock - seconds) / DAY, 0, dtype=np.float32)
        unknown_or_wrong = np.isinf(seconds) | (seconds > max(timeline.clock, now + DAY))
        ages[unknown_or_wrong] = timeline.span / DAY

    row_keys = np.append(users.keys, scrambled(guests.keys))
    data = Interactions(users, items, row_keys, matrix, seen, matrix, ages, timeline, len(events))
    if not (wanted := data.item_users >= model.min_item_users).all():
        data = data.only_items(np.flatnonzero(wanted))
    return replace(data, training=_for_training(data.matrix, model))


def require_something_to_learn(data: Interactions) -> None:
    if not data.training.nnz:
        raise DataError(
            f"None of the source's {data.source_rows:,} rows adds anything to R.\n"
            "Check source.positive, source.value and [source.weights]: only results above 0 count. "
            "Check model.min_item_users and model.min_user_items too."
        )
