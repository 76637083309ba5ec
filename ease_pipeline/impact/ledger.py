"""The ledger keeps the source's rows as they were counted, for as long as some figure that rests on them can change.

A day of the source is compared with it whenever its rows differ. The day is closed once its time for corrections has
passed.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from operator import attrgetter

import numpy as np
import pandas as pd

from ease_pipeline.core.arrays import Array, Mask, Positions
from ease_pipeline.core.durations import DAY, parse_duration
from ease_pipeline.core.settings import Settings
from ease_pipeline.core.zones import for_postgres
from ease_pipeline.data.streams.kept import NO_VISITOR
from ease_pipeline.impact.entries import MICROSECONDS, Entries, rows_of
from ease_pipeline.impact.matching import match, moved
from ease_pipeline.impact.purges import OldEnd
from ease_pipeline.impact.refunds import NO_PURCHASE, settle
from ease_pipeline.impact.takings import NO_ID, Takings
from ease_pipeline.postgres.database import Transaction

ROWS_AT_ONCE = 1_000_000
MANY_ROWS = 10_000  # After so many new entries the planner needs new statistics.
CORRECTED_COLUMNS = ["user", "item", "revenue", "basket", "visitor"]
SAME_FACTOR = 0.01  # Amounts that are rounded after a conversion differ by less than this.
NEARLY_ALL = 0.9


@dataclass(frozen=True)
class LedgerChanges:
    """This says whose credit must be worked out again.

    Attributes:
        days: Whole days of the source, counted from 1970.
        entries: The numbers of single entries.
        purged_until: The time up to which the source has dropped its old rows, in seconds.
        factor: After an edit of [source], the amounts of the purged rows were multiplied by this, as those of the
            others were. It is None if the edit changed the others in a way that cannot be carried over.
    """

    days: list[int]
    entries: list[int]
    purged_until: float
    factor: float | None


def _common_factor(before: Array, after: Array) -> float | None:
    """Find the one factor by which nearly all amounts have changed, which is 1 if they have not."""
    is_priced = (before != 0) | (after != 0)
    if not is_priced.any():
        return 1.0
    before = before[is_priced]
    after = after[is_priced]
    factor = float(np.median(np.divide(after, before, out=np.zeros(len(before)), where=before != 0)))
    is_common = factor > 0 and np.isclose(before * factor, after, rtol=SAME_FACTOR, atol=0).mean() >= NEARLY_ALL
    return factor if is_common else None


def needed_days(transaction: Transaction, settings: Settings, now: float) -> list[int]:
    """List the source's days that can bear on a figure which is not final. They count from 1970, in UTC."""
    corrections = parse_duration(settings.impact.corrections)
    days = set[int]()
    for span in transaction.rows("open_spans", window=parse_duration(settings.impact.window)):
        # A date can begin on the day before its showing.
        first = span["start"] // DAY - 1
        last = min(span["stop"] + corrections, now + DAY) // DAY
        days.update(range(int(first), int(last) + 1))
    return sorted(days)


def _in_batches(days: list[int], takings: Takings) -> Iterator[tuple[list[int], Positions]]:
    """Yield a few days at a time, with the positions of their rows."""
    places = np.flatnonzero(np.isin(takings.days, days))
    place_of_day = np.searchsorted(days, takings.days[places])
    batch_of_day = np.cumsum(np.bincount(place_of_day, minlength=len(days))) // ROWS_AT_ONCE
    for batch in np.unique(batch_of_day):
        yield np.compress(batch_of_day == batch, days).tolist(), places[batch_of_day[place_of_day] == batch]


def _are_lost(positions: pd.Series, present: Positions) -> Mask:
    return np.asarray(~np.isin(positions.to_numpy(), present) & (positions.to_numpy() != NO_ID))


def _products(takings: Takings, item_count: int) -> Mask:
    """Mark the items that are things for sale. An id that stands for refunds is given back more often than bought."""
    is_known = takings.item != NO_ID
    balance = np.bincount(takings.item[is_known], np.sign(takings.revenue[is_known]), item_count + 1)
    return np.asarray((balance >= 0) & (np.arange(item_count + 1) < item_count))


class Ledger:
    """This is one update of the ledger.

    Args:
        takings: The source's recent rows.
        read_history: Gives takings that go back further, under the same positions. Only refunds need them.
        is_anew: Whether [source] was edited. That opens every day again, so that no two readings are mixed.
    """

    def __init__(
        self,
        transaction: Transaction,
        settings: Settings,
        takings: Takings,
        read_history: Callable[[], Takings],
        *,
        is_anew: bool,
    ) -> None:
        self._transaction = transaction
        self._is_anew = is_anew
        self._may_have_lost_kinds = is_anew and settings.source.has_other_kinds
        self._takings = takings
        self._read_history = cache(read_history)
        self._entries = Entries(transaction, takings)
        self._corrections = parse_duration(settings.impact.corrections)
        self._merges: dict[int, int] = {}  # Each user who is gone leads to the one who has their rows.
        self._amounts = [np.empty((0, 2))]  # of the entries that were found again after an edit, before and after it
        self._new_rows: list[pd.DataFrame] = []  # after an edit
        self._changed_entries: list[int] = []
        self._changed_users: list[Positions] = [np.empty(0, np.int32)]
        self._changed_visitors: list[Array] = [np.empty(0, np.int64)]

    def _note(self, entries: pd.DataFrame) -> None:
        self._changed_entries += entries.entry.tolist()
        self._changed_users += [entries.user.to_numpy(), entries.counted_user.to_numpy()]
        self._changed_visitors.append(entries.visitor.to_numpy())

    def _compare(self, days: list[int], places: Positions, closed_days: list[int]) -> pd.DataFrame:
        """Enter the new rows of some days, correct the edited ones, and return the entries that the source lacks.

        On a closed day only the ids follow the source, so that a refund still finds its purchase.
        """
        entries = self._entries.of_days(days)
        rows = rows_of(self._takings, places)
        is_fresh = self._takings.seconds >= self._takings.fresh_since
        lost_user = _are_lost(entries.user, self._takings.user[is_fresh])
        lost_item = _are_lost(entries.item, self._takings.item[is_fresh])
        found = match(entries, rows, lost_user=lost_user, lost_item=lost_item, are_dates=self._takings.are_dates)

        def is_open(frame: pd.DataFrame) -> Mask:
            return np.isin(frame["at"].to_numpy() // (DAY * MICROSECONDS), closed_days, invert=True)

        before = entries.iloc[found.entries].reset_index(drop=True)
        after = rows.iloc[found.rows].reset_index(drop=True)
        after["revenue"] = after.revenue.where(is_open(before), before.revenue)
        # An entry keeps its visitor if the source has blanked that, or if its day is closed.
        takes_visitor = (after.visitor != NO_VISITOR) & (is_open(before) | (before.visitor == NO_VISITOR))
        after["visitor"] = np.where(takes_visitor, after.visitor, before.visitor)
        is_edited = (before[CORRECTED_COLUMNS] != after[CORRECTED_COLUMNS]).any(axis=1)
        self._entries.correct(before.entry[is_edited].to_numpy(), after[is_edited])
        self._note(before[is_edited])
        is_merged = (before.user != after.user) & (after.user != NO_ID) & lost_user[found.entries]
        self._merges.update(zip(before.user[is_merged].tolist(), after.user[is_merged].tolist(), strict=True))

        new = rows.iloc[found.new].loc[is_open]
        self._entries.add(new)
        if self._is_anew:
            self._amounts.append(np.column_stack([before.revenue, after.revenue]))
            self._new_rows.append(new[["user", "item"]])
        self._changed_users += [after.user[is_edited].to_numpy(), new.user.to_numpy()]
        self._changed_visitors += [after.visitor[is_edited].to_numpy(), new.visitor.to_numpy()]
        if len(new) >= MANY_ROWS:
            self._transaction.run("analyze_ledger")
        return entries.iloc[found.vanished].loc[is_open]

    def _cancel(self, vanished: pd.DataFrame, old_end: OldEnd) -> tuple[float, float | None]:
        """Take out the entries that the source has lost, unless they were just old.

        Return the end of the old ones, and the factor of `LedgerChanges`.
        """
        times = vanished["at"].to_numpy() / MICROSECONDS
        has_moved = moved(vanished, pd.concat(self._new_rows)) if self._is_anew else np.zeros(len(times), bool)
        # What a known purge has taken is not back, even if its user has bought its item again.
        has_moved &= times > old_end.purged_until
        may_be_purged = ~has_moved
        if self._may_have_lost_kinds:
            # Views that have ceased to be the goal can be nearly all rows, so their number proves no purge.
            seconds = self._takings.seconds
            may_be_purged &= times < seconds[seconds >= old_end.start].min(initial=np.inf)
        purged_until = old_end.after(times[may_be_purged], self._takings.seconds)
        is_cancelled = has_moved | (times > purged_until)
        self._transaction.run("cancel_entries", entries=vanished.entry[is_cancelled].tolist())
        self._note(vanished[is_cancelled])

        amounts = np.concatenate(self._amounts)
        factor = None if has_moved.sum() > len(amounts) else _common_factor(amounts[:, 0], amounts[:, 1])
        if factor not in (None, 1):
            self._transaction.run("scale_entries", entries=vanished.entry[~is_cancelled].tolist(), factor=factor)
        return purged_until, factor

    def _settle_refunds(self, held_days: list[int], closed_until: float) -> None:
        """Settle the refunds of each user and each guest whose entries have changed."""
        users = np.unique(np.concatenate(self._changed_users))
        of_users = self._entries.of_users_with_refunds(users[users != NO_ID])
        self._settle(of_users, attrgetter("user"), held_days, closed_until)
        visitors = np.setdiff1d(np.concatenate(self._changed_visitors), [NO_VISITOR])
        if len(visitors):
            of_guests = self._entries.of_guests_with_refunds(visitors)
            self._settle(of_guests, attrgetter("guest"), held_days, closed_until)

    def _settle(
        self, entries: pd.DataFrame, buyers_of: Callable[[Takings], Array], held_days: list[int], closed_until: float
    ) -> None:
        """Settle the refunds among some buyers' entries. Older purchases come from the source.

        `buyers_of` gives each row's buyer in the way of the entries' column `user`.
        """
        if entries.empty:
            return
        history = self._read_history()
        buyers = buyers_of(history)
        places = np.flatnonzero(np.isin(buyers, entries.user.unique()))
        places = places[~np.isin(history.days[places], held_days)]
        older = rows_of(history, places).assign(user=buyers[places])
        older = older.assign(counted_user=older.user, purchase_at=NO_PURCHASE)
        settlement = settle(
            pd.concat([entries[older.columns], older]),
            is_product=_products(history, len(self._entries.items)),
            deadline=round(self._corrections * MICROSECONDS),
            closed_until=round(closed_until * MICROSECONDS),
        )
        refunded = settlement.refunded[: len(entries)]
        purchase_at = settlement.purchase_at[: len(entries)]
        is_changed = ((refunded != entries.refunded) | (purchase_at != entries.purchase_at)).to_numpy()
        self._entries.record_refunds(
            entries.entry.to_numpy()[is_changed], refunded[is_changed], purchase_at[is_changed]
        )
        self._changed_entries += entries.entry[is_changed].tolist()

    def update(self, days: list[int], old_end: OldEnd, now: float) -> LedgerChanges:
        """Bring those days up to date with the takings."""
        transaction = self._transaction
        takings = self._takings
        is_anew = self._is_anew
        known = {} if is_anew else {row["source_day"]: row for row in transaction.rows("ledger_days")}
        closed_days = [day for day, row in known.items() if row["is_closed"]]
        is_needed = np.isin(takings.days, days)
        fingerprints = dict.fromkeys(days, 0) | takings.fingerprints(is_needed)
        differing = [day for day in days if day not in known or known[day]["fingerprint"] != fingerprints[day]]
        newest_entry = transaction.value("newest_entry")

        purged_until = old_end.purged_until
        factor: float | None = 1.0
        vanished = [self._compare(batch, places, closed_days) for batch, places in _in_batches(differing, takings)]
        if vanished:
            purged_until, factor = self._cancel(pd.concat(vanished), old_end)
        if is_anew or (differing and takings.are_dates):
            transaction.run("set_entries_until", are_dates=takings.are_dates, zone=for_postgres(takings.zone))
        if is_anew:
            self._changed_users.append(takings.user[is_needed])
            if takings.visitor is not None:
                self._changed_visitors.append(takings.visitor[is_needed])
        self._entries.merge_users(self._merges)
        self._settle_refunds(days, max(now - self._corrections, purged_until + 1))

        transaction.run(
            "record_ledger_days",
            days=days,
            fingerprints=[fingerprints[day] for day in days],
            are_closed=[(day + 1) * DAY + self._corrections <= now for day in days],
        )
        whole_days = [day for day in days if day not in known]
        added = transaction.run("entries_after", entry=newest_entry, days=whole_days).scalars()
        entries = sorted({*self._changed_entries, *added})
        return LedgerChanges(days=whole_days, entries=entries, purged_until=purged_until, factor=factor)
