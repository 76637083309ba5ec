"""A run's steps as Prefect's tasks."""

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, TypeVar

from prefect import flow, task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State

from ease_pipeline.compute.workers import Workers
from ease_pipeline.core.errors import TransientError
from ease_pipeline.flows.cluster import cluster
from ease_pipeline.report.content import Report
from ease_pipeline.report.page import markdown
from ease_pipeline.runs.runner import Engine

log = logging.getLogger(__name__)

Result = TypeVar("Result")

RETRY_DELAYS = [2.0, 10.0, 40.0]


def _is_passing(_task: Any, _task_run: Any, state: State[Any]) -> bool:
    if isinstance(state.data, TransientError):
        log.warning("%s", state.data)
    return isinstance(state.data, TransientError)


def _through(decorate: Callable[[Callable[[], None]], Callable[[], object]], work: Callable[[], Result]) -> Result:
    """No argument and no result passes through Prefect, so it has no matrix to walk through, hash or copy."""
    results: list[Result] = []

    def run() -> None:
        results.append(work())

    decorate(run)()
    return results.pop()


class PrefectEngine(Engine):
    def task(self, name: str, work: Callable[[], Result]) -> Result:
        as_task = task(
            name=name,
            task_run_name=name,
            cache_policy=NO_CACHE,
            persist_result=False,
            retries=len(RETRY_DELAYS),
            retry_delay_seconds=RETRY_DELAYS,
            retry_condition_fn=_is_passing,
        )
        return _through(as_task, work)

    def subflow(self, name: str, work: Callable[[], Result]) -> Result:
        return _through(flow(name=name, persist_result=False), work)

    def cluster(self, address: str) -> AbstractContextManager[Workers]:
        return cluster(address)

    def show(self, report: Report) -> None:
        description = f"Version {report.version.version}: {report.status}"
        create_markdown_artifact(markdown(report), key="ease-report", description=description)
