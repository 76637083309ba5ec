"""The step `impact`, which is also `ease impact`, works through the new showings and the source's changed days."""

import logging
import math
from dataclasses import dataclass
from datetime import timedelta

import numpy as np

from ease_pipeline.core.checksums import digest
from ease_pipeline.core.durations import DAY, parse_duration
from ease_pipeline.core.errors import EaseError, UsageError
from ease_pipeline.core.settings_file import suggestion
from ease_pipeline.data.store.sync import Extraction
from ease_pipeline.data.timeline import Timeline
from ease_pipeline.impact.credit import count_days, update_credit
from ease_pipeline.impact.experiments import read_experiments, update_figures
from ease_pipeline.impact.log import new_showings
from ease_pipeline.impact.summary import Earnings
from ease_pipeline.impact.takings import Takings
from ease_pipeline.impact.verdicts import EARLIER, forecast, forecast_in_words
from ease_pipeline.jobs.extract import extract
from ease_pipeline.jobs.job import Job
from ease_pipeline.jobs.placements import apply_experiments, choose_explore_items
from ease_pipeline.jobs.runner import Runner
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.postgres.lock import RULING, take_turn
from ease_pipeline.publishing.answers import STOCK
from ease_pipeline.publishing.rule_records import read_rule_records

log = logging.getLogger(__name__)


def _work_through(transaction: Transaction, job: Job, extraction: Extraction, counted: int, last: int) -> None:
    settings, [state], experiments = job.settings, transaction.rows("log_state"), read_experiments(transaction)
    source, zone, now = settings.source, settings.schedule.timezone, state["now"]
    started = [found for found in experiments.values() if found.starts_at <= now and not found.is_final]
    definitions = [found.definition for found in experiments.values()]
    basis = digest(definitions, settings.impact.window, zone, bool(source.time), job.registry.comparisons)
    transaction.run("count_showings", counted=counted, last=last, basis=basis)
    if basis != state["basis"]:  # An edit may change any day's figures, so the whole log counts as new.
        counted = 0
        transaction.run("drop_open_days")
    shown_days = list(transaction.run("note_new_days", counted=counted, last=last).scalars())
    transaction.run("enter_users", counted=counted, last=last)

    source_start = now - timedelta(seconds=parse_duration(source.window)) if source.window else None
    log_start, keep = (state["oldest"] or now).timestamp() // DAY, parse_duration(settings.impact.keep)
    if source.time and extraction.manifest.segments:
        since = min([log_start * DAY, *(found.starts_at.timestamp() - max(EARLIER) for found in started)])
        takings = Takings.read(job.store, extraction, since)
        first_day = max(log_start, math.ceil(source_start.timestamp() / DAY)) if source_start else log_start
        update_credit(transaction, takings, settings, shown_days, int(first_day))
        transaction.run("close_experiments", log_start=None, source_start=source_start)
        for found in read_experiments(transaction).values():
            if found.starts_at <= now and not found.is_final:
                update_figures(transaction, found, takings, job.comparisons.user, now)
    count_days(transaction, settings)
    transaction.run("close_experiments", log_start=now - timedelta(seconds=keep), source_start=None)
    if dropped := transaction.run("delete_old_showings", keep=keep, last=last, zone=zone).rowcount:
        log.info("%s showings are older than impact.keep. They were counted, and then dropped.", f"{dropped:,}")


def work_out_impact(job: Job, extraction: Extraction) -> None:
    """All figures change in one transaction, so a run that dies leaves the work to the next."""
    new = new_showings(job.database)
    if new.must_wait:
        log.warning("A transaction that writes to the log is still open, so new showings wait for the next run.")
    with job.lock.transaction() as transaction:
        _work_through(transaction, job, extraction, new.counted, new.last)
        take_turn(transaction, job.database.schema, RULING)
        if erased := job.reloaded_in(transaction).registry.erased - job.registry.erased:
            transaction.run("delete_erased_results", digests=sorted(erased))


def _nightly(job: Job, extraction: Extraction) -> None:
    work_out_impact(job, extraction)
    with job.lock.transaction() as transaction:
        take_turn(transaction, job.database.schema, RULING)
        choose_explore_items(transaction, [row["name"] for row in transaction.rows("placements")])


def nightly_impact(job: Job, runner: Runner, extraction: Extraction) -> None:
    """A failure here costs no night, since readers have their lists already."""
    with job.database.transaction() as transaction:
        if not (transaction.rows("placements") or transaction.rows("log_state")[0]["oldest"]):
            return
    try:
        runner.step("impact", _nightly, job, extraction)
    except EaseError as error:
        log.warning("What the lists earned was not worked out. %s", error)


@dataclass(frozen=True)
class Impact:
    earnings: Earnings
    forecasts: dict[str, dict[str, float | None]]  # for each experiment without users, or else under a blank name

    @property
    def outlook(self) -> list[str]:
        return [
            f"{f'The experiment {name} has no users yet.' if name else 'Suppose an experiment has two equal arms.'} "
            + forecast_in_words(lifts)
            for name, lifts in self.forecasts.items()
        ]


def _forecasts(job: Job, extraction: Extraction, shares: dict[str, list[float]]) -> dict[str, dict[str, float | None]]:
    if not (shares and job.settings.source.time and extraction.manifest.segments):
        return {}
    takings = Takings.read(job.store, extraction, 0)
    clock = timeline.clock if (timeline := Timeline.of(takings.seconds, extraction.now)) else extraction.now
    return {name: forecast(takings, np.array(values), clock) for name, values in shares.items()}


def run_impact(job: Job, runner: Runner, name: str | None) -> Impact:
    job.registry.require_installed()
    with job.lock.transaction() as transaction:
        take_turn(transaction, job.database.schema, RULING)
        if troubles := apply_experiments(transaction, job, read_rule_records(transaction)[STOCK].now)[1]:
            raise UsageError("\n".join(f"{key} was not applied. {why}" for key, why in troubles.items()))
        known = read_experiments(transaction)
    if name is not None and name not in known:
        raise UsageError(f"There is no experiment {name!r}.{suggestion(name, known)}\nAdd it as [experiments.NAME].")
    extraction = runner.step("extract", extract, job)
    runner.step("impact", work_out_impact, job, extraction)
    with job.database.transaction() as transaction:
        earnings = Earnings.read(transaction, job.settings, name)
    coming = {
        key: found.shares
        for key, found in known.items()
        if name in (None, key) and key not in earnings.verdicts and found.ends_at > job.registry.now
    }
    return Impact(earnings, _forecasts(job, extraction, coming if known else {"": [0.5, 0.5]}))
