"""This module puts in order the steps that make one version, for the main settings or for a variant."""

import logging
from dataclasses import replace
from functools import partial
from operator import attrgetter

from ease_pipeline.compute.overlap import two_threads
from ease_pipeline.core.errors import DamagedFileError
from ease_pipeline.gate.check import failures
from ease_pipeline.gate.records import Verdict, checks_of, gate_digest
from ease_pipeline.gate.screening import Screening, screen
from ease_pipeline.gate.validation import validate, validate_refresh
from ease_pipeline.jobs.session.job import Job
from ease_pipeline.jobs.session.runner import Runner
from ease_pipeline.jobs.steps.assess import Assessment, assess
from ease_pipeline.jobs.steps.decide import Decision, decide, is_current, rejected_refresh
from ease_pipeline.jobs.steps.freshness import source_freshness
from ease_pipeline.jobs.steps.measure import measure
from ease_pipeline.jobs.steps.prepare import Inputs, read_rules
from ease_pipeline.jobs.steps.publish import (
    Candidate,
    judged,
    night_rows,
    publish,
    record_without_version,
    refreshed_version,
    with_quality,
)
from ease_pipeline.jobs.steps.report import Ending
from ease_pipeline.jobs.steps.review import score_live_lists
from ease_pipeline.jobs.steps.score import load_live, score, work_ahead
from ease_pipeline.jobs.steps.store import store
from ease_pipeline.jobs.steps.tidy import Retention, clear_up, tidy
from ease_pipeline.jobs.steps.train import require_room, train
from ease_pipeline.jobs.steps.tune import choices_in_force, search, tuning_is_due
from ease_pipeline.jobs.steps.visitors import note_links
from ease_pipeline.publishing.answers import Answers
from ease_pipeline.publishing.rules import Rules
from ease_pipeline.publishing.upload import FinalRows
from ease_pipeline.registry.versions import Version
from ease_pipeline.scoring.choices import Choices
from ease_pipeline.tuning.search import Tuning

log = logging.getLogger(__name__)


def retention_of(job: Job) -> Retention:
    return Retention.of(job.written_settings, is_dry_run=job.command.is_dry_run)


def _publish_and_tidy(job: Job, runner: Runner, candidate: Candidate) -> tuple[Job, Ending]:
    # The step has another name if readers do not get the version, so that no run shows a publishing that never was.
    name = "publish" if candidate.version.status == "published" else "record"
    job = job.with_registry(runner.step(name, publish, job, candidate, job.variant))
    recorded = job.registry.versions[-1]
    job = job.with_registry(runner.step("tidy", clear_up, job, retention_of(job)))
    return job, Ending(recorded.status, recorded, candidate.verdict.checks)


def _record_without_version(job: Job, inputs: Inputs | None, *, is_rejected: bool) -> None:
    if inputs and not job.variant and not job.command.is_dry_run:
        record_without_version(job, night_rows(inputs), is_rejected=is_rejected)


def _reject_again(job: Job, runner: Runner, version: Version, inputs: Inputs | None) -> Ending:
    """End with an earlier version's failed checks, as a step of the gate that shows as failed."""
    _record_without_version(job, inputs, is_rejected=True)
    checks = runner.judge(partial(checks_of, job, version), checks_in=list)
    return Ending("rejected", version, checks)


def _screen_for_training(job: Job, inputs: Inputs, choices: Choices, *, will_tune: bool) -> Screening:
    """Judge the data, and meanwhile work out what the scorer will need."""
    require_room(job.settings.model, inputs.data, choices)
    _shared = inputs.data.events()  # Both threads get these rows while they are held here, so they are read once.
    with two_threads() as pool:
        ahead = pool.submit(work_ahead, inputs.data, may_mix=will_tune or choices.mix is not None)
        screening = screen(job, inputs.extraction, inputs.data)
        ahead.result()
    if job.variant:  # A variant gets only data that has passed.
        return replace(screening, measures=[])
    return screening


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
    choices: Choices,
    tuning: Tuning | None,
    *,
    force: bool,
) -> tuple[Job, Ending]:
    """Train a model, make its lists, judge them, and publish them if they passed. `tuning` is recorded with them."""
    settings = job.settings
    data = inputs.data
    workers = runner.workers(settings.model.dask_scheduler)
    quality = runner.step("measure", measure, settings, inputs, choices)
    trained = runner.step(
        "train",
        train,
        settings.model,
        job.registry,
        job.artifacts,
        data,
        choices,
        workers,
        variant=job.variant,
        refit=force,
    )
    found = runner.step("assess", assess, settings.model, data, trained, workers)
    how = trained.how
    del trained  # It holds a copy of R, and perhaps a second model.

    # A rejected version gets lists too, so that it can be promoted, unless its weights are at fault.
    final_rows = None
    if not failures(found.solution):
        final_rows = runner.step("score", score, job, found.scorer, inputs.rules, workers)
    version = runner.step("store", store, job, found.scorer, how, found.measured, inputs.digests)
    version = with_quality(version, quality, final_rows)

    verdict = runner.judge(partial(_validate, job, version, found, final_rows, screening), attrgetter("checks"))
    verdict = verdict.including([source_freshness(settings.gate, job.registry, inputs), *inputs.notices])
    version = judged(version, verdict, is_dry_run=job.command.is_dry_run, is_held=job.registry.is_held)
    if verdict.passed and not job.command.is_dry_run and not job.variant:
        runner.step("review", score_live_lists, job, data)
    if inputs.people:
        runner.step("links", note_links, job, version.version, inputs.people)
    candidate = Candidate(
        version=version,
        verdict=verdict,
        users=data.users,
        final_rows=final_rows,
        rows=night_rows(inputs),
        tuning=tuning,
    )
    return _publish_and_tidy(job, runner, candidate)


def _retrain(job: Job, runner: Runner, inputs: Inputs, *, force: bool) -> tuple[Job, Ending]:
    """Tune if that is due, and make a version. A tuning whose version fails must not keep good data from readers."""
    in_force = choices_in_force(job.settings, inputs, job.variant)
    is_due = tuning_is_due(job.settings, inputs, job.variant, job.registry.now)
    screening = runner.step("screen", _screen_for_training, job, inputs, in_force, will_tune=is_due)
    screening = replace(screening, is_first_tuning=is_due and inputs.tuning is None)
    # Refused rows are not worth a tuning, unless a promotion would otherwise publish a model that never had one.
    is_worthwhile = is_due and (screening.is_first_tuning or not failures(screening.checks))
    if not is_worthwhile:
        return _train_and_judge(job, runner, inputs, screening, in_force, tuning=None, force=force)

    tuning = runner.engine.subflow("tune", lambda: runner.step("tune", search, job.settings, inputs, job.variant))
    job, ending = _train_and_judge(job, runner, inputs, screening, tuning.choices, tuning, force=force)
    has_other_values = inputs.tuning is not None and tuning.choices.of_night != in_force.of_night
    if ending.status != "rejected" or not has_other_values:
        return job, ending
    summary = f"Version {ending.version.version} was rejected with newly tuned values, so the earlier ones stay."
    log.warning("%s", summary)
    kept = replace(tuning, choices=in_force, summary=summary)
    return _train_and_judge(job, runner, inputs, screening, in_force, kept, force=force)


def _refresh(job: Job, runner: Runner, rules: Rules, inputs: Inputs | None) -> tuple[Job, Ending]:
    """Make a new version from the live model and today's rules, unless the same one was rejected before."""
    gate = gate_digest(job)
    if rejected := rejected_refresh(job.registry, rules, gate):
        return job, _reject_again(job, runner, rejected, inputs)
    live = job.registry.require_live()
    # Without the rows, the live version's score is kept for as long as the same rules shape the lists.
    quality = live.quality if live.digests.rules == rules.digest else None
    if inputs and inputs.digests.inputs == live.digests.inputs:
        quality = runner.step("measure", measure, job.settings, inputs, live.choices)
    scorer, rules = runner.step("load", load_live, job, rules)
    workers = runner.workers(job.settings.model.dask_scheduler)
    final_rows = runner.step("score", score, job, scorer, rules, workers)
    version = with_quality(refreshed_version(job.settings, job.registry, rules, gate), quality, final_rows)
    verdict = runner.judge(partial(validate_refresh, job, version, scorer, final_rows), attrgetter("checks"))
    # A hold keeps back new models, and a refresh has the held one.
    version = judged(version, verdict, is_dry_run=job.command.is_dry_run, is_held=False)
    candidate = Candidate(
        version=version,
        verdict=verdict,
        users=scorer.data.users,
        final_rows=final_rows,
        rows=night_rows(inputs) if inputs else None,
    )
    return _publish_and_tidy(job, runner, candidate)


def _was_never_tuned(job: Job, inputs: Inputs) -> bool:
    """Say whether the live version has tonight's inputs, but still lacks the tuning that they call for."""
    registry = job.registry
    live = registry.live
    if live is None or live is not registry.last_attempt or live.digests.inputs != inputs.digests.inputs:
        return False
    if inputs.tuning is not None or registry.is_held:
        return False
    return tuning_is_due(job.settings, inputs, job.variant, registry.now)


def make_version(job: Job, runner: Runner, inputs: Inputs, *, force: bool) -> tuple[Job, Ending]:
    """Do what tonight's inputs call for: train, refresh the lists, repeat a rejection, or nothing."""
    decision = decide(job.registry, inputs, force=force)
    if decision is Decision.UNCHANGED and _was_never_tuned(job, inputs):
        decision = Decision.TRAIN
    if decision in (Decision.UNCHANGED, Decision.REJECT_AGAIN):
        last = job.registry.last_attempt
        job = job.with_registry(runner.step("tidy", tidy, job, retention_of(job), vacuum=False))
        if last and decision is Decision.REJECT_AGAIN:
            return job, _reject_again(job, runner, last, inputs)
        _record_without_version(job, inputs, is_rejected=False)
        freshness = source_freshness(job.settings.gate, job.registry, inputs)
        return job, Ending("unchanged", job.registry.require_live(), [freshness])
    if decision is Decision.REFRESH:
        try:
            return _refresh(job, runner, inputs.rules, inputs)
        except DamagedFileError as damage:
            if job.registry.is_held or job.registry.require_live().digests.inputs != inputs.digests.inputs:
                raise  # Training would undo a rollback, or its version would be withheld.
            cause, _, _advice = str(damage).partition("\n")
            log.warning("%s", cause)
    return _retrain(job, runner, inputs, force=force)


def refresh_if_due(job: Job, runner: Runner, answers: Answers) -> tuple[Job, Ending]:
    """Refresh the lists, unless they were ranked under today's very rules."""
    rules = runner.step("prepare", read_rules, job, answers)
    live = job.registry.require_live()
    if is_current(live, rules):
        return job, Ending("unchanged", live, [])
    return _refresh(job, runner, rules, inputs=None)
