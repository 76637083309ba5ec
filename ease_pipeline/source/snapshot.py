"""One read-only snapshot of the source database, read in bulk into Arrow."""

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

    def pieces(self, sql: str, setting: str = "[source]") -> Iterator[pa.Table]:
        """At least one, even if there are no rows."""
        with database_errors(self._address, setting):
            self._cursor.execute(sql)
            reader = self._cursor.fetch_record_batch()
            batches, rows = [], 0
            for batch in reader:
                batches.append(batch)
                rows += len(batch)
                if rows >= ROWS_AT_ONCE:
                    yield pa.Table.from_batches(batches)
                    batches, rows = [], 0
            yield pa.Table.from_batches(batches, reader.schema)

    def table(self, sql: str, setting: str = "[source]") -> pa.Table:
        return pa.concat_tables(self.pieces(sql, setting))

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
