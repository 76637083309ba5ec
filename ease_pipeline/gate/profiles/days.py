"""This module describes how each recent day's rows spread over items, users and values.

Each figure grows as a day gets stranger, and is 0 for a day that is too thin to tell. None grows with the day's size
alone, except `volume`, so a real peak has the figures of any other day.
"""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ease_pipeline.compute.hashing import scrambled
from ease_pipeline.core.arrays import Array, Mask, Positions
from ease_pipeline.evaluation.metrics import CUTOFF
from ease_pipeline.gate.profiles.rows import SourceRows

DAYS_KEPT = 60
DAYS_BEFORE = 14  # Each day is compared with this many before it.
FEWEST_USERS = 10
FEWEST_ROWS = 50
PUSHED_ITEMS = 20
NEWS_SHARE = 0.1  # In a news feed, at least this share of a usual day's pairs is for items on their first day.
SURPRISE = 3  # An item may have this many times its expected users, plus this many, before the rest count as pushed.
SMALLEST_PUSH_UNIT = 60.0  # A push is measured against at least this many users.
VALUE_SURPRISE = 8
VALUE_BINS = 130  # One bin is for no amount, one for 0 or less, and then one for each power of two.
FIGURES = (
    "item_share",
    "item_reach",
    "user_share",
    "push",
    "newcomer_push",
    "values",
    "duplicates",
    "volume",
    "known_users_lost",
    "known_items_lost",
    "dormant_items",
    "pace",
)
DAY_RECORD = np.dtype([("day", "<i4"), ("rows", "<i8"), ("checksum", "<u8"), *((name, "<f4") for name in FIGURES)])


@dataclass(frozen=True, eq=False)
class _Day:
    rows: int
    items: Array  # of the distinct pairs that count
    by_newcomer: Mask  # for each of those
    value_shares: Array
    users: int
    known_users: int  # who had rows on an earlier day
    known_items: int  # among the pairs, likewise


@dataclass(frozen=True, eq=False)
class Days:
    records: Array
    examples: dict[tuple[int, str], list[str]]  # for a day and a figure, the items behind it


def _surely(count: float, total: float) -> float:
    """Give a share, less what chance could have added to it."""
    return max(0.0, count / total - 1 / math.sqrt(total)) if total else 0.0


def _top(values: Array, count: int) -> Positions:
    positive = np.flatnonzero(values > 0)
    if len(positive) > count:
        positive = positive[values[positive] >= np.partition(values[positive], -count)[-count]]
    return positive[np.argsort(-values[positive], kind="stable")[:count]]


def _value_shares(amounts: Array, users: Array, rows_of_user: Array) -> Array:
    """Give the share of a day's amounts that are of each size.

    Each user counts once, so that one large order moves little.
    """
    powers = np.clip(np.frexp(np.nan_to_num(amounts))[1] + VALUE_BINS // 2, 2, VALUE_BINS - 1)
    bins = np.where(np.isnan(amounts), 0, np.where(amounts > 0, powers, 1))
    return np.bincount(bins, 1 / rows_of_user[users], VALUE_BINS) / len(rows_of_user)


def _value_shift(day: _Day, before: Sequence[_Day]) -> float:
    """Give the share of the positive amounts whose size has all but vanished, or was all but unknown."""
    users = sum(earlier.users for earlier in before)
    now, usual = (
        day.value_shares[2:],
        np.sum([earlier.value_shares[2:] * earlier.users for earlier in before], axis=0) / users,
    )
    if min(day.users, users) < 2 * FEWEST_USERS or not usual.any():
        return 0.0
    vanished = (now * VALUE_SURPRISE < usual) & (usual * day.users >= FEWEST_USERS)
    appeared = (now > VALUE_SURPRISE * (usual + 1 / users)) & (now * day.users >= FEWEST_USERS / 2)
    return float(max(usual[vanished].sum() / usual.sum(), now[appeared].sum() / max(now.sum(), 1e-9)))


def _shortfall(known: int, total: int, before: Sequence[tuple[int, int]]) -> float:
    """Say how much of the usual activity of known ids is missing. A crowd of new ids takes nothing away from it."""
    counts, totals = np.transpose(before)
    expected = min(np.median(counts), np.median(counts / np.maximum(totals, 1)) * total)
    return max(1 - known / float(expected), 0.0) if expected >= 2 * FEWEST_USERS else 0.0


def _push(counts: Array, expected_shares: Array, usual_top: float, growth: float) -> tuple[float, Positions]:
    """Find the few items with far more users than expected.

    Return their excess, as a multiple of the users that the top items have on a usual day, and the items.
    """
    excess = counts - SURPRISE * (counts.sum() * expected_shares + 1)
    pushed = _top(excess, PUSHED_ITEMS)
    return float(excess[pushed].sum()) / max(usual_top * growth, SMALLEST_PUSH_UNIT), pushed


class _Walk:
    """This goes through the days in order, and compares each with those before it."""

    def __init__(self, source: SourceRows, half_life: float) -> None:
        self._source, self._half_life, self._items = source, half_life, len(source.events.items)
        self._before: deque[_Day] = deque()
        self._top_users: deque[float] = deque(maxlen=DAYS_BEFORE)
        self._users_before, self._trending = np.zeros(self._items), np.zeros(self._items)
        self._previous_day, self._leaders = 0, np.empty(0, int)
        self._first_days = np.full(len(source.user_keys), np.iinfo(np.int32).max, np.int32)
        np.minimum.at(self._first_days, source.events.user, source.days)
        self._items_first_days = np.full(self._items, np.iinfo(np.int32).max, np.int32)
        np.minimum.at(self._items_first_days, source.events.item, source.days)

    def _count(self, items: Array) -> Array:
        return np.bincount(items, minlength=self._items)

    def _pushes(self, day: _Day, counts: Array) -> dict[str, tuple[float, Positions]]:
        shares = self._users_before / max(self._users_before.sum(), 1)
        newcomers = self._count(day.items[day.by_newcomer])
        regulars = (counts - newcomers) / max((counts - newcomers).sum(), 1)
        ordinary = np.minimum(counts, SURPRISE * (counts.sum() * shares + 1)).sum()
        growth = max(1.0, ordinary / max(float(np.median([len(earlier.items) for earlier in self._before])), 1))
        usual_top = float(np.median(self._top_users))
        return {
            "push": _push(counts, shares, usual_top, growth),
            "newcomer_push": _push(newcomers, np.maximum(shares, regulars), usual_top, growth),
        }

    def _is_headline(self, number: int, day: _Day, counts: Array) -> bool:
        """Say whether the day's top item is ordinary news.

        Where new items lead every day, one may take most of a day, and that is no fault while the others go on.
        """
        if not self._before or self._items_first_days[np.argmax(counts)] < number - 1:
            return False
        debuts = np.median([1 - earlier.known_items / max(len(earlier.items), 1) for earlier in self._before])
        others, usual = len(day.items) - counts.max(), np.median([len(earlier.items) for earlier in self._before])
        return bool(debuts >= NEWS_SHARE and others >= min(usual, len(day.items)) / 3)  # a holiday is quiet

    def _familiarity(self, day: _Day, is_known: Mask, users: Array) -> dict[str, float]:
        """Measure how many of the usual users and items are missing, and how many rows are for long-idle items."""
        is_dormant, readers = is_known & (self._users_before[day.items] == 0), np.bincount(users)
        dormant = (np.bincount(users, is_dormant) / np.maximum(readers, 1)).sum() / day.users  # each user counts once
        returning = [(earlier.known_users, earlier.users) for earlier in self._before]
        items = [(earlier.known_items, len(earlier.items)) for earlier in self._before]
        return {
            "known_users_lost": _shortfall(day.known_users, day.users, returning),
            "known_items_lost": _shortfall(day.known_items, len(day.items), items),
            "dormant_items": _surely(dormant * len(day.items), len(day.items)),
        }

    def _pace(self, number: int, counts: Array) -> float:
        """Give the share of the ten trending items that this day replaced."""
        self._trending = self._trending * 2 ** ((self._previous_day - number) / self._half_life) + counts
        leaders, self._leaders, self._previous_day = self._leaders, _top(self._trending, CUTOFF), number
        return 1 - float(np.isin(leaders, self._leaders).mean()) if len(leaders) else 0.0

    def step(self, number: int, rows: Positions) -> tuple[dict[str, float], dict[str, Positions]]:
        """Return the next day's figures, and the items behind those that have examples."""
        events, keys = self._source.events, self._source.keys[rows]
        amounts = np.ones(len(rows)) if events.amount is None else events.amount[rows]
        present, users, rows_of_user = np.unique(events.user[rows], return_inverse=True, return_counts=True)
        counted = rows[amounts > 0]
        pairs = counted[np.unique(keys[amounts > 0], return_index=True)[1]]
        is_new = self._first_days[events.user[pairs]] == number
        items, values = events.item[pairs], _value_shares(amounts, users, rows_of_user)
        is_known, regulars = self._items_first_days[items] < number, int((self._first_days[present] < number).sum())
        day = _Day(len(rows), items, is_new, values, len(present), regulars, int(is_known.sum()))
        counts, figures = self._count(day.items), dict.fromkeys(FIGURES, 0.0)
        examples = {"item_reach": _top(counts, 1)}
        if counts.max() >= FEWEST_USERS and not self._is_headline(number, day, counts):
            item_rows = np.where(counts >= FEWEST_USERS, self._count(events.item[counted]), 0)
            examples["item_share"] = _top(item_rows, 1)
            figures["item_share"] = _surely(item_rows.max(), len(counted))
            figures["item_reach"] = _surely(counts.max(), len(np.unique(events.user[pairs])))
        if len(rows) >= FEWEST_ROWS and events.seconds is not None:
            distinct = len(np.unique(keys + events.seconds[rows].view(np.uint64)))
            figures["duplicates"] = (1 - distinct / len(rows)) * (day.users >= FEWEST_USERS)
        if self._before:
            usual_rows = float(np.median([earlier.rows for earlier in self._before]))
            has_a_crowd = np.median([earlier.users for earlier in self._before]) >= FEWEST_USERS
            if has_a_crowd and len(rows) >= max(2 * FEWEST_ROWS, usual_rows / 2):
                figures["user_share"] = rows_of_user.max() / len(rows)
            figures["volume"] = len(rows) / max(usual_rows, FEWEST_ROWS)
            figures["values"] = _value_shift(day, self._before)
            if has_a_crowd and day.users >= FEWEST_USERS:
                figures |= self._familiarity(day, is_known, np.searchsorted(present, events.user[pairs]))
            for name, (figure, pushed) in self._pushes(day, counts).items():
                figures[name], examples[name] = figure, pushed
        figures["pace"] = self._pace(number, counts)
        self._remember(day, counts)
        return figures, examples

    def _remember(self, day: _Day, counts: Array) -> None:
        self._before.append(day)
        self._top_users.append(float(counts[_top(counts, PUSHED_ITEMS)].sum()))
        self._users_before += counts
        if len(self._before) > DAYS_BEFORE:
            self._users_before -= self._count(self._before.popleft().items)


def describe_days(source: SourceRows, today: int, since: int, half_life: float) -> Days:
    """Describe the last days that have rows, up to `today`, and at least all from `since` on.

    `half_life` is the trend's.
    """
    days = source.by_day[0][source.by_day[0] <= today]
    first = min(max(len(days) - DAYS_KEPT, 0), int(np.searchsorted(days, since)))
    wanted, days = len(days) - first, days[max(first - DAYS_BEFORE, 0) :]
    records = np.zeros(len(days), DAY_RECORD)
    examples: dict[tuple[int, str], list[str]] = {}
    if len(days):
        rows = np.flatnonzero((source.days >= days[0]) & (source.days <= today))
        rows = rows[np.argsort(source.days[rows], kind="stable")]
        walk, amounts = _Walk(source, half_life), source.events.amount
        for at, own in enumerate(np.split(rows, np.searchsorted(source.days[rows], days[1:]))):
            figures, items = walk.step(int(days[at]), own)
            keys = source.keys[own] if amounts is None else scrambled(source.keys[own] + amounts[own].view(np.uint64))
            records[at] = (days[at], len(own), keys.sum(), *figures.values())
            examples |= {
                (int(days[at]), name): source.events.items.take(positions[:3]).texts()
                for name, positions in items.items()
            }
    return Days(records[len(days) - wanted :], examples)
