"""This module asks whether the accepted past is unchanged.

New rows at the new end are ordinary. So are rows that leave at the old end, also a month at a time.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ease_pipeline.core.arrays import Array, Keys
from ease_pipeline.data.probe import Probe
from ease_pipeline.gate.check import EXAMPLES, Measure
from ease_pipeline.gate.profile import UNDATED, Profile, RowSample
from ease_pipeline.gate.source import PairKeys, SourceRows, pairs_up_to

LATE_DAYS = 2  # Rows that arrive this late are judged as new ones.
PURGED_DAYS = 35
USERS_EXCUSED = 3  # A few accounts may come or go whole, however large they are.
RECENT_WEIGHT = 1 / 6  # Lists follow the last week, so it counts for this much of the past, however few its rows.
SAMPLES = [("all", "the shop's history", 1.0), ("recent", "the last week's activity", RECENT_WEIGHT)]
FINDINGS = ["About {} is gone or has moved.", "About {} has other amounts.", "The past has grown by about {}."]
BEST_SELLERS = 50
FEWEST_OF_AN_ITEM = 10  # An item with fewer rows says too little.
MOSTLY = 0.8  # An item's past was moved to the present if this share of it was.
MOST_GAPS = 3  # A new day stands for at most this many usual gaps between days, since a clock can jump.
SAME_AMOUNT = 1e-4  # Amounts that differ by a smaller share of themselves are equal.
MOST_NIGHTS = 7  # What usually changes in a night adds up over at most this many missed ones.
UNTIMED_NIGHT = 1 / 40  # Without times, a usual night is taken to add this share of the rows.


def _beyond_few_users(entries: Array) -> int:
    """Count the entries, less those of the few users who have most."""
    _, by_user = np.unique(entries["user"], return_counts=True)
    return int(np.sort(by_user)[:-USERS_EXCUSED].sum())


@dataclass(frozen=True, eq=False)
class Comparison:
    """This sets tonight's rows beside an accepted version's.

    Attributes:
        rows: Tonight's rows.
        then: The accepted version's profile.
        oldest: The profile of the version that begins the unbroken line of nights which leads to that one.
        probe: It writes the queries that show the rows behind a finding.
    """

    rows: SourceRows
    then: Profile
    oldest: Profile
    probe: Probe

    def _new_days(self, since: Profile) -> int:
        return int(np.count_nonzero(self.rows.dates > since.last_day))

    @cached_property
    def _horizon(self) -> int:
        """Give the last day that may have aged out. The old end may move as fast as the new one, and a month more."""
        first = self.oldest.first_day
        last = self.oldest.last_day
        dates = self.rows.dates
        if last == UNDATED or len(dates) < 2:
            return UNDATED
        usual_gap = np.median(np.diff(dates))
        passed = np.clip(dates[-1] - last, 0, MOST_GAPS * self._new_days(self.oldest) * usual_gap)
        purged = min(PURGED_DAYS, (last - first) / 2)
        horizon = min(self.rows.first_day, int(first + passed + purged))
        return horizon if horizon > first else UNDATED

    def _should_stay(self, days: Array) -> Array:
        return np.asarray((days > self._horizon) | (days == UNDATED))

    def left(self, since: Profile) -> float:
        """Give the share of that version's rows that have aged out, or were erased."""
        days = since.samples[0].entries["day"] if since.samples else np.empty(0)
        staying = float(self._should_stay(days).mean()) if len(days) else 1
        return 1 - (1 - since.erased) * staying

    def _staying(self, sample: list[int], pairs: Keys) -> int:
        """Count the pairs of one of the accepted version's samples that are among these."""
        return int(np.isin(sample, pairs_up_to(pairs, self.then.pair_ceiling)).sum())

    def rejoined(self, pairs: PairKeys) -> float:
        """Give the share of the accepted histories that has changed only because visitors now join other users."""
        unjoined = self.then.pair_sample
        joined = self.then.joined_pair_sample or unjoined
        in_source = self._staying(unjoined, pairs.unjoined) / len(unjoined) if unjoined else 1
        in_matrix = self._staying(joined, pairs.joined) / len(joined) if joined else 1
        # A row that moves changes two histories: the one that it leaves, and the one that it enters.
        return float(np.clip(2 * (in_source - in_matrix), 0, 1))

    def _change(self, sample: RowSample, subject: str, words: str, weight: float) -> Measure:
        """Look for an earlier sample of rows in tonight's source."""
        found = self.rows.sample(sample.first_day, sample.ceiling).entries
        old = sample.entries[self._should_stay(sample.entries["day"])]
        new = found[self._should_stay(found["day"])]
        _, in_old, in_new = np.intersect1d(old["key"], new["key"], assume_unique=True, return_indices=True)
        rows_now = np.zeros(len(old))
        rows_now[in_old] = new["rows"][in_new]
        rows_then = np.zeros(len(new))
        rows_then[in_new] = old["rows"][in_old]

        last_day = self.then.last_day
        gone = old[rows_now < old["rows"]]
        come = new[(new["rows"] > rows_then) & (new["day"] <= last_day)]
        settled = come[(come["day"] != UNDATED) & (come["day"] <= last_day - LATE_DAYS)]
        has_same_amount = np.isclose(old["amount"][in_old], new["amount"][in_new], rtol=SAME_AMOUNT)
        is_edited = (rows_now == old["rows"])[in_old] & ~has_same_amount
        lost = _beyond_few_users(gone)
        edited = _beyond_few_users(old[in_old][is_edited])
        added = _beyond_few_users(settled)
        # When a guest signs in, one id vanishes and as many rows appear under another. Only pair_ids limits that.
        moved = 0
        if len(gone):
            of_vanished_users = np.isin(gone["user"], self.rows.present_users, invert=True).sum()
            moved = min(of_vanished_users, len(come))

        share = max(lost + edited - moved, added - moved, 0) / max(len(old), 1)
        how = FINDINGS[np.argmax([lost - moved, edited, added - moved])]
        return Measure(
            check="past_rows",
            value=share * weight,
            finding=how.format(f"{share:.0%} of {words}"),
            subject=subject,
            error=weight / 2 / np.sqrt(len(old) + 1),
            nights=int(np.clip(self._new_days(self.then), 1, MOST_NIGHTS)),
            look=self.probe.top(self.probe.value) if edited > lost else "",
        )

    def _items(self) -> Iterator[Measure]:
        """Look for items that lost their past. Their rows are too few to show in a sample, but they fill many lists."""
        then = self.then.item_pasts
        then = then[(then["rows"] >= FEWEST_OF_AN_ITEM) & self._should_stay(then["last_day"])]
        now = self.rows.item_pasts(self.then.last_day)
        _, places, items = np.intersect1d(then["key"], now["key"], return_indices=True)
        ids = self.rows.events.items
        totals = np.bincount(self.rows.events.item, minlength=len(ids))

        top = max(min(len(then), BEST_SELLERS), 1)
        best_sellers = items[places < top]
        gone = len(then[:top]) - np.count_nonzero(totals[best_sellers])
        yield Measure(
            check="past_rows",
            value=gone / top - self.then.erased,
            finding=f"{gone} of the {top} best sellers{{items}} lost their whole history.",
            subject="best sellers",
            error=1 / top,
            items=ids.take(best_sellers[totals[best_sellers] == 0][:EXAMPLES]).texts(),
        )

        had = then["rows"][places].astype(int)
        new = totals - now["rows"]
        moved = np.minimum(had - now["rows"][items], new[items])
        is_moved = moved >= MOSTLY * had
        newest = max(new.sum(), 1)
        share = moved[is_moved].sum() / newest
        yield Measure(
            check="past_rows",
            value=share,
            finding=f"{share:.0%} of the newest activity is the past of a few products{{items}}, moved to the present.",
            subject="restamped",
            error=FEWEST_OF_AN_ITEM / newest,
            items=ids.take(items[is_moved][:EXAMPLES]).texts(),
        )

    def _counts(self) -> Iterator[Measure]:
        """Compare the numbers of rows, which show a slow loss, and a flood or a lack of times among the new ones."""
        before = self.then.rows
        oldest = self.oldest.rows
        after = len(self.rows.events)
        finding = f"The shop's history went from {{:,}} entries to {after:,}."
        yield Measure("row_count", 1 - self.left(self.oldest) - after / oldest, finding.format(oldest), earlier=())
        if self.then.last_day == UNDATED:
            growth = max(after / before - 1, UNTIMED_NIGHT)
            yield Measure("new_row_volume", 1 - UNTIMED_NIGHT / growth, finding.format(before))
        elif self.then.misdated_rows is not None:
            misdated = self.then.misdated_rows
            added = max(self.rows.misdated(self.then.first_day) - misdated, 0)
            new = max(added + self.rows.sizes[self.rows.dates > self.then.last_day].sum(), 1)
            finding = f"{added / new:.0%} of the new activity has no date, or one that cannot be right."
            rise = added / new - misdated / before
            yield Measure("new_values", rise, finding, subject="misdated", error=2 / np.sqrt(new))

    def _matrix(self, now: Profile, pairs: Keys) -> Iterator[Measure]:
        """Let R narrow or widen, as an edit of the settings may ask, but not be swapped for somebody else's."""
        then = self.then
        kept = self._staying(then.pair_sample, pairs)
        due = len(then.pair_sample) * min(1 - self.left(then), now.pairs / max(then.pairs, 1)) + 1e-9
        finding = f"About {max(1 - kept / due, 0):.0%} of the shop's history belongs to other customers or products."
        yield Measure("pair_ids", 1 - kept / due, finding, error=0.5 / np.sqrt(due))
        if then.lookalikes is not None and now.lookalikes is not None and then.settings == now.settings:
            # Where most people take the same few things, each new day brings its own lookalikes.
            rise = now.lookalikes - then.lookalikes * (1 + self.left(then))
            error = 0.5 / np.sqrt(now.users)
            finding = f"Customers who look like copies went from {then.lookalikes:.0%} of all to {now.lookalikes:.0%}."
            yield Measure("lookalike_users", rise, finding, error=error, look=self.probe.lookalikes())

    def measures(self, now: Profile, pairs: PairKeys) -> list[Measure]:
        """Take every measure. `now` is tonight's profile, and `pairs` has the hashes of tonight's pairs."""
        changes = [self._change(sample, *kind) for sample, kind in zip(self.then.samples, SAMPLES, strict=False)]
        found = [*changes, *self._items(), *self._counts(), *self._matrix(now, pairs.unjoined)]
        return [replace(measure, look=measure.look or self.probe.by_day()) for measure in found]
