"""Made-up activity, and a slow, obvious account of the terms that it gives."""

from collections import Counter, defaultdict

import numpy as np
import pandas as pd

from ease_pipeline.data.activity import Activity
from ease_pipeline.data.ids import Ids
from ease_pipeline.scoring.today.pairs import BACKWARDS, LONGEST_PAUSE, MOST_STEPS

HOUR = 3600.0


def activity_of(rows):
    """`rows` has a person, an item, seconds and is_known, and perhaps is_goal."""
    item, items = pd.factorize(rows.item)
    return Activity(
        items=Ids.of("bigint", items.tolist()),
        person=rows.person.to_numpy(np.int64),
        item=item.astype(np.int32),
        seconds=rows.seconds.to_numpy(float),
        is_known=rows.is_known.to_numpy(bool),
        is_goal=rows.get("is_goal", rows.is_known | True).to_numpy(bool),
    ).in_order()


def crowd(seed, events=600, people=60, items=15, hours=12):
    """Random events around the time 0, at which the night's rows end. Every third person is known."""
    random = np.random.default_rng(seed)
    rows = pd.DataFrame(
        {
            "person": random.integers(people, size=events),
            "item": random.integers(items, size=events) + 1,
            "seconds": random.uniform(-0.2, 1, events) * hours * HOUR,
            "is_goal": random.random(events) < 0.02,
        }
    )
    return rows.assign(is_known=rows.person % 3 == 0)


def first_events(rows, night_clock=0.0):
    rows = rows.sort_values("seconds")
    rows = rows.assign(is_arrival=~(rows.groupby("person").seconds.diff() < HOUR / 2))
    rows = rows.drop_duplicates(["person", "item"])
    return rows.assign(is_trusted=rows.is_known | (rows.seconds <= night_clock))


def slow_trend(firsts, clock, half_life, strangers, fewest_people, *, is_arriving=False):
    people = {}
    for item, own in firsts[firsts.seconds <= clock].groupby("item"):
        weights = 0.5 ** ((clock - own.seconds) / half_life)
        trusted = weights[own.is_trusted].sum()
        if trusted and (own.is_goal.any() or len(own) >= fewest_people):
            people[item] = trusted + min(weights[~own.is_trusted].sum(), 10 * strangers * trusted)
            if is_arriving:
                arrivals = weights[own.is_trusted & own.is_arrival].sum()
                arrivals += min(weights[~own.is_trusted & own.is_arrival].sum(), 10 * strangers * trusted)
                people[item] = 0.1 * people[item] + 0.9 * arrivals
    return people


def slow_pairs(firsts, origin, clock, half_life, fewest_people):
    """Give the weight of each pair that is listed, and that of all pairs. Both are faded to the clock."""
    firsts = firsts[firsts.seconds <= clock]
    weights = defaultdict(float)
    people = Counter()
    for _, own in firsts[firsts.person.isin(firsts.person[firsts.item == origin])].groupby("person"):
        items = own.item.tolist()
        times = own.seconds.tolist()
        start = items.index(origin)
        for place, item in enumerate(items):
            steps = abs(place - start)
            if 0 < steps <= MOST_STEPS and abs(times[place] - times[start]) <= LONGEST_PAUSE:
                fading = 0.5 ** ((clock - times[start]) / half_life)
                weights[item] += fading * (1 if place > start else BACKWARDS) / steps
                people[item] += 1
    trusted = set(firsts.item[firsts.is_trusted])
    listed = {item: weight for item, weight in weights.items() if people[item] >= fewest_people and item in trusted}
    return listed, sum(weights.values())


def news_site(days=6, visits=400, *, hours_of_fame=1.0, seed=0):
    """Readers take three articles a visit. A new one comes each hour, and is read for about `hours_of_fame`.

    With infinite fame, all articles are there from the start, and nothing ever changes. Times are seconds from 0.
    """
    random = np.random.default_rng(seed)
    born = np.arange(24 * days) * HOUR
    appeal = random.lognormal(size=len(born))
    rows = []
    for start in np.sort(random.uniform(5 * HOUR, 24 * days * HOUR, days * visits)):
        chances = appeal.copy()
        if np.isfinite(hours_of_fame):
            chances *= (born <= start) * np.exp2(-np.abs(start - born) / HOUR / hours_of_fame)
        articles = random.choice(len(born), 3, replace=False, p=chances / chances.sum())
        reader = random.integers(2 * visits) + 1
        rows += [(reader, article + 1, start + 60 * step) for step, article in enumerate(articles)]
    return pd.DataFrame(rows, columns=["person", "item", "seconds"])
