"""This module does two things at once.

One can then use the cores while the other is in Python or in a single-threaded call.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from ease_pipeline.compute.linalg.blas import blas_threads
from ease_pipeline.compute.machine import cores

Task = TypeVar("Task")
Result = TypeVar("Result")

THREADS = 2  # Each thread has its own working memory, so there are no more.


@contextmanager
def two_threads() -> Iterator[ThreadPoolExecutor]:
    """Open a pool for work that may itself spread over the cores with `in_threads`. BLAS gets one thread meanwhile.

    After an error or an interrupt, work that has not begun is dropped.
    """
    with blas_threads(1), ThreadPoolExecutor(min(THREADS, cores())) as pool:
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)


def in_two_threads(work: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
    """Run `work` on each task, two at a time, and return the results in order. It may call `in_threads`."""
    if len(tasks) == 1:  # BLAS then keeps all its threads.
        return [work(tasks[0])]
    with two_threads() as pool:
        return list(pool.map(work, tasks))
