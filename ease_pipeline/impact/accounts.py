"""This module puts in order the work that turns new showings and accepted rows into figures."""

import logging
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache, partial

from ease_pipeline.core.checksums import digest
from ease_pipeline.core.durations import DAY, parse_duration
from ease_pipeline.core.roles import Changes
from ease_pipeline.core.zones import local_day
from ease_pipeline.data.source.incomplete import HISTORY
from ease_pipeline.data.store.sync import Extraction
from ease_pipeline.impact.credit import update_credit
from ease_pipeline.impact.days import count_days, note_new_showings
from ease_pipeline.impact.erasure import unname_late_rows
from ease_pipeline.impact.forecast import paces
from ease_pipeline.impact.ledger import Ledger, LedgerChanges, needed_days
from ease_pipeline.impact.links import learn_links
from ease_pipeline.impact.log import NewShowings
from ease_pipeline.impact.members import (
    count_only_users,
    enter_users,
    leave_out_erased_users,
    open_experiments,
    prepare_users,
    scale_earlier_revenue,
    update_figures,
)
from ease_pipeline.impact.obstacles import obstacle
from ease_pipeline.impact.old_events import drop_old_events
from ease_pipeline.impact.purges import OldEnd
from ease_pipeline.impact.takings import Takings
from ease_pipeline.impact.trial import EARLIER
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.registry.installation import Installation

log = logging.getLogger(__name__)

MARGIN = 4 * DAY  # The ledger holds whole days in UTC, from the day before a day of the shop.


class TooEarlyError(Exception):
    """Showings were loaded after the source was read, and need rows that were not read with it."""


def ledger_start(transaction: Transaction) -> float | None:
    """Give a time from which the ledger may need rows tonight, or None if it needs none."""
    start = transaction.value("ledger_start")
    return None if start is None else float(start) - MARGIN


def leave_out_erased(transaction: Transaction) -> None:
    """Take erased users out of the figures. That needs no row of the source, so it does not wait for the gate."""
    [state] = transaction.rows("log_state")
    leave_out_erased_users(transaction, state["now"])
    count_days(transaction, state["counted"])


class Accounts:
    """This is one update of all figures, in one transaction, so that a run which dies leaves the work to the next.

    Args:
        transaction: The caller has taken the turn of COUNTING in it.
        installation: The schema, with its interaction store.
        extraction: Tonight's reading of the source, which the gate has accepted.
        new: The showings and the events that have not been counted yet.
        is_night: Whether this is a run's step, and not `ease impact`.
    """

    def __init__(
        self,
        transaction: Transaction,
        installation: Installation,
        extraction: Extraction,
        new: NewShowings,
        *,
        is_night: bool,
    ) -> None:
        self._transaction = transaction
        self._installation = installation
        self._settings = installation.settings
        self._extraction = extraction
        self._new = new
        self._is_night = is_night
        [self._state] = transaction.rows("log_state")
        self._now: datetime = self._state["now"]

    def _before_now(self, *durations: str) -> datetime:
        """Go back from now by the sum of those durations, but not beyond 1970."""
        seconds = min(sum(map(parse_duration, durations)), self._now.timestamp())
        return self._now - timedelta(seconds=seconds)

    def _read(self, since: float) -> Takings:
        installation = self._installation
        takings = Takings.read(
            installation.store,
            self._extraction,
            since=since,
            erased=installation.registry.erased,
            shop_zone=self._settings.schedule.timezone,
        )
        # A visitor may have been erased since the source was read.
        return takings.without_visitors(list(installation.registry.erased_visitors))

    def _old_end(self) -> OldEnd:
        source = self._settings.source
        purged_until = self._state["purged_until"] or 0.0
        if source.window:
            purged_until = max(purged_until, self._now.timestamp() - parse_duration(source.window))
        most = {int(day): rows for day, rows in self._state["most_rows"].items()}
        # An edit of the source can leave rows out, which is no purge.
        is_same = self._state["rows_basis"] == self._rows_basis
        return OldEnd.find(purged_until, self._extraction.rows_by_partition, most if is_same else {})

    @property
    def _rows_basis(self) -> str:
        """Digest the settings that say which rows there are, and when they happened."""
        source = self._settings.source
        goal = source.goal_kinds if source.has_other_kinds else None
        return digest(source.values_that_change(Changes.LEDGER, with_defaults=True), source.visitor, goal)

    def _keep_what_was_purged(self, changes: LedgerChanges) -> None:
        """Deal with the figures whose rows had left the source when an edit changed the others."""
        if changes.factor == 1:
            return
        if changes.factor:
            scale_earlier_revenue(self._transaction, changes.factor)
            return
        today = local_day(self._now, self._settings.schedule.timezone)
        note = f"[source] was edited on {today}, and the rows that had left it count as they did before"
        self._transaction.run("note_purged_rows", start=changes.purged_until, note=note)
        last_day = self._transaction.value(
            "close_what_predates_source", start=changes.purged_until, ended_by=self._now, counted=self._new.counted
        )
        if last_day:
            log.warning("Rows have left the source, so the figures up to %s are final as they were.", last_day)

    def _take_in_rows(self, days: list[int], shown: list[datetime], old_end: OldEnd) -> None:
        """Bring the ledger's `days` up to date, credit what has changed, and judge the open experiments."""
        transaction = self._transaction
        now = self._now.timestamp()
        experiments = open_experiments(transaction, self._now)
        if not days and not experiments:
            learn_links(transaction, self._new)
            return
        first = days[0] * DAY if days else now
        if days and not (self._extraction.incomplete and self._extraction.incomplete.since <= first):
            raise TooEarlyError
        starts = [first, *(found.starts_at.timestamp() for found in experiments)]
        takings = self._read(min(starts) - 2 * max(EARLIER))
        source = self._settings.source
        basis = digest(self._rows_basis, source.revenue, takings.are_dates, self._settings.impact.corrections)
        is_anew = basis != self._state["basis"]
        ledger = Ledger(transaction, self._settings, takings, partial(self._read, first - HISTORY), is_anew=is_anew)
        changes = ledger.update(days, old_end, now)
        transaction.run("record_ledger_state", basis=basis, purged_until=changes.purged_until)
        self._keep_what_was_purged(changes)
        relinked = learn_links(transaction, self._new)
        changes = replace(changes, entries=sorted({*changes.entries, *relinked}))
        update_credit(
            transaction,
            self._settings,
            changes,
            shown=shown,
            are_dates=takings.are_dates,
            last=self._new.last,
            source_start=old_end.start,
        )
        pace = cache(partial(paces, takings, min(takings.seconds.max(initial=0), now)))
        for experiment in open_experiments(transaction, self._now):
            # What is known of its users' past is worked out again only if the source still has it.
            has_past = changes.purged_until < experiment.starts_at.timestamp() - max(EARLIER)
            prepare_users(transaction, experiment, takings, is_anew=is_anew and has_past, source_start=old_end.start)
        for experiment in open_experiments(transaction, self._now):
            update_figures(transaction, experiment, takings, paces=pace, now=self._now)

    def _close_what_cannot_be_redone(self, old_end: OldEnd) -> None:
        """Before the ledger first reads the source, make final the earlier figures that it could not give again."""
        impact = self._settings.impact
        close = partial(self._transaction.run, "close_what_predates_source", counted=self._new.counted)
        close(start=old_end.start + DAY, ended_by=self._now)
        # Those figures counted signs of interest too. Once past their corrections, they stay as they were reported.
        if self._settings.source.has_other_kinds:
            last_start = self._before_now(impact.window, impact.corrections).timestamp() - DAY
            close(start=last_start, ended_by=self._before_now(impact.corrections))

    def _may_close(self) -> bool:
        """Nothing is made final under an edit that no night has run with, since somebody may only be trying it out."""
        terms = self._settings.impact.values_that_change(Changes.CREDIT, with_defaults=True)
        basis = digest(self._rows_basis, self._settings.source.revenue, terms)
        if self._is_night:
            self._transaction.run("record_night_basis", basis=basis)
        return self._is_night or self._state["night_basis"] in (None, basis)

    def _close(self) -> None:
        """Make final what can no longer be corrected."""
        transaction = self._transaction
        impact = self._settings.impact
        if not self._new.must_wait:
            transaction.run(
                "close_days", cutoff=self._before_now(impact.window, impact.corrections), last=self._new.last
            )
            transaction.run("close_experiments", cutoff=self._before_now(impact.corrections))

    def _drop_old(self) -> None:
        transaction = self._transaction
        cutoff = self._before_now(self._settings.impact.keep)
        transaction.run("close_experiments", cutoff=cutoff)
        transaction.run("drop_old_users", cutoff=cutoff)
        dropped = transaction.run("delete_old_showings", cutoff=cutoff, last=self._new.last).rowcount
        if dropped:
            log.info("%s showings are older than impact.keep. They were counted, and then dropped.", f"{dropped:,}")
            transaction.run("drop_unused_links", cutoff=cutoff)
        if self._is_night and not self._new.must_wait:
            drop_old_events(transaction, self._settings, self._extraction.kinds)

    def update(self) -> None:
        """Count the new showings, take in the rows, close what is final, and drop what is old."""
        transaction = self._transaction
        settings = self._settings
        counted = self._new.counted
        last = self._new.last
        has_rows = bool(settings.source.time and self._extraction.manifest.segments)
        old_end = self._old_end() if has_rows else None
        may_close = self._may_close()
        if old_end:
            most_rows = {str(day): rows for day, rows in old_end.most.items()}
            transaction.run("record_old_end", until=old_end.purged_until, most_rows=most_rows, basis=self._rows_basis)
            if self._state["basis"] is None:
                self._close_what_cannot_be_redone(old_end)
        # An erased user's showing may have been committed a moment ago. Once counted, it is never looked at again.
        unname_late_rows(transaction)
        transaction.run("count_showings", counted=counted, last=last)
        shown = note_new_showings(transaction, settings.schedule.timezone, self._new)
        enter_users(transaction, counted, last)

        days = needed_days(transaction, settings, self._now.timestamp())
        trouble = obstacle(self._extraction, days[0] * DAY) if days else None
        transaction.run("record_ledger_trouble", trouble=trouble)
        if trouble or not old_end:
            learn_links(transaction, self._new)
        if trouble:
            metrics = ["revenue", "rows"] if settings.source.revenue else ["rows"]
            for experiment in open_experiments(transaction, self._now):
                count_only_users(transaction, experiment, metrics, trouble)
            transaction.run("record_credit_window", window=None)  # The new showings' credit is made up for later.
        elif old_end:
            self._take_in_rows(days, shown, old_end)
            if may_close:
                self._close()
        leave_out_erased_users(transaction, self._now)
        count_days(transaction, last)
        self._drop_old()
        if may_close:
            transaction.run("drop_ledger_days", kept=needed_days(transaction, settings, self._now.timestamp()))
