"""Offering the flows in the Prefect UI, and on the schedule."""

import logging
import tempfile
import threading
from pathlib import Path
from typing import Any

import httpx
from prefect import Flow, serve
from prefect.deployments.runner import RunnerDeployment
from prefect.schedules import Cron
from prefect.types.entrypoint import EntrypointType

from ease_pipeline.core.errors import UsageError
from ease_pipeline.core.files import storage_errors
from ease_pipeline.core.settings import ScheduleSettings, Settings
from ease_pipeline.core.settings_file import load_settings
from ease_pipeline.flows.refresh import refresh
from ease_pipeline.flows.retrain import retrain
from ease_pipeline.flows.switch import promote, rollback
from ease_pipeline.flows.tune import tune

log = logging.getLogger(__name__)

WATCH_SECONDS = 5


def _deployment(
    flow: Flow[..., Any], config: Path, name: str, schedule: ScheduleSettings | None = None
) -> RunnerDeployment:
    return RunnerDeployment.from_flow(
        flow,
        name=name,
        parameters={"config": str(config)},
        schedules=[Cron(schedule.cron, timezone=schedule.timezone, slug="nightly")] if schedule else None,
        description=(flow.description or "").partition("\n")[0],
        entrypoint_type=EntrypointType.MODULE_PATH,
    )


def _follow_schedule(config: Path, name: str, schedule: ScheduleSettings, stopped: threading.Event) -> None:
    """Each run reads the file for itself, but the schedule lives in Prefect and has to be sent."""
    while not stopped.wait(WATCH_SECONDS):
        try:
            if (edited := load_settings(config).schedule) != schedule:
                _deployment(retrain, config, name, edited).apply()
                schedule = edited
                log.info("The schedule is now %s (%s).", schedule.cron, schedule.timezone)
        except (UsageError, httpx.HTTPError, RuntimeError):
            continue  # half edited, or Prefect is away: the next look may do better


def serve_flows(config: Path, settings: Settings) -> None:
    # Prefect's runner keeps a folder of a fixed name there, which fails if another account made it first.
    with storage_errors(scratch := settings.home / "tmp"):
        scratch.mkdir(parents=True, exist_ok=True)
    tempfile.tempdir = str(scratch)
    name, stopped = settings.folder_name, threading.Event()
    deployments = [_deployment(retrain, config, name, settings.schedule)]
    deployments += [_deployment(flow, config, name) for flow in (tune, refresh, rollback, promote)]
    threading.Thread(target=_follow_schedule, args=(config, name, settings.schedule, stopped), daemon=True).start()
    try:
        # The limit lives in this process, so unlike a slot on the server it cannot outlive a killed run.
        serve(*deployments, pause_on_shutdown=False, print_starting_message=False, limit=1, query_seconds=3)
    finally:
        stopped.set()
