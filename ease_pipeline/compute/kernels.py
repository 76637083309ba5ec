"""This module compiles kernels with numba, and spreads them over threads."""

import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from os import getpid
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import register_jitable

from ease_pipeline.compute.machine import cores
from ease_pipeline.core.checksums import checksum, digest

Function = TypeVar("Function", bound=Callable[..., Any])
Task = TypeVar("Task")
Result = TypeVar("Result")

STAMP_LENGTH = 8

_PARTS = set[int]()  # These are the ids of the functions that `kernel_part` has marked.


def _is_compiled(value: object) -> bool:
    return type(value).__module__.startswith("numba.") or id(value) in _PARTS


@cache
def _stamp(module_name: str) -> str:
    """Digest a module's source, with the numbers and the compiled code that it imports."""
    names = vars(sys.modules[module_name])
    compiled_homes = {getattr(value, "__module__", "") for value in names.values() if _is_compiled(value)}
    homes = (compiled_homes | {__name__}) - {module_name}
    numbers = [repr(value) for value in names.values() if isinstance(value, int | float | np.number)]
    imported = [_stamp(home) for home in sorted(homes) if home.startswith("ease_pipeline.")]
    source = Path(names["__file__"]).read_bytes()
    return digest(checksum(source), numbers, imported)[:STAMP_LENGTH]


def _compile(function: Function, **options: Any) -> Function:
    # numba names the cache's files after the function, and by itself notices a change only in the function's own file.
    function.__qualname__ += f"_{_stamp(function.__module__)}"
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        # Beside a read-only install numba keeps its cache in the user's cache folder.
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # No folder is writable, so each process compiles for itself.
        return cast(Function, numba.njit(**options)(function))


def kernel(function: Function) -> Function:
    """Compile a function on its first call. It then runs without the GIL, and divides by zero as NumPy does."""
    return _compile(function)


def kernel_part(function: Function) -> Function:
    """Let kernels call a function. It gets no entry from Python and no cache of its own, so it compiles sooner."""
    _PARTS.add(id(function))
    return cast(Function, register_jitable(error_model="numpy", no_cfunc_wrapper=True)(function))


def summing_kernel(function: Function) -> Function:
    """Compile a kernel whose sums may be reordered for SIMD. NaN and infinity still propagate."""
    return _compile(function, fastmath={"reassoc", "contract"})


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """Keep one pool for each process id, since a forked child inherits no threads."""
    return ThreadPoolExecutor(cores(), thread_name_prefix=f"ease-{process_id}")


def in_threads(work: Callable[[Task], Result], tasks: Iterable[Task]) -> list[Result]:
    """Run `work` on every core. It must not call `in_threads` itself."""
    return list(_pool(getpid()).map(work, tasks))


def over_ranges(work: Callable[[int, int], Result], count: int, per_core: int = 16) -> list[Result]:
    """Call `work(start, stop)` on pieces of range(count), on every core, and return the results in order.

    Args:
        work: A function that deals with one piece. It must not spread work over the cores itself.
        count: The number of rows, or of whatever else is divided.
        per_core: How many pieces to make for each core. More even out unequal costs, and fewer save on setting up.
    """
    piece_count = min(count, cores() * per_core)
    edges = np.linspace(0, count, piece_count + 1).astype(int).tolist()
    return in_threads(lambda span: work(*span), pairwise(edges))
