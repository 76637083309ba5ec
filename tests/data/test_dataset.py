import math
import time
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ease_pipeline.core.durations import DAY
from ease_pipeline.data.building import build_dataset
from ease_pipeline.data.ids import Ids
from ease_pipeline.data.timeline import Timeline
from tests.support.data import data_of, entries, events_of, settings_of

ROWS = st.lists(
    st.tuples(
        st.integers(0, 4),
        st.sampled_from("abcd"),
        st.sampled_from([math.nan, 1.0, 2.0, 3.0]),
        st.sampled_from([math.nan, -2.0, 0.0, 0.5, 2.0, 7.0]),
    ),
    min_size=1,
    max_size=40,
)


@given(ROWS, st.sampled_from(["max", "sum", "last"]), st.sampled_from(["none", "log", "binary"]))
def test_r_equals_the_plain_definition(rows, aggregate, transform):
    by_pair, expected = defaultdict(list), {}
    for user, item, moment, amount in rows:
        by_pair[user, item] += [] if math.isnan(amount) else [(-math.inf if math.isnan(moment) else moment, amount)]
    for pair, counted in by_pair.items():
        amounts = [amount for _, amount in counted] or [0]
        value = {"max": max(amounts), "sum": sum(amounts), "last": max(counted, default=(0, 0))[1]}[aggregate]
        if value > 0:
            expected[pair] = {"none": value, "log": math.log1p(value), "binary": 1}[transform]
    settings = settings_of({"time": "t", "value": "v", "aggregate": aggregate, "transform": transform})
    data = data_of(events_of(*zip(*rows, strict=True)), settings)
    assert entries(data, data.matrix) == pytest.approx(expected)
    assert entries(data, data.seen).keys() == {pair for pair in by_pair if pair[1] in {item for _, item in expected}}
    assert data_of(events_of(*zip(*rows[::-1], strict=True)), settings).fingerprint == data.fingerprint


def test_a_sum_that_cancels_is_seen_only_in_any_order():
    events = events_of([1, 1, 1, 2], ["a"] * 4, amounts=[0.1, 0.2, -0.3, 1])
    data = data_of(events, settings_of({"value": "v", "aggregate": "sum"}))
    assert entries(data, data.matrix) == {(2, "a"): 1}


def test_minimum_counts_and_the_cap_on_a_users_weight():
    events = events_of([1, 1, 1, 1, 1, 2, 2, 2, 2, 3], list("abcdeabcda"))
    data = data_of(events, settings_of(model={"min_item_users": 2, "min_user_items": 2, "max_user_weight": 1}))
    assert entries(data, data.training) == {(user, item): 0.5 for user in (1, 2) for item in "abcd"}
    assert entries(data, data.matrix)[3, "a"] == 1


@pytest.mark.parametrize("stray", [4e9, 1.7e9, math.nan])
def test_a_stray_date_does_not_move_the_clock(stray):
    seconds = np.append(1.3e9 + DAY * np.arange(100), stray)
    assert Timeline.of(seconds, time.time()).clock == 1.3e9 + 99 * DAY


@given(ROWS, st.sampled_from(["max", "sum"]), st.integers(1, 2))
def test_order_repeats_and_baskets_equal_their_plain_definitions(rows, aggregate, min_item_users):
    settings = settings_of(
        {"time": "t", "value": "v", "aggregate": aggregate}, model={"min_item_users": min_item_users}
    )
    data = data_of(events_of(*zip(*rows, strict=True)), settings)
    users, items, pairs = data.users.values.to_pylist(), data.items.texts(), entries(data, data.matrix)
    counted = sorted(
        (user, -math.inf if math.isnan(moment) else moment, item)
        for user, item, moment, amount in rows
        if amount > 0 and (user, item) in pairs
    )
    for row, user in enumerate(users):
        assert [items[at] for at in data.sequences.of_user(row)] == [item for who, _, item in counted if who == user]

    times = [[moment for user, moment, item in counted if (user, item) == pair] for pair in pairs]
    found = zip(data.repeats.rows, data.repeats.baskets, data.repeats.first, data.repeats.last, strict=True)
    assert list(found) == [(len(each), len(set(each)), min(each), max(each)) for each in times]

    baskets, contents = data.baskets, data.baskets.items.tocoo()
    assert len(baskets.users) == len({(user, moment) for user, moment, _ in counted})
    found = zip(baskets.users[contents.row], baskets.seconds[contents.row], contents.col, contents.data, strict=True)
    assert [(users[row], moment, items[at], value) for row, moment, at, value in found] == [
        (*row, 1) for row in sorted(set(counted))
    ]


def test_guests_have_sequences_too():
    events = events_of([1, 1, 1, 1], list("abca"), [4, 3, 2, 1])
    data = data_of(replace(events, guests=Ids.of("text", ["y", "gone", "x"]), user=np.int32([0, -1, -1, -3])))
    assert [data.items.take(data.sequences.of_user(row)).texts() for row in range(3)] == [["a"], ["a"], ["c", "b"]]


def test_the_rows_are_read_again_only_when_something_needs_them():
    reads, settings = [], settings_of()
    data = build_dataset(lambda: reads.append(1) or events_of([1, 1], ["a", "a"]), settings.source, settings.model, 0)
    assert (data.user_count, len(data.fingerprint), len(reads)) == (1, 32, 1)
    assert (data.repeats.rows.tolist(), len(data.baskets.users), len(reads)) == ([2], 1, 2)


def test_items_without_rows_come_once_each_in_the_order_of_their_ids():
    data = data_of(events_of([1, 2], ["b", "d"]))
    assert data.items_without_rows.texts() == []
    assert replace(data, catalog=Ids.of("text", list("ebaea"))).items_without_rows.texts() == ["a", "e"]
