"""The step `impact`, which is also `ease impact`, works through the new showings and the source's accepted rows."""

import logging
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from ease_pipeline.core.errors import EaseError, UsageError
from ease_pipeline.core.redaction import redacted_message
from ease_pipeline.core.settings_file import suggestion
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.data.source.incomplete import HISTORY
from ease_pipeline.data.store.sync import Extraction
from ease_pipeline.impact.accounts import Accounts, TooEarlyError, leave_out_erased
from ease_pipeline.impact.experiments import Experiment, read_experiments
from ease_pipeline.impact.log import new_showings
from ease_pipeline.impact.obstacles import obstacle
from ease_pipeline.impact.outlook import Outlook, look_ahead
from ease_pipeline.impact.summary import Earnings
from ease_pipeline.impact.takings import Takings
from ease_pipeline.impact.trial import FOUR_WEEKS
from ease_pipeline.jobs.daytime.experiments import apply_experiments
from ease_pipeline.jobs.daytime.placements import choose_explore_items
from ease_pipeline.jobs.session.comparisons import with_comparisons
from ease_pipeline.jobs.session.job import Job
from ease_pipeline.jobs.session.runner import Runner
from ease_pipeline.jobs.steps.acceptance import refusal_of_rows
from ease_pipeline.jobs.steps.build import build
from ease_pipeline.jobs.steps.extract import extract
from ease_pipeline.postgres.lock import COUNTING, RULING, take_turn

log = logging.getLogger(__name__)


def _leave_out_erased(job: Job) -> None:
    with job.lock.transaction() as transaction:
        take_turn(transaction, job.database.schema, COUNTING)
        leave_out_erased(transaction)


def _work_out(job: Job, extraction: Extraction, data: Dataset, is_night: bool) -> str | None:
    """Bring the figures up to date, or return why tonight's rows do not count."""
    if refusal := refusal_of_rows(job, extraction, data):
        _leave_out_erased(job)
        return refusal
    new = new_showings(job.database)
    if new.must_wait:
        log.warning("A transaction that writes to the log is still open, so new showings wait for the next run.")
    try:
        with job.lock.transaction() as transaction:
            take_turn(transaction, job.database.schema, COUNTING)
            Accounts(transaction, job.reloaded_in(transaction), extraction, new, is_night=is_night).update()
    except TooEarlyError:
        log.warning("Old showings were loaded during this run, so the figures wait for the next.")
    return None


def _nightly(job: Job, extraction: Extraction, data: Dataset, is_rejected: bool) -> None:
    with job.lock.transaction() as transaction:
        take_turn(transaction, job.database.schema, RULING)
        transaction.run("unname_erased_showings", counted=transaction.rows("log_state")[0]["counted"])
        # An experiment may have waited for the lists of a variant.
        if any(found.is_idle for found in read_experiments(transaction).values()):
            for sentence in apply_experiments(transaction, job).news:
                log.info("%s", sentence)
    if is_rejected:
        _leave_out_erased(job)
    refusal = None if is_rejected else _work_out(job, extraction, data, is_night=True)
    with job.lock.transaction() as transaction:
        if refusal:
            transaction.run("record_ledger_trouble", trouble=refusal)
        take_turn(transaction, job.database.schema, RULING)
        choose_explore_items(transaction, [row["name"] for row in transaction.rows("placements")])


def nightly_impact(job: Job, runner: Runner, extraction: Extraction, data: Dataset, *, is_rejected: bool) -> None:
    """A failure here costs no night, since readers have their lists already."""
    with job.database.transaction() as transaction:
        if not (transaction.rows("placements") or transaction.rows("log_state")[0]["oldest"]):
            return
    try:
        runner.step("impact", _nightly, job, extraction, data, is_rejected)
    except EaseError as error:
        trouble = f"What the lists earned was not worked out. {redacted_message(str(error), job.registry.erased)}"
        log.warning("%s", trouble)
        with suppress(EaseError), job.lock.transaction() as transaction:
            transaction.run("record_ledger_trouble", trouble=trouble)


@dataclass(frozen=True)
class Impact:
    earnings: Earnings
    outlooks: dict[str, Outlook]  # for each experiment without users, or else under a blank name
    remarks: list[str]
    refused: str  # the edits of experiments that were not applied

    @property
    def sentences(self) -> list[str]:
        forecasts = [
            f"The experiment {name} has no users yet. {outlook}"
            if name
            else f"Suppose an experiment has two equal arms. {outlook}"
            for name, outlook in self.outlooks.items()
        ]
        return [*self.remarks, *forecasts]


def _outlooks(job: Job, extraction: Extraction, clock: float, coming: list[Experiment]) -> dict[str, Outlook]:
    """Try out each experiment that is to come. If the shop has none at all, try one with two equal arms."""
    designs: dict[str, tuple[list[str] | None, list[float]]] = {
        found.name: (found.placements, found.shares) for found in coming
    }
    since = clock - FOUR_WEEKS - HISTORY
    zone = job.settings.schedule.timezone
    takings = Takings.read(job.store, extraction, since=since, erased=frozenset(), shop_zone=zone)
    with job.database.transaction() as transaction:
        return {
            name: look_ahead(transaction, takings, placements=placements, shares=np.array(shares), clock=clock + 1)
            for name, (placements, shares) in (designs or {"": (None, [0.5, 0.5])}).items()
        }


def run_impact(job: Job, runner: Runner, name: str | None) -> Impact:
    job.registry.require_installed()
    job = with_comparisons(job)
    with job.lock.transaction() as transaction:
        take_turn(transaction, job.database.schema, RULING)
        # Whoever only wants to look may have an old copy of the settings, which must end nothing.
        applied = apply_experiments(transaction, job, may_remove=False)
        known = read_experiments(transaction)
    refused = "\n".join(f"{key} was not applied. {why}" for key, why in applied.refusals.items())
    if name is not None and name not in known:
        if refused:
            raise UsageError(refused)
        raise UsageError(f"There is no experiment {name!r}.{suggestion(name, known)}\nAdd it as [experiments.NAME].")
    extraction = runner.step("extract", extract, job)
    extraction, data, _ = runner.step("build", build, job, extraction)
    refusal = runner.step("impact", _work_out, job, extraction, data, is_night=False)
    with job.database.transaction() as transaction:
        earnings = Earnings.read(transaction, job.settings, name)
    coming = [
        found
        for found in known.values()
        if name in (None, found.name) and found.name not in earnings.verdicts and found.ends_at > job.registry.now
    ]
    impact = Impact(earnings, {}, applied.news, refused)
    if refusal:
        return replace(impact, earnings=replace(earnings, trouble=refusal))
    if earnings.trouble or data.clock is None or (known and not coming):
        return impact
    if trouble := obstacle(extraction, data.clock - FOUR_WEEKS):
        return replace(impact, remarks=[*applied.news, trouble])
    return replace(impact, outlooks=_outlooks(job, extraction, data.clock, coming))
