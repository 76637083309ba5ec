"""This module finds the cores and the memory that this process may use, under its own and its cgroup's limits."""

import ctypes
import math
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import psutil

from ease_pipeline.core.ulimit import allowed_cores, ulimits

CGROUP_ROOT = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")
RESERVED_BY_THREADS = 192 << 20  # Each core reserves this for stacks, the allocator's arenas and the buffers of BLAS.


def _words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []


def _cgroups(root: Path, membership: Path) -> Iterator[Path]:
    """Yield our cgroup folders and their parents, in both layouts: a limit on any of them binds us."""
    for line in _words(membership):
        # A line reads "number:controllers:group". In the newer layout it names no controller.
        _, _, rest = line.partition(":")
        controllers, _, group = rest.partition(":")
        relative = Path(group.lstrip("/"))
        for folder in (relative, *relative.parents):
            yield root / controllers / folder


def cgroup_free_bytes(root: Path = CGROUP_ROOT, membership: Path = MEMBERSHIP) -> float:
    """Give the bytes that the tightest cgroup limit leaves, or infinity if there is none."""
    free = math.inf
    for folder in _cgroups(root, membership):
        limit = _words(folder / "memory.max") or _words(folder / "memory.limit_in_bytes")
        if limit and limit[0].isdigit():
            words = _words(folder / "memory.stat")
            stat = dict(zip(words[::2], words[1::2], strict=True))
            # The page cache gives way under pressure, so only anonymous memory counts as used.
            used = int(stat.get("anon") or stat.get("total_rss") or 0)
            free = min(free, int(limit[0]) - used)
    return free


def cgroup_cores(root: Path = CGROUP_ROOT, membership: Path = MEMBERSHIP) -> float:
    """Give the cores that the tightest cgroup quota allows, which may be a fraction, or infinity if there is none."""
    allowed = math.inf
    for folder in _cgroups(root, membership):
        # A quota is so much time in each period. Where there is none, the time reads "max" or -1.
        quota = _words(folder / "cpu.max")
        if not quota:
            quota = _words(folder / "cpu.cfs_quota_us") + _words(folder / "cpu.cfs_period_us")
        if quota and quota[0].isdigit():
            allowed = min(allowed, int(quota[0]) / int(quota[1]))
    return allowed


@cache
def cores() -> int:
    return math.ceil(min(allowed_cores(), cgroup_cores()))


def _rooms() -> dict[str, float]:
    """Give the bytes that each limit leaves, keyed by the advice that would raise it."""
    rooms = {
        "Free some memory": psutil.virtual_memory().available,
        "Give the container more memory": cgroup_free_bytes(),
    }
    used = psutil.Process().memory_info()
    taken = {"ulimit -v": used.vms, "ulimit -d": getattr(used, "data", used.rss)}
    for name, limit in ulimits().items():
        rooms[f"Raise `{name}`"] = max(limit - taken[name] - (cores() + 1) * RESERVED_BY_THREADS, 0)
    return rooms


def free_bytes() -> int:
    return int(min(_rooms().values()))


def how_to_get_memory() -> str:
    """Give the advice that would raise the tightest limit on memory, as the start of a sentence."""
    rooms = _rooms()
    return min(rooms, key=rooms.__getitem__)


def return_free_memory() -> None:
    """Give freed memory back to the system. Allocators would keep it, while the next large arrays got new memory."""
    trim = getattr(
        ctypes.CDLL(None), "malloc_trim", None
    )  # NumPy allocates through the C library. Only glibc has this.
    if trim:
        trim(0)
