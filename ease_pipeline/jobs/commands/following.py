"""This module reads today's events again and again, as `ease serve` and `ease events --follow` do.

The readings are no runs, in Prefect or in the run history. Only a trouble that is new or over is logged.
"""

import logging
import re
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from ease_pipeline.core.durations import parse_duration
from ease_pipeline.core.errors import EaseError, describe_failure
from ease_pipeline.core.redaction import redacted_message
from ease_pipeline.core.settings import Settings
from ease_pipeline.jobs.session.alerts import send_alert
from ease_pipeline.jobs.session.followed_settings import LOOK_SECONDS, FollowedSettings
from ease_pipeline.jobs.session.our_schema import erased_users
from ease_pipeline.jobs.today.reader import Reader
from ease_pipeline.jobs.today.reading import Reading
from ease_pipeline.jobs.today.troubles import (
    BEHIND,
    COMMAND,
    FAILING,
    NEEDED_SETTINGS,
    Troubles,
    advice_of,
    recovery_from,
    troubles_of,
)

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 10  # A shorter trouble, such as a restart of Postgres, is only logged.
LONGEST_REST_SECONDS = 60  # A new reader reads much, so the rest after each unexpected error doubles up to this.
TELL_SECONDS = 10  # The record of troubles is brought up to date this often.
SEND_AGAIN_SECONDS = 300  # A webhook that did not take a message is tried again after this long.


class Follower:
    """The follower reads every schedule.events_every, and follows edits of the settings file meanwhile.

    Args:
        config: The settings file.
        settings: What it held at the start.
        patience: For how many seconds a trouble must last before it is recorded and sent to the webhook.
    """

    def __init__(self, config: Path, settings: Settings, *, patience: float = PATIENCE_SECONDS) -> None:
        self._file = FollowedSettings(config, settings, NEEDED_SETTINGS)
        self._settings = settings
        self._patience = patience
        self._reader: Reader | None = None
        self._rest = 0.0  # the seconds that are added to the interval
        self._note_of_reading = ""  # why the last reading could read nothing
        self._advised: set[str] = set()  # the advice that has been logged, without its figures
        # For each trouble of the last reading, this has its words and when it began. It is None before the first.
        self._troubles: dict[str, tuple[str, float]] | None = None
        self._has_news = threading.Event()
        self._announced: set[str] = set()
        self._send_again_at = 0.0
        self._has_sent_outage = False  # whether the webhook was told of a failure that could not be recorded
        self._send_outage_at = 0.0

    def close(self) -> None:
        reader = self._reader
        self._reader = None
        if reader:
            with suppress(Exception):  # Its connections may be what failed.
                reader.close()

    def follow_file(self) -> None:
        """Take up an edit. While the file has a fault in what is read, the last sound settings apply."""
        if self._file.follow() and self._file.settings != self._settings:
            self.close()
            self._settings = self._file.settings

    def _note(self, found: dict[str, str]) -> None:
        """Log the troubles that are new or over. The dictionary is replaced, since another thread reads it."""
        earlier = self._troubles or {}
        for name in found.keys() - earlier.keys():
            log.warning("%s", found[name])
        for name in earlier.keys() - found.keys():
            log.info("%s", recovery_from(name))
        has_news = self._troubles is None or found.keys() != earlier.keys()
        began = {name: since for name, (_, since) in earlier.items()}
        self._troubles = {name: (detail, began.get(name, time.monotonic())) for name, detail in found.items()}
        if has_news:
            self._has_news.set()

    def _note_failure(self, error: Exception) -> None:
        """Note that a whole reading failed. That says nothing of the origins, so their troubles stay."""
        found = {name: detail for name, (detail, _) in (self._troubles or {}).items()}
        if FAILING not in found:
            erased = erased_users(self._settings)
            found[FAILING] = f"Today's events cannot be read. {redacted_message(describe_failure(error), erased)}"
        self._note(found)

    def _remark_on(self, reading: Reading) -> None:
        """Log why nothing can be read whenever that changes, and each piece of advice once."""
        if reading.note and reading.note != self._note_of_reading:
            log.info("%s", reading.note)
        self._note_of_reading = reading.note
        for advice in advice_of(reading):
            gist = re.sub(r"[\d,]+", "", advice)
            if gist not in self._advised:
                self._advised.add(gist)
                log.warning("%s", advice)

    def read(self) -> None:
        """Read once. No error ends the following."""
        try:
            self._reader = self._reader or Reader(self._settings)
            reading = self._reader.read(thorough=False)
        except Exception as error:
            if not isinstance(error, EaseError):
                self.close()  # Nobody knows what state it is in.
                self._rest = min(2 * self._rest or LOOK_SECONDS, LONGEST_REST_SECONDS)
            self._note_failure(error)
            return
        self._rest = 0.0
        self._remark_on(reading)
        self._note(troubles_of(reading))

    def _record(self, lasting: dict[str, str], met: set[str]) -> None:
        troubles = Troubles(self._settings)
        passed = troubles.after_reading(lasting, doubtful=troubles.standing() if FAILING in met else met)
        if BEHIND in passed:
            log.info("%s", recovery_from(BEHIND))
        if passed or lasting.keys() != self._announced or time.monotonic() > self._send_again_at:
            troubles.announce()
            self._announced = set(lasting)
            self._send_again_at = time.monotonic() + SEND_AGAIN_SECONDS

    def tell(self) -> None:
        """Record the troubles that have lasted, and tell the webhook. It is told directly if Postgres is away."""
        met = self._troubles
        if met is None:
            return
        now = time.monotonic()
        lasting = {name: detail for name, (detail, since) in met.items() if now - since >= self._patience}
        if self._has_sent_outage and FAILING in met:
            return
        if self._has_sent_outage:
            self._has_sent_outage = False
            send_alert(COMMAND, "recovered", None, recovery_from(FAILING))
        try:
            self._record(lasting, set(met))
        except EaseError:
            if FAILING in lasting and FAILING not in self._announced and now > self._send_outage_at:
                self._has_sent_outage = send_alert(COMMAND, "warned", None, lasting[FAILING])
                self._send_outage_at = 0.0 if self._has_sent_outage else now + SEND_AGAIN_SECONDS

    def _keep_telling(self) -> NoReturn:
        while True:
            self._has_news.wait(TELL_SECONDS)
            self._has_news.clear()
            with suppress(Exception):  # The next turn may do better.
                self.tell()

    def follow(self) -> NoReturn:
        # A webhook may be slow, and must hold up no reading.
        threading.Thread(target=self._keep_telling, daemon=True).start()
        last = -float("inf")
        while True:
            self.follow_file()
            every = self._settings.schedule.events_every
            if every == "off":
                self._troubles = None
                time.sleep(LOOK_SECONDS)
                continue
            wait = last + parse_duration(every) + self._rest - time.monotonic()
            if wait > 0:
                time.sleep(min(wait, LOOK_SECONDS))
            else:
                last = time.monotonic()
                self.read()
