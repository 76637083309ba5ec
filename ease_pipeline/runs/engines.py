"""Where a runner's steps run."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import TypeAlias, TypeVar

from ease_pipeline.compute.workers import Workers, this_machine
from ease_pipeline.report.content import Report

Result = TypeVar("Result")

Objection: TypeAlias = Callable[[Result], str]  # why a step that did its work should show as failed, if it should


class Engine:
    """Where steps run. This one simply calls them; `flows/` has one that makes them Prefect's tasks."""

    def task(self, name: str, work: Callable[[], Result], objection: Objection[Result] | None = None) -> Result:
        return work()

    def subflow(self, name: str, work: Callable[[], Result]) -> Result:
        return work()

    def cluster(self, address: str) -> AbstractContextManager[Workers]:
        return nullcontext(this_machine)

    def show(self, report: Report) -> None:
        """The report's page is saved whatever the engine."""
