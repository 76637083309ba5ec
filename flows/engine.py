"""This engine runs a run's steps as Prefect's tasks."""

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, Generic, TypeVar

from prefect import flow, task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State
from prefect.states import Failed

from ease_pipeline.compute.workers import Workers
from ease_pipeline.core.errors import BusyError, EaseError, RejectedError, TransientError
from ease_pipeline.core.redaction import without_ids
from ease_pipeline.flows.cluster import cluster
from ease_pipeline.jobs.session.engine import Engine, Objection
from ease_pipeline.report.advice import naming_flows
from ease_pipeline.report.content import Report
from ease_pipeline.report.page import markdown

log = logging.getLogger(__name__)

Result = TypeVar("Result")

RETRY_DELAYS = [2.0, 10.0, 40.0]  # in seconds
STATE_NAMES: dict[type[EaseError], str] = {RejectedError: "Rejected", BusyError: "Busy"}


def failed(error: EaseError, erased: frozenset[str]) -> State[Any]:
    """Make a failed state to return, since Prefect would log a traceback for a raised error.

    An error from the source may quote any row, so erased ids are hidden.
    """
    if name := STATE_NAMES.get(type(error)):
        return Failed(name=name, message=naming_flows(str(error)), data=error)
    return Failed(message=naming_flows(without_ids(str(error), erased)), data=error)


class _Attempts(Generic[Result]):
    """This runs one step, as often as Prefect retries it.

    No argument and no result passes through Prefect, so it has no matrix to walk through, hash or copy.
    """

    def __init__(
        self, work: Callable[[], Result], erased: frozenset[str], objection: Objection[Result] | None = None
    ) -> None:
        self._work = work
        self._erased = erased
        self._objection = objection
        self._results: list[Result] = []
        self._error: EaseError | None = None

    def may_pass(self, *_: object, **__: object) -> bool:
        """Say whether the last error may go away by itself, so that another attempt is worth making."""
        if isinstance(self._error, TransientError):
            log.warning("%s", without_ids(str(self._error), self._erased))
        return isinstance(self._error, TransientError)

    def through(self, decorate: Callable[[Callable[[], Any]], Callable[..., Any]]) -> Result:
        """Do the work as the task or the flow that `decorate` makes of it. Return its result, or raise its error."""

        def attempt() -> State[Any] | None:
            self._error = None
            try:
                self._results.append(self._work())
            except EaseError as error:
                self._error = error
                return failed(error, self._erased)
            reason = self._objection(self._results[-1]) if self._objection else ""
            return Failed(name="Rejected", message=reason) if reason else None

        decorate(attempt)()
        if self._error:
            raise self._error
        return self._results.pop()


class PrefectEngine(Engine):
    erased: frozenset[str] = frozenset()  # the digests of users whose ids Prefect must not record

    def task(self, name: str, work: Callable[[], Result], objection: Objection[Result] | None = None) -> Result:
        attempts = _Attempts(work, self.erased, objection)
        as_task = task(
            name=name,
            task_run_name=name,
            cache_policy=NO_CACHE,
            persist_result=False,
            retries=len(RETRY_DELAYS),
            retry_delay_seconds=RETRY_DELAYS,
            retry_condition_fn=attempts.may_pass,
        )
        return attempts.through(as_task)

    def subflow(self, name: str, work: Callable[[], Result]) -> Result:
        as_flow = flow(name=name, flow_run_name="Tuning", persist_result=False)
        return _Attempts(work, self.erased).through(as_flow)

    def cluster(self, address: str) -> AbstractContextManager[Workers]:
        return cluster(address)

    def show(self, report: Report) -> None:
        create_markdown_artifact(markdown(report), key="ease-report", description=report.title)
