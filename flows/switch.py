"""These flows choose the live version from the Prefect UI."""

import time
from datetime import timedelta
from functools import partial
from typing import Any

from prefect import flow, get_client
from prefect.context import FlowRunContext

from ease_pipeline.flows.runtime import run_job
from ease_pipeline.jobs.commands.switch import promote_version, roll_back
from ease_pipeline.jobs.session.job import Job
from ease_pipeline.jobs.session.outcomes import SwitchOutcome
from ease_pipeline.jobs.session.runner import Runner


def _time_in_queue() -> timedelta | None:
    """Measure how long this run waited, by the Prefect server's clock alone, which may differ from the database's."""
    context = FlowRunContext.get()
    run = context.flow_run if context else None
    if not (run and run.deployment_id):
        return None
    with get_client(sync_client=True) as client:
        run = client.read_flow_run(run.id)
    return run.start_time - run.expected_start_time if run.start_time and run.expected_start_time else None


@flow(name="rollback", persist_result=False)
def rollback(config: str = "ease.toml", version: int | None = None, hold: bool = False) -> Any:
    """Switch readers back. Quick run goes back one version at once, and Custom run lets you choose the version.

    Args:
        config: The settings file. Leave it as it is.
        version: Leave empty for the published version before the live one.
        hold: Withhold new versions until one is promoted.
    """
    queued = _time_in_queue()
    started = time.monotonic()

    def work(job: Job, runner: Runner) -> SwitchOutcome:
        asked_at = None
        if queued:
            since_start = timedelta(seconds=time.monotonic() - started)
            asked_at = job.registry.now - since_start - queued
        return roll_back(job, runner, version, hold=hold, asked_at=asked_at)

    return run_job("rollback", config, work)


@flow(name="promote", persist_result=False)
def promote(version: int, config: str = "ease.toml") -> Any:
    """Publish a kept version on purpose, even a rejected one, and end any hold. Choose it under Custom run.

    Args:
        version: The version's number. The artifact ease-live lists those that are kept.
        config: The settings file. Leave it as it is.
    """
    return run_job("promote", config, partial(promote_version, version=version))
