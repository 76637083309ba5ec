"""Made-up activity, and a slow, obvious account of the terms that it gives."""

from collections import defaultdict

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


def first_events(rows, night_clock=0.0, usual=1.0):
    """Each person's first event of an item, with its weight in the trend and whether it is in doubt."""
    rows = rows.sort_values("seconds")
    rows = rows.assign(
        is_arrival=~(rows.groupby("person").seconds.diff() < HOUR / 2),
        day=np.ceil((rows.seconds - night_clock) / (24 * HOUR)),
    )
    has_returned = rows.groupby("person").day.transform("min") < rows.day
    rows = rows.assign(is_known=rows.is_known.where(rows.day > 0, has_returned), weight=1.0, is_doubted=False)
    rows = rows.drop_duplicates(["person", "item"]).reset_index(drop=True)
    earlier = {}
    ratio = usual
    for day, own in rows.groupby("day"):
        ratio = usual if day > 0 else ratio
        is_too_early = day <= min(rows.day.min() + 1, 0)
        for _, hour in own.groupby(own.seconds // HOUR):
            if not is_too_early and (~hour.is_known).sum() > 150 + 2 * ratio * hour.is_known.sum():
                rows.loc[hour.index[~hour.is_known], ["weight", "is_doubted"]] = [0.0, True]
        strangers = own[~own.is_known & ~rows.is_doubted[own.index]]
        found = len(strangers) / (own.is_known.sum() + 1)
        if is_too_early:
            earlier = dict(strangers.item.value_counts())
            ratio = max(usual, found)
            continue
        is_flood = len(strangers) > 30 + 2 * ratio * own.is_known.sum()
        counted = dict(earlier) if is_flood else {}
        for item, theirs in strangers.groupby("item"):
            known = (own.is_known & (own.item == item)).sum()
            allowed = 2 + 3 * ratio * known + 2 * earlier.get(item, 0)
            in_doubt = is_flood or len(theirs) > 30 + allowed
            count = min(len(theirs), ratio * known if in_doubt else allowed)
            rows.loc[theirs.index, "weight"] = count / len(theirs)
            rows.loc[theirs.index, "is_doubted"] = in_doubt
            counted[item] = max(count, earlier.get(item, 0)) if in_doubt else count
        earlier = counted
        ratio = max(usual, min(found, ratio))
    return rows.assign(is_trusted=rows.is_known | ((rows.day <= 0) & ~rows.is_doubted))


def slow_trend(firsts, clock, half_life, strangers, fewest_people, *, is_arriving=False):
    people = {}
    for item, own in firsts[firsts.seconds <= clock].groupby("item"):
        weights = own.weight * 0.5 ** ((clock - own.seconds) / half_life)
        trusted = weights[own.is_trusted].sum()
        backers = (own.weight * np.where(own.is_goal, fewest_people, 1)).sum()
        if trusted and backers > fewest_people - 0.01:
            people[item] = trusted + min(weights[~own.is_trusted].sum(), 10 * strangers * trusted)
            if is_arriving:
                arrivals = weights[own.is_trusted & own.is_arrival].sum()
                arrivals += min(weights[~own.is_trusted & own.is_arrival].sum(), 10 * strangers * trusted)
                people[item] = 0.1 * people[item] + 0.9 * arrivals
    return people


def slow_pairs(firsts, origin, clock, half_life, fewest_people, usual=1.0):
    """Give the weight of each pair that is listed, and that of all pairs. Both are faded to the clock."""
    firsts = firsts[firsts.seconds <= clock]
    chains = {person: list(own.itertuples()) for person, own in firsts.groupby("person")}
    weights = defaultdict(float)
    backers = defaultdict(list)
    for event in firsts[firsts.item == origin].itertuples():
        chain = chains[event.person]
        for place, other in enumerate(chain):
            steps = place - chain.index(event)
            is_near = 0 < abs(steps) <= MOST_STEPS and abs(other.seconds - event.seconds) <= LONGEST_PAUSE
            if not is_near or event.is_doubted or other.is_doubted:
                continue
            today = [backer.is_known for backer in backers[other.item] if backer.day == event.day]
            allowed = 2 + 0.5 * (len(backers[other.item]) - len(today)) + 3 * usual * sum(today)
            if event.is_known or today.count(False) + 1 <= allowed:
                fading = 0.5 ** ((clock - event.seconds) / half_life)
                weights[other.item] += fading * (1 if steps > 0 else BACKWARDS) / abs(steps)
                backers[other.item].append(event)
    trusted = set(firsts.item[firsts.is_trusted])
    listed = {item: weights[item] for item in weights if len(backers[item]) >= fewest_people and item in trusted}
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
