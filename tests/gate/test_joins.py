"""Whom a tracker joins guests' orders to is no change of the source, so it rejects no night."""

import time
from dataclasses import replace

import numpy as np
import pytest

from ease_pipeline.data.events import Cleaning, Joins
from ease_pipeline.data.ids import TEXT, Ids
from ease_pipeline.data.probe import Probe
from ease_pipeline.data.rows.visitors import ONLY_VISITOR, as_guests
from ease_pipeline.gate.check import failures
from ease_pipeline.gate.judge import Judge
from ease_pipeline.gate.past import Comparison
from ease_pipeline.gate.source import SourceRows, describe
from tests.support.data import data_of, events_of, settings_of, shop_events

VIEWS = {"table": "views", "user": "customer_id", "visitor": "cookie", "item": "product_id", "time": "at"}


def described(orders, *, are_joined):
    """Every other order is a guest's, on a browser whose key is the customer's id."""
    events = shop_events(orders)
    visitor = orders.customer_id.to_numpy(np.int64)
    user = np.where(np.arange(len(orders)) % 2, events.user, ONLY_VISITOR).astype(np.int32)
    guests = as_guests(user, visitor, Ids.of(TEXT, []))
    linked = np.unique(visitor) if are_joined else visitor[:0]
    joins = Joins(visitors=linked, users=Ids.of(events.users.type_name, linked.tolist()), placeholders=visitor[:0])
    events = replace(events, user=user, guests=guests, visitor=visitor, cleaning=Cleaning(joins=joins))
    rows = SourceRows(events, time.time())
    return rows, *describe(rows, data_of(events), settings_of())


@pytest.mark.parametrize("were_joined", [False, True])
@pytest.mark.parametrize("are_joined", [False, True])
@pytest.mark.parametrize(("shift", "expected"), [(0, set()), (1000, {"pair_ids"})])
def test_only_the_ids_in_the_source_are_judged(orders, were_joined, are_joined, shift, expected):
    _, then, _ = described(orders, are_joined=were_joined)
    rows, now, pairs = described(orders.assign(customer_id=orders.customer_id + shift), are_joined=are_joined)
    past = Comparison(rows=rows, then=then, oldest=then, probe=Probe("t", "u", "i", "d", None, None))
    checks = Judge(settings_of().gate, lambda ids: {}).checks(past.measures(now, pairs))
    assert {check.name for check in failures(checks)} == expected
    if shift or were_joined == are_joined:
        assert past.rejoined(pairs) == 0
    else:
        assert past.rejoined(pairs) > 0.5


def test_a_source_whose_rows_are_all_a_crowds_is_described():
    events = events_of([0, 0, 0, 0], [1, 2, 1, 3])
    nobody = np.zeros(0, np.int64)
    joins = Joins(visitors=nobody, users=events.users.take(nobody), placeholders=nobody)
    events = replace(events, visitor=np.array([7, 7, 8, 8]), cleaning=Cleaning(crowd=events.users, joins=joins))
    profile, _ = describe(SourceRows(events, time.time()), data_of(events), settings_of())
    assert profile.users == 2
    assert len(profile.joined_pair_sample) == 4


@pytest.mark.long
def test_nights_pass_when_most_guests_join_and_when_they_part_again(shop):
    shop.sql("ALTER TABLE orders ADD cookie text")
    shop.sql("""UPDATE orders SET customer_id = NULL, cookie = customer_id || '-' || product_id % 4
                WHERE product_id % 4 > 0""")
    shop.create("views", "customer_id integer, cookie text, product_id integer, at timestamptz")
    shop.sql("""INSERT INTO views SELECT NULL, cookie, min(product_id), max(max(created_at)) OVER ()
                FROM orders WHERE cookie IS NOT NULL GROUP BY cookie""")
    shop.configure(source={"visitor": "cookie"}, events={"view": VIEWS})
    assert shop.run()["status"] == "published"
    for user in ("split_part(cookie, '-', 1)::integer", "1 + split_part(cookie, '-', 1)::integer % 600"):
        shop.sql(f"INSERT INTO views SELECT DISTINCT {user}, cookie, product_id, at FROM views")
        result = shop.run(force=True)
        assert result["status"] == "published", result["detail"]
        assert "put back" not in str(result["checks"])
