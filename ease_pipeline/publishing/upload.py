"""This module copies a version's rows into Postgres while the next ones are worked out.

They go in short transactions. Nothing leads a reader to them until the final rows are written, with the version.
"""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ease_pipeline.compute.workers import Workers
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.postgres.lock import RunLock
from ease_pipeline.publishing import binary_copy as binary
from ease_pipeline.publishing.blocks import Block, RowMaker, TableRows
from ease_pipeline.publishing.tables import Column

ENTRIES_AT_ONCE = 100_000
BYTES_IN_TRANSACTION = 64 << 20


class _Encoder:
    """This turns columns of positions and numbers into the bytes of COPY. Each id is encoded only once."""

    def __init__(self, transaction: Transaction, maker: RowMaker, version: int) -> None:
        items, self._version = maker.lists.scorer.data.offered, version
        self._users = binary.id_cells(transaction, maker.lists.recipients.users)
        self._items = binary.id_cells(transaction, items)
        self._items_or_null = binary.with_null(self._items)
        item_oid = transaction.value("type_oid", name=items.type_name)
        self._oids = {"item": item_oid, "integer": binary.INTEGER_OID, "real": binary.REAL_OID}

    def _cells(self, column: Column, first: int, last: int) -> pa.Array:
        kind, values, starts = column
        values = values[first:last] if starts is None else values[starts[first] : starts[last]]
        if kind == "user":
            cells = self._users.take(values)
        elif kind == "item":
            cells = self._items.take(values) if values.min(initial=0) >= 0 else self._items_or_null.take(values + 1)
        else:
            cells = binary.numbers(values, "i4" if kind == "integer" else "f4")
        return cells if starts is None else binary.arrays(cells, np.diff(starts[first : last + 1]), self._oids[kind])

    def pieces(self, columns: list[Column]) -> Iterator[memoryview]:
        count = columns[0].row_count
        step = ENTRIES_AT_ONCE * count // max(1, *(len(column.values) for column in columns)) + 1
        for first in range(0, count, step):
            last = min(first + step, count)
            version = binary.numbers(np.full(last - first, self._version), "i4")
            yield binary.rows(version, *(self._cells(column, first, last) for column in columns))


def _copy(transaction: Transaction, encoder: _Encoder, rows: TableRows) -> int:
    """Copy the rows, and return the number of bytes sent."""
    sent = 0
    with transaction.driver.cursor().copy(f"COPY {rows.table} FROM STDIN (FORMAT binary)") as copy:
        copy.write(binary.HEADER)
        for piece in encoder.pieces(rows.columns):
            copy.write(piece)
            sent += len(piece)
        copy.write(binary.TRAILER)
    return sent


@dataclass(frozen=True)
class FinalRows:
    """These rows are written last. By them, the SQL functions know that a version has all its other rows."""

    encoder: _Encoder
    popular: list[TableRows]
    scoring: dict[str, object]

    def write(self, transaction: Transaction) -> None:
        transaction.run("record_scoring", row=self.scoring)
        for rows in self.popular:
            _copy(transaction, self.encoder, rows)


def upload(lock: RunLock, maker: RowMaker, version: int, workers: Workers, blocks: list[Block]) -> FinalRows:
    """Copy those blocks in place of whatever an earlier attempt left, and return the final rows, unwritten."""
    popular = [block for block in blocks if block.table == "popular_lists"]
    with lock.transaction() as transaction:
        for table in dict.fromkeys(block.table for block in blocks):
            transaction.driver.execute(f"DELETE FROM {table} WHERE version = %s", [version])
        encoder = _Encoder(transaction, maker, version)
    with closing(workers(RowMaker.make, maker, [block for block in blocks if block not in popular])) as made:
        while rows := next(made, None):
            with lock.transaction() as transaction:
                sent = _copy(transaction, encoder, rows)
                while sent < BYTES_IN_TRANSACTION and (rows := next(made, None)):
                    sent += _copy(transaction, encoder, rows)
    return FinalRows(encoder, [*map(maker.make, popular)], maker.requests.scoring() | {"version": version})
