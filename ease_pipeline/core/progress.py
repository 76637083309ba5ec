"""Long steps say how far they are. The command draws that on a terminal, and no log keeps it."""

import logging

log = logging.getLogger(__name__)


def show_progress(done: float, total: float, doing: str) -> None:
    log.debug("%s", doing, extra={"progress": (done, total)})
