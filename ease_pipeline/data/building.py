"""This module turns the source's rows into R, as the settings say.

Rows and columns are in the order of their ids, and only ids that have rows take part. So the same source gives the same
R, and the same ties, whatever the history of the store.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ease_pipeline.compute.hashing import scrambled
from ease_pipeline.compute.matrices import (
    Matrix,
    entries_at,
    entry_rows,
    from_rows,
    keep_entries,
    keep_rows,
    row_sizes,
    with_values,
)
from ease_pipeline.compute.topk.sparse_product import row_lengths
from ease_pipeline.core.arrays import Array
from ease_pipeline.core.durations import DAY
from ease_pipeline.core.errors import DataError
from ease_pipeline.core.settings import ModelSettings, SourceSettings
from ease_pipeline.data.aggregation import Pairs, aggregate_pairs
from ease_pipeline.data.cleaning import cleaned
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.data.events import Events
from ease_pipeline.data.ids import Ids
from ease_pipeline.data.signs import Signs
from ease_pipeline.data.timeline import Timeline


def _in_id_order(ids: Ids, present: Array) -> tuple[Ids, Array]:
    """Return the ids that are present, sorted, and each stored position's place among them."""
    order = ids.order
    order = order[present[order]]
    place = np.full(len(ids), -1, np.int32)
    place[order] = np.arange(len(order))
    return ids.take(order), place


def _present(codes: Array, size: int) -> Array:
    present = np.zeros(size, bool)
    present[codes] = True
    return present


def _for_training(matrix: Matrix, settings: ModelSettings) -> Matrix:
    """Empty the rows of users with too few items, and scale down those of users who would weigh too much."""
    if settings.min_user_items > 1:
        matrix = keep_rows(matrix, row_sizes(matrix) >= settings.min_user_items)
    if settings.max_user_weight:
        limit = np.float32(np.sqrt(settings.max_user_weight))
        factors = limit / np.maximum(row_lengths(matrix), limit)
        matrix = with_values(matrix, matrix.data * np.repeat(factors, row_sizes(matrix)))
    return matrix


def _declined(events: Events, rows: Array, columns: Array, pairs: Pairs, item_count: int) -> Matrix | None:
    """Find the pairs whose latest row was a return or a dislike, or that add up to nothing."""
    if events.amount is None:
        return None
    against = np.flatnonzero(events.amount <= 0)
    if not len(against):
        return None
    seconds = None if events.seconds is None else events.seconds[against]
    row_count = len(pairs.starts) - 1
    latest = aggregate_pairs(rows[against], row_count, columns[against], seconds, amounts=None, aggregate="max")
    found = from_rows(latest.starts, latest.items, latest.values, item_count)
    all_pairs = from_rows(pairs.starts, pairs.items, pairs.values, item_count)
    entries = entries_at(all_pairs, entry_rows(found), found.indices)
    is_last = False if seconds is None else latest.seconds >= pairs.seconds[entries]
    return keep_entries(found, (pairs.values[entries] <= 0) | is_last)


def build_dataset(
    read_events: Callable[[], Events],
    source: SourceSettings,
    model: ModelSettings,
    now: float,
    events: Events | None = None,
    signs: Signs | None = None,
) -> Dataset:
    """Build the dataset from the source's rows.

    Args:
        read_events: Reads the rows. The dataset keeps this and not the rows, which would take twice the memory of R
            all night.
        source: Says how the rows of a pair are aggregated and transformed.
        model: Says which users and items have too few rows, and how much one user may weigh.
        now: The present, in seconds since 1970. Times well after it are taken to be wrong.
        events: The rows, if the caller has already read them.
        signs: The signs of interest, or None if there are none.
    """
    if events is None:
        events = read_events()
    source_rows = len(events)
    events = cleaned(events)
    if signs:
        events = replace(events, users=events.users.including(signs.users))
    # A guest's code is negative, so it indexes from the end: guests stand there in reverse.
    present = _present(events.user, len(events.users) + len(events.guests))
    if signs:  # A user who has only signs of interest gets an empty row.
        has_signs = _present(signs.person[signs.person >= 0], len(signs.users))
        present[events.users.positions(signs.users)[has_signs]] = True
    users, user_rows = _in_id_order(events.users, present[: len(events.users)])
    guests, guest_rows = _in_id_order(events.guests, present[len(events.users) :][::-1])
    rows = np.append(user_rows, (len(users) + guest_rows)[::-1])[events.user]
    items, item_columns = _in_id_order(events.items, _present(events.item, len(events.items)))
    columns = item_columns[events.item]
    pairs = aggregate_pairs(rows, len(users) + len(guests), columns, events.seconds, events.amount, source.aggregate)
    declined = _declined(events, rows, columns, pairs, len(items))
    del rows, columns

    values = pairs.values
    positive = values > 0
    if source.transform == "binary" or not (source.value or source.event):
        values = positive.astype(np.float32)
    elif source.transform == "log":
        values = np.log1p(values)
    seen = from_rows(pairs.starts, pairs.items, values, len(items))
    matrix = seen if positive.all() else keep_entries(seen, positive)
    seconds = pairs.seconds if matrix is seen or events.seconds is None else pairs.seconds[positive]
    timeline = Timeline.of(seconds, now)
    ages = None
    if timeline:
        ages = np.maximum((timeline.clock - seconds) / DAY, 0, dtype=np.float32)
        unknown_or_wrong = np.isinf(seconds) | (seconds > max(timeline.clock, now + DAY))
        ages[unknown_or_wrong] = timeline.span / DAY

    data = Dataset(
        users=users,
        items=items,
        row_keys=np.append(users.keys, scrambled(guests.keys)),
        matrix=matrix,
        seen=seen,
        training=matrix,
        ages=ages,
        timeline=timeline,
        source_rows=source_rows,
        read_events=read_events,
        declined=declined,
        left_out=events.cleaning.non_products,
    )
    wanted = data.item_users >= model.min_item_users
    if not wanted.all():
        data = data.only_items(np.flatnonzero(wanted))
    data = replace(data, training=_for_training(data.matrix, model), share=events.share)
    return data.with_signs(signs, model.min_item_users) if signs else data


def require_something_to_learn(data: Dataset) -> None:
    if not data.training.nnz:
        raise DataError(
            f"None of the source's {data.source_rows:,} rows adds anything to R.\n"
            "Check source.positive, source.value and [source.weights]: only results above 0 count. "
            "Check model.min_item_users and model.min_user_items too."
        )
