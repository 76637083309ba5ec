"""This module opens transactions on our own schema.

No state outlives one, so a pooler in transaction mode does no harm.
"""

import json
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from typing import Any, TypeVar, cast

import psycopg
import sqlalchemy
from sqlalchemy.pool import NullPool

from ease_pipeline.core.errors import UsageError
from ease_pipeline.postgres.address import Address
from ease_pipeline.postgres.encodings import storable
from ease_pipeline.postgres.faults import database_errors
from ease_pipeline.postgres.qualifying import SAFE_PATH, qualified, schema_name
from ease_pipeline.postgres.queries import identifier, query

Result = TypeVar("Result")

OLDEST_SERVER = 14
CANCEL_AGAIN_SECONDS = 0.2  # A request that arrives between two statements cancels neither.


def connect(address: Address, autocommit: bool = False) -> psycopg.Connection[Any]:
    with database_errors(address):
        connection = psycopg.connect(address.conninfo, autocommit=autocommit, prepare_threshold=None)
    if (major := connection.info.server_version // 10_000) < OLDEST_SERVER:
        connection.close()
        raise UsageError(f"Postgres at {address} is version {major}. Use {OLDEST_SERVER} or later.")
    return connection


@contextmanager
def in_background(work: Callable[[], Result], cancel: Callable[[], None]) -> Iterator[Future[Result]]:
    """Run `work` in a thread beside the block.

    If an error or an interrupt ends the block first, its statement is cancelled.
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
        """Give psycopg's connection, for COPY and for composed SQL, in which a colon or a percent sign is no
        placeholder.
        """
        return cast(psycopg.Connection[Any], self.connection.connection.driver_connection)

    def run(self, name: str, /, **parameters: object) -> sqlalchemy.CursorResult[Any]:
        """Run the query of that name in sql/queries. A dict is sent as JSON."""
        encoding = self.driver.info.parameter_status("server_encoding") or ""
        texts = {key: storable(value, encoding) for key, value in parameters.items() if isinstance(value, str)}
        values = {
            key: storable(json.dumps(value, ensure_ascii=False), encoding)
            for key, value in parameters.items()
            if isinstance(value, dict)
        }
        return self.connection.execute(sqlalchemy.text(self.query(name)), parameters | texts | values)

    def rows(self, name: str, /, **parameters: object) -> list[dict[str, Any]]:
        return [dict(row) for row in self.run(name, **parameters).mappings()]

    def value(self, name: str, /, **parameters: object) -> Any:
        return self.run(name, **parameters).scalar()


class Database:
    def __init__(self, address: Address, schema: str) -> None:
        self.address, self.schema = address, schema
        self._engine = sqlalchemy.create_engine(
            "postgresql+psycopg://",
            creator=lambda: connect(address),
            poolclass=NullPool,
            isolation_level="READ COMMITTED",
            use_native_hstore=False,
        )

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        """Open a transaction in which unqualified names are those of Postgres itself."""
        with database_errors(self.address), self._engine.begin() as connection:
            transaction = Transaction(connection, self.schema)
            transaction.run("set_search_path", path=SAFE_PATH)
            transaction.run("set_up_session")
            yield transaction

    def vacuum(self, *tables: str, truncate: bool = False) -> None:
        """Vacuum the tables over two connections. Truncating takes a lock that readers queue behind for a moment."""
        waiting, options = iter(tables), f"ANALYZE, TRUNCATE {truncate}, SKIP_LOCKED"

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
