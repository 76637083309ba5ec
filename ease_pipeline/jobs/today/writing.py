"""This module commits what a reading has found: the rows, the cursors, and everybody's terms."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from ease_pipeline.data.today.comparing import Change
from ease_pipeline.jobs.today.basis import Basis
from ease_pipeline.jobs.today.cursors import Cursor, read_cursors, write_cursors
from ease_pipeline.jobs.today.table import ROWS_AT_ONCE, EventsTable, in_pieces
from ease_pipeline.postgres.database import Database, Transaction
from ease_pipeline.publishing.today_terms import TermsWriter

# Each write leaves dead rows in these small tables, so they are vacuumed after so many.
SMALL_TABLES = ("today_pairs", "today_trend", "today_cursors", "today_state")
WRITES_BETWEEN_VACUUMS = 10
# today_events is vacuumed once this share of its rows, and so many more, have come or gone.
SHARE_BETWEEN_VACUUMS = 0.25
ROWS_BETWEEN_VACUUMS = 1000


class Overtaken(Exception):
    """Somebody else has changed the day's tables since the reader looked, so it must begin anew."""


def _bases(cursors: dict[str, Cursor]) -> set[str]:
    return {cursor.basis for cursor in cursors.values()}


class Writer:
    """A writer serves one basis. Drop it after any error, since its memory may then be ahead of the tables.

    Args:
        transaction: What is stored is read in it.
        database: The way to our schema.
        basis: What the reader goes by.

    Attributes:
        state: The row of today_state, as this writer has left it.
        cursors: The stored ones.
        table: The stored rows.
    """

    def __init__(self, transaction: Transaction, database: Database, basis: Basis) -> None:
        self._database = database
        self._basis = basis
        self.state = basis.state
        self.cursors = read_cursors(transaction)
        self.table = EventsTable(transaction, basis)
        self._terms = self._terms_writer()
        # Whoever began a generation may have deleted rows.
        self._to_vacuum = set() if self.state.is_settled else {"today_events", *SMALL_TABLES}

    def _terms_writer(self) -> TermsWriter | None:
        basis = self._basis
        values = basis.today_values
        if values is None:
            return None
        return TermsWriter(
            values=values,
            night_clock=basis.night_clock,
            min_shared_users=basis.settings.publish.min_shared_users,
            comparison=basis.comparisons.item,
        )

    @contextmanager
    def _writing(self, *, churn: int, is_last: bool) -> Iterator[Transaction]:
        """Open a transaction that holds the row of today_state, and leaves that count in its column `churn`."""
        state = self.state
        with self._database.transaction() as transaction:
            expected = {"generation": state.generation, "writes": state.writes}
            if not transaction.rows("begin_readers_write", is_last=is_last, churn=churn, **expected):
                raise Overtaken
            yield transaction
        settled = state.generation if is_last else None
        self.state = replace(state, writes=state.writes + 1, settled_generation=settled, churn=churn)
        if self.state.writes % WRITES_BETWEEN_VACUUMS == 0:
            self._to_vacuum.update(SMALL_TABLES)

    def write(self, changes: list[Change], cursors: dict[str, Cursor], *, clock: float, row_count: int) -> int:
        """Make some changes, and return how many rows were added. If all is as it should be, nothing is written.

        Args:
            changes: What today_events lacks, or has too much.
            cursors: How far each origin has then been read.
            clock: The newest trusted time.
            row_count: About how many rows today_events then has.
        """
        # A variant's night begins no generation, but it may change the version whose values count.
        has_new_basis = bool(_bases(cursors) - _bases(self.cursors))
        needs_terms = bool(changes) or has_new_basis or not self.state.is_settled
        if not needs_terms and cursors == self.cursors:
            return 0
        churn = self.state.churn + sum(map(len, changes))
        if churn > ROWS_BETWEEN_VACUUMS + SHARE_BETWEEN_VACUUMS * row_count:
            self._to_vacuum.add("today_events")
            churn = 0
        pieces = list(in_pieces(changes))
        added = 0
        if sum(map(len, pieces)) > ROWS_AT_ONCE:
            for piece in pieces:
                with self._writing(churn=churn, is_last=False) as transaction:
                    added += self.table.write(transaction, piece)
            self.table.catch_up()
            pieces = []
        with self._writing(churn=churn, is_last=True) as transaction:
            for piece in pieces:
                added += self.table.write(transaction, piece)
            self.table.catch_up()
            write_cursors(transaction, cursors, self.cursors)
            is_done = True
            if needs_terms and self._terms:
                is_done = self._terms.write(transaction, self.table.activity(clock))
            if not is_done:
                transaction.run("unsettle_terms")
        self.cursors = cursors
        if not is_done:
            self.state = replace(self.state, settled_generation=None)
        return added

    def vacuum(self) -> None:
        """Vacuum the tables that are due, so that they stay level however slow autovacuum is."""
        if self._to_vacuum:
            self._database.vacuum(*sorted(self._to_vacuum))
            self._to_vacuum.clear()
