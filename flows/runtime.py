"""What the flows share: opening their job, and logging to Prefect."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path

from prefect.context import FlowRunContext
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogHandler, APILogWorker

from ease_pipeline.core.settings_file import load_settings
from ease_pipeline.flows.engine import PrefectEngine
from ease_pipeline.flows.schedule import next_tick
from ease_pipeline.runs.alerts import alerting
from ease_pipeline.runs.job import Job, open_job
from ease_pipeline.runs.runner import Runner

DELIVERY_SECONDS = 5
# The command line opens the job before Prefect is up, so that it can refuse or start at once.
opened_job: ContextVar[tuple[Job, Runner] | None] = ContextVar("opened_job", default=None)


@contextmanager
def _logging_to_prefect() -> Iterator[None]:
    logger, handler = logging.getLogger("ease_pipeline"), APILogHandler(logging.INFO)
    handler.addFilter(lambda _: FlowRunContext.get() is not None)
    logger.setLevel(logger.level or logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


@contextmanager
def running(command: str, config: str, regularization: float | None = None) -> Iterator[tuple[Job, Runner]]:
    """The settings are read anew for each run. Database URLs come from the environment, never from a parameter."""
    with ExitStack() as stack:
        stack.enter_context(_logging_to_prefect())
        engine, opened = PrefectEngine(), opened_job.get()
        if opened is None:
            stack.enter_context(alerting(command))
            settings = load_settings(Path(config), regularization)
            opened = engine.task("connect", lambda: stack.enter_context(open_job(command, settings)))
        job, runner = opened
        next_tick(job.settings.schedule, job.registry.now)  # refuses a schedule that means nothing
        runner.engine = engine
        yield job, runner


def deliver_to_prefect() -> None:
    """Logs and task states travel in the background, and must arrive before a server of our own stops."""
    APILogWorker.drain_all(timeout=DELIVERY_SECONDS)
    EventsWorker.drain_all(timeout=DELIVERY_SECONDS)
