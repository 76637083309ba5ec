"""Doing two things at once, so that one uses the cores while the other is in Python or in a single-threaded call."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed
from threading import Event
from typing import TypeVar

from ease_pipeline.compute.linalg.blas import blas_threads
from ease_pipeline.compute.machine import cores

Task = TypeVar("Task")
Result = TypeVar("Result")

LANES = 2  # each has its own working memory


def in_lanes(work: Callable[[Task], Result], tasks: Iterable[Task], is_over: Event | None = None) -> list[Result]:
    """Unlike that of `in_threads`, this work may spread over the cores itself. It gets one BLAS thread.

    After an error or an interrupt, `is_over` tells the work that is under way to end early.
    """
    with blas_threads(1), ThreadPoolExecutor(min(LANES, cores())) as pool:
        futures = [pool.submit(work, task) for task in tasks]
        try:
            for future in as_completed(futures):
                future.result()
        finally:
            if is_over:
                is_over.set()
            pool.shutdown(cancel_futures=True)
    return [future.result() for future in futures]
