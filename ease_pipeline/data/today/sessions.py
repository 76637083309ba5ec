"""This module lends the reader's connections to the origins' databases, and can cancel what runs on them."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg

from ease_pipeline.data.source.schema import SourceSchema
from ease_pipeline.data.today.origins import Origin
from ease_pipeline.postgres.connections import Connections, driver_of
from ease_pipeline.postgres.faults import database_errors
from ease_pipeline.postgres.queries import query

AT_ONCE = 4  # So many origins are read at a time, so that a slow one holds up no other.
CANCEL_SECONDS = 1.0


class Sessions:
    """Threads may share these connections. One that Postgres has ended is replaced.

    Args:
        origins: Those that will be read.
        allow_row_security: Whether a policy may hide rows. Otherwise that is an error.
    """

    def __init__(self, origins: list[Origin], *, allow_row_security: bool) -> None:
        addresses = {origin.address.conninfo: origin.address for origin in origins}
        self._pools = {name: Connections(address, lasting=AT_ONCE) for name, address in addresses.items()}
        self._in_use: set[psycopg.Connection[Any]] = set()
        statements = ["SET TRANSACTION READ ONLY", query("set_up_session"), query("limit_reading")]
        if allow_row_security:
            statements.append(query("obey_row_security"))
        self._set_up = ";\n".join(statements)

    @contextmanager
    def schema(self, origin: Origin) -> Iterator[SourceSchema]:
        """Open a transaction that only reads. Each of its statements sees all that was committed before it."""
        pool = self._pools[origin.address.conninfo]
        with pool.transaction() as lent, database_errors(origin.address, f"[{origin.section}]"):
            connection = driver_of(lent)
            self._in_use.add(connection)
            try:
                connection.execute(self._set_up)
                yield SourceSchema(origin.address, connection, is_quiet=True)
            finally:
                self._in_use.discard(connection)

    def cancel(self) -> None:
        """Cancel the statements that are running."""
        for connection in list(self._in_use):
            with suppress(psycopg.Error):
                connection.cancel_safe(timeout=CANCEL_SECONDS)

    def close(self) -> None:
        for pool in self._pools.values():
            pool.close()
