"""Events and R straight from rows, for tests that need no database."""

import time

import numpy as np
import pandas as pd

from ease_pipeline.core.settings import Settings
from ease_pipeline.data.building import build_dataset
from ease_pipeline.data.events import Events
from ease_pipeline.data.ids import Ids


def settings_of(source=None, **sections):
    return Settings.model_validate({"source": {"table": "t", "user": "u", "item": "i"} | (source or {})} | sections)


def events_of(users, items, seconds=None, amounts=None):
    (user, user_ids), (item, item_ids) = pd.factorize(np.asarray(users)), pd.factorize(np.asarray(items))
    ids = [Ids.of("bigint" if column.dtype.kind == "i" else "text", column.tolist()) for column in (user_ids, item_ids)]
    optional = [None if column is None else np.array(column, float) for column in (seconds, amounts)]
    return Events(ids[0], Ids.of("text", []), ids[1], user.astype(np.int32), item.astype(np.int32), *optional)


def seconds_of(times):
    return times.astype("datetime64[s]" if times.dt.tz is None else "datetime64[s, UTC]").astype("int64")


def shop_events(orders):
    return events_of(orders.customer_id, orders.product_id, seconds_of(orders.created_at))


def data_of(events, settings=None):
    settings = settings or settings_of()
    return build_dataset(lambda: events, settings.source, settings.model, time.time())


def entries(data, matrix):
    """By ids. Guests are keyed by their hashes."""
    users, items, found = data.users.values.to_pylist(), data.items.values.to_pylist(), matrix.tocoo()
    names = users + data.row_keys[len(users) :].tolist()
    return {
        (names[row], items[column]): float(value)
        for row, column, value in zip(found.row, found.col, found.data, strict=True)
    }
