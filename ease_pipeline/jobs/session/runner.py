"""The runner runs a command's steps and keeps their account. It is the only part of a run that changes."""

import logging
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import ParamSpec, TypeVar

import pyarrow as pa

from ease_pipeline.compute.machine import return_free_memory
from ease_pipeline.compute.workers import Workers, this_machine
from ease_pipeline.gate.check import Check, failures
from ease_pipeline.jobs.session.engine import Engine, Objection
from ease_pipeline.jobs.session.outcomes import Outcome

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Ending = TypeVar("Ending", bound=Outcome)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Cost:
    """This is what a run has cost so far, for its line in the history."""

    seconds: Mapping[str, float]
    rows_read: int | None


class Runner:
    def __init__(self) -> None:
        self.engine = Engine()
        self.rows_read: int | None = None
        self.outcome: Outcome | None = None  # set once the work is done and recorded
        self.resources = ExitStack()  # closed when the run ends
        self.prefix = ""  # It stands before the names of a variant's steps.
        self._seconds = dict[str, float]()

    @property
    def cost(self) -> Cost:
        return Cost(dict(self._seconds), self.rows_read)

    def step(
        self, name: str, work: Callable[Arguments, Result], /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        """Run one step and time it. The Prefect UI and the run's timings show it under `name`."""
        return self._timed(name, partial(work, *args, **kwargs))

    def judge(
        self, work: Callable[[], Result], checks_in: Callable[[Result], list[Check]], name: str = "validate"
    ) -> Result:
        """Run a step of the gate. It shows as failed if a check failed, though the run goes on to record that."""
        return self._timed(name, work, lambda result: "\n".join(check.detail for check in failures(checks_in(result))))

    def _timed(self, name: str, call: Callable[[], Result], objection: Objection[Result] | None = None) -> Result:
        name = self.prefix + name
        log.debug("%s", name, extra={"stage": name})
        started = time.perf_counter()
        try:
            return self.engine.task(name, call, objection)
        finally:
            pa.default_memory_pool().release_unused()
            return_free_memory()
            self._seconds[name] = round(self._seconds.get(name, 0.0) + time.perf_counter() - started, 3)

    def workers(self, scheduler: str | None) -> Workers:
        """Connect to the Dask cluster until the run ends, or work on this machine if none is set."""
        return self.resources.enter_context(self.engine.cluster(scheduler)) if scheduler else this_machine

    def finish(self, outcome: Ending) -> Ending:
        self.outcome = outcome
        return outcome
