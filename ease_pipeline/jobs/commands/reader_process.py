"""`ease serve` has today's events read by a process of their own.

So the console, the rules and Prefect's client cannot hold up a reading, and a reader's crash takes nothing with it.
"""

import logging
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ease_pipeline.core.settings import Settings
from ease_pipeline.jobs.session.followed_settings import LOOK_SECONDS, FollowedSettings
from ease_pipeline.jobs.today.troubles import NEEDED_SETTINGS, Troubles, is_reader_wanted

log = logging.getLogger(__name__)

LAG_LOOK_SECONDS = 60  # The unread rows are looked at this often, since a reader that hangs says nothing.
LONGEST_PAUSE_SECONDS = 60  # The pause before a restart doubles up to this, and ends once a reader has lasted as long.


class _Keeper:
    """The keeper has one reader running whenever the settings want one."""

    def __init__(self, config: Path, settings: Settings) -> None:
        self.is_ending = threading.Event()
        self._may_hang = threading.Event()
        self._config = config
        self._file = FollowedSettings(config, settings, NEEDED_SETTINGS)
        self._process: subprocess.Popen[bytes] | None = None
        self._started_at = 0.0
        self._pause = 0.0

    def _start(self) -> None:
        arguments = ["events", "--follow", "--child", "--config", str(self._config)]
        self._may_hang.clear()
        self._started_at = time.monotonic()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "ease_pipeline", *arguments],
            stdin=subprocess.PIPE,  # It ends when this does, and so cannot outlive us.
            start_new_session=True,  # Ctrl-C is for us to answer.
        )

    def _stop(self) -> None:
        if self._process:
            with self._process:
                self._process.kill()
        self._process = None

    def _pause_after(self, cause: str) -> None:
        if time.monotonic() - self._started_at > LONGEST_PAUSE_SECONDS:
            self._pause = 0.0
        if not self._pause:
            log.warning("The reader of today's events %s. It is started again, as often as need be.", cause)
        self._stop()
        self.is_ending.wait(self._pause)
        self._pause = min(2 * self._pause or LOOK_SECONDS, LONGEST_PAUSE_SECONDS)

    def _look_after_process(self) -> None:
        is_usable = self._file.follow()
        if not is_reader_wanted(self._file.settings):
            self._stop()
        elif self._process is None and is_usable:
            self._start()
        elif self._process and self._process.poll() is not None:
            self._pause_after(f"has ended with status {self._process.returncode}")
        elif self._may_hang.is_set():
            self._may_hang.clear()
            self._pause_after("is behind, and may hang")

    def keep_process(self) -> None:
        while not self.is_ending.is_set():
            try:
                self._look_after_process()
            except OSError as error:  # The machine may be short of memory or processes for a while.
                self._pause_after(f"could not be started ({error.strerror})")
            self.is_ending.wait(LOOK_SECONDS)
        self._stop()

    def watch_lag(self) -> None:
        """Have a reader that falls behind replaced. That happens once for each lag, since it may only be slow."""
        was_behind = False
        while not self.is_ending.wait(LAG_LOOK_SECONDS):
            with suppress(Exception):  # The next look may do better.
                look = Troubles(self._file.settings).look_for_lag()
                if look.is_new:
                    log.warning("%s", look.trouble)
                if look.trouble and not was_behind:
                    self._may_hang.set()
                was_behind = bool(look.trouble)


@contextmanager
def reading_events(config: Path, settings: Settings) -> Iterator[None]:
    """Have today's events read for the length of a block."""
    keeper = _Keeper(config, settings)
    keeping = threading.Thread(target=keeper.keep_process, daemon=True)
    keeping.start()
    threading.Thread(target=keeper.watch_lag, daemon=True).start()
    try:
        yield
    finally:
        keeper.is_ending.set()
        keeping.join()
