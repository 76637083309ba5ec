"""One read-only snapshot of the source database, read in bulk into Arrow."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import adbc_driver_manager
import pyarrow as pa
from adbc_driver_postgresql import dbapi

from ease_pipeline.postgres.address import Address
from ease_pipeline.postgres.faults import database_errors
from ease_pipeline.postgres.queries import query

ROWS_AT_ONCE = 4_000_000


class Snapshot:
    def __init__(self, address: Address, cursor: Any) -> None:
        self._address, self._cursor = address, cursor

    def table(self, sql: str, setting: str = "[source]") -> pa.Table:
        with database_errors(self._address, setting):
            self._cursor.execute(sql)
            # The streaming reader would lose the SQLSTATE of an error that comes after the first rows.
            return self._cursor.fetch_arrow_table()

    def pieces(self, sql: str) -> Iterator[pa.Table]:
        """Each is freed when the caller is done with it."""
        batches = deque(self.table(sql).to_batches())
        while batches:
            piece, rows = [], 0
            while batches and rows < ROWS_AT_ONCE:
                piece.append(batches.popleft())
                rows += len(piece[-1])
            yield pa.Table.from_batches(piece)

    def values(self, sql: str) -> list[Any]:
        """The first column of a short result."""
        return list(self.table(sql)[0].to_pylist())


@contextmanager
def snapshot(address: Address) -> Iterator[Snapshot]:
    with database_errors(address):
        connection = dbapi.connect(address.conninfo, autocommit=True)
    try:
        cursor = connection.cursor()
        with database_errors(address):
            for statement in ("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", query("pin_settings")):
                cursor.adbc_statement.set_sql_query(statement)
                cursor.adbc_statement.execute_update()
        yield Snapshot(address, cursor)
    finally:
        with suppress(adbc_driver_manager.Error):  # the connection may be gone already
            cursor.close()
        connection.close()
