"""Where a runner's steps run."""

import logging
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from logging.handlers import BufferingHandler
from typing import Any, TypeAlias, TypeVar

from ease_pipeline.compute.workers import Workers, this_machine
from ease_pipeline.report.content import Report

Result = TypeVar("Result")

Objection: TypeAlias = Callable[[Result], str]  # why a step that did its work should show as failed, if it should

MAY_RUN_AHEAD = ("extract", "build", "prepare", "screen", "train", "validate", "review", "score", "store")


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

    def before(self, name: str) -> None:
        """Called before a step is announced."""

    def keep(self, records: list[logging.LogRecord]) -> None:
        """What a step logged when it ran ahead of this engine."""


class CaughtUp(Exception):
    """Ends the work that is done ahead."""


class Ahead(Engine):
    """Keeps what each step returned and logged. It stops before any step that changes what readers get."""

    def __init__(self, is_over: Callable[[], bool]) -> None:
        self._is_over = is_over
        self.done: dict[str, tuple[Any, list[logging.LogRecord]]] = {}

    def before(self, name: str) -> None:
        if name not in MAY_RUN_AHEAD or self._is_over():
            raise CaughtUp

    def task(self, name: str, work: Callable[[], Result], objection: Objection[Result] | None = None) -> Result:
        ours, handler = logging.getLogger("ease_pipeline"), BufferingHandler(sys.maxsize)
        ours.addHandler(handler)
        try:
            self.done[name] = (result := work()), handler.buffer
        finally:
            ours.removeHandler(handler)
        return result

    def cluster(self, address: str) -> AbstractContextManager[Workers]:
        raise CaughtUp
