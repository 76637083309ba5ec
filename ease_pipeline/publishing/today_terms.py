"""This module keeps today_trend and today_pairs in step with everybody's latest events."""

from dataclasses import dataclass, field

import numpy as np

from ease_pipeline.core.arrays import Array, Keys, Positions
from ease_pipeline.core.durations import DAY
from ease_pipeline.core.score_constants import TRENDING_ITEMS
from ease_pipeline.data.activity import Activity
from ease_pipeline.data.ids import Ids
from ease_pipeline.data.source.spellings import Comparison
from ease_pipeline.data.visitor_keys import positions_in
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.publishing import binary_copy as binary
from ease_pipeline.publishing.today_numbers import UNNUMBERED, TodayNumbers
from ease_pipeline.scoring.choices import TodayValues
from ease_pipeline.scoring.live import in_range
from ease_pipeline.scoring.today.pairs import Chains, Pairs, signatures_of
from ease_pipeline.scoring.today.screening import Counted
from ease_pipeline.scoring.today.trend import Trend

LEAST_OF_USUAL = 1 / 3  # The trend is taken to have at least this share of its usual people.
STALE = np.uint64(1)  # With this as its signature, an item's row is written again.


def _first_items(people: Array, items: Ids) -> Positions:
    active = np.flatnonzero(people)
    return active[np.lexsort((items.keys[active], -people[active]))[:TRENDING_ITEMS]]


def _total(people: Array) -> float:
    """Add up in the order of the values, so that the items' positions cannot change the sum."""
    return float(np.sort(people[people > 0]).sum(dtype=float))


def _copy_pairs(transaction: Transaction, pairs: Pairs, origins: Positions, targets: Positions) -> None:
    """Write a row for each origin that has pairs. `origins` and `targets` are numbers, and may be UNNUMBERED."""
    rows = np.repeat(np.arange(len(origins)), pairs.sizes)
    is_written = (origins[rows] != UNNUMBERED) & (targets != UNNUMBERED)
    kept, sizes = np.unique(rows[is_written], return_counts=True)
    if not len(kept):
        return
    fast, slow = in_range(pairs.weights[is_written]).T
    fast_totals, slow_totals = pairs.totals[kept].T
    columns = {
        "number": binary.numbers(origins[kept], "i4"),
        "clock": binary.numbers(pairs.clocks[kept], "f8"),
        "fast_total": binary.numbers(in_range(fast_totals), "f8"),
        "slow_total": binary.numbers(in_range(slow_totals), "f8"),
        "numbers": binary.arrays(binary.numbers(targets[is_written], "i4"), sizes, binary.INTEGER_OID),
        "fast": binary.arrays(binary.numbers(fast, "f4"), sizes, binary.REAL_OID),
        "slow": binary.arrays(binary.numbers(slow, "f4"), sizes, binary.REAL_OID),
    }
    binary.copy(transaction, "today_pairs", columns, [binary.rows(*columns.values())])


@dataclass(frozen=True, eq=False)
class _Written:
    """This is what today_pairs was last written from. Each array has one value for each of the activity's items."""

    keys: Array
    signatures: Keys
    numbers: Positions


@dataclass
class TermsWriter:
    """A writer remembers what it has written, so make a new one whenever somebody else has changed the tables.

    Attributes:
        values: The live version's.
        night_clock: The newest time among the live version's rows, in seconds since 1970.
        min_shared_users: How many people a pair needs.
        comparison: Which spellings of an item's id are equal.
    """

    values: TodayValues
    night_clock: float
    min_shared_users: int
    comparison: Comparison
    _written: _Written | None = field(default=None, init=False)

    @property
    def _half_lives(self) -> Array:
        return np.array([DAY * self.values.fast_half_life, DAY * self.values.slow_half_life])

    def _padding(self, total: float) -> float:
        """Give the factor on the trend's totals that keeps a few people from counting for everybody.

        That would happen where the activity has only just begun, as after a rejected night.
        """
        usual_total = self.values.daily_events * self.values.fast_half_life / np.log(2)
        return float(max(LEAST_OF_USUAL * usual_total / total, 1)) if total else 1.0

    def _remembered(self, items: Ids) -> _Written:
        """Give what was last written for each of those items. The activity may have moved them since."""
        keys = items.keys.view(np.int64)
        if self._written is None:
            return _Written(keys, np.zeros(len(keys), np.uint64), np.full(len(keys), UNNUMBERED, np.int32))
        places = positions_in(keys, self._written.keys)
        return _Written(
            keys=keys,
            signatures=np.append(self._written.signatures, np.uint64(0))[places],
            numbers=np.append(self._written.numbers, np.int32(UNNUMBERED))[places],
        )

    def _delete_pairs(self, transaction: Transaction, unchanged: Positions) -> None:
        """Delete all rows but those with these numbers."""
        if self._written is None:
            transaction.run("delete_all_today_pairs")
            return
        numbers = self._written.numbers[self._written.signatures != 0]
        transaction.run("delete_today_pairs", numbers=np.setdiff1d(numbers, unchanged).tolist())

    def write(self, transaction: Transaction, activity: Activity) -> bool:
        """Write the rows that differ, and number the items that they name. The same activity gives the same rows.

        Return False if some new items could not be numbered just now, so that it should be called again soon.
        """
        counted = Counted.of(activity, self.night_clock, self.values.strangers) if len(activity) else None
        if not counted:
            transaction.run("delete_today_trend")
            transaction.run("delete_all_today_pairs")
            self._written = None
            return True

        # Events that do not count must not move the clock either, or a script could age everybody else's.
        clock = float(counted.seconds[-1])
        trend = Trend(counted, self._half_lives[:1], self.min_shared_users)
        trend.move_to(clock)
        people = in_range(trend.people(is_arriving=False)[0])
        arriving = in_range(trend.people(is_arriving=True)[0])
        padding = self._padding(_total(people))
        trending = np.union1d(_first_items(people, activity.items), _first_items(arriving, activity.items))
        trending = trending[np.lexsort((activity.items.keys[trending], -people[trending]))]

        chains = Chains.of(counted)
        before = self._remembered(activity.items)
        signatures = signatures_of(chains, activity.items.keys)
        is_changed = signatures != before.signatures
        origins = np.flatnonzero(is_changed)
        pairs = Pairs.of(chains, origins, np.full(len(origins), clock), self._half_lives, self.min_shared_users)

        named = np.concatenate([trending, origins[pairs.sizes > 0], pairs.targets])
        numbering = TodayNumbers(activity.items, self.comparison)
        numbers = numbering.completed(transaction, before.numbers, named)
        is_complete = bool((numbers[named] != UNNUMBERED).all())
        if not is_complete:
            signatures[origins] = STALE

        self._delete_pairs(transaction, unchanged=numbers[~is_changed])
        _copy_pairs(transaction, pairs, numbers[origins], numbers[pairs.targets])
        trending = trending[numbers[trending] != UNNUMBERED]
        transaction.run("delete_today_trend")
        transaction.run(
            "write_today_trend",
            clock=clock,
            fast_half_life=float(self._half_lives[0]),
            slow_half_life=float(self._half_lives[1]),
            total=padding * _total(people),
            numbers=numbers[trending].tolist(),
            people=people[trending].tolist(),
            arriving_total=padding * _total(arriving),
            arriving=arriving[trending].tolist(),
        )
        self._written = _Written(keys=before.keys, signatures=signatures, numbers=numbers)
        return is_complete
