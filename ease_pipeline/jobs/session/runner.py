"""The runner runs a command's steps and keeps their account. It is the only part of a run that changes."""

import logging
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import ParamSpec, TypeVar

import pyarrow as pa

from ease_pipeline.compute.machine import return_free_memory
from ease_pipeline.compute.workers import Workers, this_machine
from ease_pipeline.gate.check import Check, failures
from ease_pipeline.jobs.session.engine import Engine, Objection
from ease_pipeline.jobs.session.outcomes import Outcome
from ease_pipeline.jobs.session.run_history import Cost

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Ending = TypeVar("Ending", bound=Outcome)

log = logging.getLogger(__name__)


class Runner:
    """A runner times each step of one command, and hands it to the engine.

    Attributes:
        engine: Where the steps run. A flow puts Prefect's engine here.
        rows_read: The rows that came from the source, or None if the run has not looked for any.
        outcome: How the command ended. It is set once the work is done and recorded.
        resources: What is to be closed when the command ends.
        prefix: What stands before the names of the steps, while a variant is worked on.
    """

    def __init__(self) -> None:
        self.engine = Engine()
        self.rows_read: int | None = None
        self.outcome: Outcome | None = None
        self.resources = ExitStack()
        self.prefix = ""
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

        def objection(result: Result) -> str:
            return "\n".join(check.detail for check in failures(checks_in(result)))

        return self._timed(name, work, objection)

    def _timed(self, name: str, call: Callable[[], Result], objection: Objection[Result] | None = None) -> Result:
        name = self.prefix + name
        log.debug("%s", name, extra={"stage": name})
        started = time.perf_counter()
        try:
            return self.engine.task(name, call, objection)
        finally:
            pa.default_memory_pool().release_unused()
            return_free_memory()
            earlier = self._seconds.get(name, 0.0)  # A step may be taken twice in one run.
            self._seconds[name] = round(earlier + time.perf_counter() - started, 3)

    def workers(self, scheduler: str | None) -> Workers:
        """Connect to the Dask cluster until the run ends, or work on this machine if none is set."""
        return self.resources.enter_context(self.engine.cluster(scheduler)) if scheduler else this_machine

    def finish(self, outcome: Ending) -> Ending:
        """Note that the work is done and recorded, so that no later error is taken for its failure."""
        self.outcome = outcome
        return outcome
