"""The trend and the pairs equal a slow reference, and a few actors cannot move them."""

import numpy as np
import pandas as pd
import pytest

from ease_pipeline.core.durations import DAY
from ease_pipeline.scoring.today.pairs import LATEST_PEOPLE, PAIRS_KEPT, Chains, Pairs, signatures_of
from ease_pipeline.scoring.today.screening import Counted
from ease_pipeline.scoring.today.trend import Trend
from tests.support.today_terms import HOUR, activity_of, crowd, first_events, slow_pairs, slow_trend

HALF_LIVES = np.array([HOUR, DAY])
PUSHED = 999


def trend_of(rows, strangers=1.0, night_clock=0.0):
    activity = activity_of(rows)
    counted = Counted.of(activity, night_clock, strangers)
    trend = Trend(counted, HALF_LIVES[1:], strangers, fewest_people=3)
    trend.move_to(counted.seconds[-1])
    found = dict(zip(activity.items.values.to_pylist(), trend.people(is_arriving=False)[0], strict=True))
    return {item: people for item, people in found.items() if people}


def pairs_of(rows, until=1e12, fewest_people=3, night_clock=0.0):
    """Give each item's signature, clock, totals and pairs."""
    activity = activity_of(rows)
    chains = Chains.of(Counted.of(activity, night_clock, strangers=1.0))
    ids = activity.items.values.to_pylist()
    pairs = Pairs.of(chains, np.arange(len(ids)), np.full(len(ids), until), HALF_LIVES, fewest_people)
    signatures = signatures_of(chains, activity.items.keys)
    found = {}
    for row, item in enumerate(ids):
        own = slice(*pairs.starts[row : row + 2])
        listed = {ids[target]: tuple(both) for target, both in zip(pairs.targets[own], pairs.weights[own], strict=True)}
        found[item] = (signatures[row], pairs.clocks[row], tuple(pairs.totals[row]), listed)
    return found


@pytest.mark.parametrize(("seed", "is_arriving"), [(0, False), (1, True), (2, True)])
def test_the_trend_equals_the_reference_at_every_time(seed, is_arriving):
    rows = crowd(seed, items=80)
    activity = activity_of(rows)
    trend = Trend(Counted.of(activity, 0.0, strangers=0.5), HALF_LIVES, strangers=0.5, fewest_people=3)
    for clock in (-HOUR, 0.0, 0.0, 5 * HOUR, 13 * HOUR):
        trend.move_to(clock)
        for half_life, people in zip(HALF_LIVES, trend.people(is_arriving=is_arriving), strict=True):
            expected = slow_trend(first_events(rows), clock, half_life, 0.5, fewest_people=3, is_arriving=is_arriving)
            assert expected
            assert people == pytest.approx([expected.get(item, 0) for item in activity.items.values.to_pylist()])


@pytest.mark.parametrize(("seed", "until", "fewest_people"), [(0, 12 * HOUR, 3), (1, 4 * HOUR, 1), (2, 0.0, 2)])
def test_the_pairs_equal_the_reference(seed, until, fewest_people):
    rows = crowd(seed)
    compared = 0
    for origin, (_, clock, totals, listed) in pairs_of(rows, until, fewest_people).items():
        for column, half_life in enumerate(HALF_LIVES):
            expected, total = slow_pairs(first_events(rows), origin, until, half_life, fewest_people)
            fading = 0.5 ** ((until - clock) / half_life)
            assert {item: both[column] * fading for item, both in listed.items()} == pytest.approx(expected, rel=1e-5)
            assert not expected or totals[column] * fading == pytest.approx(total)
            compared += len(expected)
    assert compared > 30


def test_an_item_keeps_its_heaviest_pairs_of_its_latest_people():
    people = np.arange(2 * LATEST_PEOPLE)
    targets = np.where(people < LATEST_PEOPLE, PUSHED, 100 + people % 60)
    rows = pd.DataFrame({"person": [*people, *people], "item": [1] * len(people) + [*targets], "is_known": True})
    rows["seconds"] = rows.person * 10.0 + (rows.item != 1)
    *_, listed = pairs_of(rows)[1]
    assert PUSHED not in listed
    assert PAIRS_KEPT <= len(listed) <= 2 * PAIRS_KEPT
    assert set(targets[-PAIRS_KEPT:]) <= set(listed)


@pytest.mark.parametrize("seed", range(5))
def test_pairs_change_only_with_their_signature(seed):
    rows = crowd(seed, events=900, people=120, items=40).sort_values("seconds")
    before = pairs_of(rows[3:-3].drop(rows.index[400]), fewest_people=1)
    after = pairs_of(rows[6:], fewest_people=1)
    same = [item for item in before if before[item][0] == after[item][0]]
    assert 0 < len(same) < len(before)
    assert all(before[item] == after[item] for item in same)


def script(visitors, items, start=HOUR, hours=1.0):
    """Made-up visitors go through the same items."""
    times = np.linspace(start, start + hours * HOUR, visitors)
    rows = [(10_000 + visitor, item, at + step) for visitor, at in enumerate(times) for step, item in enumerate(items)]
    return pd.DataFrame(rows, columns=["person", "item", "seconds"]).assign(is_known=False, is_goal=True)


@pytest.mark.parametrize("items", [[PUSHED], [1, PUSHED], [1, 2, 3, PUSHED]])
@pytest.mark.parametrize("night_clock", [0.0, 20 * HOUR])
def test_a_thousand_made_up_visitors_change_nothing_also_once_a_night_has_passed(items, night_clock):
    days = [crowd(day).assign(seconds=lambda rows, day=day: rows.seconds - day * DAY) for day in range(3)]
    one_buyer = pd.DataFrame([{"person": 0, "item": PUSHED, "seconds": 60.0, "is_known": True, "is_goal": True}])
    people = pd.concat([*days, one_buyer])
    spoilt = pd.concat([people, script(1000, items, hours=10)])
    clean = trend_of(people, night_clock=night_clock)
    found = trend_of(spoilt, night_clock=night_clock)
    assert found[PUSHED] < min(clean[item] for item in range(4, 16)) / 3
    assert not any(PUSHED in listed for *_, listed in pairs_of(spoilt, night_clock=night_clock).values())


def test_a_small_script_lifts_an_item_only_as_far_as_its_known_people_allow():
    people = crowd(0)
    spoilt = pd.concat([people, script(40, [1, PUSHED])])
    assert PUSHED not in trend_of(spoilt)
    assert PUSHED not in pairs_of(spoilt)[1][-1]
    one_buyer = pd.DataFrame([{"person": 0, "item": PUSHED, "seconds": HOUR, "is_known": True, "is_goal": True}])
    assert trend_of(pd.concat([spoilt, one_buyer]))[PUSHED] <= 11


def test_a_crawler_and_a_reloaded_page_change_nothing():
    people = crowd(0)
    crawler = script(1, range(1, 200)).assign(is_known=True)
    again = people.assign(seconds=people.seconds + 1)
    assert trend_of(pd.concat([people, crawler, again])) == pytest.approx(trend_of(people))
