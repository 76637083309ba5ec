"""The nightly flow."""

from datetime import UTC, datetime
from typing import Annotated, Any

from prefect import flow
from prefect.context import FlowRunContext
from prefect.states import Completed
from pydantic import Field

from ease_pipeline.flows.runtime import running
from ease_pipeline.runs.job import Job
from ease_pipeline.runs.outcomes import answer
from ease_pipeline.stages.night import run_night


def _is_overtaken(job: Job) -> bool:
    """After an outage every missed night comes due at once, and only the last is worth running."""
    context = FlowRunContext.get()
    run = context.flow_run if context else None
    if not (run and "auto-scheduled" in run.tags and run.expected_start_time):
        return False
    return next(job.settings.schedule.times(run.expected_start_time)) <= datetime.now(UTC)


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
    with running("dry-run" if dry_run else "run", config, regularization) as (job, runner):
        if _is_overtaken(job):
            return Completed(name="Skipped", message="A later scheduled run is due as well.")
        return answer(run_night(job, runner, force, dry_run))
