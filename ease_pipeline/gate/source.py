"""This module hashes tonight's rows, and makes the profile from them."""

from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from ease_pipeline.compute.hashing import mix, pair_keys, scrambled
from ease_pipeline.compute.kernels import kernel, over_ranges
from ease_pipeline.compute.matrices import row_minimums, row_sizes
from ease_pipeline.core.arrays import Array, Keys
from ease_pipeline.core.checksums import digest
from ease_pipeline.core.durations import DAY
from ease_pipeline.core.settings import Settings
from ease_pipeline.data.building import build_dataset
from ease_pipeline.data.cleaning import without_strays
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.data.events import Cleaning, Events
from ease_pipeline.gate.profile import CLOCK, DESCRIBED, ITEM_PAST, SAMPLED, UNDATED, Profile, RowSample

SAMPLED_ROWS = 3000
SAMPLED_PAIRS = 500
ITEMS_REMEMBERED = 2000
RECENT_DAYS = 7
SIGNATURE_HASHES = 4
FEWEST_ALIKE_ITEMS = 3  # Users with fewer items are often alike by chance.
LARGEST_HASH = 2**64 - 1
ROWS_FOR_A_STRAY = 1000  # One row in so many may lie before the day on which the rows begin.
FAR_TOO_EARLY = 365  # A row is misdated if it lies this many days before the rows begin.


def _ceiling(wanted: int, count: int) -> int:
    """Give the hash up to which about `wanted` of `count` hashes lie."""
    return LARGEST_HASH * wanted // max(count, wanted)


@kernel
def _hash_rows(columns: tuple[Array, ...], hashes: tuple[Array, ...], seconds: Array, start: int, stop: int) -> None:
    user, item, days = columns
    user_keys, item_keys, keys = hashes
    for row in range(start, stop):
        days[row] = np.floor(seconds[row] / DAY) if len(seconds) and not np.isnan(seconds[row]) else UNDATED
        keys[row] = mix(mix(user_keys[user[row]] * np.uint64(3) + item_keys[item[row]]) + np.uint64(days[row]))


class SourceRows:
    """These are tonight's rows, each with its day and a hash. Days count from 1970.

    Args:
        events: The rows.
        now: The source's clock. A row that is more than a day ahead of it has no valid date.

    Attributes:
        days: Each row's day, or UNDATED.
        keys: Each row's hash of its user, item and day.
        user_keys: Each user's hash. Guests have negative positions, and so stand at the end.
        dates: The valid days that have rows, in order.
        sizes: The number of rows on each of `dates`.
        first_day: The day on which the rows begin, apart from a few stray ones.
    """

    def __init__(self, events: Events, now: float) -> None:
        self.events = events
        self.now = now
        self.days = np.empty(len(events), np.int32)
        self.keys = np.empty(len(events), np.uint64)
        self.user_keys = np.append(events.users.keys, scrambled(events.guests.keys)[::-1])
        seconds = np.empty(0) if events.seconds is None else events.seconds
        columns = (events.user, events.item, self.days)
        hashes = (self.user_keys, events.items.keys, self.keys)
        over_ranges(partial(_hash_rows, columns, hashes, seconds), len(events), per_core=1)
        dated = self.days[(self.days != UNDATED) & (self.days <= now // DAY + 1)]
        first = dated.min() if len(dated) else 0
        counts = np.bincount(dated - first)
        self.dates = np.flatnonzero(counts) + first
        self.sizes = counts[counts > 0]
        self.first_day = UNDATED
        if len(dated):
            self.first_day = int(first + np.searchsorted(counts.cumsum(), len(dated) / ROWS_FOR_A_STRAY))

    @cached_property
    def present_users(self) -> Array:
        is_present = np.zeros(len(self.user_keys), bool)
        is_present[self.events.user] = True
        return np.asarray(self.user_keys[is_present].astype(np.uint32))

    def misdated(self, first_day: int) -> int:
        """Count the rows that have no time, one in the future, or one long before the rows begin, such as 1970."""
        return len(self.events) - int(self.sizes[self.dates > first_day - FAR_TOO_EARLY].sum())

    def sample(self, first_day: int, ceiling: int | None = None) -> RowSample:
        """Take the rows from that day on whose hashes are at most `ceiling`. By default about SAMPLED_ROWS are."""
        if ceiling is None:
            ceiling = _ceiling(SAMPLED_ROWS, int(np.count_nonzero(self.days >= first_day)))
        chosen = np.flatnonzero(self.keys <= np.uint64(ceiling))
        chosen = chosen[self.days[chosen] >= first_day]
        keys, first, group = np.unique(self.keys[chosen].astype(np.uint32), return_index=True, return_inverse=True)
        written = self.events.amount if self.events.written_amount is None else self.events.written_amount
        amounts = np.ones(len(chosen)) if written is None else np.nan_to_num(written[chosen])
        users = self.user_keys[self.events.user[chosen[first]]].astype(np.uint32)
        days = self.days[chosen[first]]
        fields: list[Array] = [keys, users, days, np.bincount(group), np.bincount(group, amounts)]
        return RowSample(ceiling=ceiling, first_day=first_day, entries=np.asarray(np.rec.fromarrays(fields, SAMPLED)))

    def item_pasts(self, day: int) -> Array:
        """Count the rows that each item has before that day. Rows without a time are that old."""
        before = self.days < max(day, UNDATED + 1)
        items = self.events.item[before]
        count = len(self.events.items)
        last_days = np.full(count, UNDATED, np.int32)
        np.maximum.at(last_days, items, self.days[before])
        fields: list[Array] = [self.events.items.keys.astype(np.uint32), np.bincount(items, minlength=count), last_days]
        return np.asarray(np.rec.fromarrays(fields, ITEM_PAST))


def data_digest(settings: Settings) -> str:
    """Digest the settings that decide which rows R holds."""
    return digest(settings.source.meaning(), settings.model.min_item_users)


def _lookalikes(data: Dataset) -> float:
    """Give the share of users who share a MinHash of their items with another, which one more item seldom changes."""
    keys = data.items.keys
    signatures = np.zeros(1, np.uint64)
    for _ in range(SIGNATURE_HASHES):
        keys = scrambled(keys)
        signatures = scrambled(signatures + row_minimums(data.matrix, keys.astype(np.uint32)[data.matrix.indices]))
    sizes = row_sizes(data.matrix)
    has_enough = sizes[sizes > 0] >= FEWEST_ALIKE_ITEMS  # An empty row has no signature.
    _, counts = np.unique(signatures[has_enough], return_counts=True)
    return float(counts[counts > 1].sum() / len(signatures))


def _figures(data: Dataset, settings: Settings) -> dict[str, float]:
    figures = {} if data.clock is None else {CLOCK: data.clock}
    if data.words is not None and settings.catalog.text:
        figures[DESCRIBED] = float((row_sizes(data.words)[: len(data.items)] > 0).mean())
    return figures


class PairKeys(NamedTuple):
    """These are the hashes of all pairs of a person and an item.

    Attributes:
        unjoined: Those that R would have if no visitor joined a user. They depend on the source alone.
        joined: Those that R has.
    """

    unjoined: Keys
    joined: Keys


def _pair_keys(data: Dataset) -> Keys:
    return pair_keys(np.repeat(data.row_keys, row_sizes(data.matrix)), data.items.keys[data.matrix.indices])


def pairs_up_to(pairs: Keys, ceiling: int) -> Array:
    """Give the hashes up to a ceiling, shortened as a profile holds them."""
    return np.asarray(pairs[pairs <= np.uint64(ceiling)].astype(np.uint32))


def _unjoined(rows: SourceRows, data: Dataset, settings: Settings) -> Dataset:
    """Build R with each row left to the user or the guest that the source gives it, whatever a tracker says."""
    events = rows.events
    has_guests = bool(events.guests or events.cleaning.crowd)
    if events.visitor is None or not has_guests:
        return data
    unjoined = without_strays(replace(events, cleaning=replace(events.cleaning, joins=None)))
    if not len(unjoined):  # Every row is a crowd's, and only its visitor says whose.
        unjoined = replace(events, cleaning=Cleaning())
    return build_dataset(lambda: unjoined, settings.source, settings.model, rows.now)


def describe(rows: SourceRows, data: Dataset, settings: Settings) -> tuple[Profile, PairKeys]:
    """Return tonight's profile, and the hash of every pair."""
    unjoined = _unjoined(rows, data, settings)
    joined = _pair_keys(data)
    pairs = PairKeys(unjoined=joined if unjoined is data else _pair_keys(unjoined), joined=joined)
    ceiling = _ceiling(SAMPLED_PAIRS, max(map(len, pairs)))
    last_day = int(data.clock // DAY) if data.clock is not None and len(rows.dates) else UNDATED
    recent_days = rows.dates[rows.dates <= last_day][-RECENT_DAYS:]
    samples = [rows.sample(UNDATED)]
    if len(recent_days):
        samples.append(rows.sample(int(recent_days[0])))
    pasts = rows.item_pasts(last_day)
    profile = Profile(
        settings=data_digest(settings),
        rows=data.source_rows,
        users=int(np.count_nonzero(row_sizes(data.matrix))),
        pairs=len(pairs.unjoined),
        first_day=rows.first_day,
        last_day=last_day,
        misdated_rows=rows.misdated(rows.first_day),
        pair_ceiling=ceiling,
        pair_sample=pairs_up_to(pairs.unjoined, ceiling).tolist(),
        joined_pair_sample=None if unjoined is data else pairs_up_to(pairs.joined, ceiling).tolist(),
        samples=samples,
        item_pasts=pasts[np.argsort(-pasts["rows"].astype(int), kind="stable")[:ITEMS_REMEMBERED]],
        lookalikes=_lookalikes(unjoined) if unjoined.matrix.nnz else None,
        figures=_figures(data, settings),
    )
    return profile, pairs
