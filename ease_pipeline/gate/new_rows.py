"""This module asks whether the new rows are of the usual kind. It compares each new day with the days before it.

In the whole table, a week of nonsense would be a rounding error.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np

from ease_pipeline.core.arrays import Array
from ease_pipeline.core.durations import DAY
from ease_pipeline.data.events import Events
from ease_pipeline.data.store.sync import Extraction
from ease_pipeline.gate.check import Measure
from ease_pipeline.gate.days import NOTHING, Past, Reading
from ease_pipeline.gate.source import SourceRows

DAYS_COMPARED, FEWEST_COMPARED, DAYS_TO_LEARN = 28, 3, 7
DAYS_TOGETHER = 3  # A thin shop's fault shows only over several days.
SAMPLED_ROWS, SAMPLED_USERS = 400_000, 30_000
FEWEST_USERS = 10
COUNTS = ("users", "known users", "known items")
# Each reading belongs to a check, and has the end of a sentence.
FINDINGS = {
    "spread": ("new_item_spread", "customers turned to products that hardly anybody has wanted lately{items}"),
    "fit": ("new_item_fit", "what customers took no longer went with what they had taken before"),
    "push": ("new_item_push", "a few products{items} drew far more customers than expected"),
    "newcomers": ("new_item_push", "a few products{items} drew far more first-time customers than expected"),
    "users": ("new_row_volume", "{value} of the customers were beyond the usual number"),
    "known users": ("stopped_rows", "{value} of the usual returning customers were missing"),
    "known items": ("stopped_rows", "{value} of the usual activity on known products was missing"),
    "event": ("stopped_rows", "{value} of the usual “{event}” activity was missing"),
    "amounts": ("new_values", "{value} of the customers had amounts of an unusual size"),
    "baskets": ("new_values", "{value} of the customers had smaller baskets than usual"),
    "repeats": ("new_values", "{value} of the customers had their activity recorded an unusual number of times"),
}
FALLING = ("new_item_spread", "new_item_fit", "stopped_rows")  # These measure the share of a usual size that is lost.


def _medians_before(values: Array) -> Array:
    return np.array([np.median(values[max(at - DAYS_COMPARED, 0) : at]) if at else 0 for at in range(len(values))])


def _against_expected(counts: Array, rows: Array, worth: Array | float = 1.0) -> list[Reading]:
    """Divide each day's count by what was expected. A quiet day lowers that, and a crowd does not raise it."""
    expected = np.minimum(_medians_before(counts), _medians_before(counts / rows) * rows)
    means = (counts / expected.clip(1e-9)).clip(max=2)
    return [Reading(mean, observations, 1) for mean, observations in zip(means, expected * worth, strict=True)]


def _stretch(readings: list[Reading], last: int, span: int, falls: bool) -> tuple[float, float, list[float]] | None:
    """Give the value of the `span` days up to the last, its error, and the values of the stretches before them."""
    means, users, deviations = np.array([reading[:3] for reading in readings[: last + 1]]).T
    parts = (means * users, deviations**2 * users, users)
    sums, squares, users = (np.convolve(part, np.ones(span))[: last + 1] for part in parts)
    ends = [*np.flatnonzero(users[:-span])[-DAYS_COMPARED:], last]
    if len(ends) <= FEWEST_COMPARED or not users[last]:
        return None
    values, error = sums[ends] / users[ends], np.sqrt(squares[last]) / users[last]
    if falls:
        if (usual := np.median(values[:-1])) <= 0:
            return None
        values, error = 1 - values / usual, error / usual
    return values[-1], error, values[:-1].tolist()


def _read(events: Events, days: Array, rows: Array, extraction: Extraction) -> tuple[Array, dict[str, list[Reading]]]:
    """Take every reading of those days, which have so many rows. Return them after the items that they name."""
    sample = events.sample(min(SAMPLED_ROWS, len(events) * SAMPLED_USERS // len(events.user_keys)))
    assert sample.seconds is not None
    dates = sample.seconds // DAY
    is_dated = dates <= extraction.now // DAY + 1
    past = Past(sample.subset(is_dated), np.minimum(dates[is_dated], days[-1]).astype(np.int32), int(days[0]))
    readings = [past.read(day) for day in days.tolist()]
    series = {name: [day.get(name, NOTHING) for day in readings] for name in FINDINGS if name != "event"}
    users, *known = (np.array([reading.mean for reading in series[name]]) for name in COUNTS)
    beyond_usual = 1 - _medians_before(users).clip(FEWEST_USERS) / users.clip(FEWEST_USERS)
    counted = [[Reading(share, 1, 0) for share in beyond_usual], *(_against_expected(count, rows) for count in known)]
    series |= zip(COUNTS, counted, strict=True)
    if found := extraction.event_counts:
        is_read = (found.partitions >= days[0]) & (found.partitions <= extraction.now // DAY + 1)
        places = np.searchsorted(days, found.partitions[is_read]).clip(max=len(days) - 1)
        by_event = {name: np.bincount(places, own[is_read], len(days)) for name, own in found.by_event.items()}
        unweighted = rows - sum(by_event.values())
        # One user's rows are alike, so each is worth less than an observation, unless rows of another name have come.
        worth = np.where(unweighted > 2 * _medians_before(unweighted), 1, _medians_before(users / sample.share / rows))
        series |= {f"event:{name}": _against_expected(count, rows, worth) for name, count in by_event.items()}
    return past.items, series


def measure_new_rows(source: SourceRows, since: int, extraction: Extraction, sums_rows: bool) -> Iterator[Measure]:
    """Measure each day from `since` on, so that a fault stays in view however many good days follow it."""
    days, rows, probe = source.dates, source.sizes, extraction.probe
    # A run in the small hours sees only the start of today, which is unlike a whole day. It counts with yesterday.
    if len(days) > 1 and days[-1] >= extraction.now // DAY and rows[-1] < rows[-2] / 2:
        days, rows = days[:-1], np.append(rows[:-2], rows[-2:].sum())
    fresh = int(np.count_nonzero(days >= since))
    days, rows = (values[-fresh - DAYS_COMPARED - DAYS_TO_LEARN :] for values in (days, rows))
    if not fresh or len(days) <= FEWEST_COMPARED:
        return
    items, series = _read(source.events, days, rows, extraction)
    if not sums_rows:  # A second copy of a row then changes no list.
        del series["repeats"]
    columns = {"amounts": probe.value, "event": probe.event, "users": probe.user, "known users": probe.user}
    for subject, span, last in product(series, (1, DAYS_TOGETHER), range(len(days) - fresh, len(days))):
        (name, _, event), date = subject.partition(":"), np.datetime64(int(days[last]), "D").item()
        check, words = FINDINGS[name]
        if found := _stretch(series[subject], last, span, check in FALLING):
            words = words.format(value=f"{max(found[0], 0):.0%}", event=event, items="{items}")
            finding = f"{'On' if span == 1 else 'In the days up to'} {date.day} {date:%B %Y}, {words}."
            ids = source.events.items.take(items[series[subject][last].items]).texts()
            look = probe.top(columns.get(name), str(date))
            yield Measure(check, found[0], finding, subject, found[1], found[2], items=ids, look=look)
