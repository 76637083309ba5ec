"""A version's lists on local disk, ready for COPY. The files have no names, so they go with the process."""

import tempfile
from contextlib import suppress
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa

from ease_pipeline.compute.kernels import in_threads
from ease_pipeline.compute.matrices import row_sizes
from ease_pipeline.compute.topk.lists import Lists
from ease_pipeline.compute.workers import Workers
from ease_pipeline.core.arrays import Array
from ease_pipeline.core.files import storage_errors
from ease_pipeline.postgres.database import Database, Transaction
from ease_pipeline.publishing import binary_copy as binary
from ease_pipeline.publishing.lists import Block, ListMaker, UserBlock

TABLES = ("user_lists", "item_lists", "popular_lists")
ENTRIES_AT_ONCE = 400_000
COPY_BYTES = 1 << 18


class _Encoder:
    def __init__(self, transaction: Transaction, maker: ListMaker, version: int) -> None:
        items = maker.scorer.data.offered
        self._version, self._k = version, maker.rules.k
        self._users = binary.id_cells(transaction, maker.recipients.users)
        self._items = binary.with_null(binary.id_cells(transaction, items))
        self._item_oid: int = transaction.value("type_oid", name=items.type_name)

    def _item_arrays(self, items: Array, present: Array) -> pa.Array:
        return binary.arrays(self._items.take(items[present] + 1), present.sum(axis=1), self._item_oid)

    def _lists(self, lists: Lists, rows: Array) -> tuple[pa.Array, pa.Array, pa.Array]:
        items, scores = lists.items[rows], lists.scores[rows]
        present = items >= 0
        return (
            binary.numbers(np.full(len(rows), self._version), "i4"),
            self._item_arrays(items, present),
            binary.arrays(binary.numbers(scores[present], "f4"), present.sum(axis=1), binary.REAL_OID),
        )

    def popular(self, lists: Lists) -> memoryview:
        return binary.rows(*self._lists(lists, np.arange(1)))

    def _user_rows(self, start: int, block: UserBlock, rows: Array) -> memoryview:
        version, items, scores = self._lists(block.lists, rows)
        reasons, blocked = block.reasons[rows], block.blocked_popular[rows]
        because = self._item_arrays(reasons, block.lists.items[rows, : reasons.shape[1]] >= 0)
        ranks = binary.arrays(binary.numbers(blocked.indices + 1, "i4"), row_sizes(blocked), binary.INTEGER_OID)
        return binary.rows(version, self._users.take(start + rows), items, scores, because, ranks)

    def _item_rows(self, start: int, lists: Lists, rows: Array) -> memoryview:
        version, items, scores = self._lists(lists, rows)
        shown = binary.numbers((lists.items[rows, : self._k] >= 0).sum(axis=1), "i4")
        return binary.rows(version, self._items.take(start + rows + 1), items, scores, shown)

    def block(self, block: Block, result: UserBlock | Lists) -> list[memoryview]:
        """Rows that would say nothing are left out."""
        lists = result.lists if isinstance(result, UserBlock) else result
        useful = (lists.items[:, :1] >= 0).any(axis=1)
        if isinstance(result, UserBlock):
            useful |= row_sizes(result.blocked_popular) > 0
        rows, step = np.flatnonzero(useful), ENTRIES_AT_ONCE // max(lists.items.shape[1], 1) + 1

        def encode(first: int) -> memoryview:
            if isinstance(result, UserBlock):
                return self._user_rows(block.start, result, rows[first : first + step])
            return self._item_rows(block.start, result, rows[first : first + step])

        return in_threads(encode, range(0, len(rows), step))


class Spool:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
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

    def fill(self, database: Database, maker: ListMaker, version: int, workers: Workers, blocks: list[Block]) -> None:
        for file in self._files.values():  # an earlier attempt may have got half way
            file.seek(0)
            file.truncate()
        with database.transaction() as transaction:
            encoder = _Encoder(transaction, maker, version)
        self._add("popular_lists", [encoder.popular(maker.popular)])
        for block, result in zip(blocks, workers(ListMaker.make, maker, blocks), strict=True):
            self._add("user_lists" if block.of_users else "item_lists", encoder.block(block, result))

    def copy_to(self, transaction: Transaction) -> None:
        for table, file in self._files.items():
            file.seek(0)
            with transaction.driver.cursor().copy(f"COPY {table} FROM STDIN (FORMAT binary)") as copy:
                copy.write(binary.HEADER)
                while piece := file.read(COPY_BYTES):
                    copy.write(piece)
                copy.write(binary.TRAILER)
