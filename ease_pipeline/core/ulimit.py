"""This module copes with `ulimit -v` and `ulimit -d`.

Both count memory that is merely reserved, as libraries do freely.
"""

import os
import resource

KIB = 1 << 10  # `ulimit` counts in these.
MIB = 1 << 20
# Each limit, with what the program needs of it before it has read a row.
LIMITS = {"ulimit -v": (resource.RLIMIT_AS, 1100 * MIB), "ulimit -d": (resource.RLIMIT_DATA, 700 * MIB)}
FOR_EACH_CORE = 100 * MIB  # Each core reserves this for the stacks of threads, and the buffers of BLAS.
# Left to themselves, these two allocators reserve 2 GiB that they never use.
FRUGAL_ALLOCATORS = {"MALLOC_ARENA_MAX": "1", "ARROW_DEFAULT_MEMORY_POOL": "system"}


def ulimits() -> dict[str, int]:
    """Give the limits that are set, in bytes."""
    found = {name: resource.getrlimit(kind)[0] for name, (kind, _) in LIMITS.items()}
    return {name: limit for name, limit in found.items() if limit != resource.RLIM_INFINITY}


def allowed_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def too_low_to_start() -> str | None:
    """Word a refusal if a limit is below our floor.

    A library would then abort the process while it loads, with no error that we could catch.
    """
    for name, limit in ulimits().items():
        _, floor = LIMITS[name]
        needed = floor + allowed_cores() * FOR_EACH_CORE
        if limit < needed:
            return (
                f"`{name}` allows {limit // MIB:,} MiB, and the program alone reserves {needed // MIB:,} MiB.\n"
                f"Raise it to {2 * needed // KIB} or more, to leave room for the data."
            )
    return None
