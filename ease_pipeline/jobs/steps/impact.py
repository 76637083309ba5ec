"""The step `impact`, which is also `ease impact`, works through the new showings and the source's accepted rows."""

import logging
from contextlib import suppress

from ease_pipeline.core.errors import EaseError
from ease_pipeline.core.redaction import redacted_message
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.data.store.sync import Extraction
from ease_pipeline.impact.accounts import Accounts, TooEarlyError, leave_out_erased
from ease_pipeline.impact.erasure import unname_late_rows
from ease_pipeline.impact.experiments import read_experiments
from ease_pipeline.impact.log import new_showings
from ease_pipeline.jobs.daytime.experiments import apply_experiments
from ease_pipeline.jobs.daytime.placements import choose_explore_items
from ease_pipeline.jobs.steps.acceptance import refusal_of_rows
from ease_pipeline.postgres.database import Database
from ease_pipeline.postgres.lock import COUNTING, RULING, RunLock, take_turn
from ease_pipeline.registry.installation import Installation

log = logging.getLogger(__name__)


def _leave_out_erased(lock: RunLock) -> None:
    """Take erased users out of the log and the figures. An update of the accounts does so by itself."""
    with lock.transaction() as transaction:
        take_turn(transaction, lock.database.schema, COUNTING)
        unname_late_rows(transaction)
        leave_out_erased(transaction)


def update_figures(installation: Installation, extraction: Extraction, data: Dataset, *, is_night: bool) -> str | None:
    """Bring the figures up to date, or return why tonight's rows do not count."""
    lock = installation.lock
    if refusal := refusal_of_rows(installation, extraction, data):
        _leave_out_erased(lock)
        return refusal
    new = new_showings(installation.database)
    if new.must_wait:
        log.warning(
            "A transaction that writes to the log is still open, so new showings and clicks wait for the next run."
        )
    try:
        with lock.transaction() as transaction:
            take_turn(transaction, installation.database.schema, COUNTING)
            Accounts(transaction, installation.reloaded_in(transaction), extraction, new, is_night=is_night).update()
    except TooEarlyError:
        log.warning("The first showings or clicks, or old ones, came during this run. The figures wait for the next.")
        with lock.transaction() as transaction:
            unname_late_rows(transaction)
    return None


def has_impact_to_count(database: Database) -> bool:
    """Say whether there is any placement, showing or logged event. Without them, a night skips the step."""
    with database.transaction() as transaction:
        [state] = transaction.rows("log_state")
        return bool(transaction.rows("placements") or state["oldest"] or state["last_event"])


def _start_idle_experiments(as_written: Installation) -> None:
    """Start the experiments that have waited for the lists of a variant, if tonight has made those."""
    with as_written.lock.transaction() as transaction:
        take_turn(transaction, as_written.database.schema, RULING)
        if any(experiment.is_idle for experiment in read_experiments(transaction).values()):
            for sentence in apply_experiments(transaction, as_written).news:
                log.info("%s", sentence)


def nightly_impact(
    installation: Installation, as_written: Installation, extraction: Extraction, data: Dataset, *, is_rejected: bool
) -> None:
    """Update the figures after a night, and choose the items to explore.

    Args:
        installation: It has the settings under which the rows were read.
        as_written: It has the file's own settings, which define the experiments even under a hold.
        is_rejected: Whether the gate rejected tonight's version, so that its rows must change no figure.
    """
    _start_idle_experiments(as_written)
    refusal = None
    if is_rejected:
        _leave_out_erased(installation.lock)
    else:
        refusal = update_figures(installation, extraction, data, is_night=True)
    with installation.lock.transaction() as transaction:
        if refusal:
            transaction.run("record_ledger_trouble", trouble=refusal)
        take_turn(transaction, installation.database.schema, RULING)
        choose_explore_items(transaction, [row["name"] for row in transaction.rows("placements")])


def record_failed_impact(lock: RunLock, error: EaseError, erased: frozenset[str]) -> None:
    """Leave a standing warning that the step failed. Erased users must leave the log all the same."""
    trouble = f"What the lists earned was not worked out. {redacted_message(str(error), erased)}"
    log.warning("%s", trouble)
    with suppress(EaseError), lock.transaction() as transaction:
        transaction.run("record_ledger_trouble", trouble=trouble)
    with suppress(EaseError), lock.transaction() as transaction:
        unname_late_rows(transaction)
