"""The search for one customer's events gives what a plain filter of all rows does."""

import numpy as np
import pandas as pd
import pytest

from ease_pipeline.console.events import MOST_EVENTS, trail_in
from ease_pipeline.core.durations import DAY
from ease_pipeline.data.ids import BIGINT, Ids
from ease_pipeline.data.streams.kept import DayRows, KeptKind

DAYS = 10
ROWS_PER_DAY = 50


@pytest.mark.parametrize(("users", "days_read"), [(2, DAYS), (60, DAYS), (60, 3)])
def test_a_trail_has_the_latest_events_of_a_user_and_of_their_own_visitors(users, days_read):
    random = np.random.default_rng(users)
    count = DAYS * ROWS_PER_DAY
    day = np.arange(count) // ROWS_PER_DAY
    rows = pd.DataFrame(
        {
            "user": random.integers(-users, users, count).clip(min=-1),
            "visitor": random.integers(0, users, count),
            "item": np.arange(count),
            "seconds": (day + random.random(count)) * DAY,
        }
    )
    kind = KeptKind(
        name="view",
        users=Ids.of(BIGINT, list(range(users))),
        items=Ids.of(BIGINT, list(range(count))),
        days=dict.fromkeys(range(DAYS), ""),
        row_count=count,
        clock=DAYS * DAY,
        read_day=lambda wanted: DayRows(**{name: values.to_numpy() for name, values in rows[day == wanted].items()}),
    )
    trail = trail_in(kind, Ids.of(BIGINT, [0]), np.array([1]), most_rows=days_read * ROWS_PER_DAY)

    searched = rows[day >= DAYS - days_read]
    theirs = searched.query("user == 0 or (user == -1 and visitor == 1)").sort_values("seconds", ascending=False)
    assert trail.events
    assert [int(event.item_id) for event in trail.events] == theirs.item[:MOST_EVENTS].tolist()
    assert trail.has_more == (len(theirs) > MOST_EVENTS)
    assert (trail.searched_from is not None) == (days_read < DAYS)
