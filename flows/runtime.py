"""What the flows share: stages as tasks, and the job that they work on."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State
from prefect.context import FlowRunContext
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogHandler, APILogWorker

from ease_pipeline.errors import TransientError
from ease_pipeline.flows.cluster import cluster
from ease_pipeline.models.workers import Workers, this_machine
from ease_pipeline.settings_file import load_settings
from ease_pipeline.stages.alerts import alerting
from ease_pipeline.stages.job import Job, open_job

log = logging.getLogger(__name__)

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

RETRY_DELAYS = [2.0, 10.0, 40.0]
DELIVERY_SECONDS = 5
# The command line opens the job before Prefect is up, so that it can refuse or start at once.
opened_job: ContextVar[Job | None] = ContextVar("opened_job", default=None)


def _is_passing(_task: Any, _task_run: Any, state: State[Any]) -> bool:
    if isinstance(state.data, TransientError):
        log.warning("%s", state.data)
    return isinstance(state.data, TransientError)


def in_task(name: str, work: Callable[[], Result]) -> Result:
    """The task takes no arguments, so Prefect has no matrix to walk through, hash or copy."""

    @task(
        name=name,
        task_run_name=name,
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=len(RETRY_DELAYS),
        retry_delay_seconds=RETRY_DELAYS,
        retry_condition_fn=_is_passing,
    )
    def run() -> None:
        results.append(work())

    results: list[Result] = []
    log.debug("%s", name, extra={"stage": name})
    run()
    return results.pop()


def stage(
    name: str, work: Callable[Concatenate[Job, Arguments], Result]
) -> Callable[Concatenate[Job, Arguments], Result]:
    """`work` as a visible, timed task."""

    def run(job: Job, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        with job.timing(name):
            return in_task(name, lambda: work(job, *args, **kwargs))

    return run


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
def running(command: str, config: str, regularization: float | None = None) -> Iterator[Job]:
    """The settings are read anew for each run. Database URLs come from the environment, never from a parameter."""
    with ExitStack() as stack:
        stack.enter_context(_logging_to_prefect())
        job = opened_job.get()
        if job is None:
            stack.enter_context(alerting(command))
            settings = load_settings(Path(config), regularization)
            job = in_task("connect", lambda: stack.enter_context(open_job(command, settings)))
        yield job


def deliver_to_prefect() -> None:
    """Logs and task states travel in the background, and must arrive before a server of our own stops."""
    APILogWorker.drain_all(timeout=DELIVERY_SECONDS)
    EventsWorker.drain_all(timeout=DELIVERY_SECONDS)


def workers_for(job: Job) -> Workers:
    if not job.settings.model.dask_scheduler:
        return this_machine
    return job.resources.enter_context(cluster(job.settings.model.dask_scheduler))
