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


def script(visitors, items, start=HOUR, hours=1.0, first=10_000):
    """Made-up visitors go through the same items."""
    times = np.linspace(start, start + hours * HOUR, visitors)
    rows = [(first + visitor, item, at + step) for visitor, at in enumerate(times) for step, item in enumerate(items)]
    return pd.DataFrame(rows, columns=["person", "item", "seconds"]).assign(is_known=False, is_goal=True)


def usual_days(seed=0, count=5):
    """Each day has new people, and half of the last day's come back. The last day follows the night."""
    days = []
    for back in range(count):
        rows = crowd(seed + back, events=200, people=40, items=15)
        rows["seconds"] = rows.seconds.abs() - back * DAY
        days.append(rows.assign(person=rows.person + 20 * (count - back), is_known=rows.person < 20))
    return pd.concat(days)


def week(seed):
    """Beside the usual days, a quick and a slow script have run before the night, and a small one after it."""
    scripts = [
        script(150, [2, PUSHED], start=-44 * HOUR),
        script(150, [3, PUSHED], start=-20 * HOUR, hours=15, first=20_000),
        script(12, [1, PUSHED], first=30_000),
    ]
    return pd.concat([usual_days(seed), *scripts], ignore_index=True)


def trend_of(rows, strangers=1.0, night_clock=0.0):
    activity = activity_of(rows)
    counted = Counted.of(activity, night_clock, strangers)
    trend = Trend(counted, HALF_LIVES[1:], fewest_people=3)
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
    rows = week(seed)
    activity = activity_of(rows)
    trend = Trend(Counted.of(activity, 0.0, strangers=1.0), HALF_LIVES, fewest_people=3)
    ids = activity.items.values.to_pylist()
    firsts = first_events(rows)
    assert firsts.is_doubted.any()
    assert (firsts.weight[~firsts.is_doubted] < 1).any()
    for clock in (-HOUR, 0.0, 0.0, 5 * HOUR, 13 * HOUR):
        trend.move_to(clock)
        for half_life, people in zip(HALF_LIVES, trend.people(is_arriving=is_arriving), strict=True):
            expected = slow_trend(firsts, clock, half_life, 1.0, fewest_people=3, is_arriving=is_arriving)
            assert expected
            assert people == pytest.approx([expected.get(item, 0) for item in ids], rel=1e-5)


@pytest.mark.parametrize(("seed", "until", "fewest_people"), [(0, 12 * HOUR, 3), (1, 4 * HOUR, 1), (2, 0.0, 2)])
def test_the_pairs_equal_the_reference(seed, until, fewest_people):
    rows = week(seed)
    firsts = first_events(rows)
    compared = 0
    for origin, (_, clock, totals, listed) in pairs_of(rows, until, fewest_people).items():
        for column, half_life in enumerate(HALF_LIVES):
            expected, total = slow_pairs(firsts, origin, until, half_life, fewest_people)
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


SCRIPTS = {
    "one item": script(1000, [PUSHED], hours=10),
    "after best sellers": script(1000, [1, 2, 3, PUSHED], hours=10),
    "in a burst": pd.concat(script(30, [PUSHED - way], hours=0.1, first=1000 * way + 1000) for way in range(7)),
    "twice in a day": pd.concat([script(1000, [4], hours=2), script(1000, [PUSHED], start=9 * HOUR, hours=2)]),
    "spread over pairs": pd.concat(
        script(20, [1 + way % 15, PUSHED - way % 7], first=1000 * way + 1000) for way in range(50)
    ),
}


@pytest.mark.parametrize("name", SCRIPTS)
@pytest.mark.parametrize("night_clock", [0.0, DAY])
def test_made_up_visitors_push_nothing_also_once_a_night_has_passed(name, night_clock):
    pushed = range(PUSHED - 6, PUSHED + 1)
    one_buyer = pd.DataFrame({"person": 100, "item": pushed, "seconds": 60.0, "is_known": True, "is_goal": True})
    spoilt = pd.concat([usual_days(), one_buyer, SCRIPTS[name]])
    found = trend_of(spoilt, night_clock=night_clock)
    assert max(found[item] for item in pushed) < min(found[item] for item in range(1, 16)) / 2
    for *_, listed in pairs_of(spoilt, night_clock=night_clock).values():
        assert not listed.keys() & set(pushed)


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
