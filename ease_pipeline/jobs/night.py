"""This module puts the steps of a night, a refresh and a tuning in order.

The command and the Prefect UI both come here.
"""

import logging
from dataclasses import replace
from functools import partial
from operator import attrgetter

from ease_pipeline.compute.overlap import two_threads
from ease_pipeline.core.errors import DamagedFileError
from ease_pipeline.gate.check import Check, failures
from ease_pipeline.gate.records import Verdict, checks_of, gate_digest
from ease_pipeline.gate.screening import Screening, screen
from ease_pipeline.gate.validation import validate, validate_refresh
from ease_pipeline.jobs.assess import Assessment, assess
from ease_pipeline.jobs.build import build
from ease_pipeline.jobs.decide import Decision, decide, is_current, rejected_refresh
from ease_pipeline.jobs.extract import extract
from ease_pipeline.jobs.hold import lost_sql
from ease_pipeline.jobs.impact import work_through_log
from ease_pipeline.jobs.job import Job
from ease_pipeline.jobs.measure import measure
from ease_pipeline.jobs.outcomes import RulesOutcome, RunOutcome, RunStatus, TuningOutcome
from ease_pipeline.jobs.prepare import Inputs, prepare, read_rules, with_comparisons
from ease_pipeline.jobs.publish import judged, publish, refreshed_version, with_quality
from ease_pipeline.jobs.report import report, source_freshness
from ease_pipeline.jobs.review import score_live_lists
from ease_pipeline.jobs.rules import Mode, apply_rules
from ease_pipeline.jobs.runner import Runner
from ease_pipeline.jobs.score import load_live, score, work_ahead
from ease_pipeline.jobs.store import store
from ease_pipeline.jobs.tidy import clear_up, has_room_to_free, make_room, tidy
from ease_pipeline.jobs.train import require_room, train
from ease_pipeline.jobs.tune import adopt_tuning, choices_in_force, refuse_bad_data, search, tuning_is_due
from ease_pipeline.publishing.rules import Rules
from ease_pipeline.publishing.upload import FinalRows
from ease_pipeline.registry.versions import Version
from ease_pipeline.scoring.choices import Choices

log = logging.getLogger(__name__)


def _apply_rules(job: Job, runner: Runner, dry_run: bool) -> tuple[Job, RulesOutcome | None]:
    """Bring today's stock and bans to readers, before anything else can go wrong."""
    if not job.registry.is_installed:
        return job, None
    job, mode = with_comparisons(job), Mode(needs_answers=True, dry_run=dry_run and job.registry.live is not None)
    ruling = runner.judge(partial(apply_rules, job, mode), lambda found: found.checks, "rules")
    if ruling.summary:
        log.info("%s", ruling.summary)
    return job, ruling


def _gather(job: Job, runner: Runner, ruling: RulesOutcome | None, verify: bool) -> tuple[Job, Inputs]:
    """Read tonight's rows, catalogue and rules."""
    extraction = runner.step("extract", extract, job, verify)
    runner.rows_read = extraction.rows_read
    extraction, data, notices = runner.step("build", build, job, extraction)
    runner.rows_read = extraction.rows_read
    job, inputs = runner.step("prepare", prepare, job, extraction, data, ruling.answers if ruling else None)
    return job, replace(inputs, notices=notices)


def _conclude(
    job: Job, runner: Runner, status: RunStatus, version: Version, checks: list[Check], inputs: Inputs | None
) -> RunOutcome:
    """End the run with its report."""
    if job.command == "run":
        runner.step("impact", work_through_log, job)
    outcome, content = runner.step("report", report, job, status, version, checks, inputs, runner.cost)
    outcome = runner.finish(replace(outcome, seconds=runner.cost.seconds))
    runner.engine.show(content)
    return outcome


def _conclude_with_new(job: Job, runner: Runner, checks: list[Check], inputs: Inputs | None) -> RunOutcome:
    """Tidy, and report on the version that was just recorded."""
    version = job.registry.versions[-1]
    return _conclude(runner.step("tidy", clear_up, job), runner, version.status, version, checks, inputs)


def _screen_for_training(job: Job, inputs: Inputs, choices: Choices, will_tune: bool) -> Screening:
    """Judge the data, and meanwhile work out what the scorer will need."""
    require_room(job, inputs.data, choices)
    _shared = inputs.data.events()  # Both threads get these rows, so they are read once.
    with two_threads() as pool:
        # Tuning needs the memory, and may change the choices.
        ahead = None if will_tune else pool.submit(work_ahead, inputs.data, choices)
        screening = screen(job, inputs.extraction, inputs.data)
        if ahead:
            ahead.result()
    return screening


def _validate(job: Job, version: Version, found: Assessment, rows: FinalRows | None, screening: Screening) -> Verdict:
    if rows is None:
        return Verdict([*found.solution, *screening.checks], screening.profile, has_lists=False)
    verdict = validate(job, version, found.scorer, rows, screening)
    return verdict.including(found.solution)


def _retrain(job: Job, runner: Runner, inputs: Inputs, force: bool, dry_run: bool) -> RunOutcome:
    """Train a model, make its lists, judge them, and publish them if they passed."""
    data, choices, tuning = inputs.data, choices_in_force(job, inputs), None
    workers = runner.workers(job.settings.model.dask_scheduler)
    is_due = tuning_is_due(job, inputs)
    screening = runner.step("screen", _screen_for_training, job, inputs, choices, is_due)
    if is_due and not failures(screening.checks):
        tuning = runner.engine.subflow("tune", lambda: runner.step("tune", search, job, inputs))
    choices = tuning.choices if tuning else choices
    quality = runner.step("measure", measure, job.settings, inputs, choices)
    trained = runner.step("train", train, job, data, choices, force, workers)
    found = runner.step("assess", assess, job, data, trained, workers)
    # A rejected version gets lists too, so that it can be promoted, unless its weights are at fault.
    final_rows = (
        None if failures(found.solution) else runner.step("score", score, job, found.scorer, inputs.rules, workers)
    )
    version = runner.step("store", store, job, found.scorer, trained.how, found.measured, inputs.digests)
    version = with_quality(version, quality, final_rows)
    verdict = runner.judge(partial(_validate, job, version, found, final_rows, screening), attrgetter("checks"))
    verdict = verdict.including([source_freshness(job, inputs), *inputs.notices])
    accepted, version = verdict.passed and not dry_run, judged(version, verdict, dry_run or job.registry.is_held)
    if accepted:
        runner.step("review", score_live_lists, job, data)
    job = runner.step("publish", publish, job, version, verdict, data.users, final_rows, tuning if accepted else None)
    return _conclude_with_new(job, runner, verdict.checks, inputs)


def _reject_again(job: Job, runner: Runner, version: Version, inputs: Inputs | None) -> RunOutcome:
    return _conclude(job, runner, "rejected", version, runner.judge(partial(checks_of, job, version), list), inputs)


def _refresh(job: Job, runner: Runner, rules: Rules, dry_run: bool, inputs: Inputs | None) -> RunOutcome:
    """Make a new version from the live model and today's rules, unless the same one was rejected before."""
    if rejected := rejected_refresh(job.registry, rules, gate_digest(job)):
        return _reject_again(job, runner, rejected, inputs)
    live = job.registry.require_live()
    # Without the rows, the live version's score is kept for as long as the same rules shape the lists.
    quality = live.quality if live.digests.rules == rules.digest else None
    if inputs and inputs.digests.inputs == live.digests.inputs:
        quality = runner.step("measure", measure, job.settings, inputs, live.choices)
    scorer, rules = runner.step("load", load_live, job, rules)
    final_rows = runner.step("score", score, job, scorer, rules, runner.workers(job.settings.model.dask_scheduler))
    version = with_quality(refreshed_version(job, rules), quality, final_rows)
    verdict = runner.judge(partial(validate_refresh, job, version, scorer, final_rows), attrgetter("checks"))
    job = runner.step(
        "publish", publish, job, judged(version, verdict, dry_run), verdict, scorer.data.users, final_rows
    )
    return _conclude_with_new(job, runner, verdict.checks, inputs)


def _stand_still(job: Job, runner: Runner, inputs: Inputs, rejected: Version | None) -> RunOutcome:
    """End a night that makes no version, because its inputs are those of the live version or of a rejected one."""
    job = runner.step("tidy", tidy, job, vacuum=False)
    if rejected:
        return _reject_again(job, runner, rejected, inputs)
    return _conclude(job, runner, "unchanged", job.registry.require_live(), [source_freshness(job, inputs)], inputs)


def _make_room(job: Job, runner: Runner) -> Job:
    return runner.step("tidy", make_room, job) if has_room_to_free(job) else job


def run_night(job: Job, runner: Runner, force: bool = False, dry_run: bool = False) -> RunOutcome:
    """Do what tonight's inputs call for: train, refresh the lists, repeat a rejection, or nothing."""
    job, ruling = _apply_rules(_make_room(job, runner), runner, dry_run)
    if ruling and ruling.status == "rejected":
        return _conclude(job, runner, "rejected", job.registry.require_live(), ruling.checks, None)
    if lost := lost_sql(job.settings):  # The edits cannot be ignored, so nothing is trained.
        cause = f"The held version had other SQL for {', '.join(lost)}, which is no longer known"
        job = replace(job, waiting=f"{job.waiting} {cause}, so nothing is trained meanwhile.")
        return _conclude(job, runner, "unchanged", job.registry.require_live(), [], None)
    job, inputs = _gather(job, runner, ruling, verify=force)
    decision = decide(job.registry, inputs, force)
    if decision is Decision.UNCHANGED:
        return _stand_still(job, runner, inputs, None)
    if decision is Decision.REJECT_AGAIN:
        return _stand_still(job, runner, inputs, job.registry.last_attempt)
    if decision is Decision.REFRESH:
        try:
            return _refresh(job, runner, inputs.rules, dry_run, inputs)
        except DamagedFileError as damage:
            if job.registry.is_held or job.registry.require_live().digests.inputs != inputs.digests.inputs:
                raise  # Training would undo a rollback, or its version would be withheld.
            log.warning("%s", str(damage).partition("\n")[0])
    return _retrain(job, runner, inputs, force, dry_run)


def run_refresh(job: Job, runner: Runner) -> RunOutcome:
    """Rank again with the live model under today's rules, without reading the source's rows."""
    job.registry.require_live()
    job, ruling = _apply_rules(_make_room(job, runner), runner, dry_run=False)
    assert ruling is not None
    if ruling.status == "rejected":
        return _conclude(job, runner, "rejected", job.registry.require_live(), ruling.checks, None)
    rules = runner.step("prepare", read_rules, job, ruling.answers)
    if is_current(job.registry.require_live(), rules):
        return _conclude(job, runner, "unchanged", job.registry.require_live(), [], None)
    return _refresh(job, runner, rules, dry_run=False, inputs=None)


def run_tuning(job: Job, runner: Runner) -> TuningOutcome:
    """Tune now. The values take effect with the next training."""
    job, ruling = _apply_rules(job, runner, dry_run=True)
    job, inputs = _gather(job, runner, ruling, verify=False)
    refuse_bad_data(job, inputs, runner.step("screen", screen, job, inputs.extraction, inputs.data).checks)
    tuning = runner.step("tune", search, job, inputs)
    quality = runner.step("measure", measure, job.settings, inputs, tuning.choices)
    return runner.finish(adopt_tuning(job, tuning, quality, runner.cost))
