import math
import time
from collections import defaultdict
from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ease_pipeline.core.durations import DAY
from ease_pipeline.data.building import build_dataset
from ease_pipeline.data.catalog import Catalog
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


def known(moment):
    """An unknown time sorts before all others."""
    return -math.inf if math.isnan(moment) else moment


def counted_by_pair(rows):
    """Give the time and the amount of each pair's rows, but for those that only count as seen."""
    by_pair = {(user, item): [] for user, item, *_ in rows}
    for user, item, moment, amount in rows:
        if not math.isnan(amount):
            by_pair[user, item].append((known(moment), amount))
    return by_pair


@given(ROWS, st.sampled_from(["max", "sum", "last"]), st.sampled_from(["none", "log", "binary"]))
def test_r_equals_the_plain_definition(rows, aggregate, transform):
    by_pair = counted_by_pair(rows)
    expected = {}
    for pair, counted in by_pair.items():
        amounts = [amount for _, amount in counted] or [0]
        value = {"max": max(amounts), "sum": sum(amounts), "last": max(counted, default=(0, 0))[1]}[aggregate]
        if value > 0:
            expected[pair] = {"none": value, "log": math.log1p(value), "binary": 1}[transform]
    settings = settings_of({"time": "t", "value": "v", "aggregate": aggregate, "transform": transform})
    data = data_of(events_of(*zip(*rows, strict=True)), settings)
    assert entries(data, data.matrix) == pytest.approx(expected)
    items_in_r = {item for _, item in expected}
    assert entries(data, data.seen).keys() == {(user, item) for user, item in by_pair if item in items_in_r}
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


@given(ROWS, st.sampled_from(["max", "sum"]), st.integers(1, 2), st.booleans())
def test_baskets_habits_and_followers_equal_their_plain_definitions(rows, aggregate, min_item_users, has_baskets):
    settings = settings_of(
        {"time": "t", "value": "v", "aggregate": aggregate}, model={"min_item_users": min_item_users}
    )
    numbers = np.arange(len(rows)) % 3 if has_baskets else np.zeros(len(rows), int)  # 0 stands for no basket.
    data = data_of(replace(events_of(*zip(*rows, strict=True)), basket=numbers if has_baskets else None), settings)
    users = data.users.values.to_pylist()
    items = data.items.texts()
    pairs = entries(data, data.matrix)
    grouped = defaultdict(list)
    for (user, item, moment, amount), number in zip(rows, numbers, strict=True):
        moment = known(moment)
        if amount > 0 and (user, item) in pairs:
            grouped[user, number, 0 if number else moment].append((moment, item))
    expected = sorted(
        (user, min(rows)[0], number, {item for _, item in rows}) for (user, number, _), rows in grouped.items()
    )

    baskets = data.baskets
    contents = [{items[at] for at in baskets.items(data.matrix)[[row]].indices} for row in range(len(baskets.users))]
    assert list(zip((users[row] for row in baskets.users), baskets.seconds, contents, strict=True)) == [
        (user, moment, content) for user, moment, _, content in expected
    ]
    if data.timeline is None:
        return
    visits = {user: [content for who, *_, content in expected if who == user] for user in users}
    had = [[item in content for content in visits[user]] for user, item in pairs]
    assert data.habits.count.tolist() == list(map(sum, had))
    assert data.habits.since.tolist() == [flags[::-1].index(True) for flags in had]
    assert data.habits.visits.tolist() == list(map(len, visits.values()))

    counts = np.zeros((len(items), len(items)))
    for own in visits.values():
        for (first, earlier), (second, later) in combinations(enumerate(own), 2):
            for source, target in product(earlier, later):
                if second - first <= 5:
                    counts[items.index(source), items.index(target)] += 0.6 ** (second - first - 1)
    np.fill_diagonal(counts, 0)
    sizes = np.array([sum(item in content for content in contents) for item in items])
    np.testing.assert_allclose(data.followers.toarray(), counts / np.sqrt(np.outer(sizes, sizes)), rtol=1e-6)


@given(ROWS)
def test_a_pair_is_declined_if_its_last_word_is_against_it(rows):
    data = data_of(events_of(*zip(*rows, strict=True)), settings_of({"time": "t", "value": "v"}))
    expected = set()
    for (user, item), counted in counted_by_pair(rows).items():
        if counted and item in data.items.texts():
            _, is_against = max((moment, amount <= 0) for moment, amount in counted)
            if is_against:
                expected.add((user, item))
    assert (set() if data.declined is None else entries(data, data.declined).keys()) == expected


def test_guests_have_baskets_too():
    events = events_of([1, 1, 1, 1], list("abca"), [4, 3, 2, 1])
    data = data_of(replace(events, guests=Ids.of("text", ["y", "gone", "x"]), user=np.int32([0, -1, -1, -3])))
    baskets = data.baskets
    assert baskets.users.tolist() == [0, 1, 2, 2]
    assert data.items.take(baskets.items(data.matrix).indices).texts() == list("aacb")


def test_the_rows_are_read_again_only_when_something_needs_them():
    reads = []

    def read_events():
        reads.append(1)
        return events_of([1, 1], ["a", "a"], [-9, -8])

    settings = settings_of()
    data = build_dataset(read_events, settings.source, settings.model, now=0)
    assert data.user_count == 1
    assert len(data.fingerprint) == 32
    assert len(reads) == 1
    assert data.habits.count.tolist() == [2]
    assert data.followers.nnz == 0
    assert len(reads) == 2


def test_new_items_have_words_and_no_rows_and_come_once_each_in_order():
    data = data_of(events_of([1, 2, 3], list("bbd")), settings_of(model={"min_item_users": 2}))
    catalog = Catalog.of(Ids.of("text", list("ebaedf")), ["mug", "cup", "jug", "pot", "pan", " - "])
    assert data.offered.texts() == ["b"]
    assert data.described_by(catalog).offered.texts() == ["b", "a", "e"]
