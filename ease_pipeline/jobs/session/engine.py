"""An engine is where a runner's steps run, so that the steps themselves need not know of Prefect."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import TypeAlias, TypeVar

from ease_pipeline.compute.workers import Workers, this_machine
from ease_pipeline.report.content import Report

Result = TypeVar("Result")

# An objection says why a step that did its work should show as failed. It gives an empty text if the step should not.
Objection: TypeAlias = Callable[[Result], str]


class Engine:
    """This engine simply calls each step. The one in `flows/` makes each step a Prefect task."""

    def task(self, name: str, work: Callable[[], Result], objection: Objection[Result] | None = None) -> Result:
        return work()

    def subflow(self, name: str, work: Callable[[], Result]) -> Result:
        return work()

    def cluster(self, address: str) -> AbstractContextManager[Workers]:
        return nullcontext(this_machine)

    def show(self, report: Report) -> None:
        """Show the report in the engine's own UI, if it has one. The report's page is saved in any case."""
