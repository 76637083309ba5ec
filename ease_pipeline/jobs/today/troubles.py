"""This module records what is wrong with the reading of today's events, and tells the webhook of it once.

A reader records what it meets itself. One that is dead or hangs says nothing, and an idle one writes nothing, so others
go by the rows that wait unread. The record is in Postgres, so that all of them together tell of a trouble once.
"""

import math
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from ease_pipeline.core.durations import format_duration, format_moment
from ease_pipeline.core.errors import EaseError
from ease_pipeline.core.redaction import redacted_message
from ease_pipeline.core.settings import Settings
from ease_pipeline.jobs.session.alerts import has_webhook, send_alert
from ease_pipeline.jobs.session.our_schema import our_database
from ease_pipeline.jobs.today.cursors import Cursor, read_cursors
from ease_pipeline.jobs.today.lag import Lag, reading_lags
from ease_pipeline.jobs.today.reading import Reading
from ease_pipeline.postgres.revisions import is_installed

COMMAND = "events"  # The webhook gets this name, whichever command has found the trouble.
NEEDED_SETTINGS = ("source", "events")  # No reading can do without these sections.
# These are the troubles' names. That of an origin which cannot be read is the prefix and its own name.
PREFIX = "today."
BEHIND = f"{PREFIX}behind"
FAILING = f"{PREFIX}failing"

# A row is overdue once it has waited for this many seconds, and for this many of its origin's intervals.
SHORTEST_LAG = 60
MISSED_READINGS = 3
# A row may be old when it is inserted. So a reader gets this many more seconds before it is said to be behind.
LAST_CHANCE_SECONDS = 5
LOOK_AGAIN_SECONDS = 1

WAY_OUT = (
    "See that `ease serve` is running, or whatever else calls `ease events`, and look at its log. "
    'If nothing is meant to read them, set schedule.events_every = "off".'
)


@dataclass(frozen=True)
class Look:
    """This is what a look at the unread rows has found.

    Attributes:
        lags: Each origin's lag, under its name. It is empty if no reader is wanted, or if nothing could be found out.
        trouble: How far behind the reading is, in words. It is blank unless that needs a person.
        is_new: Whether that trouble had not been recorded.
    """

    lags: Mapping[str, Lag] = field(default_factory=dict)
    trouble: str = ""
    is_new: bool = False


def is_reader_wanted(settings: Settings) -> bool:
    """Say whether the settings ask for readings all day, and name any rows that have times."""
    return settings.schedule.events_every != "off" and bool(settings.source.time or settings.events)


def troubles_of(reading: Reading) -> dict[str, str]:
    """Word the trouble of each origin that a reading could not read, under the trouble's name."""
    return {
        PREFIX + name: f"Today's rows of [{name}] cannot be read. {origin.trouble}"
        for name, origin in reading.origins.items()
        if origin.trouble
    }


def advice_of(reading: Reading) -> list[str]:
    """Say for each origin what would make its rows count sooner, if anything would."""
    return [f"{name}: {origin.advice}" for name, origin in reading.origins.items() if origin.advice]


def recovery_from(name: str) -> str:
    """Word the end of the trouble of that name."""
    if name == BEHIND:
        return "The reading of today's events has caught up."
    if name == FAILING:
        return "The reading of today's events no longer fails."
    return f"The trouble with today's rows of [{name.removeprefix(PREFIX)}] is over."


def _overdue(lags: Mapping[str, Lag], excused: Collection[str]) -> dict[str, Lag]:
    """Keep the origins whose rows have waited too long. One that has a trouble of its own needs no second."""
    return {
        name: lag
        for name, lag in lags.items()
        if lag.was_read
        and lag.waited > max(SHORTEST_LAG, MISSED_READINGS * lag.interval)
        and PREFIX + name not in excused
    }


def _how_far_behind(overdue: Mapping[str, Lag]) -> str:
    """Word a lag so that it stays true, since it is shown until somebody looks again."""
    worst = max(overdue, key=lambda name: overdue[name].waited)
    now = format_moment(time.time())
    return (
        f"The reading of today's events was {format_duration(overdue[worst].waited)} behind at {now}: "
        f"a row of [{worst}] had waited that long. {WAY_OUT}"
    )


def _how_far_read(cursor: Cursor | None) -> str:
    """Give the sentence that follows the trouble of an origin, whose unread rows nobody can see."""
    if cursor is None or not math.isfinite(cursor.newest):
        return ""
    return f" It has been read up to {format_moment(cursor.newest)}."


class Troubles:
    """This is the record of one schema's troubles. It writes only when they have changed.

    Args:
        settings: The settings as they stand in the file.
    """

    def __init__(self, settings: Settings) -> None:
        self._database = our_database(settings)
        self._settings = settings

    def standing(self) -> dict[str, str]:
        """Give each recorded trouble's words, under its name."""
        with self._database.transaction() as transaction:
            if not is_installed(transaction, self._database.schema):
                return {}
            return {row["name"]: row["detail"] for row in transaction.rows("today_troubles") if not row["has_passed"]}

    def record(self, found: Mapping[str, str], passed: Collection[str] = ()) -> None:
        """Record some troubles' words under their names, and that those of some other names are over."""
        if not found and not passed:
            return
        with self._database.transaction() as transaction:
            if not is_installed(transaction, self._database.schema):
                return
            erased = frozenset(transaction.run("erased_users").scalars())
            cursors = read_cursors(transaction)
            for name, detail in sorted(found.items()):
                words = redacted_message(detail, erased) + _how_far_read(cursors.get(name.removeprefix(PREFIX)))
                transaction.run("record_today_trouble", name=name, detail=words)
            if passed:
                transaction.run("end_today_troubles", names=list(passed))

    def announce(self) -> None:
        """Tell the webhook of each trouble that is new or over. What it does not take waits for the next call."""
        if not has_webhook():
            return
        with self._database.transaction() as transaction:
            if not is_installed(transaction, self._database.schema):
                return
            # The rows stay locked while they are sent, so that no other process sends them too.
            untold = transaction.rows("untold_today_troubles")
            new = {row["name"]: row["detail"] for row in untold if not row["has_passed"]}
            over = [row["name"] for row in untold if row["has_passed"]]
            if over and send_alert(COMMAND, "recovered", None, "\n".join(map(recovery_from, over))):
                transaction.run("delete_today_troubles", names=over)
            if new and send_alert(COMMAND, "warned", None, "\n".join(new.values())):
                transaction.run("mark_today_troubles_sent", names=list(new))

    def after_reading(self, found: Mapping[str, str], doubtful: Collection[str] = ()) -> set[str]:
        """Record what a reading has found, and that every other trouble is over. Return the names of those.

        Args:
            found: The words of each trouble that it has met, under the trouble's name.
            doubtful: The names of troubles that may stand or not, and so stay as they are recorded.
        """
        standing = self.standing()
        passed = standing.keys() - found.keys() - set(doubtful)
        has_doubts = bool(found or doubtful)  # The lag of an origin that cannot be read is not known.
        if BEHIND in passed and (has_doubts or _overdue(reading_lags(self._settings), excused=())):
            passed.remove(BEHIND)
        changed = {name: detail for name, detail in found.items() if not standing.get(name, "").startswith(detail)}
        self.record(changed, passed)
        return passed

    def _look(self) -> Look:
        standing = self.standing()
        deadline = time.monotonic() + LAST_CHANCE_SECONDS
        while True:
            lags = reading_lags(self._settings)
            overdue = _overdue(lags, excused=standing)
            if not overdue:
                return Look(lags)
            if BEHIND in standing or time.monotonic() > deadline:
                return Look(lags, trouble=_how_far_behind(overdue), is_new=BEHIND not in standing)
            time.sleep(LOOK_AGAIN_SECONDS)

    def _drop_all(self) -> None:
        if names := list(self.standing()):
            with self._database.transaction() as transaction:
                transaction.run("delete_today_troubles", names=names)

    def look_for_lag(self) -> Look:
        """Find out whether the reading is behind, record that, and tell the webhook. It raises no error of ours.

        Only a reader ends that trouble, since a night takes the unread rows too. If no reader is wanted, every trouble
        is dropped without a word.
        """
        look = Look()
        if not self._settings.are_sound(*NEEDED_SETTINGS):
            return look
        with suppress(EaseError):  # The source may be away, or the role may only read.
            if not is_reader_wanted(self._settings):
                self._drop_all()
                return look
            look = self._look()
            if look.trouble:
                self.record({BEHIND: look.trouble})
            self.announce()
        return look
