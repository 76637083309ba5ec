"""This module copies a version's rows into Postgres while the next ones are worked out.

They go in short transactions. Nothing leads a reader to them until the final rows are written, with the version.
"""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ease_pipeline.compute.workers import Workers
from ease_pipeline.core.arrays import Mask
from ease_pipeline.core.progress import with_progress
from ease_pipeline.data.ids import Ids
from ease_pipeline.evaluation.metrics import CUTOFF
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.postgres.lock import RULING, take_turn
from ease_pipeline.publishing import binary_copy as binary
from ease_pipeline.publishing.arrival_dates import FirstEvents
from ease_pipeline.publishing.blocks import RowMaker
from ease_pipeline.publishing.group_rows import group_rows
from ease_pipeline.publishing.news_values import news_values
from ease_pipeline.publishing.numbering import number_items
from ease_pipeline.publishing.rules import Rules
from ease_pipeline.publishing.switch import delete_rows
from ease_pipeline.publishing.tables import Column, Columns, TableRows
from ease_pipeline.registry.installation import Installation
from ease_pipeline.scoring.scorer import Scorer

ENTRIES_AT_ONCE = 100_000
BYTES_IN_TRANSACTION = 64 << 20
LAYOUTS = {"integer": "i4", "bigint": "i8", "real": "f4"}
ELEMENT_OIDS = {"integer": binary.INTEGER_OID, "real": binary.REAL_OID}


class _Encoder:
    """This turns a version's columns into the bytes of COPY."""

    def __init__(self, transaction: Transaction, users: Ids, version: int) -> None:
        self._users = binary.id_cells(transaction, users)
        self._version = version

    def _cells(self, column: Column, first: int, last: int) -> pa.Array:
        """Encode a column's rows from `first` up to, but not including, `last`."""
        kind, values, starts, width = column
        if starts is None:
            values = values[first:last]
            if kind == "text":
                return binary.strings(pa.array(values, binary.BYTES))
            return self._users.take(values) if kind == "user" else binary.numbers(values, LAYOUTS[kind])
        values = values[starts[first] : starts[last]]
        sizes = np.diff(starts[first : last + 1])
        if kind == "packed":
            return binary.packed(values, sizes, width)
        return binary.arrays(binary.numbers(values, LAYOUTS[kind]), sizes, ELEMENT_OIDS[kind])

    def complete(self, rows: TableRows) -> Columns:
        """Add the version to the rows of a table that has one."""
        if rows.table == "shared_histories":
            return rows.columns
        count = next(iter(rows.columns.values())).row_count
        return {"version": Column("integer", np.full(count, self._version))} | rows.columns

    def pieces(self, columns: list[Column]) -> Iterator[memoryview]:
        """Yield the bytes of a few rows at a time, so that no large copy is made."""
        count = columns[0].row_count
        entries = max(len(column.values) for column in columns)
        step = ENTRIES_AT_ONCE * count // max(entries, 1) + 1
        for first in range(0, count, step):
            yield binary.rows(*(self._cells(column, first, min(first + step, count)) for column in columns))


def _copy(transaction: Transaction, encoder: _Encoder, rows: TableRows) -> int:
    """Copy the rows, and return the number of bytes sent."""
    columns = encoder.complete(rows)
    return binary.copy(transaction, rows.table, columns, encoder.pieces(list(columns.values())))


@dataclass(frozen=True)
class FinalRows:
    """These rows are written last. By them, the SQL functions know that a version has all its other rows."""

    encoder: _Encoder
    popular: TableRows
    scoring: dict[str, object]
    coverage: float  # the share of the items on offer that are in any top ten
    first_events: FirstEvents

    def write(self, transaction: Transaction) -> None:
        transaction.run("record_scoring", row=self.scoring)
        _copy(transaction, self.encoder, self.popular)


def _noting_top_tens(blocks: Iterator[list[TableRows]], is_shown: Mask) -> Iterator[list[TableRows]]:
    """Pass the blocks on, and mark the number of each item that is in a user's top ten."""
    for block in blocks:
        for rows in block:
            if rows.table != "personal_lists":
                continue
            items = rows.columns["items"]
            assert items.starts is not None
            places = items.starts[:-1, None] + np.arange(CUTOFF)
            is_shown[items.values[places[places < items.starts[1:, None]]]] = True
        yield block


def upload(
    installation: Installation, scorer: Scorer, rules: Rules, version: int, workers: Workers, fewest_blocks: int = 1
) -> FinalRows:
    """Copy a version's rows in place of whatever an earlier attempt left, and return the final rows, unwritten.

    Args:
        installation: The schema to write to.
        scorer: What makes the lists.
        rules: The rules to rank under, with ids spelled as the scorer's data has them.
        version: The number to write the rows under.
        workers: What works the blocks of rows out, on this machine or on a cluster.
        fewest_blocks: The work is cut into at least so many blocks, so that every worker gets some.
    """
    lock = installation.lock
    recipients = rules.recipients(scorer.data)
    with lock.transaction() as transaction:
        delete_rows(transaction, [version])
        encoder = _Encoder(transaction, scorer.data.users, version)
        stored = np.sort(np.frombuffer(transaction.value("stored_histories"), ">u8").astype(np.uint64))
        take_turn(transaction, lock.database.schema, RULING)
        every_item = scorer.data.offered.including(recipients.unranked.items)
        every_number = number_items(transaction, every_item, installation.comparisons.item)
    numbers, further = np.split(every_number, [len(scorer.data.offered)])
    maker = RowMaker.of(scorer, recipients, rules.settings.min_shared_users, numbers, stored)
    small = [TableRows("item_terms", maker.items.unranked_terms(recipients.unranked, further))] if len(further) else []
    for rows in (*small, *group_rows(maker.items, rules)):
        with lock.transaction() as transaction:
            _copy(transaction, encoder, rows)
    is_shown = np.zeros(numbers.max() + 1, bool)
    planned = maker.blocks(fewest_blocks)
    with closing(workers(RowMaker.make, maker, planned)) as blocks:
        made = _noting_top_tens(with_progress(blocks, len(planned), "making the lists"), is_shown)
        # A block is never split between transactions, so every history has a list that leads to it.
        while block := next(made, None):
            with lock.transaction() as transaction:
                sent = sum(_copy(transaction, encoder, rows) for rows in block)
                while sent < BYTES_IN_TRANSACTION and (block := next(made, None)):
                    sent += sum(_copy(transaction, encoder, rows) for rows in block)
    of_news = news_values(scorer, installation.settings, recipients.rules.reminders)
    return FinalRows(
        encoder=encoder,
        popular=TableRows("fallback_lists", maker.items.fallback_lists()),
        scoring=maker.scoring() | of_news | {"version": version},
        coverage=float(is_shown.sum() / recipients.rules.eligible.sum()),
        first_events=FirstEvents.of(scorer.data, numbers),
    )
