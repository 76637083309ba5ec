"""The reader keeps today_events in step with the user's tables, and has everybody's terms written from it."""

import math
import time
from dataclasses import dataclass
from typing import Self

from ease_pipeline.core.errors import TransientError
from ease_pipeline.core.settings import Settings
from ease_pipeline.data.activity import Activity
from ease_pipeline.data.today.origins import SOURCE
from ease_pipeline.data.today.schedule import SHARE
from ease_pipeline.jobs.today.basis import NO_TIMES, Basis, NothingToRead, State
from ease_pipeline.jobs.today.mirror import Limits, Mirror
from ease_pipeline.jobs.today.reading import OriginState, Reading
from ease_pipeline.jobs.today.table import read_marks
from ease_pipeline.jobs.today.writing import Overtaken, Writer
from ease_pipeline.postgres.address import Addresses
from ease_pipeline.postgres.database import Database, Transaction
from ease_pipeline.postgres.lock import MIGRATING, RUNNING, lock_key

READING = RUNNING + 6  # Readers take turns under this class of advisory lock. Nothing else takes it.
PATIENCE = 2.0  # A reading waits so many seconds for an origin, and then writes what the others have.
MOST_TRIES = 5


@dataclass(frozen=True, eq=False)
class _Memory:
    """This is what a reader keeps between readings.

    Attributes:
        reloadable_at: By this moment of the monotonic clock, loading it has taken no more than its share of the time.
    """

    basis: Basis
    mirror: Mirror
    writer: Writer
    reloadable_at: float


class Reader:
    """A reader keeps its connections and the latest events between readings. It needs no run lock.

    Args:
        settings: The settings as they stand in the file. Under a hold, it goes by the held version's.
        limits: How many rows today_events may hold.
    """

    def __init__(self, settings: Settings, *, limits: Limits | None = None) -> None:
        self._settings = settings
        self._limits = limits or Limits()
        self._addresses = Addresses.from_environment(settings.home)
        # One connection holds the turn while the other writes.
        self._database = Database(self._addresses.ours, settings.publish.schema_name, lasting_connections=2)
        self._memory: _Memory | None = None
        self._new_rows = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End the queries that are still running, and close the connections."""
        self._forget()
        self._database.close()

    @property
    def activity(self) -> Activity | None:
        """Give everybody's latest events as the last reading left them, or None if it could read nothing."""
        memory = self._memory
        return memory.writer.table.activity(memory.mirror.clock) if memory else None

    def _forget(self) -> None:
        if memory := self._memory:
            self._memory = None
            memory.mirror.close()

    def _load(self, turn: Transaction) -> _Memory:
        self._forget()
        began = time.monotonic()
        basis = Basis.read(turn, self._database, self._settings, self._addresses)
        writer = Writer(turn, self._database, basis)
        mirror = Mirror(basis, self._limits, read_marks(turn), writer.cursors)
        pause = (time.monotonic() - began) / SHARE
        reloadable_at = began + pause if pause > basis.interval else -math.inf
        self._memory = _Memory(basis=basis, mirror=mirror, writer=writer, reloadable_at=reloadable_at)
        return self._memory

    def _write(self, memory: _Memory) -> None:
        mirror = memory.mirror
        changes = mirror.changes(PATIENCE)
        writer = memory.writer
        self._new_rows += writer.write(changes, mirror.cursors, clock=mirror.clock, row_count=mirror.row_count)

    def _write_all_looks(self, memory: _Memory) -> None:
        while memory.mirror.is_looking:
            memory.mirror.wait_for_looks(PATIENCE)
            self._write(memory)

    def _read_in_turn(self, turn: Transaction, *, thorough: bool) -> _Memory:
        memory = self._memory
        state = State.read(turn) if memory else None
        if memory is None or state is None or state.key != memory.basis.state.key:
            memory = self._load(turn)
        elif state.writes != memory.writer.state.writes:
            # Two readers that took turns all day would do little but load what the other has written.
            if not thorough and time.monotonic() < memory.reloadable_at:
                return memory
            memory = self._load(turn)
        if thorough:
            self._write_all_looks(memory)
        memory.mirror.begin_looks(thorough=thorough, patience=PATIENCE)
        self._write(memory)
        if thorough:
            self._write_all_looks(memory)
        return memory

    def _read_once(self, *, thorough: bool) -> _Memory:
        try:
            with self._database.transaction() as turn:
                turn.run("take_readers_turn", migrating=MIGRATING, reading=READING, key=lock_key(turn.schema))
                return self._read_in_turn(turn, thorough=thorough)
        except BaseException:
            self._forget()
            raise

    def read(self, *, thorough: bool) -> Reading:
        """Read what is new. A fault of an origin is reported in the result, and one of our own database is raised.

        Args:
            thorough: Compare every row that the live version may lack, and wait for every origin however slow it is.
        """
        self._new_rows = 0
        for _ in range(MOST_TRIES):
            try:
                memory = self._read_once(thorough=thorough)
            except NothingToRead as reason:
                return Reading(note=str(reason))
            except Overtaken:
                continue
            memory.writer.vacuum()
            origins = memory.mirror.states
            if SOURCE not in origins:
                origins[SOURCE] = OriginState(trouble="", advice=NO_TIMES, interval=memory.basis.interval)
            return Reading(new_rows=self._new_rows, newest=memory.mirror.clock, origins=origins)
        raise TransientError(
            f"The day's tables were reset {MOST_TRIES} times while new events were being read.\nTry again."
        )
