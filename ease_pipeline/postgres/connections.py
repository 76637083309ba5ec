"""This module opens connections to Postgres, one for each use or in a pool of lasting ones."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, cast

import psycopg
import sqlalchemy
from sqlalchemy.pool import NullPool, Pool, QueuePool

from ease_pipeline.core.errors import TransientError, UsageError
from ease_pipeline.postgres.address import Address
from ease_pipeline.postgres.faults import database_errors

OLDEST_SERVER = 14
VERSION_NUMBERS_PER_MAJOR = 10_000  # libpq gives version 15.4 as 150004.
WAIT_SECONDS = 30  # A caller waits this long for a lasting connection to become free.


def connect(address: Address, autocommit: bool = False) -> psycopg.Connection[Any]:
    """Open a connection. It prepares no statement, since a pooler may run the next one on another server process."""
    with database_errors(address):
        connection = psycopg.connect(address.conninfo, autocommit=autocommit, prepare_threshold=None)
    major = connection.info.server_version // VERSION_NUMBERS_PER_MAJOR
    if major < OLDEST_SERVER:
        connection.close()
        raise UsageError(f"Postgres at {address} is version {major}. Use {OLDEST_SERVER} or later.")
    return connection


def driver_of(connection: sqlalchemy.Connection) -> psycopg.Connection[Any]:
    """Give psycopg's connection from inside SQLAlchemy's."""
    return cast(psycopg.Connection[Any], connection.connection.driver_connection)


def _pool(address: Address, lasting: int) -> Pool:
    open_one = cast(Any, partial(connect, address))
    if not lasting:
        return NullPool(open_one)
    return QueuePool(
        open_one,
        pool_size=lasting,
        max_overflow=0,
        timeout=WAIT_SECONDS,
        pre_ping=True,  # A connection that Postgres has ended is replaced before anybody gets it.
        use_lifo=True,  # The connection that was used last has the functions' plans ready.
    )


class Connections:
    """This lends connections to one database, each for one transaction. Threads may share it.

    Args:
        lasting: The most connections to keep open between transactions. They are opened when first needed. With 0,
            each transaction has a connection of its own.
    """

    def __init__(self, address: Address, *, lasting: int = 0) -> None:
        self.address = address
        self._engine = sqlalchemy.create_engine(
            "postgresql+psycopg://",
            pool=_pool(address, lasting),
            isolation_level="READ COMMITTED",
            use_native_hstore=False,
        )

    def _borrow(self) -> sqlalchemy.Connection:
        try:
            return self._engine.connect()
        except sqlalchemy.exc.TimeoutError:
            raise TransientError(
                f"All our connections to Postgres at {self.address} were busy for {WAIT_SECONDS} seconds.\n"
                "Try again, or see what keeps that server busy."
            ) from None

    @contextmanager
    def transaction(self) -> Iterator[sqlalchemy.Connection]:
        """Open a transaction, which commits unless the block raises an error."""
        with database_errors(self.address), self._borrow() as connection, connection.begin():
            yield connection

    def close(self) -> None:
        """Close the lasting connections that are not in use."""
        self._engine.dispose()
