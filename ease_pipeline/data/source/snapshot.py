"""This module reads one read-only snapshot of the source database, in bulk, into Arrow."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from ease_pipeline.data.source.bulk import Reader, bulk_reader
from ease_pipeline.data.source.foreign_tables import require_all_rows
from ease_pipeline.postgres.address import Address
from ease_pipeline.postgres.faults import database_errors
from ease_pipeline.postgres.queries import query

ROWS_AT_ONCE = 4_000_000


class Snapshot:
    """All queries of a snapshot see the database as it was at one moment. An error is blamed on `setting`."""

    def __init__(self, address: Address, reader: Reader, setting: str) -> None:
        self._setting = setting
        self._address = address
        self._reader = reader

    def table(self, sql: str, setting: str | None = None) -> pa.Table:
        """Read a whole result. With `setting`, an error is blamed on that one instead."""
        with database_errors(self._address, setting or self._setting):
            return self._reader.table(sql)

    def pieces(self, sql: str) -> Iterator[pa.Table]:
        """Yield a large result in pieces, each of which is freed when the caller is done with it."""
        batches = deque(self.table(sql).to_batches())
        while batches:
            piece = []
            rows = 0
            while batches and rows < ROWS_AT_ONCE:
                piece.append(batches.popleft())
                rows += len(piece[-1])
            yield pa.Table.from_batches(piece)

    def values(self, sql: str) -> list[Any]:
        """Read the first column of a short result."""
        return list(self.table(sql)[0].to_pylist())


@contextmanager
def snapshot(
    address: Address, allow_row_security: bool = False, setting: str = "[source]", *, has_few_rows: bool = False
) -> Iterator[Snapshot]:
    """Open a snapshot.

    Trust nothing that was read until the block has ended. Only then is it known whether a foreign table hid rows.

    Args:
        address: The source's database.
        allow_row_security: Whether a policy may hide rows. Otherwise that is an error.
        setting: The setting that an error should blame.
        has_few_rows: Whether every answer is known to be short, which spares a slow connection.
    """
    with bulk_reader(address, has_few_rows=has_few_rows) as reader:
        with database_errors(address):
            reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
            reader.execute(query("set_up_session"))
            if allow_row_security:
                reader.execute(query("obey_row_security"))
        source = Snapshot(address, reader, setting)
        yield source
        if not allow_row_security:
            require_all_rows(address, source.table(query("foreign_tables_read")).to_pylist(), setting)
