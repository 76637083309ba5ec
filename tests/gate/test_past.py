"""The comparison with an accepted version, on rows that are changed one way at a time."""

import time

import numpy as np
import pandas as pd
import pytest

from ease_pipeline.data.probe import Probe
from ease_pipeline.gate.check import failures
from ease_pipeline.gate.judge import Judge
from ease_pipeline.gate.past import Comparison
from ease_pipeline.gate.source import SourceRows, describe
from tests.support.data import data_of, settings_of, shop_events


def described(orders):
    rows = SourceRows(shop_events(orders), time.time())
    return rows, *describe(rows, data_of(rows.events), settings_of())


def failed(live, tonight):
    _, then, _ = described(live)
    rows, now, pairs = described(tonight)
    probe = Probe("t", "u", "i", "d", None, None)
    measures = Comparison(rows=rows, then=then, oldest=then, probe=probe).measures(now, pairs)
    return {check.name for check in failures(Judge(settings_of().gate, lambda ids: {}).checks(measures))}


def age(rows):
    return (rows.created_at.max() - rows.created_at).dt.days


def with_bots(orders, noise):
    random = np.random.default_rng(0)
    rows = [(bot, item) for bot in range(9000, 9200) for item in (*range(1, 100, 10), *random.integers(1, 113, noise))]
    bots = pd.DataFrame(rows, columns=["customer_id", "product_id"]).assign(created_at=orders.created_at.max())
    return pd.concat([orders, bots])


def signed_in(rows, share):
    return rows.assign(customer_id=rows.customer_id.mask(rows.customer_id <= 600 * share, rows.customer_id + 300))


@pytest.mark.parametrize(
    ("spoil", "expected"),
    [
        (lambda rows: rows[rows.customer_id % 2 == 0], {"past_rows", "row_count"}),
        (lambda rows: rows[rows.product_id < 60], {"past_rows", "row_count"}),
        (lambda rows: rows[age(rows) > 3], {"past_rows"}),
        (lambda rows: rows[age(rows) < 270], {"past_rows", "row_count"}),
        (lambda rows: pd.concat([rows, rows]), {"past_rows"}),
        (lambda rows: rows.assign(product_id=rows.product_id + 1000), {"past_rows", "pair_ids"}),
        (lambda rows: rows.assign(customer_id=rows.customer_id + 1000), {"pair_ids"}),
        (lambda rows: rows.assign(product_id=113 - rows.product_id), {"past_rows", "pair_ids"}),
        (
            lambda rows: rows.assign(customer_id=rows.customer_id.mask(rows.index % 8 == 0, 1 + rows.index % 600)),
            {"past_rows"},
        ),
        (lambda rows: with_bots(rows, noise=0), {"lookalike_users"}),
        (lambda rows: with_bots(rows, noise=2), {"lookalike_users"}),
        (lambda rows: rows, set()),
        (lambda rows: rows[age(rows) < 334], set()),
        (lambda rows: signed_in(rows, 0.08), set()),
    ],
)
def test_each_change_of_the_past(orders, spoil, expected):
    assert failed(orders, spoil(orders)) == expected


def test_new_days_excuse_growth_but_no_loss(orders):
    half = orders[orders.customer_id % 2 == 0]
    assert "past_rows" in failed(half, orders)
    assert not failed(orders[age(orders) >= age(orders).median()], orders)
    assert "past_rows" in failed(orders[age(orders) >= 30], half)


def test_rows_that_age_out_of_a_window_are_no_loss(orders):
    assert not failed(orders[age(orders).between(45, 135)], orders[age(orders) < 90])
