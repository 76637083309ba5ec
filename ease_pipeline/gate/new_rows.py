"""This module asks whether the new rows are of the usual kind. It compares each new day with the days before it.

In the whole table, a week of nonsense would be a rounding error.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from ease_pipeline.core.arrays import Array, Mask
from ease_pipeline.core.durations import DAY
from ease_pipeline.data.events import Events
from ease_pipeline.data.probe import Probe
from ease_pipeline.data.store.sync import Extraction
from ease_pipeline.gate.check import Measure
from ease_pipeline.gate.days import NOTHING, Past, Reading
from ease_pipeline.gate.source import SourceRows
from ease_pipeline.gate.stretches import DAYS_COMPARED, FEWEST_COMPARED, Stretch, beyond_record, error_of_taste, stretch

DAYS_TO_LEARN = 7
WEEK = 7
FEWER_ROWS = 0.8  # of those that were expected
ONE_USERS_DEVIATION = 0.8
DAYS_TOGETHER = 3  # A thin shop's fault shows only over several days.
SAMPLED_ROWS = 400_000
SAMPLED_USERS = 30_000
USER_BITS = 32  # A day and a user are packed into one number, so that one sort counts the pairs.
FEWEST_USERS = 10
OF_USERS = ("users", "known users", "one user")
OF_TASTE = ("spread", "fit")
COUNTS = ("users", "known users", "known items")
# Each reading belongs to a check, and has the end of a sentence.
FINDINGS = {
    "spread": ("new_item_spread", "customers turned to products that hardly anybody has wanted lately{items}"),
    "fit": ("new_item_fit", "what customers took no longer went with what they had taken before"),
    "push": ("new_item_push", "a few products{items} drew far more customers than expected"),
    "newcomers": ("new_item_push", "a few products{items} drew far more first-time customers than expected"),
    "users": ("new_row_volume", "{value} of the customers were beyond the usual number"),
    "one user": ("new_user_push", "one customer had a far larger share of the activity than anybody before"),
    "again": ("new_values", "far more of the activity than usual repeated what the same customers had done before"),
    "known users": ("stopped_rows", "{value} of the usual returning customers were missing"),
    "known items": ("stopped_rows", "{value} of the usual activity on known products was missing"),
    "event": ("stopped_rows", "{value} of the usual “{event}” activity was missing"),
    "amounts": ("new_values", "{value} of the customers had amounts of an unusual size"),
    "baskets": ("new_values", "{value} of the customers had smaller baskets than usual"),
    "repeats": ("new_values", "{value} of the customers had their activity recorded an unusual number of times"),
}
FALLING = ("new_item_spread", "new_item_fit", "stopped_rows")  # These measure the share of a usual size that is lost.


def _medians_before(values: Array) -> Array:
    """Give each day the median of the days that it is compared with. The first has none, and gets 0."""
    medians = np.zeros(len(values))
    for day in range(1, len(values)):
        medians[day] = np.median(values[max(day - DAYS_COMPARED, 0) : day])
    return medians


def _against_expected(counts: Array, rows: Array, worth: Array | float = 1.0) -> list[Reading]:
    """Divide each day's count by what was expected. A quiet day lowers that, and a crowd does not raise it.

    Args:
        counts: What was counted on each day.
        rows: The number of all rows on each day.
        worth: How much of an independent observation each counted thing is.
    """
    expected = np.minimum(_medians_before(counts), _medians_before(counts / rows) * rows)
    means = (counts / expected.clip(1e-9)).clip(max=2)
    return [Reading(mean, users, deviation=1) for mean, users in zip(means, expected * worth, strict=True)]


def _share_elapsed(source: SourceRows, is_read: Mask, last_day: int) -> float:
    """Give the share of a usual day's rows that are there by the hour of the last day's newest row.

    A run at noon sees only half of its day, and the other half is not missing.
    """
    assert source.events.seconds is not None
    hours = source.events.seconds[is_read] % DAY
    is_last = source.days[is_read] == last_day
    return float(np.mean(hours[~is_last] <= hours[is_last].max()))


def _busiest_user(source: SourceRows, days: Array) -> list[Reading]:
    """Give the share of each day's rows that one user has, if those are missing from the others.

    Somebody who enters their whole collection adds to the day instead. A sample of the users would miss that one.
    """
    is_read = (source.days >= days[0]) & (source.days <= days[-1])
    pairs = source.days[is_read].astype(np.int64) << USER_BITS | source.events.user[is_read].astype(np.uint32)
    pairs, counts = np.unique(pairs, return_counts=True)
    starts = np.searchsorted(pairs >> USER_BITS, days)
    rows = np.add.reduceat(counts, starts)
    most = np.maximum.reduceat(counts, starts)
    other_users = np.diff(starts, append=len(pairs)) - 1
    shares = [Reading(share, users, ONE_USERS_DEVIATION) for share, users in zip(most / rows, other_users, strict=True)]
    shares = beyond_record(shares, lag=WEEK)  # A fault's first day may be excused, and must not excuse the next.
    a_week_before = dict(zip(days + WEEK, rows - most, strict=True))
    expected = np.maximum(_medians_before(rows - most), [a_week_before.get(day, 0) for day in days])
    expected[-1] *= _share_elapsed(source, is_read, int(days[-1]))
    are_missing = rows - most < FEWER_ROWS * expected
    return [found if missing else found._replace(mean=0) for found, missing in zip(shares, are_missing, strict=True)]


def _read(events: Events, days: Array, rows: Array, extraction: Extraction) -> tuple[Array, dict[str, list[Reading]]]:
    """Take every reading of those days, which have so many rows. Return them after the items that they name."""
    sample = events.sample(min(SAMPLED_ROWS, len(events) * SAMPLED_USERS // len(events.user_keys)))
    assert sample.seconds is not None
    dates = sample.seconds // DAY
    is_dated = dates <= extraction.now // DAY + 1
    past = Past(sample.subset(is_dated), np.minimum(dates[is_dated], days[-1]).astype(np.int32), int(days[0]))
    readings = [past.read(day) for day in days.tolist()]
    series = {name: [day.get(name, NOTHING) for day in readings] for name in FINDINGS if name != "event"}
    counts = {name: np.array([reading.mean for reading in series[name]]) for name in COUNTS}
    users = counts["users"]
    beyond_usual = 1 - _medians_before(users).clip(FEWEST_USERS) / users.clip(FEWEST_USERS)
    series["users"] = [Reading(mean=share, users=1, deviation=0) for share in beyond_usual]
    series["known users"] = _against_expected(counts["known users"], rows)
    series["known items"] = _against_expected(counts["known items"], rows)
    if found := extraction.event_counts:
        is_read = (found.partitions >= days[0]) & (found.partitions <= extraction.now // DAY + 1)
        places = np.searchsorted(days, found.partitions[is_read]).clip(max=len(days) - 1)
        by_event = {name: np.bincount(places, own[is_read], len(days)) for name, own in found.by_event.items()}
        unweighted = rows - sum(by_event.values())
        # One user's rows are alike, so each is worth less than an observation, unless rows of another name have come.
        worth = np.where(unweighted > 2 * _medians_before(unweighted), 1, _medians_before(users / sample.share / rows))
        series |= {f"event:{name}": _against_expected(count, rows, worth) for name, count in by_event.items()}
    return past.items, series


def _measure(subject: str, found: Stretch, last_day: int, span: int, days_judged: int, probe: Probe) -> Measure:
    """Word what a stretch of days shows. The subject is a reading's name, or "event:" and an event's."""
    name, _, event = subject.partition(":")
    check, words = FINDINGS[name]
    words = words.format(value=f"{max(found.value, 0):.0%}", event=event, items="{items}")
    date = np.datetime64(last_day, "D").item()
    opening = "On" if span == 1 else "In the days up to"
    columns = {"amounts": probe.value, "event": probe.event} | dict.fromkeys(OF_USERS, probe.user)
    return Measure(
        check=check,
        value=found.value,
        finding=f"{opening} {date.day} {date:%B %Y}, {words}.",
        subject=subject,
        error=error_of_taste(found, days_judged) if name in OF_TASTE else found.error,
        earlier=found.certain_earlier if name == "one user" else found.earlier,
        look=probe.top(columns.get(name), str(date)),
    )


def measure_new_rows(source: SourceRows, since: int, extraction: Extraction, *, sums_rows: bool) -> Iterator[Measure]:
    """Measure each day from `since` on, so that a fault stays in view however many good days follow it.

    Args:
        source: Tonight's rows.
        since: The first day to judge, counted from 1970.
        extraction: It has the source's clock, its counts of events, and the queries that show rows.
        sums_rows: Whether R adds up a pair's rows, so that a second copy of a row changes it.
    """
    days = source.dates
    rows = source.sizes
    # A run in the small hours sees only the start of today, which is unlike a whole day. It counts with yesterday.
    if len(days) > 1 and days[-1] >= extraction.now // DAY and rows[-1] < rows[-2] / 2:
        days = days[:-1]
        rows = np.append(rows[:-2], rows[-2:].sum())
    fresh = int(np.count_nonzero(days >= since))
    needed = fresh + DAYS_COMPARED + DAYS_TO_LEARN
    days = days[-needed:]
    rows = rows[-needed:]
    if not fresh or len(days) <= FEWEST_COMPARED:
        return
    items, series = _read(source.events, days, rows, extraction)
    series["again"] = beyond_record(series["again"])
    series["one user"] = _busiest_user(source, days)
    if not sums_rows:
        del series["repeats"]
    for subject, span, last in product(series, (1, DAYS_TOGETHER), range(len(days) - fresh, len(days))):
        check, _ = FINDINGS[subject.partition(":")[0]]
        if found := stretch(series[subject], last, span, falls=check in FALLING):
            measure = _measure(subject, found, int(days[last]), span, fresh, extraction.probe)
            blamed = items[series[subject][last].items]
            yield replace(measure, items=source.events.items.take(blamed).texts())
