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

from ease_pipeline.core.broken_settings import load_needed_settings
from ease_pipeline.core.durations import parse_duration
from ease_pipeline.core.errors import EaseError
from ease_pipeline.core.settings_file import load_settings
from ease_pipeline.flows.engine import PrefectEngine, failed
from ease_pipeline.flows.live_artifact import show_live
from ease_pipeline.flows.schedule import next_tick
from ease_pipeline.jobs.session.alerts import alerting
from ease_pipeline.jobs.session.job import NEED_ONLY_POSTGRES, Job, open_job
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
    logger, handler = logging.getLogger("ease_pipeline"), APILogHandler(logging.INFO)
    handler.addFilter(lambda _: FlowRunContext.get() is not None)
    handler.setFormatter(_NamingFlows())
    logger.setLevel(logger.level or logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


def _run_name(outcome: RunOutcome, job: Job) -> str:
    """Tell a night from a dry run, a refresh and a run under a hold."""
    version = f"version {outcome.version.version}"
    name = "Unchanged" if outcome.status == "unchanged" else f"{outcome.status.title()} {version}"
    if outcome.status == "rejected":
        readers = f"readers stay on version {outcome.live_version}" if outcome.live_version else "no version is live"
        name = f"{name if outcome.version.status == 'rejected' else 'Rejected'}: {cause(outcome.checks)}; {readers}"
    kind = {"dry-run": "Dry run", "refresh": "Refresh"}.get(job.command, "Hold" if job.registry.is_held else "")
    return f"{kind}: {name[0].lower()}{name[1:]}" if kind else name


def _story(outcome: Outcome, job: Job) -> tuple[str, str]:
    """Return a name for the run's state, and one for the run."""
    if isinstance(outcome, TuningOutcome):
        return "Tuned", "Tuned"
    if isinstance(outcome, SwitchOutcome):
        name = f"Version {outcome.version} is live"
        return name, f"{name}, and held" if outcome.held else name
    if isinstance(outcome, RulesOutcome):
        name = {"done": "Applied", "unchanged": "Unchanged", "rejected": "Rejected"}[outcome.status]
        return name, f"Rejected: {cause(outcome.checks)}" if outcome.status == "rejected" else f"Rules {name.lower()}"
    has_version = outcome.status in ("published", "withheld")
    return outcome.status.title() + (f" version {outcome.version.version}" if has_version else ""), _run_name(
        outcome, job
    )


def _rename(name: str) -> None:
    """Rename the run, since the list of runs shows names and no messages.

    A name may not hold the signs that a URL reserves.
    """
    if (context := FlowRunContext.get()) and context.flow_run:
        with suppress(httpx.HTTPError):
            context.client.set_flow_run_name(context.flow_run.id, re.sub(r"[/&<>]", " ", name).replace("%", " percent"))


def run_job(
    command: str,
    config: str,
    work: Callable[[Job, Runner], Outcome],
    regularization: float | None = None,
    waits: bool = False,
) -> State[Any]:
    """Run a command's work inside a flow, and return the flow's final state.

    The settings are read anew for each run. Database URLs come from the environment, never from a parameter. A caller
    of the flow gets the state's data: the outcome as a dictionary, or else the error is raised.
    """
    outcome, engine = None, PrefectEngine()
    try:
        with ExitStack() as stack:
            stack.enter_context(_logging_to_prefect())
            opened = opened_job.get()
            if opened is None:
                stack.enter_context(alerting(command, also_if_busy=waits))
                settings = (
                    load_needed_settings(Path(config))
                    if command in NEED_ONLY_POSTGRES
                    else load_settings(Path(config), regularization)
                )
                patience = parse_duration(settings.schedule.max_wait) if waits else 0
                opened = engine.task("connect", lambda: stack.enter_context(open_job(command, settings, patience)))
            job, runner = opened
            if command not in NEED_ONLY_POSTGRES:
                next_tick(job.settings.schedule, job.registry.now)  # This refuses a schedule that never fires.
            runner.engine, engine.erased = engine, job.registry.erased
            outcome = work(job, runner)
            show_live(job.settings)
            name, title = _story(outcome, job)
            _rename(title)
            return Completed(name=name, message=naming_flows(outcome.detail), data=answer(outcome))
    except EaseError as error:
        state = failed(error, engine.erased)
        if outcome:
            state.message = f"{_story(outcome, job)[1]}.\n{naming_flows(outcome.detail)}"
        else:
            _rename(f"{state.name}: {(state.message or '').splitlines()[0][:LONGEST_NAME]}")
        return state


def deliver_to_prefect() -> None:
    """Wait for logs and task states, which travel in the background and must arrive before a
    server of our own stops.
    """
    APILogWorker.drain_all(timeout=DELIVERY_SECONDS)
    EventsWorker.drain_all(timeout=DELIVERY_SECONDS)
