"""This module puts the steps of a night, a refresh and a tuning in order.

The command and the Prefect UI both come here.
"""

import logging
from dataclasses import replace
from functools import partial

from ease_pipeline.core.errors import UsageError
from ease_pipeline.gate.judge import settings_fault
from ease_pipeline.gate.screening import screen
from ease_pipeline.jobs.daytime.rules import Mode, apply_rules
from ease_pipeline.jobs.night.making import Ending, make_version, refresh_if_due
from ease_pipeline.jobs.night.variants import refresh_variants, train_variants
from ease_pipeline.jobs.session.comparisons import with_comparisons
from ease_pipeline.jobs.session.hold import lost_sql
from ease_pipeline.jobs.session.job import Job
from ease_pipeline.jobs.session.outcomes import RulesOutcome, RunOutcome, TuningOutcome
from ease_pipeline.jobs.session.runner import Runner
from ease_pipeline.jobs.steps.build import build
from ease_pipeline.jobs.steps.extract import extract
from ease_pipeline.jobs.steps.impact import nightly_impact
from ease_pipeline.jobs.steps.measure import measure
from ease_pipeline.jobs.steps.prepare import Inputs, prepare
from ease_pipeline.jobs.steps.report import report
from ease_pipeline.jobs.steps.tidy import has_room_to_free, make_room
from ease_pipeline.jobs.steps.tune import adopt_tuning, refuse_bad_data, search

log = logging.getLogger(__name__)


def _require_sound_settings(job: Job) -> None:
    if fault := settings_fault(job.settings):
        raise UsageError(fault)


def _apply_rules(job: Job, runner: Runner, dry_run: bool) -> tuple[Job, RulesOutcome | None]:
    """Bring today's stock and bans to readers, before anything else can go wrong."""
    if not job.registry.is_installed:
        _require_sound_settings(job)
        return job, None
    job, mode = with_comparisons(job), Mode(needs_answers=True, dry_run=dry_run and job.registry.live is not None)
    ruling = runner.judge(partial(apply_rules, job, mode), lambda found: found.checks, "rules")
    if ruling.summary:
        log.info("%s", ruling.summary)
    _require_sound_settings(job)
    return job, ruling


def _gather(job: Job, runner: Runner, ruling: RulesOutcome | None, verify: bool) -> tuple[Job, Inputs]:
    """Read tonight's rows, catalogue and rules."""
    extraction = runner.step("extract", extract, job, verify)
    runner.rows_read = extraction.rows_read
    extraction, data, notices = runner.step("build", build, job, extraction)
    runner.rows_read = extraction.rows_read
    job, inputs = runner.step("prepare", prepare, job, extraction, data, ruling.answers if ruling else None)
    return job, replace(inputs, notices=notices)


def _conclude(runner: Runner, ending: Ending, inputs: Inputs | None = None) -> RunOutcome:
    """End the run with its report."""
    job, status, version, checks = ending
    outcome, content = runner.step("report", report, job, status, version, checks, inputs, runner.cost)
    outcome = runner.finish(replace(outcome, seconds=runner.cost.seconds))
    runner.engine.show(content)
    return outcome


def _make_room(job: Job, runner: Runner) -> Job:
    return runner.step("tidy", make_room, job) if has_room_to_free(job) else job


def run_night(job: Job, runner: Runner, force: bool = False, dry_run: bool = False) -> RunOutcome:
    job, ruling = _apply_rules(_make_room(job, runner), runner, dry_run)
    if ruling and ruling.status == "rejected":
        return _conclude(runner, Ending(job, "rejected", job.registry.require_live(), ruling.checks))
    if lost := lost_sql(job.settings):  # The edits cannot be ignored, so nothing is trained.
        cause = f"The held version had other SQL for {', '.join(lost)}, which is no longer known"
        job = replace(job, waiting=f"{job.waiting} {cause}, so nothing is trained meanwhile.")
        return _conclude(runner, Ending(job, "unchanged", job.registry.require_live(), []))
    job, inputs = _gather(job, runner, ruling, verify=force)
    ending = make_version(job, runner, inputs, force, dry_run)
    if not dry_run:
        ending = ending._replace(job=train_variants(ending, runner, inputs, force))
        nightly_impact(ending.job, runner, inputs.extraction, inputs.data, is_rejected=ending.status == "rejected")
    return _conclude(runner, ending, inputs)


def run_refresh(job: Job, runner: Runner) -> RunOutcome:
    """Rank again with the live model under today's rules, without reading the source's rows."""
    job.registry.require_live()
    job, ruling = _apply_rules(_make_room(job, runner), runner, dry_run=False)
    assert ruling is not None
    if ruling.status == "rejected":
        return _conclude(runner, Ending(job, "rejected", job.registry.require_live(), ruling.checks))
    ending = refresh_if_due(job, runner, ruling.answers)
    return _conclude(runner, ending._replace(job=refresh_variants(ending, runner, ruling.answers)))


def run_tuning(job: Job, runner: Runner) -> TuningOutcome:
    """Tune now. The values take effect with the next training."""
    job, ruling = _apply_rules(job, runner, dry_run=True)
    job, inputs = _gather(job, runner, ruling, verify=False)
    refuse_bad_data(job, inputs, runner.step("screen", screen, job, inputs.extraction, inputs.data).checks)
    tuning = runner.step("tune", search, job, inputs)
    quality = runner.step("measure", measure, job.settings, inputs, tuning.choices)
    return runner.finish(adopt_tuning(job, tuning, quality, runner.cost))
