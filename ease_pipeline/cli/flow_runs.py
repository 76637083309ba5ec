"""This module runs a flow from the command line."""

import logging
import os
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ease_pipeline.core.errors import EaseError
from ease_pipeline.core.imports import quick_imports
from ease_pipeline.core.settings import Settings
from ease_pipeline.flows.server.local import (
    api_place,
    keep_prefect_files_in,
    prefect_fault,
    prefect_server,
    running_server,
)
from ease_pipeline.jobs.session.alerts import alerting
from ease_pipeline.jobs.session.command_table import COMMANDS

if TYPE_CHECKING:
    from ease_pipeline.jobs.session.job import Job
    from ease_pipeline.jobs.session.runner import Runner

log = logging.getLogger(__name__)


def _call(flow: Callable[..., object], job: "Job", runner: "Runner", parameters: dict[str, Any]) -> dict[str, Any]:
    """Call a flow with a job that is open already. Losing Prefect after the work is done only earns a warning."""
    from ease_pipeline.flows.runtime import deliver_to_prefect, opened_job
    from ease_pipeline.jobs.session.outcomes import answer

    token = opened_job.set((job, runner))
    try:
        flow(**parameters)
    except Exception as error:
        if isinstance(error, EaseError) or not prefect_fault(error):
            raise
        lost = f"The Prefect server at {api_place()} failed: {type(error).__name__}."
        if not runner.outcome:
            raise EaseError(f"{lost}\nCheck that it is up and takes your credentials, then run again.") from None
        log.warning("%s The work was done, but its UI will not show that.", lost)
    finally:
        opened_job.reset(token)
        deliver_to_prefect()
    assert runner.outcome is not None
    return answer(runner.outcome)


def run_flow(name: str, command: str, config: Path, **parameters: Any) -> dict[str, Any]:
    """Take the lock, and then run the flow under a Prefect server.

    The imports are late on purpose: they overlap with the server's start, and Prefect's must follow its settings.

    Args:
        name: The name of the flow, and of its module in `flows/`.
        command: The key in `COMMANDS` of the command that the flow runs with those parameters.
        config: The settings file.
        parameters: The flow's other parameters.
    """
    # Prefect's console would repeat our lines, and add a traceback to each expected error.
    for handler in ("CONSOLE", "DEBUG"):
        os.environ.setdefault(f"PREFECT_LOGGING_HANDLERS_{handler}_LEVEL", "CRITICAL")
    with alerting(command):
        settings = COMMANDS[command].read_settings(config, parameters.get("regularization"))
        with prefect_server(settings.home) as server:
            with quick_imports():
                from ease_pipeline.jobs.night.rehearsal import rehearse
                from ease_pipeline.jobs.session.job import open_job
            with open_job(command, settings) as (job, runner):
                with quick_imports():
                    module = import_module(f"ease_pipeline.flows.{name}")
                if server:
                    with quick_imports():
                        rehearse(settings, server.done)
                    server.result()
                return _call(getattr(module, name), job, runner, parameters | {"config": str(config.absolute())})


def show_live_in_prefect(settings: Settings) -> None:
    """Update the artifact of the live version after a command that ran no flow, if a server happens to be up."""
    with running_server(settings.home) as is_up:
        if is_up:
            keep_prefect_files_in(settings.home)
            from ease_pipeline.flows.live_artifact import show_live

            show_live(settings)
