"""The nightly flow."""

from datetime import UTC, datetime
from functools import partial
from typing import Annotated, Any

from prefect import flow, get_client
from prefect.client.schemas.filters import FlowRunFilter
from prefect.context import FlowRunContext
from prefect.runtime import flow_run
from prefect.states import Completed
from pydantic import Field

from ease_pipeline.flows.runtime import run_job
from ease_pipeline.stages.night import run_night

SCHEDULED = "auto-scheduled"


def _is_overtaken() -> bool:
    """After an outage the queued nights come due at once, and only the last of them is worth running."""
    context = FlowRunContext.get()
    run = context.flow_run if context else None
    if not (run and SCHEDULED in run.tags and run.expected_start_time and run.deployment_id):
        return False
    later = {
        "deployment_id": {"any_": [run.deployment_id]},
        "tags": {"all_": [SCHEDULED]},
        "id": {"not_any_": [run.id]},
        "expected_start_time": {"after_": run.expected_start_time, "before_": datetime.now(UTC)},
        "state": {"type": {"any_": ["SCHEDULED", "PENDING", "RUNNING", "COMPLETED"]}},
    }
    with get_client(sync_client=True) as client:
        found = client.read_flow_runs(flow_run_filter=FlowRunFilter.model_validate(later))
    return any(other.expected_start_time != run.expected_start_time for other in found)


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
    if _is_overtaken():
        return Completed(name="Skipped", message="A later scheduled run is due as well.")
    night = partial(run_night, force=force, dry_run=dry_run)
    return run_job("dry-run" if dry_run else "run", config, night, regularization, waits=SCHEDULED in flow_run.tags)
