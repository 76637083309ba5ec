"""These connections answer a query with an Arrow table."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Any, Protocol

import adbc_driver_manager
import psycopg
import pyarrow as pa
from adbc_driver_postgresql import dbapi
from psycopg.conninfo import make_conninfo

from ease_pipeline.postgres.address import Address
from ease_pipeline.postgres.connections import connect
from ease_pipeline.postgres.database import in_background

log = logging.getLogger(__name__)

ARROW_TYPES = {"int4": pa.int32(), "int8": pa.int64(), "float8": pa.float64(), "text": pa.string()}
ROWS_IN_FETCH = 100_000


class Reader(Protocol):
    def execute(self, sql: str) -> None: ...

    def table(self, sql: str) -> pa.Table: ...


class _AdbcReader:
    def __init__(self, conninfo: str) -> None:
        self._connection: Any = dbapi.connect(conninfo, autocommit=True)
        self._cursor = self._connection.cursor()

    def execute(self, sql: str) -> None:
        self._cursor.adbc_statement.set_sql_query(sql)
        self._cursor.adbc_statement.execute_update()

    def _read(self, sql: str) -> pa.Table:
        self._cursor.execute(sql)
        # The streaming reader would lose the SQLSTATE of an error that comes after the first rows.
        return self._cursor.fetch_arrow_table()

    def table(self, sql: str) -> pa.Table:
        """Run the query in another thread, since a signal's handler cannot run while this one is inside the driver."""
        with in_background(lambda: self._read(sql), self._cancel) as reading:
            return reading.result()

    def _cancel(self) -> None:
        with suppress(adbc_driver_manager.Error):
            self._connection.adbc_cancel()

    def close(self) -> None:
        with suppress(adbc_driver_manager.Error):  # The connection may be gone already.
            self._cursor.close()
        self._connection.close()


class _PsycopgReader:
    """This reader is several times slower for many rows. It also serves logins that ADBC lacks, such as Kerberos."""

    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self._connection = connection

    def execute(self, sql: str) -> None:
        self._connection.execute(sql)

    def table(self, sql: str) -> pa.Table:
        cursor = self._connection.execute(sql, binary=True)
        schema = pa.schema([(column.name, ARROW_TYPES[column.type_display]) for column in cursor.description or []])
        batches = []
        while rows := cursor.fetchmany(ROWS_IN_FETCH):
            batches.append(pa.record_batch(list(zip(*rows, strict=True)), schema=schema))
        return pa.Table.from_batches(batches, schema)


def _as_reached(address: Address, reached: psycopg.ConnectionInfo) -> str:
    """Name the very host that psycopg reached.

    The two libpqs differ in their default socket, and could choose differently among several hosts.
    """
    found = {
        "host": reached.host,
        "hostaddr": reached.hostaddr,
        "port": str(reached.port),
        "password": reached.password,
    }
    return make_conninfo(address.conninfo, **found)


@contextmanager
def bulk_reader(address: Address, *, has_few_rows: bool) -> Iterator[Reader]:
    """Connect with ADBC if that works, and else with psycopg. The reader opens no transaction by itself.

    Args:
        has_few_rows: The answers are short. Psycopg is then quicker, since ADBC first reads all types and columns.
    """
    with ExitStack() as stack:
        connection = stack.enter_context(closing(connect(address, autocommit=True)))
        reader: Reader = _PsycopgReader(connection)
        if not has_few_rows:
            try:
                reader = stack.enter_context(closing(_AdbcReader(_as_reached(address, connection.info))))
                connection.close()
            except adbc_driver_manager.Error:
                log.warning("The fast driver could not connect to %s, so rows are read more slowly.", address)
        yield reader
