"""This is the nightly flow."""

from functools import partial
from typing import Annotated, Any

from prefect import flow, get_client
from prefect.client.schemas.filters import FlowRunFilter
from prefect.context import FlowRunContext
from prefect.runtime import flow_run
from prefect.states import Completed
from pydantic import Field

from ease_pipeline.flows.runtime import run_job
from ease_pipeline.jobs.night.order import run_night

SCHEDULED = "auto-scheduled"  # Prefect gives this tag to the runs of a schedule.
SKIPPED = "Skipped"


def _was_made_up_for() -> bool:
    """Say whether another scheduled run has started since this one came due, and done the work.

    After an outage the queued nights come due at once, and the first of them reads today's data.
    """
    context = FlowRunContext.get()
    run = context.flow_run if context else None
    if not (run and SCHEDULED in run.tags and run.expected_start_time and run.deployment_id):
        return False
    since = {
        "deployment_id": {"any_": [run.deployment_id]},
        "tags": {"all_": [SCHEDULED]},
        "start_time": {"after_": run.expected_start_time},
        "state": {"type": {"any_": ["COMPLETED", "FAILED"]}, "name": {"not_any_": [SKIPPED]}},
    }
    with get_client(sync_client=True) as client:
        return bool(client.read_flow_runs(flow_run_filter=FlowRunFilter.model_validate(since), limit=1))


@flow(name="retrain", persist_result=False)
def retrain(
    config: str = "ease.toml",
    force: bool = False,
    dry_run: bool = False,
    regularization: Annotated[float, Field(gt=0)] | None = None,
) -> Any:
    """Bring R up to date, train, check, and publish if every check passes.

    Args:
        config: The settings file. Leave it as it is.
        force: Train from nothing, even if nothing changed. The gate still applies.
        dry_run: Train and check, but leave readers on the live version.
        regularization: How strongly the model's weights are held back (λ), for this run alone. Leave it empty.
    """
    if _was_made_up_for():
        return Completed(name=SKIPPED, message="Another scheduled run has done the work since this one came due.")
    command = "dry-run" if dry_run else "run"
    night = partial(run_night, force=force)
    return run_job(command, config, night, regularization=regularization, waits=SCHEDULED in flow_run.tags)
