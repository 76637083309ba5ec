"""A lookout asks one origin what has changed. It works in a thread, and changes nothing but itself."""

import math
import time
from dataclasses import dataclass

from ease_pipeline.core.checksums import digest
from ease_pipeline.core.errors import EaseError
from ease_pipeline.data.source.schema import Category, SourceSchema
from ease_pipeline.data.streams.troubles import cause_of
from ease_pipeline.data.today.advice import index_advice, zone_advice
from ease_pipeline.data.today.comparing import Difference, compare
from ease_pipeline.data.today.marks import Marks, clock_of, start_of_news
from ease_pipeline.data.today.origins import Origin
from ease_pipeline.data.today.rows import OriginRows
from ease_pipeline.data.today.schedule import Schedule
from ease_pipeline.data.today.sessions import Sessions
from ease_pipeline.jobs.today.basis import Basis
from ease_pipeline.jobs.today.cursors import Cursor
from ease_pipeline.jobs.today.reading import OriginState
from ease_pipeline.postgres.queries import query

CLOCKS_DIFFER = 5.0  # A row may lie so many seconds ahead of its database's clock, and still be read.
DESCRIBE_SECONDS = 60.0  # So often, an origin's columns and indexes are looked at again.
SLOW = (
    "Finding the new rows of [{section}] is slow, so it is read less often. Make it faster, as by an index on its time."
)


@dataclass(frozen=True, eq=False)
class Finding:
    """This is the outcome of a look that has succeeded.

    Attributes:
        basis: A digest of all that decides which rows the origin has.
        oldest: The rows after this time have now been compared on that basis.
        vagueness: How many seconds after its time a row may have happened.
        difference: What differs, if anything does.
    """

    basis: str
    oldest: float
    vagueness: float
    difference: Difference | None


class Lookout:
    """A lookout makes one look at a time. A look that fails gives None, and leaves its cause in `state`."""

    def __init__(self, origin: Origin, basis: Basis, sessions: Sessions) -> None:
        self._origin = origin
        self._basis = basis
        self._sessions = sessions
        self._schedule = Schedule(basis.interval)
        self._rows: OriginRows | None = None
        self._digest = ""
        self._described_at = -math.inf
        self._trouble = ""
        self._index_advice = ""
        self._zone_advice = ""

    @property
    def state(self) -> OriginState:
        interval = self._schedule.interval
        is_slow = interval > self._schedule.usual_interval and not self._trouble
        speed_advice = self._index_advice or (SLOW.format(section=self._origin.section) if is_slow else "")
        advice = f"{self._zone_advice} {speed_advice}".strip()
        return OriginState(trouble=self._trouble, advice=advice, interval=interval)

    @property
    def wants_look(self) -> bool:
        """Say whether a look is due. An origin that lacks an index is always asked whether it has one by now."""
        return self._schedule.is_due(time.monotonic()) or bool(self._index_advice and self._rows)

    def _fail(self, error: EaseError, began: float) -> None:
        self._trouble = cause_of(error, self._basis.registry.erased)
        self._rows = None
        self._schedule.note_fault(time.monotonic(), cost=time.monotonic() - began, is_scan=bool(self._index_advice))

    def _describe(self, schema: SourceSchema, now: float) -> OriginRows:
        """Describe the origin anew, since its columns, its size or its indexes may have changed."""
        rows = self._basis.rows_of(self._origin, schema)
        state = self._basis.state
        self._digest = digest(
            state.generation, state.live_number, state.terms_number, rows.select(0, 0), rows.vagueness
        )
        self._index_advice = index_advice(schema, rows, self._origin.section, now)
        self._zone_advice = zone_advice(schema, rows, self._origin.section, now)
        self._described_at = time.monotonic()
        self._rows = rows
        return rows

    def _due_rows(self, schema: SourceSchema, now: float, *, has_rows: bool, thorough: bool) -> OriginRows | None:
        """Give the origin's rows if they are to be read now, and bring the advice up to date."""
        rows = self._rows
        moment = time.monotonic()
        if rows and self._index_advice:
            self._index_advice = index_advice(schema, rows, self._origin.section, now)
            if self._index_advice and not thorough and not self._schedule.is_due(moment):
                return None
        if rows is None or moment >= self._described_at + DESCRIBE_SECONDS:
            return self._describe(schema, now)
        # The unit of a number is guessed from its values, so an origin without rows may have been misjudged.
        if thorough and not has_rows and rows.time.column.category == Category.NUMBER:
            return self._describe(schema, now)
        if thorough and not self._index_advice:
            self._zone_advice = zone_advice(schema, rows, self._origin.section, now)
        return rows

    def look_at_latest(self, marks: Marks, cursor: Cursor | None, *, room: int, thorough: bool) -> Finding | None:
        """Compare the rows that the night may lack, as far back as is due. The result is also None if nothing is.

        Args:
            marks: Those that the reader has of this origin.
            cursor: How far it has been read, if it ever was.
            room: How many rows can be kept.
            thorough: Compare them all, whether that is due or not.
        """
        night_clock = self._basis.night_clock
        began = time.monotonic()
        try:
            with self._sessions.schema(self._origin) as schema:
                [(now, transactions)] = schema.run(query("open_transactions"))
                rows = self._due_rows(schema, now, has_rows=len(marks) > 0, thorough=thorough)
                if rows is None:
                    return None
                is_new = cursor is None or cursor.basis != self._digest
                unread_until = self._basis.unread_until(self._origin, rows.vagueness)
                own_since = max(self._basis.own_since(self._origin, rows.vagueness), unread_until)
                earliest = max(min(own_since, self._basis.late_since), unread_until)
                oldest = own_since if cursor is None or is_new else cursor.oldest
                newest = clock_of([marks], night_clock)
                plan = self._schedule.plan(
                    began, cursor=newest, now=now, transactions=transactions, thorough=thorough or is_new
                )
                start = max(start_of_news(plan.start, rows.vagueness), oldest, earliest)
                stop = now + CLOCKS_DIFFER
                difference = compare(schema, rows, marks, start=start, stop=stop, room=room) if start < stop else None
        except EaseError as error:
            self._fail(error, began)
            return None
        self._trouble = ""
        new_rows = difference.growth if difference else 0
        ended = time.monotonic()
        self._schedule.note_reading(
            ended, plan, cost=ended - began, new_rows=new_rows, is_scan=bool(self._index_advice)
        )
        return Finding(basis=self._digest, oldest=oldest, vagueness=rows.vagueness, difference=difference)

    def look_back(self, marks: Marks, *, start: float, stop: float, room: int) -> Finding | None:
        """Compare a stretch of older rows. It may only follow a look that has succeeded."""
        assert self._rows is not None
        began = time.monotonic()
        try:
            with self._sessions.schema(self._origin) as schema:
                difference = compare(schema, self._rows, marks, start=start, stop=stop, room=room)
        except EaseError as error:
            self._fail(error, began)
            return None
        return Finding(basis=self._digest, oldest=start, vagueness=self._rows.vagueness, difference=difference)
