"""A client keeps a few connections to one schema, and lends each for one transaction at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from ease_pipeline.client.lists import Lists
from ease_pipeline.client.records import Published
from ease_pipeline.core.errors import UsageError
from ease_pipeline.postgres.address import Address
from ease_pipeline.postgres.database import Database
from ease_pipeline.postgres.revisions import is_installed

CONNECTIONS = 4


class NotInstalledError(UsageError):
    """No run has created the schema yet."""


class Client:
    """A client calls the SQL functions of one schema. Threads may share it.

    It remembers nothing about the schema, and its connections hold no transaction, lock or setting between calls. So
    it goes on working after a restart of Postgres, an upgrade or a new schema, and also through a transaction pooler.
    Close it with `close`, or use it in a `with` block.

    Args:
        address: The database that holds the schema. Nothing connects to it before the first call.
        schema: The name of the schema, without quotes.
        connections: The most connections to keep. Further callers wait for one.
        statement_seconds: How long one statement may take. None leaves that to the server.
    """

    def __init__(
        self, address: Address, schema: str, *, connections: int = CONNECTIONS, statement_seconds: float | None = None
    ) -> None:
        self.database = Database(address, schema, lasting_connections=connections)
        self._statement_seconds = statement_seconds

    @contextmanager
    def reading(self) -> Iterator[Lists]:
        """Open a transaction that can only read. A migration waits for it to end, so keep it short.

        Raises:
            NotInstalledError: The schema does not exist yet.
            SchemaError: An earlier or a later release made the schema.
            TransientError: Postgres cannot be reached, or no connection became free.
        """
        schema = self.database.schema
        with self.database.transaction() as transaction:
            if not is_installed(transaction, schema):
                raise NotInstalledError(f"No version is live in the schema {schema}.\nPublish one with `ease run`.")
            transaction.run("only_read")
            if self._statement_seconds is not None:
                transaction.run("limit_statements", limit=f"{self._statement_seconds}s")
            [published] = transaction.rows("published")
            yield Lists(transaction, Published(**published))

    def close(self) -> None:
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
