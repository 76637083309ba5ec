"""This module holds what the flows share: opening their job, and logging to Prefect."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import httpx
from prefect.client.schemas.objects import State
from prefect.context import FlowRunContext
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogHandler, APILogWorker
from prefect.states import Completed

from ease_pipeline.core.durations import parse_duration
from ease_pipeline.core.errors import EaseError
from ease_pipeline.flows.engine import PrefectEngine, failed
from ease_pipeline.flows.live_artifact import show_live
from ease_pipeline.flows.schedule import next_tick
from ease_pipeline.jobs.session.alerts import alerting
from ease_pipeline.jobs.session.command_table import COMMANDS
from ease_pipeline.jobs.session.job import Job, open_job
from ease_pipeline.jobs.session.outcomes import Outcome, RulesOutcome, RunOutcome, SwitchOutcome, TuningOutcome, answer
from ease_pipeline.jobs.session.runner import Runner
from ease_pipeline.report.advice import naming_flows
from ease_pipeline.report.opening import cause

DELIVERY_SECONDS = 5
LONGEST_NAME = 120
# The command line opens the job before Prefect is up, so that it can refuse or start at once.
opened_job: ContextVar[tuple[Job, Runner] | None] = ContextVar("opened_job", default=None)


def _is_unexpected(record: logging.LogRecord) -> bool:
    """Filter out our own errors.

    A deployment's process raises a failed run's error once more as it ends, and logs that with a traceback.
    """
    return not (record.exc_info and isinstance(record.exc_info[1], EaseError))


for _name in ("prefect.engine", "prefect.flow_runs"):
    logging.getLogger(_name).addFilter(_is_unexpected)


class _NamingFlows(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return naming_flows(super().format(record))


@contextmanager
def _logging_to_prefect() -> Iterator[None]:
    logger = logging.getLogger("ease_pipeline")
    handler = APILogHandler(logging.INFO)
    handler.addFilter(lambda _: FlowRunContext.get() is not None)
    handler.setFormatter(_NamingFlows())
    logger.setLevel(logger.level or logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


def _run_name(outcome: RunOutcome, job: Job) -> str:
    """Name a run after its outcome, so that a night can be told from a dry run, a refresh and a run under a hold."""
    if outcome.status == "unchanged":
        name = "Unchanged"
    elif outcome.status == "rejected" and outcome.version.status != "rejected":  # The rules were refused.
        name = "Rejected"
    else:
        name = f"{outcome.status.title()} version {outcome.version.version}"
    if outcome.status == "rejected":
        readers = f"readers stay on version {outcome.live_version}" if outcome.live_version else "no version is live"
        name = f"{name}: {cause(outcome.checks)}; {readers}"
    title = job.command.title
    if not title and job.registry.is_held:
        title = "Hold"
    return f"{title}: {name[0].lower()}{name[1:]}" if title else name


def _story(outcome: Outcome, job: Job) -> tuple[str, str]:
    """Return a name for the run's state, and one for the run."""
    if isinstance(outcome, TuningOutcome):
        return "Tuned", "Tuned"
    if isinstance(outcome, SwitchOutcome):
        state = f"Version {outcome.version} is live"
        run = f"{state}, and held" if outcome.held else state
        return state, run
    if isinstance(outcome, RulesOutcome):
        if outcome.status == "rejected":
            return "Rejected", f"Rejected: {cause(outcome.checks)}"
        state = "Applied" if outcome.status == "done" else "Unchanged"
        return state, f"Rules {state.lower()}"
    state = outcome.status.title()
    if outcome.status in ("published", "withheld"):
        state += f" version {outcome.version.version}"
    return state, _run_name(outcome, job)


def _rename(name: str) -> None:
    """Rename the run, since the list of runs shows names and no messages.

    A name may not hold the signs that a URL reserves.
    """
    context = FlowRunContext.get()
    if context and context.flow_run:
        allowed = re.sub(r"[/&<>]", " ", name).replace("%", " percent")
        with suppress(httpx.HTTPError):
            context.client.set_flow_run_name(context.flow_run.id, allowed)


def run_job(
    command: str,
    config: str,
    work: Callable[[Job, Runner], Outcome],
    *,
    regularization: float | None = None,
    waits: bool = False,
) -> State[Any]:
    """Run a command's work inside a flow, and return the flow's final state.

    The settings are read anew for each run. Database URLs come from the environment, never from a parameter. A caller
    of the flow gets the state's data: the outcome as a dictionary, or else the error is raised.

    Args:
        command: The command's key in `COMMANDS`.
        config: The path of the settings file.
        work: The command's entry point.
        regularization: A value of λ that overrides the file's.
        waits: Wait for another run, for up to schedule.max_wait, and tell the webhook if that was in vain.
    """
    engine = PrefectEngine()
    outcome = None
    try:
        with ExitStack() as stack:
            stack.enter_context(_logging_to_prefect())
            opened = opened_job.get()
            if opened is None:
                stack.enter_context(alerting(command, also_if_busy=waits))
                settings = COMMANDS[command].read_settings(Path(config), regularization)
                patience = parse_duration(settings.schedule.max_wait) if waits else 0
                opened = engine.task("connect", lambda: stack.enter_context(open_job(command, settings, patience)))
            job, runner = opened
            if job.command.needs_sound_settings:
                next_tick(job.settings.schedule, job.registry.now)  # This refuses a schedule that never fires.
            engine.erased = job.registry.erased
            runner.engine = engine
            outcome = work(job, runner)
            show_live(job.settings)
            name, title = _story(outcome, job)
            _rename(title)
            return Completed(name=name, message=naming_flows(outcome.detail), data=answer(outcome))
    except EaseError as error:
        state = failed(error, engine.erased)
        if outcome:
            _, title = _story(outcome, job)
            state.message = f"{title}.\n{naming_flows(outcome.detail)}"
        else:
            first_line = (state.message or "").splitlines()[0]
            _rename(f"{state.name}: {first_line[:LONGEST_NAME]}")
        return state


def deliver_to_prefect() -> None:
    """Wait for logs and task states. They travel in the background, and must arrive before our own server stops."""
    APILogWorker.drain_all(timeout=DELIVERY_SECONDS)
    EventsWorker.drain_all(timeout=DELIVERY_SECONDS)
