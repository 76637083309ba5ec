"""The ledger keeps the source's rows as they were counted, for as long as some figure that rests on them can change.

A day of the source is compared with it whenever its rows differ. The day is closed once its time for corrections has
passed.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ease_pipeline.core.arrays import Mask, Positions
from ease_pipeline.core.checksums import digest
from ease_pipeline.core.durations import DAY, parse_duration
from ease_pipeline.core.settings import Settings
from ease_pipeline.core.zones import for_postgres
from ease_pipeline.impact.entries import MICROSECONDS, Entries, rows_of
from ease_pipeline.impact.matching import end_of_purge, match
from ease_pipeline.impact.refunds import NO_PURCHASE, settle
from ease_pipeline.impact.takings import NO_ID, Takings
from ease_pipeline.postgres.database import Transaction

ROWS_AT_ONCE = 1_000_000
MANY_ROWS = 10_000  # After so many new entries the planner needs new statistics.
CORRECTED_COLUMNS = ["user", "item", "revenue", "basket"]


@dataclass(frozen=True)
class Changes:
    """This says whose credit must be worked out again."""

    days: list[int]  # whole days of the source
    entries: list[int]
    is_anew: bool  # The source is read in another way than last time.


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
    """This is one update of the ledger. `read_history` gives takings that go back further, under the same positions."""

    def __init__(
        self, transaction: Transaction, settings: Settings, takings: Takings, read_history: Callable[[], Takings]
    ) -> None:
        self._transaction = transaction
        self._settings = settings
        self._takings = takings
        self._read_history = read_history
        self._entries = Entries(transaction, takings)
        self._corrections = parse_duration(settings.impact.corrections)
        self._merges: dict[int, int] = {}  # Each user who is gone leads to the one who has their rows.
        self._changed_entries: list[int] = []
        self._changed_users: list[Positions] = [np.empty(0, np.int32)]

    def _note(self, entries: pd.DataFrame) -> None:
        self._changed_entries += entries.entry.tolist()
        self._changed_users += [entries.user.to_numpy(), entries.counted_user.to_numpy()]

    def _compare(self, days: list[int], places: Positions, closed_days: list[int]) -> pd.DataFrame:
        """Enter the new rows of some days, correct the edited ones, and return the entries that the source lacks.

        On a closed day only the ids follow the source, so that a refund still finds its purchase.
        """
        entries = self._entries.of_days(days)
        rows = rows_of(self._takings, places)
        found = match(
            entries,
            rows,
            lost_user=_are_lost(entries.user, self._takings.user),
            lost_item=_are_lost(entries.item, self._takings.item),
        )

        def is_open(frame: pd.DataFrame) -> Mask:
            return np.isin(frame["at"].to_numpy() // (DAY * MICROSECONDS), closed_days, invert=True)

        before = entries.iloc[found.entries].reset_index(drop=True)
        after = rows.iloc[found.rows].reset_index(drop=True)
        after["revenue"] = after.revenue.where(is_open(before), before.revenue)
        is_edited = (before[CORRECTED_COLUMNS] != after[CORRECTED_COLUMNS]).any(axis=1)
        self._entries.correct(before.entry[is_edited].to_numpy(), after[is_edited])
        self._note(before[is_edited])
        is_merged = (before.user != after.user) & (after.user != NO_ID)
        self._merges.update(zip(before.user[is_merged].tolist(), after.user[is_merged].tolist(), strict=True))

        new = rows.iloc[found.new].loc[is_open]
        self._entries.add(new)
        self._changed_users += [after.user[is_edited].to_numpy(), new.user.to_numpy()]
        if len(new) >= MANY_ROWS:
            self._transaction.run("analyze_ledger")
        return entries.iloc[found.vanished].loc[is_open]

    def _cancel(self, vanished: pd.DataFrame, purged_until: float) -> float:
        """Take out the entries that the source has lost, unless they were just old. Return the end of those."""
        times = vanished["at"].to_numpy() / MICROSECONDS
        purged_until = max(purged_until, end_of_purge(times, self._takings.seconds) or 0.0)
        cancelled = vanished[times > purged_until]
        self._transaction.run("cancel_entries", entries=cancelled.entry.tolist())
        self._note(cancelled)
        return purged_until

    def _settle_refunds(self, held_days: list[int], now: float) -> None:
        """Settle the refunds of each user whose entries have changed. Older purchases come from the source."""
        users = np.unique(np.concatenate(self._changed_users))
        entries = self._entries.of_users_with_refunds(users[users != NO_ID])
        if entries.empty:
            return
        history = self._read_history()
        places = np.flatnonzero(np.isin(history.user, entries.user.unique()))
        older = rows_of(history, places[~np.isin(history.days[places], held_days)]).assign(purchase_at=NO_PURCHASE)
        settlement = settle(
            pd.concat([entries[older.columns], older]),
            is_product=_products(history, len(self._entries.items)),
            deadline=round(self._corrections * MICROSECONDS),
            closed_until=round((now - self._corrections) * MICROSECONDS),
        )
        refunded = settlement.refunded[: len(entries)]
        purchase_at = settlement.purchase_at[: len(entries)]
        is_changed = ((refunded != entries.refunded) | (purchase_at != entries.purchase_at)).to_numpy()
        self._entries.record_refunds(
            entries.entry.to_numpy()[is_changed], refunded[is_changed], purchase_at[is_changed]
        )
        self._changed_entries += entries.entry[is_changed].tolist()

    def _basis(self) -> str:
        """Digest what decides how the rows are read. An edit of it opens every day again, so that none is mixed in."""
        source = self._settings.source
        return digest(source.time, self._takings.zone, source.revenue, self._takings.are_dates, self._corrections)

    def update(self, days: list[int], now: float) -> Changes:
        """Bring those days up to date with the takings."""
        transaction = self._transaction
        takings = self._takings
        [state] = transaction.rows("log_state")
        is_anew = state["basis"] != self._basis()
        known = {} if is_anew else {row["source_day"]: row for row in transaction.rows("ledger_days")}
        closed_days = [day for day, row in known.items() if row["is_closed"]]
        is_needed = np.isin(takings.days, days)
        fingerprints = dict.fromkeys(days, 0) | takings.fingerprints(is_needed)
        differing = [day for day in days if day not in known or known[day]["fingerprint"] != fingerprints[day]]
        newest_entry = transaction.value("newest_entry")

        purged_until = state["purged_until"] or 0.0
        if window := self._settings.source.window:
            purged_until = max(purged_until, now - parse_duration(window))
        if vanished := [self._compare(*batch, closed_days) for batch in _in_batches(differing, takings)]:
            purged_until = self._cancel(pd.concat(vanished), purged_until)
        if is_anew or (differing and takings.are_dates):
            transaction.run("set_entries_until", are_dates=takings.are_dates, zone=for_postgres(takings.zone))
        if is_anew:
            self._changed_users.append(takings.user[is_needed])
        self._entries.merge_users(self._merges)
        self._settle_refunds(days, now)

        transaction.run(
            "record_ledger_days",
            days=days,
            fingerprints=[fingerprints[day] for day in days],
            are_closed=[(day + 1) * DAY + self._corrections <= now for day in days],
        )
        transaction.run("record_ledger_state", basis=self._basis(), purged_until=purged_until)
        whole_days = [day for day in days if day not in known]
        added = transaction.run("entries_after", entry=newest_entry, days=whole_days).scalars()
        return Changes(whole_days, sorted({*self._changed_entries, *added}), is_anew)
