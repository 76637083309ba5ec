"""The nightly flow."""

import logging
from datetime import UTC, datetime
from functools import partial
from typing import Annotated, Any

from prefect import flow
from prefect.context import FlowRunContext
from prefect.states import Completed
from pydantic import Field

from ease_pipeline.errors import DamagedFileError
from ease_pipeline.flows import steps
from ease_pipeline.flows.refresh import rebuild_lists
from ease_pipeline.flows.runtime import running, workers_for
from ease_pipeline.flows.tune import tune_within_run
from ease_pipeline.interactions.matrix import Interactions
from ease_pipeline.publishing.rules import Rules
from ease_pipeline.registry.versions import Digests
from ease_pipeline.stages import tuning
from ease_pipeline.stages.concluding import answer
from ease_pipeline.stages.deciding import Decision, decide, digests
from ease_pipeline.stages.job import Job
from ease_pipeline.stages.training import require_room
from ease_pipeline.validation.data_checks import check_freshness

log = logging.getLogger(__name__)


def _is_overtaken(job: Job) -> bool:
    """After an outage every missed night comes due at once, and only the last is worth running."""
    context = FlowRunContext.get()
    run = context.flow_run if context else None
    if not (run and "auto-scheduled" in run.tags and run.expected_start_time):
        return False
    return next(job.settings.schedule.times(run.expected_start_time)) <= datetime.now(UTC)


def _new_version(job: Job, data: Interactions, rules: Rules, tonight: Digests, force: bool, dry_run: bool) -> None:
    require_room(job, data)
    workers = workers_for(job)
    screening = steps.screen(job, data)
    tuned = tune_within_run(job, data) if screening.passed and tuning.is_due(job, data) else None
    trained = steps.train(job, data, tuned.choices if tuned else tuning.choices_in_force(job, data), force, workers)
    verdict = steps.validate(job, data, trained, screening, workers)
    accepted = verdict.passed and not dry_run
    if accepted:
        steps.score_live_lists(job, data, screening.profile)
    scorer, spool = steps.score_trained(job, data, trained, verdict, rules, workers)
    version = steps.store(job, scorer, trained, verdict, tonight, dry_run)
    adopt = partial(tuning.adopt, job, data, tuned) if tuned and accepted else None
    steps.publish(job, version, verdict.checks, spool, adopt)
    steps.tidy(job, vacuum=True)
    steps.report(job, version.status, version)


@flow(name="retrain", persist_result=False)
def retrain(
    config: str = "ease.toml",
    force: bool = False,
    dry_run: bool = False,
    regularization: Annotated[float, Field(gt=0)] | None = None,
) -> Any:
    """Bring R up to date, train, check, and publish if every check passes.

    Args:
        config: The settings file.
        force: Train from nothing, even if nothing changed. The gate still applies.
        dry_run: Train and check, but leave readers on the live version.
        regularization: λ, for this run alone.
    """
    with running("dry-run" if dry_run else "run", config, regularization) as job:
        if _is_overtaken(job):
            return Completed(name="Skipped", message="A later scheduled run is due as well.")
        steps.extract(job, verify=force)
        data = steps.build(job)
        rules = steps.prepare(job, data)
        tonight = digests(job, data, rules)
        decision = decide(job, tonight, force)
        if decision is Decision.TRAIN:
            _new_version(job, data, rules, tonight, force, dry_run)
        elif decision is Decision.REFRESH:
            try:
                rebuild_lists(job, rules, dry_run)
            except DamagedFileError as damage:
                if job.registry.require_live().digests.inputs != tonight.inputs:
                    raise  # training would undo a rollback
                log.warning("%s", str(damage).partition("\n")[0])
                _new_version(job, data, rules, tonight, force, dry_run)
        else:
            steps.tidy(job, vacuum=False)
            if decision is Decision.REJECT_AGAIN and job.registry.last_attempt:
                steps.report(job, "rejected", job.registry.last_attempt)
            else:
                freshness = check_freshness(data.clock, job.extracted.now, job.settings.gate)
                steps.report(job, "unchanged", job.registry.require_live(), [freshness])
        return answer(job)
