"""The mirror knows what today_events should hold. It sends the lookouts out, and turns their findings into changes."""

import math
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from functools import partial

from ease_pipeline.data.activity import MOST_EVENTS, REACH
from ease_pipeline.data.today.comparing import Change
from ease_pipeline.data.today.marks import Marks, clock_of, just_before, newest_left_out, start_of_news
from ease_pipeline.data.today.origins import Origin
from ease_pipeline.data.today.sessions import AT_ONCE, Sessions
from ease_pipeline.jobs.today.basis import Basis
from ease_pipeline.jobs.today.cursors import Cursor
from ease_pipeline.jobs.today.lookout import Finding, Lookout
from ease_pipeline.jobs.today.reading import OriginState
from ease_pipeline.postgres.database import CANCEL_AGAIN_SECONDS

MOST_CANCELS = 10


@dataclass(frozen=True)
class Limits:
    """These bound today_events, and so any reading. The oldest rows go first, and rows of one time go together.

    Attributes:
        own_rows: It holds so many of the goal's rows that the night may lack, and as many of all other kinds together.
        all_rows: Older rows fill it up to so many.
    """

    own_rows: int = 2_000_000
    all_rows: int = MOST_EVENTS


@dataclass
class _Followed:
    """This is one origin as the reader has it.

    Attributes:
        is_gated: Whether the live version has judged it. Otherwise its rows from before the night must not count.
        marks: Those of the rows that were read. They include the rows that were left out, such as an erased user's.
        cursor: How far it has been read, if it ever was.
        look: The look that is under way, if there is one.
        is_current: Whether its latest look has succeeded.
    """

    origin: Origin
    lookout: Lookout
    is_gated: bool
    marks: Marks
    cursor: Cursor | None
    look: Future[Finding | None] | None = None
    is_current: bool = False

    @property
    def vagueness(self) -> float:
        return self.cursor.vagueness if self.cursor else 0.0


class Mirror:
    """A mirror runs ahead of the table, so it must be dropped if the changes that it gave are not committed.

    Args:
        basis: What the reader goes by.
        limits: How many rows are kept.
        marks: Those of the stored rows, by their origins.
        cursors: The stored ones.
    """

    def __init__(self, basis: Basis, limits: Limits, marks: dict[str, Marks], cursors: dict[str, Cursor]) -> None:
        self._basis = basis
        self._limits = limits
        self._sessions = Sessions(basis.origins, allow_row_security=basis.settings.source.allow_row_security)
        self._threads = ThreadPoolExecutor(AT_ONCE, thread_name_prefix="lookout")
        self._followed = [
            _Followed(
                origin=origin,
                lookout=Lookout(origin, basis, self._sessions),
                is_gated=basis.has_judged(origin),
                marks=marks.get(origin.name, Marks()),
                cursor=cursors.get(origin.name),
            )
            for origin in basis.origins
        ]
        retired = marks.keys() - {origin.name for origin in basis.origins}
        self._changes = [Change(origin=name, lost=marks[name]) for name in retired]

    @property
    def clock(self) -> float:
        return clock_of([followed.marks for followed in self._followed], self._basis.night_clock)

    @property
    def row_count(self) -> int:
        return sum(len(followed.marks) for followed in self._followed)

    @property
    def cursors(self) -> dict[str, Cursor]:
        return {followed.origin.name: followed.cursor for followed in self._followed if followed.cursor}

    @property
    def states(self) -> dict[str, OriginState]:
        return {followed.origin.name: followed.lookout.state for followed in self._followed}

    @property
    def _looks(self) -> list[Future[Finding | None]]:
        return [followed.look for followed in self._followed if followed.look]

    @property
    def is_looking(self) -> bool:
        return bool(self._looks)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        # A connection whose server has vanished takes no cancel, so it is left to time out.
        for _ in range(MOST_CANCELS):
            if running := [look for look in self._looks if not look.done()]:
                self._sessions.cancel()
                wait(running, CANCEL_AGAIN_SECONDS)
        self._sessions.close()

    def _run(self, looks: list[tuple[_Followed, Callable[[], Finding | None]]], patience: float) -> None:
        """Start some looks, and wait for them for so many seconds. Then take in all that have ended."""
        for followed, look in looks:
            followed.look = self._threads.submit(look)
        wait([followed.look for followed, _ in looks if followed.look], patience)
        for followed in self._followed:
            if followed.look and followed.look.done():
                finding = followed.look.result()
                followed.look = None
                followed.is_current = not followed.lookout.state.trouble
                if finding:
                    self._take_in(followed, finding)

    def _take_in(self, followed: _Followed, finding: Finding) -> None:
        name = followed.origin.name
        if finding.difference:
            followed.marks, change = finding.difference.applied_to(followed.marks, name)
            self._changes.append(replace(change, vagueness=finding.vagueness))
        earlier = followed.cursor
        newest = clock_of([followed.marks], self._basis.night_clock)
        followed.cursor = Cursor(
            origin=name,
            basis=finding.basis,
            oldest=finding.oldest,
            crowded_until=earlier.crowded_until if earlier and earlier.basis == finding.basis else -math.inf,
            newest=newest,
            newest_rows=len(followed.marks.after(start_of_news(newest, finding.vagueness))),
            vagueness=finding.vagueness,
            pause=followed.lookout.state.interval,
        )

    def _own_since(self, followed: _Followed) -> float:
        return self._basis.own_since(followed.origin, followed.vagueness)

    def _own_marks(self, followed: _Followed) -> Marks:
        return followed.marks.after(self._own_since(followed))

    def _expired_until(self, followed: _Followed, clock: float) -> float:
        """Give the time up to which an origin's rows are too old or refused, or have made room for others."""
        needed_after = self._own_since(followed)
        if followed.is_gated:
            needed_after = min(needed_after, just_before(clock - REACH))
        crowded_until = followed.cursor.crowded_until if followed.cursor and followed.is_current else -math.inf
        unread_until = self._basis.unread_until(followed.origin, followed.vagueness)
        return max(needed_after, clock - followed.origin.keep, unread_until, crowded_until)

    @property
    def _room_for_older(self) -> int:
        own_rows = sum(len(self._own_marks(followed)) for followed in self._followed)
        return max(self._limits.all_rows - own_rows, 0)

    def _drop_up_to(self, followed: _Followed, floor: float) -> None:
        name = followed.origin.name
        lost = followed.marks.up_to(floor)
        if not len(lost):
            return
        followed.marks = followed.marks.after(floor)
        if followed.cursor and followed.cursor.oldest < floor:
            followed.cursor = replace(followed.cursor, oldest=floor)
        self._changes = [change.adding_after(floor) if change.origin == name else change for change in self._changes]
        self._changes.append(Change(origin=name, lost=lost))

    def _make_room(self, followed: _Followed, floor: float) -> None:
        if followed.cursor and followed.cursor.crowded_until < floor:
            followed.cursor = replace(followed.cursor, crowded_until=floor)
        self._drop_up_to(followed, floor)

    def _trim(self) -> None:
        """Drop the rows that are too old, and then the oldest of those that are too many."""
        clock = self.clock
        for followed in self._followed:
            self._drop_up_to(followed, self._expired_until(followed, clock))
        for is_goal in (True, False):
            alike = [followed for followed in self._followed if followed.origin.is_goal == is_goal]
            floor = newest_left_out(list(map(self._own_marks, alike)), self._limits.own_rows)
            for followed in alike:
                self._make_room(followed, floor)
        older = [followed.marks.up_to(self._own_since(followed)) for followed in self._followed]
        floor = newest_left_out(older, self._room_for_older)
        for followed in self._followed:
            self._make_room(followed, min(floor, self._own_since(followed)))

    def _looks_back(self) -> list[tuple[_Followed, Callable[[], Finding | None]]]:
        """List a look for each origin that needs older rows than have been compared."""
        clock = self.clock
        looks: list[tuple[_Followed, Callable[[], Finding | None]]] = []
        for followed in self._followed:
            if followed.look or not followed.is_current or not followed.cursor:
                continue
            start = self._expired_until(followed, clock)
            stop = followed.cursor.oldest
            room = self._limits.own_rows if stop > self._own_since(followed) else self._room_for_older
            if start < stop:
                look = partial(followed.lookout.look_back, followed.marks, start=start, stop=stop, room=room)
                looks.append((followed, look))
        return looks

    def begin_looks(self, *, thorough: bool, patience: float) -> None:
        """Look at the latest rows of each origin that is due, and wait for at most `patience` seconds."""
        looks: list[tuple[_Followed, Callable[[], Finding | None]]] = []
        for followed in self._followed:
            if not followed.look and (thorough or followed.lookout.wants_look):
                look = partial(followed.lookout.look_at_latest, room=self._limits.own_rows, thorough=thorough)
                looks.append((followed, partial(look, followed.marks, followed.cursor)))
        self._run(looks, patience)

    def wait_for_looks(self, patience: float) -> None:
        wait(self._looks, patience)
        self._run([], 0)

    def changes(self, patience: float) -> list[Change]:
        """Look at older rows where that is needed, for at most `patience` seconds. Give all that has changed since."""
        self._run(self._looks_back(), patience)
        self._trim()
        changes = [change for change in self._changes if len(change)]
        self._changes = []
        return changes
