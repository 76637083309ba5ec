"""This module offers the flows in the Prefect UI, and runs them on the schedule."""

import asyncio
import logging
import signal
import sys
import tempfile
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any, cast
from uuid import UUID

import httpx
from prefect import Flow, get_client
from prefect.client.schemas.filters import DeploymentFilter
from prefect.client.schemas.objects import FlowRun
from prefect.deployments.runner import RunnerDeployment
from prefect.runner import Runner
from prefect.schedules import Cron
from prefect.types.entrypoint import EntrypointType

from ease_pipeline.core.errors import EaseError, UsageError, storage_errors
from ease_pipeline.core.private import make_private
from ease_pipeline.core.settings import ScheduleSettings, Settings
from ease_pipeline.core.settings_file import load_settings
from ease_pipeline.flows.dead_runs import end_dead_runs
from ease_pipeline.flows.links import Links, newest_ui, save_links
from ease_pipeline.flows.live_artifact import show_live
from ease_pipeline.flows.naming import Marks, deployment_name
from ease_pipeline.flows.refresh import refresh
from ease_pipeline.flows.retrain import retrain
from ease_pipeline.flows.rules import rules
from ease_pipeline.flows.schedule import next_tick
from ease_pipeline.flows.server.local import api_place, prefect_fault
from ease_pipeline.flows.switch import promote, rollback
from ease_pipeline.flows.tune import tune
from ease_pipeline.jobs.commands.watch import RuleWatcher

log = logging.getLogger(__name__)

# A server may limit the number of deployments, so these stand in the order in which they would be missed. The first
# have a queue of their own, so that no night holds them up.
URGENT: list[Flow[..., Any]] = [rollback, promote, rules]
ON_REQUEST: list[Flow[..., Any]] = [refresh, tune]
POLL_SECONDS = 3
POLLS_BETWEEN_LOOKS = 5  # Dead runs are looked for once in this many polls.
LONGEST_REASON = 300
REFUSED = (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN)


def _ticks(settings: Settings) -> ScheduleSettings:
    """Keep only what Prefect is told. Telling it again would drop the night that it has queued, for a while."""
    return ScheduleSettings(cron=settings.schedule.cron, timezone=settings.schedule.timezone)


def _refusal(error: Exception) -> str | None:
    """Give a sentence with the server's own reason, if the error is a refusal."""
    fault = prefect_fault(error)
    if not (isinstance(fault, httpx.HTTPStatusError) and fault.response.status_code in REFUSED):
        return None
    reason = fault.response.reason_phrase
    with suppress(ValueError, KeyError, TypeError):
        reason = str(fault.response.json()["detail"])
    return f"The Prefect server at {api_place()} refuses: {reason[:LONGEST_REASON]!r}."


class Queue:
    """A queue runs some deployments, one run at a time.

    We poll for due runs ourselves, since Prefect's loop gives up after three failed polls, and ends the current run.
    """

    def __init__(self) -> None:
        self.ids: list[UUID] = []
        self.is_busy = False
        # The limit lives in this process, so unlike a slot on the server it cannot outlive a killed run.
        self.runner = Runner(pause_on_shutdown=False, limit=1, query_seconds=POLL_SECONDS)

    def deploy(self, deployment: RunnerDeployment) -> UUID:
        deployment_id = cast(UUID, self.runner.add_deployment(deployment))
        self.ids = [*self.ids, deployment_id]  # It is a new list, since another thread may be reading the old one.
        return deployment_id

    def is_due(self) -> bool:
        """Say whether a run is due. Asking also shows the deployments as ready."""
        with get_client(sync_client=True) as client:
            return bool(client.get_scheduled_flow_runs_for_deployments(self.ids, datetime.now(UTC)))

    def run_next(self) -> None:
        self.is_busy = True
        try:
            asyncio.run(self.runner.start(run_once=True))
        finally:
            self.is_busy = False


class Service:
    """The service keeps one project's deployments on the Prefect server, and starts their runs.

    Attributes:
        name: The name of its deployments. It gets a suffix if another project on the server has the plain one.
    """

    def __init__(self, config: Path, settings: Settings) -> None:
        self.name = settings.folder_name
        self._config = config
        self._settings = settings
        self._marks = Marks.of(config, settings)
        self._schedule = _ticks(settings)
        self._nights = Queue()
        self._urgent = Queue()
        self._is_away = False
        self._is_deployed = False

    @property
    def _ids(self) -> list[UUID]:
        return [*self._nights.ids, *self._urgent.ids]

    def _deployment(self, flow: Flow[..., Any], schedule: ScheduleSettings | None = None) -> RunnerDeployment:
        return RunnerDeployment.from_flow(
            flow,
            name=self.name,
            version=self._marks.version,
            parameters={"config": str(self._config)},
            schedules=[Cron(schedule.cron, timezone=schedule.timezone, slug="nightly")] if schedule else None,
            description=(flow.description or "").partition("\n")[0],
            entrypoint_type=EntrypointType.MODULE_PATH,
        )

    def deploy(self) -> None:
        """Create the deployments unless the server has them. It may have come back without them."""
        with get_client(sync_client=True) as client:
            ours = DeploymentFilter.model_validate({"id": {"any_": self._ids}})
            if self._is_deployed and len(client.read_deployments(deployment_filter=ours)) == len(self._ids):
                return
        plain_name = self._settings.folder_name
        self.name = deployment_name(plain_name, self._marks)
        if self.name != plain_name:
            log.info("Another project is deployed as %s, so this one is %s.", plain_name, self.name)
        self._nights.ids = []
        self._urgent.ids = []
        self._is_deployed = False
        ids = {retrain.name: self._nights.deploy(self._deployment(retrain, self._schedule))}
        for flow in (*URGENT, *ON_REQUEST):
            queue = self._urgent if flow in URGENT else self._nights
            try:
                ids[flow.name] = queue.deploy(self._deployment(flow))
            except Exception as error:
                reason = _refusal(error)
                if not reason:
                    raise
                log.warning("The flow %s is not offered in the UI, so use `ease %s`. %s", flow.name, flow.name, reason)
        self._is_deployed = True
        ui = newest_ui()
        pages = {name: f"{ui}/deployments/deployment/{key}" for name, key in ids.items()}
        save_links(self._settings.home, Links(pages, str(self._config)))
        show_live(self._settings)

    def poll(self) -> bool:
        """Say whether a run of the nights' queue is due."""
        try:
            is_due = self._nights.is_due()
        except httpx.HTTPError:
            self.note(is_away=True)
            raise
        self.note(is_away=False)
        return is_due

    def note(self, *, is_away: bool) -> None:
        """Log that the server has gone or has come back, once each time."""
        was_away = self._is_away
        self._is_away = is_away
        if is_away and not was_away:
            log.warning("The Prefect server at %s does not answer. Waiting for it.", api_place())
        elif was_away and not is_away:
            log.info("The Prefect server is back.")

    def end_dead_runs(self, *, is_own_server: bool) -> None:
        """End our deployments' dead runs.

        On a server of our own, that includes the runs of a command that was killed.
        """

        def is_ours(run: FlowRun) -> bool:
            if self._urgent.is_busy and run.deployment_id in self._urgent.ids:
                return False  # It holds no lock, although it is alive.
            if run.deployment_id in self._ids:
                return True
            return is_own_server and run.parameters.get("config") == str(self._config)

        with suppress(EaseError):  # Postgres may be away, and the next look may do better.
            end_dead_runs(self._settings, [flow.name for flow in (retrain, *ON_REQUEST, *URGENT)], is_ours)

    def run_next(self) -> None:
        handler = signal.getsignal(signal.SIGTERM)
        try:
            self._nights.run_next()
        finally:
            signal.signal(signal.SIGTERM, handler)
            if self._nights.runner.stopping:  # The runner has caught a SIGTERM.
                sys.exit(0)

    def run_urgent(self) -> None:
        while True:
            time.sleep(POLL_SECONDS)
            with suppress(Exception):  # The other thread deals with a server that is away.
                if self._urgent.ids and self._urgent.is_due():
                    self._urgent.run_next()

    def follow_schedule(self) -> None:
        """Send edits of the schedule to Prefect, where it lives. Each run reads the other settings for itself."""
        refused = None
        while True:
            time.sleep(2 * POLL_SECONDS)
            with suppress(Exception):  # The file may be half edited, or Prefect away. The next look may do better.
                if not self._nights.ids:
                    continue
                self.poll()  # A run may be keeping the other thread from polling.
                edited = _ticks(load_settings(self._config))
                if edited in (self._schedule, refused):
                    continue
                try:
                    next_tick(edited)
                except UsageError as error:
                    refused = edited
                    log.warning("The schedule stays %s. %s", self._schedule.cron, error)
                    continue
                self._deployment(retrain, edited).apply()
                self._schedule = edited
                log.info("The schedule is now %s (%s).", edited.cron, edited.timezone)


def serve_flows(config: Path, settings: Settings, is_ours: bool) -> None:
    """Serve until a signal ends it. A server that `is_ours` will not come back by itself, so its loss ends this too."""
    # Prefect's runner keeps a folder of a fixed name there, which fails if another account made it first.
    scratch = settings.home / "tmp"
    with storage_errors(scratch):
        make_private(scratch)
    tempfile.tempdir = str(scratch)
    service = Service(config, settings)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # as Prefect's runner does during a run
    for work in (service.follow_schedule, service.run_urgent, RuleWatcher(config, settings).watch):
        threading.Thread(target=work, daemon=True).start()
    for poll in count():
        try:
            service.deploy()
            if poll % POLLS_BETWEEN_LOOKS == 0:
                service.end_dead_runs(is_own_server=is_ours)
            if service.poll():
                service.run_next()
        except Exception as error:
            fault = prefect_fault(error)
            if not fault:
                raise
            if reason := _refusal(error):
                raise UsageError(f"{reason}\nCheck the credentials, and the limits of your plan.") from None
            if is_ours and isinstance(fault, httpx.ConnectError):
                raise EaseError("The local Prefect server has stopped.\nStart `ease serve` again.") from None
            service.note(is_away=True)
        time.sleep(POLL_SECONDS)
