"""Running a flow from the command line."""

import logging
import os
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import httpx

from ease_pipeline.cli.output import announce
from ease_pipeline.errors import EaseError
from ease_pipeline.flows.server import api_place, prefect_server
from ease_pipeline.settings_file import load_settings
from ease_pipeline.stages.alerts import alerting

if TYPE_CHECKING:
    from ease_pipeline.stages.job import Job

log = logging.getLogger(__name__)


def _is_prefect_fault(error: BaseException | None) -> bool:
    while error and not isinstance(error, httpx.HTTPError):
        error = error.__cause__ or error.__context__
    return error is not None


def _start_early(job: "Job", verify: bool) -> None:
    """Our own server takes seconds to start. The extract task will find its work done."""
    from ease_pipeline.stages.extracting import extract

    announce("read the source while Prefect starts")
    with suppress(EaseError), job.timing("extract"):  # the task meets the same error, and Prefect records it
        extract(job, verify)


def _call(flow: Callable[..., object], job: "Job", parameters: dict[str, Any]) -> dict[str, Any]:
    from ease_pipeline.flows.runtime import deliver_to_prefect, opened_job
    from ease_pipeline.stages.concluding import answer

    opened_job.set(job)
    try:
        flow(**parameters)
    except Exception as error:
        if isinstance(error, EaseError) or not _is_prefect_fault(error):
            raise
        lost = f"The Prefect server at {api_place()} failed: {type(error).__name__}."
        if not job.outcome:
            raise EaseError(f"{lost}\nCheck that it is up and takes your credentials, then run again.") from None
        log.warning("%s The work was done, but its UI will not show that.", lost)
    finally:
        deliver_to_prefect()
    return answer(job)


def run_flow(name: str, command: str, config: Path, **parameters: Any) -> dict[str, Any]:
    """The imports are late on purpose: they overlap with the server's start, and Prefect's must follow its settings."""
    # Prefect's console would repeat our lines, and add a traceback to each expected error.
    for handler in ("CONSOLE", "DEBUG"):
        os.environ.setdefault(f"PREFECT_LOGGING_HANDLERS_{handler}_LEVEL", "CRITICAL")
    with alerting(command):
        settings = load_settings(config, parameters.get("regularization"))
        with prefect_server(settings.home) as wait_for_server:
            from ease_pipeline.stages.job import open_job

            with open_job(command, settings) as job:
                if wait_for_server and name != "refresh":
                    _start_early(job, parameters.get("force", False))
                flow = getattr(import_module(f"ease_pipeline.flows.{name}"), name)
                if wait_for_server:
                    wait_for_server()
                return _call(flow, job, parameters | {"config": str(config.absolute())})
