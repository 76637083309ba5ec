"""This module opens transactions on our own schema.

No state outlives one, so a pooler in transaction mode does no harm.
"""

import json
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import psycopg
import sqlalchemy

from ease_pipeline.postgres.address import Address
from ease_pipeline.postgres.connections import Connections, connect, driver_of
from ease_pipeline.postgres.encodings import storable
from ease_pipeline.postgres.faults import database_errors
from ease_pipeline.postgres.qualifying import SAFE_PATH, qualified, schema_name
from ease_pipeline.postgres.queries import identifier, query

Result = TypeVar("Result")

CANCEL_AGAIN_SECONDS = 0.2  # A request that arrives between two statements cancels neither.


@contextmanager
def in_background(work: Callable[[], Result], cancel: Callable[[], None]) -> Iterator[Future[Result]]:
    """Run `work` in a thread beside the block.

    Args:
        work: It runs statements on a connection of its own.
        cancel: It cancels that connection's statement. It is called if the block ends before the work does.
    """
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(work)
        try:
            yield running
        finally:
            while not running.done():
                cancel()
                wait([running], CANCEL_AGAIN_SECONDS)


class Transaction:
    """A transaction runs the named queries of sql/queries on one schema, whose name is `schema`."""

    def __init__(self, connection: sqlalchemy.Connection, schema: str) -> None:
        self.connection = connection
        self.schema = schema

    def query(self, name: str) -> str:
        """Give the query of that name in sql/queries, with our schema before our names."""
        return qualified(query(name), self.schema)

    def named(self, name: str) -> str:
        """Give the full name of one of our objects, for composed SQL."""
        return f"{schema_name(self.schema)}.{name}"

    @property
    def driver(self) -> psycopg.Connection[Any]:
        """Give psycopg's connection, for COPY and for composed SQL, where a colon is no placeholder."""
        return driver_of(self.connection)

    def _sendable(self, value: object) -> object:
        if isinstance(value, dict):
            value = json.dumps(value, ensure_ascii=False)
        if isinstance(value, str):
            return storable(value, self.driver.info.parameter_status("server_encoding") or "")
        return value

    def run(self, name: str, /, **parameters: object) -> sqlalchemy.CursorResult[Any]:
        """Run a query.

        Args:
            name: The query's name in sql/queries.
            parameters: The value of each `:placeholder`. A dict is sent as JSON, and a list as an array.
        """
        values = {key: self._sendable(value) for key, value in parameters.items()}
        return self.connection.execute(sqlalchemy.text(self.query(name)), values)

    def rows(self, name: str, /, **parameters: object) -> list[dict[str, Any]]:
        """Run a query, and give each row's values under the names of their columns."""
        return [dict(row) for row in self.run(name, **parameters).mappings()]

    def value(self, name: str, /, **parameters: object) -> Any:
        """Run a query, and give the first value of its first row, or None if it has no rows."""
        return self.run(name, **parameters).scalar()


class Database:
    """This is the way to our schema, whether that exists yet or not.

    Args:
        schema: The schema's name, without quotes.
        lasting_connections: The most connections to keep open until `close`. With 0, each transaction opens its own.
    """

    def __init__(self, address: Address, schema: str, *, lasting_connections: int = 0) -> None:
        self.address = address
        self.schema = schema
        self._connections = Connections(address, lasting=lasting_connections)

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        """Open a transaction in which unqualified names are those of Postgres itself."""
        with self._connections.transaction() as connection:
            transaction = Transaction(connection, self.schema)
            transaction.run("set_search_path", path=SAFE_PATH)
            transaction.run("set_up_session")
            yield transaction

    def close(self) -> None:
        self._connections.close()

    def vacuum(self, *tables: str, truncate: bool = False) -> None:
        """Vacuum the tables over two connections.

        Args:
            tables: Their names, without the schema.
            truncate: Give their empty ends back to the system. That takes a lock that readers briefly queue behind.
        """
        waiting = iter(tables)  # Each connection takes the next table from it.
        options = f"ANALYZE, TRUNCATE {truncate}, SKIP_LOCKED"

        def vacuum(connection: psycopg.Connection[Any]) -> None:
            for table in waiting:
                with suppress(psycopg.errors.DiskFull):  # The other tables may still free some room.
                    connection.execute(f"VACUUM ({options}) {identifier(self.schema, table)}")

        with (
            database_errors(self.address),
            connect(self.address, autocommit=True) as first,
            connect(self.address, autocommit=True) as second,
            in_background(lambda: vacuum(second), second.cancel) as beside,
        ):
            vacuum(first)
            beside.result()
