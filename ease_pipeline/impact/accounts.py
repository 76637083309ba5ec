"""This module puts in order the work that turns new showings and accepted rows into figures."""

import logging
from datetime import datetime, timedelta
from functools import cache, partial

import numpy as np

from ease_pipeline.core.durations import DAY, parse_duration
from ease_pipeline.data.store.sync import Extraction
from ease_pipeline.data.timeline import STRAY_SHARE
from ease_pipeline.impact.credit import update_credit
from ease_pipeline.impact.days import count_days, note_new_showings
from ease_pipeline.impact.forecast import paces
from ease_pipeline.impact.ledger import Ledger, needed_days
from ease_pipeline.impact.log import NewShowings
from ease_pipeline.impact.members import (
    count_only_users,
    enter_users,
    leave_out_erased_users,
    open_experiments,
    update_figures,
)
from ease_pipeline.impact.obstacles import obstacle
from ease_pipeline.impact.takings import Takings
from ease_pipeline.impact.trial import EARLIER
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.registry.installation import Installation

log = logging.getLogger(__name__)

HISTORY = 365 * DAY  # The purchase that a refund takes back is looked for this long before the ledger begins.
MARGIN = 4 * DAY  # The ledger holds whole days in UTC, from the day before a day of the shop.


class TooEarlyError(Exception):
    """Showings were loaded after the source was read, and need rows that were not read with it."""


def ledger_start(transaction: Transaction) -> float | None:
    """Give a time from which the ledger may need rows tonight, or None if it needs none."""
    start = transaction.value("ledger_start")
    return None if start is None else float(start) - MARGIN


def _first_whole_day(extraction: Extraction) -> int:
    """Give the day after the one on which the source's rows begin. A few stray rows do not move it."""
    days, counts = np.array(sorted(extraction.rows_by_partition.items())).T
    return int(days[np.searchsorted(counts.cumsum(), STRAY_SHARE * counts.sum(), side="right")]) + 1


class Accounts:
    """This is one update of all figures, in one transaction, so that a run which dies leaves the work to the next."""

    def __init__(
        self, transaction: Transaction, installation: Installation, extraction: Extraction, new: NewShowings
    ) -> None:
        self._transaction = transaction
        self._installation = installation
        self._settings = installation.settings
        self._extraction = extraction
        self._new = new
        [self._state] = transaction.rows("log_state")
        self._now: datetime = self._state["now"]

    def _before_now(self, *durations: str) -> datetime:
        seconds = min(sum(map(parse_duration, durations)), self._now.timestamp())
        return self._now - timedelta(seconds=seconds)

    def _read(self, since: float) -> Takings:
        installation = self._installation
        return Takings.read(installation.store, self._extraction, since=since, erased=installation.registry.erased)

    def _take_in_rows(self, days: list[int], shown: list[datetime]) -> None:
        transaction = self._transaction
        now = self._now.timestamp()
        experiments = open_experiments(transaction, self._now)
        if not days and not experiments:
            return
        first = days[0] * DAY if days else now
        if days and not (self._extraction.incomplete and self._extraction.incomplete.since <= first):
            raise TooEarlyError
        starts = [first, *(found.starts_at.timestamp() for found in experiments)]
        takings = self._read(min(starts) - 2 * max(EARLIER))
        ledger = Ledger(transaction, self._settings, takings, partial(self._read, first - HISTORY))
        changes = ledger.update(days, now)
        update_credit(
            transaction, self._settings, changes, shown=shown, are_dates=takings.are_dates, last=self._new.last
        )
        pace = cache(partial(paces, takings, min(takings.seconds.max(initial=0), now)))
        for experiment in experiments:
            update_figures(transaction, experiment, takings, paces=pace, is_anew=changes.is_anew, now=self._now)

    def _close(self) -> None:
        """Make final what can no longer be corrected, and drop the entries that nothing else needs."""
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
        if dropped := transaction.run("delete_old_showings", cutoff=cutoff, last=self._new.last).rowcount:
            log.info("%s showings are older than impact.keep. They were counted, and then dropped.", f"{dropped:,}")
        transaction.run("drop_ledger_days", kept=needed_days(transaction, self._settings, self._now.timestamp()))

    def update(self) -> None:
        transaction = self._transaction
        settings = self._settings
        counted, last, _ = self._new
        has_rows = bool(settings.source.time and self._extraction.manifest.segments)
        if has_rows and self._state["basis"] is None:
            start = _first_whole_day(self._extraction) * DAY
            transaction.run("close_what_predates_source", start=start, counted=counted)
        transaction.run("count_showings", counted=counted, last=last)
        shown = note_new_showings(transaction, settings.schedule.timezone, counted, last)
        enter_users(transaction, counted, last)

        days = needed_days(transaction, settings, self._now.timestamp())
        trouble = obstacle(self._extraction, days[0] * DAY) if days else None
        transaction.run("record_ledger_trouble", trouble=trouble)
        if trouble:
            metrics = ["revenue", "rows"] if settings.source.revenue else ["rows"]
            for experiment in open_experiments(transaction, self._now):
                count_only_users(transaction, experiment, metrics, trouble)
            transaction.run("record_credit_window", window=None)  # The new showings' credit is made up for later.
        elif has_rows:
            self._take_in_rows(days, shown)
            self._close()
        leave_out_erased_users(transaction)
        count_days(transaction, last)
        self._drop_old()
