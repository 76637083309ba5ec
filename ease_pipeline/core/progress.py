"""Long steps say how far they are. The command draws that on a terminal, and no log keeps it."""

import logging
from collections.abc import Iterable, Iterator
from typing import TypeVar

Part = TypeVar("Part")

log = logging.getLogger(__name__)


def show_progress(done: float, total: float, doing: str) -> None:
    log.debug("%s", doing, extra={"progress": (done, total)})


def with_progress(parts: Iterable[Part], total: int, doing: str) -> Iterator[Part]:
    for done, part in enumerate(parts, 1):
        show_progress(done, total, doing)
        yield part
