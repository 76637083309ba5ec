"""The steps of a night, a refresh and a tuning, in order. The command and the Prefect UI both come here."""

import logging
from dataclasses import replace
from functools import partial

from ease_pipeline.core.errors import DamagedFileError, UsageError
from ease_pipeline.gate.check import Check
from ease_pipeline.gate.screening import Screening
from ease_pipeline.publishing.rules import Rules
from ease_pipeline.registry.versions import Version
from ease_pipeline.runs.holding import lost_sql
from ease_pipeline.runs.job import Job
from ease_pipeline.runs.outcomes import RunOutcome, RunStatus, TuningOutcome
from ease_pipeline.runs.runner import Runner
from ease_pipeline.scoring.choices import Choices
from ease_pipeline.stages.completing import complete, incomplete
from ease_pipeline.stages.deciding import Decision, decide, rejected_refresh
from ease_pipeline.stages.extracting import build, extract
from ease_pipeline.stages.judging.data import screen
from ease_pipeline.stages.judging.lists import judge_refresh
from ease_pipeline.stages.judging.model import validate
from ease_pipeline.stages.live_scores import score_live_lists
from ease_pipeline.stages.preparing import Inputs, gate_digest, prepare, prepare_refresh
from ease_pipeline.stages.publishing import publish, refreshed_version, store
from ease_pipeline.stages.reporting import record_refresh, report, source_freshness
from ease_pipeline.stages.scoring import load_live, score, work_ahead
from ease_pipeline.stages.tidying import clear_up, has_room_to_free, make_room, tidy
from ease_pipeline.stages.training import require_room, train
from ease_pipeline.stages.tuning import adopt_tuning, choices_in_force, refuse_bad_data, search, tuning_is_due

log = logging.getLogger(__name__)


def _gather(job: Job, runner: Runner, verify: bool) -> tuple[Job, Inputs]:
    extraction = runner.step("extract", extract, job, verify)
    runner.rows_read = extraction.rows_read
    extraction, data = runner.step("build", build, job, extraction)
    runner.rows_read = extraction.rows_read
    return runner.step("prepare", prepare, job, extraction, data)


def _conclude(
    job: Job, runner: Runner, status: RunStatus, version: Version, checks: list[Check], inputs: Inputs | None
) -> RunOutcome:
    if inputs and (versions := incomplete(job, inputs.rules)):
        runner.step("complete", complete, job, versions, inputs)
    outcome, content = runner.step("report", report, job, status, version, checks, inputs, runner.cost)
    outcome = runner.finish(replace(outcome, seconds=runner.cost.seconds))
    runner.engine.show(content)
    return outcome


def _screen_for_training(job: Job, inputs: Inputs, choices: Choices, will_tune: bool) -> Screening:
    require_room(job, inputs.data, choices)
    # Tuning needs the memory, and may change the choices.
    return screen(job, inputs, None if will_tune else partial(work_ahead, inputs.data, choices))


def _retrain(job: Job, runner: Runner, inputs: Inputs, force: bool, dry_run: bool) -> RunOutcome:
    data, choices, tuning = inputs.data, choices_in_force(job, inputs), None
    workers = runner.workers(job.settings.model.dask_scheduler)
    is_due = tuning_is_due(job, inputs)
    screening = runner.step("screen", _screen_for_training, job, inputs, choices, is_due)
    if screening.passed and is_due:
        tuning = runner.engine.subflow("tune", lambda: runner.step("tune", search, job, inputs))
    trained = runner.step("train", train, job, data, tuning.choices if tuning else choices, force, workers)
    verdict, scorer, measured = runner.judge(
        partial(validate, job, inputs, trained, screening, workers), lambda found: found[0].checks
    )
    accepted = verdict.passed and not dry_run
    if accepted:
        runner.step("review", score_live_lists, job, data)
    # A rejected version gets lists too, so that it can be promoted, unless its weights are at fault.
    seal = runner.step("score", score, job, scorer, inputs.rules, workers) if verdict.weights_are_sound else None
    version = runner.step("store", store, job, scorer, trained.how, measured, verdict, inputs.digests, dry_run)
    job = runner.step("publish", publish, job, version, verdict, seal, tuning if accepted else None)
    job = runner.step("tidy", clear_up, job)
    return _conclude(job, runner, version.status, version, verdict.checks, inputs)


def _reject_again(job: Job, runner: Runner, version: Version, inputs: Inputs | None) -> RunOutcome:
    return _conclude(job, runner, "rejected", version, runner.judge(partial(job.checks_of, version), list), inputs)


def _refresh(job: Job, runner: Runner, rules: Rules, dry_run: bool) -> tuple[Job, Version, list[Check]]:
    if rejected := rejected_refresh(job.registry, rules.digest, gate_digest(job)):
        return job, rejected, runner.judge(partial(job.checks_of, rejected), list)
    scorer, rules = runner.step("load", load_live, job, rules)
    verdict = runner.judge(partial(judge_refresh, job, scorer, rules), lambda found: found.checks)
    seal = runner.step("score", score, job, scorer, rules, runner.workers(job.settings.model.dask_scheduler))
    version = refreshed_version(job, rules, verdict, dry_run)
    job = runner.step("publish", publish, job, version, verdict, seal)
    return runner.step("tidy", clear_up, job), version, verdict.checks


def _rescore(job: Job, runner: Runner, rules: Rules, dry_run: bool, inputs: Inputs | None) -> RunOutcome:
    job, version, checks = _refresh(job, runner, rules, dry_run)
    return _conclude(job, runner, version.status, version, checks, inputs)


def _stand_still(job: Job, runner: Runner, inputs: Inputs, rejected: Version | None) -> RunOutcome:
    job = runner.step("tidy", tidy, job, vacuum=False)
    if rejected:
        return _reject_again(job, runner, rejected, inputs)
    return _conclude(job, runner, "unchanged", job.registry.require_live(), [source_freshness(job, inputs)], inputs)


def _make_room(job: Job, runner: Runner) -> Job:
    return runner.step("tidy", make_room, job) if has_room_to_free(job) else job


def _held_without_sql(job: Job, runner: Runner, lost: list[str]) -> RunOutcome:
    """The edits cannot be ignored, so nothing is trained. Stock and bans still apply if their own queries are known."""
    cause = f"The held version had other SQL for {', '.join(lost)}, which is no longer known"
    if not all(name.startswith("source.") for name in lost):
        raise UsageError(
            f"{cause}, so today's stock and bans cannot be applied.\n"
            "Undo the edit, apply it with `ease refresh`, or end the hold with `ease promote`."
        )
    return run_refresh(replace(job, waiting=f"{job.waiting} {cause}, so nothing is trained meanwhile."), runner)


def run_night(job: Job, runner: Runner, force: bool = False, dry_run: bool = False) -> RunOutcome:
    if lost := lost_sql(job.settings):
        return _held_without_sql(job, runner, lost)
    job, inputs = _gather(_make_room(job, runner), runner, verify=force)
    decision, live = decide(job.registry, inputs, force), job.registry.live
    rules_are_new = live is not None and inputs.rules.digest != live.digests.rules
    if job.registry.is_held and not dry_run and rules_are_new and decision is not Decision.REFRESH:
        try:  # Tonight's version will not reach readers, but stock and bans must.
            job, version, checks = _refresh(job, runner, inputs.rules, dry_run)
        except DamagedFileError:
            if not force:
                raise
            lost_artifact = "The held version's artifact is lost, so it cannot get today's stock and bans."
            job = replace(job, waiting=f"{job.waiting} {lost_artifact}".strip())
        else:
            if version.status == "rejected":
                return _conclude(job, runner, "rejected", version, checks, inputs)
            record_refresh(job, version, runner.cost)
    if decision is Decision.UNCHANGED:
        return _stand_still(job, runner, inputs, None)
    if decision is Decision.REJECT_AGAIN:
        return _stand_still(job, runner, inputs, job.registry.last_attempt)
    if decision is Decision.REFRESH:
        try:
            return _rescore(job, runner, inputs.rules, dry_run, inputs)
        except DamagedFileError as damage:
            if job.registry.is_held or job.registry.require_live().digests.inputs != inputs.digests.inputs:
                raise  # Training would undo a rollback, or its version would be withheld.
            log.warning("%s", str(damage).partition("\n")[0])
    return _retrain(job, runner, inputs, force, dry_run)


def run_refresh(job: Job, runner: Runner) -> RunOutcome:
    live, job = job.registry.require_live(), _make_room(job, runner)
    job, rules = runner.step("prepare", prepare_refresh, job)
    if rules.digest == live.digests.rules:
        return _conclude(job, runner, "unchanged", live, [], None)
    return _rescore(job, runner, rules, dry_run=False, inputs=None)


def run_tuning(job: Job, runner: Runner) -> TuningOutcome:
    job, inputs = _gather(job, runner, verify=False)
    refuse_bad_data(job, inputs, runner.step("screen", screen, job, inputs).checks)
    tuning = runner.step("tune", search, job, inputs)
    return runner.finish(adopt_tuning(job, tuning, runner.cost))
