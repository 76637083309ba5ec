"""This module asks whether the accepted past is unchanged.

New rows at the new end are ordinary. So are rows that leave at the old end, also a month at a time.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ease_pipeline.core.arrays import Array, Keys
from ease_pipeline.data.probe import Probe
from ease_pipeline.gate.check import Measure
from ease_pipeline.gate.profile import UNDATED, Profile, RowSample
from ease_pipeline.gate.source import SourceRows

LATE_DAYS = 2  # Rows that arrive this late are judged as new ones.
PURGED_DAYS = 35
USERS_EXCUSED = 3  # A few accounts may come or go whole, however large they are.
RECENT_WEIGHT = 1 / 6  # Lists follow the last week, so it counts for this much of the past, however few its rows.
SAMPLES = [("all", "the shop's history", 1.0), ("recent", "the last week's activity", RECENT_WEIGHT)]
FINDINGS = ["About {} is gone or has moved.", "About {} has other amounts.", "The past has grown by about {}."]
BEST_SELLERS, FEWEST_OF_AN_ITEM, MOSTLY = 50, 10, 0.8
MOST_NIGHTS = 7  # What usually changes in a night adds up over at most this many missed ones.
UNTIMED_NIGHT = 1 / 40  # Without times, a usual night is taken to add this share of the rows.


def _beyond_few_users(entries: Array) -> int:
    return int(np.sort(np.unique(entries["user"], return_counts=True)[1])[:-USERS_EXCUSED].sum())


@dataclass(frozen=True, eq=False)
class Comparison:
    """This sets tonight's rows beside an accepted version's. `oldest` begins the unbroken line that leads to that."""

    rows: SourceRows
    then: Profile
    oldest: Profile
    probe: Probe

    def _new_days(self, since: Profile) -> int:
        return int(np.count_nonzero(self.rows.dates > since.last_day))

    @cached_property
    def _horizon(self) -> int:
        """Give the last day that may have aged out. The old end may move as fast as the new one, and a month more."""
        first, last, dates = self.oldest.first_day, self.oldest.last_day, self.rows.dates
        if last == UNDATED or len(dates) < 2:
            return UNDATED
        # A jump of the clock is no passage of time, so each new day stands for at most a few usual gaps.
        passed = np.clip(dates[-1] - last, 0, 3 * self._new_days(self.oldest) * np.median(np.diff(dates)))
        horizon = min(self.rows.first_day, int(first + passed + min(PURGED_DAYS, (last - first) / 2)))
        return horizon if horizon > first else UNDATED

    def _should_stay(self, days: Array) -> Array:
        return np.asarray((days > self._horizon) | (days == UNDATED))

    def left(self, since: Profile) -> float:
        """Give the share of that version's rows that have aged out, or were erased."""
        days = since.samples[0].entries["day"] if since.samples else np.empty(0)
        return 1 - (1 - since.erased) * (float(self._should_stay(days).mean()) if len(days) else 1)

    def _change(self, sample: RowSample, subject: str, words: str, weight: float) -> Measure:
        """Look for an earlier sample of rows in tonight's source."""
        found, last_day = self.rows.sample(sample.first_day, sample.ceiling).entries, self.then.last_day
        old, new = (entries[self._should_stay(entries["day"])] for entries in (sample.entries, found))
        _, in_old, in_new = np.intersect1d(old["key"], new["key"], assume_unique=True, return_indices=True)
        rows_now, rows_then = np.zeros(len(old)), np.zeros(len(new))
        rows_now[in_old], rows_then[in_new] = new["rows"][in_new], old["rows"][in_old]
        is_edited = (rows_now == old["rows"])[in_old] & ~np.isclose(old["amount"][in_old], new["amount"][in_new], 1e-4)
        gone, come = old[rows_now < old["rows"]], new[(new["rows"] > rows_then) & (new["day"] <= last_day)]
        # When a guest signs in, one id vanishes and as many rows appear under another. Only pair_ids limits that.
        moved = len(gone) and min(np.isin(gone["user"], self.rows.present_users, invert=True).sum(), len(come))
        settled = come[(come["day"] != UNDATED) & (come["day"] <= last_day - LATE_DAYS)]
        lost, edited, added = map(_beyond_few_users, (gone, old[in_old][is_edited], settled))
        share = max(lost + edited - moved, added - moved, 0) / max(len(old), 1)
        how = FINDINGS[np.argmax([lost - moved, edited, added - moved])]
        look = self.probe.top(self.probe.value) if edited > lost else ""
        finding, error = how.format(f"{share:.0%} of {words}"), weight / 2 / np.sqrt(len(old) + 1)
        nights = int(np.clip(self._new_days(self.then), 1, MOST_NIGHTS))
        return Measure("past_rows", share * weight, finding, subject, error, nights=nights, look=look)

    def _items(self) -> Iterator[Measure]:
        """Look for items that lost their past. Their rows are too few to show in a sample, but they fill many lists."""
        then, now, ids = self.then.item_pasts, self.rows.item_pasts(self.then.last_day), self.rows.events.items
        then = then[(then["rows"] >= FEWEST_OF_AN_ITEM) & self._should_stay(then["last_day"])]
        _, places, items = np.intersect1d(then["key"], now["key"], return_indices=True)
        totals, top = np.bincount(self.rows.events.item, minlength=len(ids)), max(min(len(then), BEST_SELLERS), 1)
        gone = len(then[:top]) - np.count_nonzero(totals[items[places < top]])
        finding = f"{gone} of the {top} best sellers{{items}} lost their whole history."
        examples = ids.take(items[(places < top) & (totals[items] == 0)][:3]).texts()
        yield Measure("past_rows", gone / top - self.then.erased, finding, "best sellers", 1 / top, items=examples)
        had, new = then["rows"][places].astype(int), totals - now["rows"]
        moved = np.minimum(had - now["rows"][items], new[items])
        is_moved, newest = moved >= MOSTLY * had, max(new.sum(), 1)
        share, examples = moved[is_moved].sum() / newest, ids.take(items[is_moved][:3]).texts()
        finding = f"{share:.0%} of the newest activity is the past of a few products{{items}}, moved to the present."
        yield Measure("past_rows", share, finding, "restamped", FEWEST_OF_AN_ITEM / newest, items=examples)

    def _counts(self) -> Iterator[Measure]:
        before, oldest, after = self.then.rows, self.oldest.rows, len(self.rows.events)
        finding = f"The shop's history went from {{:,}} entries to {after:,}."
        yield Measure("row_count", 1 - self.left(self.oldest) - after / oldest, finding.format(oldest), earlier=())
        if self.then.last_day == UNDATED:
            growth = max(after / before - 1, UNTIMED_NIGHT)
            yield Measure("new_row_volume", 1 - UNTIMED_NIGHT / growth, finding.format(before))
        elif (misdated := self.then.misdated_rows) is not None:
            added = max(self.rows.misdated(self.then.first_day) - misdated, 0)
            new = max(added + self.rows.sizes[self.rows.dates > self.then.last_day].sum(), 1)
            finding = f"{added / new:.0%} of the new activity has no date, or one that cannot be right."
            yield Measure("new_values", added / new - misdated / before, finding, "misdated", 2 / np.sqrt(new))

    def _matrix(self, now: Profile, pairs: Keys) -> Iterator[Measure]:
        """Let R narrow or widen, as an edit of the settings may ask, but not be swapped for somebody else's."""
        then = self.then
        kept = np.isin(then.pair_sample, pairs[pairs <= np.uint64(then.pair_ceiling)].astype(np.uint32)).sum()
        due = len(then.pair_sample) * min(1 - self.left(then), now.pairs / then.pairs) + 1e-9
        finding = f"About {max(1 - kept / due, 0):.0%} of the shop's history belongs to other customers or products."
        yield Measure("pair_ids", 1 - kept / due, finding, error=0.5 / np.sqrt(due))
        if then.lookalikes is not None and now.lookalikes is not None and then.settings == now.settings:
            # Where most people take the same few things, each new day brings its own lookalikes.
            rise, error = now.lookalikes - then.lookalikes * (1 + self.left(then)), 0.5 / np.sqrt(now.users)
            finding = f"Customers who look like copies went from {then.lookalikes:.0%} of all to {now.lookalikes:.0%}."
            yield Measure("lookalike_users", rise, finding, error=error, look=self.probe.lookalikes())

    def measures(self, now: Profile, pairs: Keys) -> list[Measure]:
        changes = [self._change(sample, *kind) for sample, kind in zip(self.then.samples, SAMPLES, strict=False)]
        found = [*changes, *self._items(), *self._counts(), *self._matrix(now, pairs)]
        return [replace(measure, look=measure.look or self.probe.by_day()) for measure in found]
