"""Events and data sets straight from rows, for tests that need no database."""

import time

import numpy as np
import pandas as pd

from ease_pipeline.core.settings import Settings
from ease_pipeline.data.building import build_dataset
from ease_pipeline.data.events import Events
from ease_pipeline.data.ids import Ids


def settings_of(source=None, **sections):
    """Settings with those sections. `source` is added to the keys that every source needs."""
    source = {"table": "t", "user": "u", "item": "i"} | (source or {})
    return Settings.model_validate({"source": source} | sections)


def _numbered(column):
    """The distinct ids of a column, and each row's position among them."""
    positions, ids = pd.factorize(np.asarray(column))
    type_name = "bigint" if ids.dtype.kind == "i" else "text"
    return Ids.of(type_name, ids.tolist()), positions.astype(np.int32)


def events_of(users, items, seconds=None, amounts=None):
    """Each argument has a value for every row. Ids are integers or text, and seconds count from 1970."""
    user_ids, user = _numbered(users)
    item_ids, item = _numbered(items)
    return Events(
        users=user_ids,
        guests=Ids.of("text", []),
        items=item_ids,
        user=user,
        item=item,
        seconds=None if seconds is None else np.array(seconds, float),
        amount=None if amounts is None else np.array(amounts, float),
    )


def seconds_of(times):
    return times.astype("datetime64[s]" if times.dt.tz is None else "datetime64[s, UTC]").astype("int64")


def shop_events(orders):
    return events_of(orders.customer_id, orders.product_id, seconds_of(orders.created_at))


def data_of(events, settings=None):
    settings = settings or settings_of()
    return build_dataset(lambda: events, settings.source, settings.model, time.time())


def entries(data, matrix):
    """The values of one of the data set's matrices, by the ids of user and item. A guest's id is their hash."""
    users = data.users.values.to_pylist()
    guests = data.row_keys[len(users) :].tolist()
    names = users + guests
    items = data.items.values.to_pylist()
    found = matrix.tocoo()
    return {
        (names[row], items[column]): float(value)
        for row, column, value in zip(found.row, found.col, found.data, strict=True)
    }
