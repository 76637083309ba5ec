"""The schedule keeps an origin's share of the time small, on a clock that the test moves."""

import math

import pytest

from ease_pipeline.data.today.schedule import Schedule

HOUR = 3600


def readings(cost, *, seconds=HOUR, transactions=lambda _: [], is_scan=False):
    """Follow a busy origin. Give each reading's moment, how far back it went, and what `cost` makes of that."""
    schedule = Schedule(usual_interval=2)
    made = []
    moment = 0.0
    while moment < seconds:
        if schedule.is_due(moment):
            plan = schedule.plan(moment, cursor=moment, now=moment, transactions=transactions(moment), thorough=False)
            reach = moment - max(plan.start, 0)
            made.append((moment, reach, cost(reach)))
            moment += cost(reach)
            schedule.note_reading(moment, plan, cost(reach), new_rows=1, is_scan=is_scan)
        moment = math.floor(moment) + 2
    return made


@pytest.mark.parametrize(("cost", "is_scan", "share"), [(0.5, False, 0.11), (20, False, 0.11), (2, True, 0.011)])
def test_a_slow_origin_gets_a_bounded_share(cost, is_scan, share):
    made = readings(lambda _: cost, seconds=10 * HOUR, is_scan=is_scan)
    assert 0.5 * share < len(made) * cost / (10 * HOUR) < share


def test_a_transaction_that_stays_open_costs_one_long_reading_when_it_ends():
    def cost(reach):
        return reach / 500

    usual = readings(cost)
    made = readings(cost, transactions=lambda moment: ["slow"] if 100 <= moment < 3000 else [])
    assert [reading for reading in made if reading[0] < 3000] == [reading for reading in usual if reading[0] < 3000]
    moment, reach, _ = next(reading for reading in made if reading[0] >= 3000)
    assert moment - reach < 100
    assert sum(cost for _, _, cost in made) < 0.05 * HOUR


@pytest.mark.parametrize("lateness", [5, 60, 600])
def test_a_late_row_is_found_within_a_minute(lateness):
    made = readings(lambda reach: reach / 10_000)
    for written in range(1000, 3000, 37):
        found = next(moment for moment, reach, _ in made if moment >= written and moment - reach <= written - lateness)
        assert found - written <= min(60, lateness)
