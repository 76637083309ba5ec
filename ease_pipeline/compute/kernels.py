"""How kernels are compiled, and spread over threads."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from os import getpid
from typing import Any, TypeVar, cast

import numba
import numpy as np

from ease_pipeline.compute.machine import cores

Function = TypeVar("Function", bound=Callable[..., Any])
Task = TypeVar("Task")
Result = TypeVar("Result")


def _compile(function: Function, **options: Any) -> Function:
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        # Beside a read-only install numba keeps its cache in the user's cache folder.
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # no writable folder at all: compile in each process
        return cast(Function, numba.njit(**options)(function))


def kernel(function: Function) -> Function:
    return _compile(function)


def summing_kernel(function: Function) -> Function:
    """A kernel whose sums may be reordered into vector lanes. NaN and infinity still propagate."""
    return _compile(function, fastmath={"reassoc", "contract"})


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """One pool for each process id, since a forked child inherits no threads."""
    return ThreadPoolExecutor(cores(), thread_name_prefix=f"ease-{process_id}")


def in_threads(work: Callable[[Task], Result], tasks: Iterable[Task]) -> list[Result]:
    """Run `work` on every core. It must not call `in_threads` itself."""
    return list(_pool(getpid()).map(work, tasks))


def over_ranges(work: Callable[[int, int], Result], count: int, per_core: int = 16) -> list[Result]:
    """Call `work(start, stop)` on pieces of range(count): several a core, because their costs differ."""
    edges = np.linspace(0, count, min(count, cores() * per_core) + 1).astype(int).tolist()
    return in_threads(lambda span: work(*span), pairwise(edges))
