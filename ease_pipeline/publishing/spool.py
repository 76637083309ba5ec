"""A version's lists on local disk, ready for COPY. The files have no names, so they go with the process."""

import tempfile
from contextlib import suppress
from pathlib import Path
from threading import Event
from typing import IO

import numpy as np
import pyarrow as pa

from ease_pipeline.compute.kernels import in_threads
from ease_pipeline.compute.lanes import in_lanes
from ease_pipeline.compute.workers import Workers, this_machine
from ease_pipeline.core.files import storage_errors
from ease_pipeline.postgres.database import Database, Transaction
from ease_pipeline.publishing import binary_copy as binary
from ease_pipeline.publishing.blocks import Block, RowMaker
from ease_pipeline.publishing.tables import TABLES, Column

ENTRIES_AT_ONCE = 400_000
COPY_BYTES = 1 << 18


class _Encoder:
    def __init__(self, transaction: Transaction, maker: RowMaker, version: int) -> None:
        items, self._version = maker.lists.scorer.data.offered, version
        self._users = binary.id_cells(transaction, maker.lists.recipients.users)
        self._items = binary.with_null(binary.id_cells(transaction, items))
        item_oid = transaction.value("type_oid", name=items.type_name)
        self._oids = {"item": item_oid, "integer": binary.INTEGER_OID, "real": binary.REAL_OID}

    def _cells(self, column: Column, first: int, last: int) -> pa.Array:
        kind, values, starts = column
        values = values[first:last] if starts is None else values[starts[first] : starts[last]]
        if kind in ("user", "item"):
            cells = self._users.take(values) if kind == "user" else self._items.take(values + 1)
        else:
            cells = binary.numbers(values, "i4" if kind == "integer" else "f4")
        return cells if starts is None else binary.arrays(cells, np.diff(starts[first : last + 1]), self._oids[kind])

    def rows(self, columns: list[Column]) -> list[memoryview]:
        count = columns[0].row_count
        step = ENTRIES_AT_ONCE * count // max(1, *(len(column.values) for column in columns)) + 1

        def encode(first: int) -> memoryview:
            last = min(first + step, count)
            version = binary.numbers(np.full(last - first, self._version), "i4")
            return binary.rows(version, *(self._cells(column, first, last) for column in columns))

        return in_threads(encode, range(0, count, step))


class Spool:
    def __init__(self, folder: Path) -> None:
        self._folder, self._scoring = folder, dict[str, object]()
        with storage_errors(folder):
            folder.mkdir(parents=True, exist_ok=True)
            self._files: dict[str, IO[bytes]] = {table: tempfile.TemporaryFile(dir=folder) for table in TABLES}  # noqa: SIM115

    def close(self) -> None:
        for file in self._files.values():
            with suppress(OSError):  # on a full disk, closing tries the failed write again
                file.close()

    def _add(self, table: str, pieces: list[memoryview]) -> None:
        with storage_errors(self._folder):
            self._files[table].writelines(pieces)
            self._files[table].flush()

    def fill(self, database: Database, maker: RowMaker, version: int, workers: Workers, blocks: list[Block]) -> None:
        for file in self._files.values():  # an earlier attempt may have got half way
            file.seek(0)
            file.truncate()
        with database.transaction() as transaction:
            encoder = _Encoder(transaction, maker, version)
        self._scoring = maker.requests.scoring() | {"version": version}
        is_over = Event()

        def add(own: list[Block]) -> None:
            made = workers(RowMaker.make, maker, own)
            for block in own:  # zip would keep a block's columns in memory while the next are made
                self._add(block.table, encoder.rows(next(made)))
                if is_over.is_set():
                    return

        if workers is this_machine:
            lanes = [[each for each in blocks if (each.table == "user_lists") is first] for first in (True, False)]
            in_lanes(add, lanes, is_over)
        else:
            add(blocks)

    def copy_to(self, transaction: Transaction) -> None:
        transaction.run("record_scoring", row=self._scoring)
        for table, file in self._files.items():
            file.seek(0)
            with transaction.driver.cursor().copy(f"COPY {table} FROM STDIN (FORMAT binary)") as copy:
                copy.write(binary.HEADER)
                while piece := file.read(COPY_BYTES):
                    copy.write(piece)
                copy.write(binary.TRAILER)
