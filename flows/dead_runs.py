"""This module ends the runs that Prefect still shows as under way, although their process is gone."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowFilter, FlowRunFilter, TaskRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.states import Crashed

from ease_pipeline.core.settings import Settings
from ease_pipeline.jobs.session.job import inspecting
from ease_pipeline.postgres.lock import is_locked

UNDER_WAY = {"state": {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}}
TIME_TO_START = timedelta(seconds=30)  # A run that is alive has taken the lock by then, or waits for its holder.
MESSAGE = "The process of this run is gone. `ease status` shows what readers get."


def _end(client: SyncPrefectClient, run: FlowRun) -> None:
    """End a run after its subflows and its tasks."""
    subflows = FlowRunFilter.model_validate(UNDER_WAY | {"parent_flow_run_id": {"any_": [run.id]}})
    for subflow in client.read_flow_runs(flow_run_filter=subflows):
        _end(client, subflow)
    tasks = TaskRunFilter.model_validate(UNDER_WAY | {"flow_run_id": {"any_": [run.id]}})
    for task in client.read_task_runs(task_run_filter=tasks):
        client.set_task_run_state(task.id, Crashed(message=MESSAGE), force=True)
    client.set_flow_run_state(run.id, Crashed(message=MESSAGE), force=True)


def end_dead_runs(settings: Settings, flow_names: list[str], is_ours: Callable[[FlowRun], bool]) -> None:
    """Mark our dead runs as crashed.

    A run that is alive holds the schema's lock or waits for it, so while the lock is free, none is.
    """
    with get_client(sync_client=True) as client:
        under_way = client.read_flow_runs(
            flow_filter=FlowFilter.model_validate({"name": {"any_": flow_names}}),
            flow_run_filter=FlowRunFilter.model_validate(UNDER_WAY),
        )
        cutoff = datetime.now(UTC) - TIME_TO_START
        suspects = [run for run in under_way if is_ours(run) and run.state and run.state.timestamp < cutoff]
        if not suspects:
            return
        with inspecting(settings) as (transaction, registry):
            if is_locked(transaction, registry.schema):
                return
        for run in suspects:
            _end(client, run)
