"""This module puts in order the steps that make one version, for the main settings or for a variant."""

import logging
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import NamedTuple

from ease_pipeline.compute.overlap import two_threads
from ease_pipeline.core.errors import DamagedFileError
from ease_pipeline.gate.check import Check, failures
from ease_pipeline.gate.records import Verdict, checks_of, gate_digest
from ease_pipeline.gate.screening import Screening, screen
from ease_pipeline.gate.validation import validate, validate_refresh
from ease_pipeline.jobs.session.job import Job
from ease_pipeline.jobs.session.outcomes import RunStatus
from ease_pipeline.jobs.session.runner import Runner
from ease_pipeline.jobs.steps.assess import Assessment, assess
from ease_pipeline.jobs.steps.decide import Decision, decide, is_current, rejected_refresh
from ease_pipeline.jobs.steps.measure import measure
from ease_pipeline.jobs.steps.prepare import Inputs, read_rules
from ease_pipeline.jobs.steps.publish import judged, publish, refreshed_version, with_quality
from ease_pipeline.jobs.steps.report import source_freshness
from ease_pipeline.jobs.steps.review import score_live_lists
from ease_pipeline.jobs.steps.score import load_live, score, work_ahead
from ease_pipeline.jobs.steps.store import store
from ease_pipeline.jobs.steps.tidy import clear_up, tidy
from ease_pipeline.jobs.steps.train import require_room, train
from ease_pipeline.jobs.steps.tune import choices_in_force, search, tuning_is_due
from ease_pipeline.publishing.answers import Answers
from ease_pipeline.publishing.rules import Rules
from ease_pipeline.publishing.upload import FinalRows
from ease_pipeline.registry.versions import Version
from ease_pipeline.scoring.choices import Choices
from ease_pipeline.tuning.search import Tuning

log = logging.getLogger(__name__)


class Ending(NamedTuple):
    job: Job
    status: RunStatus
    version: Version
    checks: list[Check]


def _last_step(version: Version) -> str:
    """Name the step that writes a version, so that no run shows a publishing that did not happen."""
    return "publish" if version.status == "published" else "record"


def _with_new(job: Job, runner: Runner, checks: list[Check]) -> Ending:
    """Tidy, and end with the version that was just recorded."""
    version = job.registry.versions[-1]
    return Ending(runner.step("tidy", clear_up, job), version.status, version, checks)


def _reject_again(job: Job, runner: Runner, version: Version) -> Ending:
    return Ending(job, "rejected", version, runner.judge(partial(checks_of, job, version), list))


def _screen_for_training(job: Job, inputs: Inputs, choices: Choices, will_tune: bool) -> Screening:
    """Judge the data, and meanwhile work out what the scorer will need."""
    require_room(job, inputs.data, choices)
    _shared = inputs.data.events()  # Both threads get these rows, so they are read once.
    with two_threads() as pool:
        ahead = pool.submit(work_ahead, inputs.data, may_mix=will_tune or choices.mix is not None)
        screening = screen(job, inputs.extraction, inputs.data)
        ahead.result()
    return replace(screening, measures=[]) if job.main else screening  # A variant gets only data that has passed.


def _validate(job: Job, version: Version, found: Assessment, rows: FinalRows | None, screening: Screening) -> Verdict:
    if rows is None:
        return Verdict([*found.solution, *screening.checks], screening.profile, has_lists=False)
    verdict = validate(job, version, found.scorer, rows, screening)
    return verdict.including(found.solution)


def _train_and_judge(
    job: Job,
    runner: Runner,
    inputs: Inputs,
    screening: Screening,
    values: Tuning | Choices,
    force: bool,
    dry_run: bool,
) -> Ending:
    """Train a model, make its lists, judge them, and publish them if they passed."""
    tuning, choices = (values, values.choices) if isinstance(values, Tuning) else (None, values)
    data, workers = inputs.data, runner.workers(job.settings.model.dask_scheduler)
    quality = runner.step("measure", measure, job.settings, inputs, choices)
    trained = runner.step("train", train, job, data, choices, force, workers)
    found, how = runner.step("assess", assess, job, data, trained, workers), trained.how
    del trained  # It holds a copy of R, and perhaps a second model.
    # A rejected version gets lists too, so that it can be promoted, unless its weights are at fault.
    final_rows = (
        None if failures(found.solution) else runner.step("score", score, job, found.scorer, inputs.rules, workers)
    )
    version = runner.step("store", store, job, found.scorer, how, found.measured, inputs.digests)
    version = with_quality(version, quality, final_rows)
    verdict = runner.judge(partial(_validate, job, version, found, final_rows, screening), attrgetter("checks"))
    verdict = verdict.including([source_freshness(job, inputs), *inputs.notices])
    accepted, version = verdict.passed and not dry_run, judged(version, verdict, dry_run or job.registry.is_held)
    if accepted and not job.main:
        runner.step("review", score_live_lists, job, data)
    job = runner.step(_last_step(version), publish, job, version, verdict, data.users, final_rows, tuning)
    return _with_new(job, runner, verdict.checks)


def _retrain(job: Job, runner: Runner, inputs: Inputs, force: bool, dry_run: bool) -> Ending:
    """Tune if that is due, and make a version. A tuning whose version fails must not keep good data from readers."""
    in_force, is_due, tuning = choices_in_force(job, inputs), tuning_is_due(job, inputs), None
    screening = runner.step("screen", _screen_for_training, job, inputs, in_force, is_due)
    screening = replace(screening, is_first_tuning=is_due and inputs.tuning is None)
    # Refused rows are not worth a tuning, unless a promotion would otherwise publish a model that never had one.
    if is_due and (screening.is_first_tuning or not failures(screening.checks)):
        tuning = runner.engine.subflow("tune", lambda: runner.step("tune", search, job, inputs))
    ending = _train_and_judge(job, runner, inputs, screening, tuning or in_force, force, dry_run)
    if ending.status != "rejected" or not (tuning and inputs.tuning) or tuning.choices == in_force:
        return ending
    summary = f"Version {ending.version.version} was rejected with newly tuned values, so the earlier ones stay."
    log.warning("%s", summary)
    kept = replace(tuning, choices=in_force, summary=summary)
    return _train_and_judge(ending.job, runner, inputs, screening, kept, force, dry_run)


def _refresh(job: Job, runner: Runner, rules: Rules, dry_run: bool, inputs: Inputs | None) -> Ending:
    """Make a new version from the live model and today's rules, unless the same one was rejected before."""
    if rejected := rejected_refresh(job.registry, rules, gate_digest(job)):
        return _reject_again(job, runner, rejected)
    live = job.registry.require_live()
    # Without the rows, the live version's score is kept for as long as the same rules shape the lists.
    quality = live.quality if live.digests.rules == rules.digest else None
    if inputs and inputs.digests.inputs == live.digests.inputs:
        quality = runner.step("measure", measure, job.settings, inputs, live.choices)
    scorer, rules = runner.step("load", load_live, job, rules)
    final_rows = runner.step("score", score, job, scorer, rules, runner.workers(job.settings.model.dask_scheduler))
    version = with_quality(refreshed_version(job, rules), quality, final_rows)
    verdict = runner.judge(partial(validate_refresh, job, version, scorer, final_rows), attrgetter("checks"))
    version = judged(version, verdict, dry_run)
    job = runner.step(_last_step(version), publish, job, version, verdict, scorer.data.users, final_rows)
    return _with_new(job, runner, verdict.checks)


def _was_never_tuned(job: Job, inputs: Inputs) -> bool:
    live = job.registry.live
    is_newest = live is not None and live is job.registry.last_attempt and live.digests.inputs == inputs.digests.inputs
    return is_newest and inputs.tuning is None and not job.registry.is_held and tuning_is_due(job, inputs)


def make_version(job: Job, runner: Runner, inputs: Inputs, force: bool, dry_run: bool) -> Ending:
    """Do what tonight's inputs call for: train, refresh the lists, repeat a rejection, or nothing."""
    decision = decide(job.registry, inputs, force)
    if decision is Decision.UNCHANGED and _was_never_tuned(job, inputs):
        decision = Decision.TRAIN
    if decision in (Decision.UNCHANGED, Decision.REJECT_AGAIN):
        job, last = runner.step("tidy", tidy, job, vacuum=False), job.registry.last_attempt
        if last and decision is Decision.REJECT_AGAIN:
            return _reject_again(job, runner, last)
        return Ending(job, "unchanged", job.registry.require_live(), [source_freshness(job, inputs)])
    if decision is Decision.REFRESH:
        try:
            return _refresh(job, runner, inputs.rules, dry_run, inputs)
        except DamagedFileError as damage:
            if job.registry.is_held or job.registry.require_live().digests.inputs != inputs.digests.inputs:
                raise  # Training would undo a rollback, or its version would be withheld.
            log.warning("%s", str(damage).partition("\n")[0])
    return _retrain(job, runner, inputs, force, dry_run)


def refresh_if_due(job: Job, runner: Runner, answers: Answers) -> Ending:
    rules = runner.step("prepare", read_rules, job, answers)
    if is_current(job.registry.require_live(), rules):
        return Ending(job, "unchanged", job.registry.require_live(), [])
    return _refresh(job, runner, rules, dry_run=False, inputs=None)
