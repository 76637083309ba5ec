"""This module reads and writes the tables visitor_links and visitor_events, which belong to no version."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from ease_pipeline.compute.grouping import group
from ease_pipeline.core.arrays import Array
from ease_pipeline.data.ids import Ids
from ease_pipeline.data.people.kinds import rows_at
from ease_pipeline.data.people.links import StoredLinks
from ease_pipeline.data.source.snapshot import snapshot
from ease_pipeline.data.streams.kept import DayRows
from ease_pipeline.data.visitor_keys import numbered
from ease_pipeline.postgres.database import Database, Transaction
from ease_pipeline.postgres.qualifying import SAFE_PATH, qualified
from ease_pipeline.postgres.queries import literal, query
from ease_pipeline.publishing import binary_copy as binary

VISITOR_TABLES = ("visitor_events", "visitor_links", "visitor_days")
EVENT_COLUMNS = ("visitor", "day", "kind", "item_ids", "seconds")
LINK_COLUMNS = ("visitor", "user_id", "first_at", "last_at", "has_joined")
VISITORS_AT_ONCE = 20_000
POSTGRES_EPOCH = 946_684_800_000_000  # Its times count from the year 2000. This is in microseconds since 1970.


def read_links(database: Database, user_type: str) -> StoredLinks:
    with snapshot(database.address, setting="publish.schema") as ours:
        ours.values(f"SELECT pg_catalog.set_config('search_path', {literal(SAFE_PATH)}, true)")
        rows = ours.table(qualified(query("stored_links"), database.schema), setting="publish.schema")
    return StoredLinks(
        visitor=rows["visitor"].to_numpy(),
        users=Ids.of(user_type, rows["user_id"]),
        first_at=rows["first_at"].to_numpy(),
        last_at=rows["last_at"].to_numpy(),
        has_joined=rows["has_joined"].to_numpy() > 0,
    )


def replace_links(transaction: Transaction, visitors: Array, links: StoredLinks) -> None:
    """Put these links in place of all that those visitors have."""
    transaction.run("delete_links", visitors=visitors.tolist())
    if not len(links.visitor):
        return
    rows = binary.rows(
        binary.numbers(links.visitor, "i8"),
        binary.id_cells(transaction, links.users),
        binary.numbers(links.first_at - POSTGRES_EPOCH, "i8"),
        binary.numbers(links.last_at - POSTGRES_EPOCH, "i8"),
        binary.numbers(links.has_joined, "i1"),
    )
    binary.copy(transaction, "visitor_links", LINK_COLUMNS, [rows])


class DayWriter:
    """This writes days of visitors' events. `items` has the id of each item's number."""

    def __init__(self, transaction: Transaction, items: Ids) -> None:
        self._item_cells = binary.id_cells(transaction, items)
        self._item_oid = transaction.value("item_type_oid")

    def _pieces(self, kind: str, day: int, rows: DayRows) -> Iterator[memoryview]:
        """Yield one row for each visitor. They come in the order of the index, which is then quicker to fill."""
        numbers, visitors = numbered(rows.visitor)
        ranks = np.argsort(np.argsort(visitors)).astype(np.int32)
        starts, order = group(ranks[numbers], len(visitors))
        kind_cell = binary.strings(pa.array([kind], binary.BYTES))
        for first in range(0, len(visitors), VISITORS_AT_ONCE):
            edges = starts[first : first + VISITORS_AT_ONCE + 1]
            sizes = np.diff(edges)
            own = rows_at(rows, order[edges[0] : edges[-1]])
            yield binary.rows(
                binary.numbers(own.visitor[edges[:-1] - edges[0]], "i8"),
                binary.numbers(np.full(len(sizes), day), "i4"),
                kind_cell.take(np.zeros(len(sizes), np.int32)),
                binary.arrays(self._item_cells.take(own.item), sizes, self._item_oid),
                binary.arrays(binary.numbers(own.seconds, "f8"), sizes, binary.DOUBLE_OID),
            )

    def write(self, transaction: Transaction, kind: str, day: int, rows: DayRows, mark: str) -> None:
        """Put these rows in place of one day of one kind."""
        transaction.run("delete_visitor_day", kind=kind, day=day)
        binary.copy(transaction, "visitor_events", EVENT_COLUMNS, self._pieces(kind, day, rows))
        transaction.run("record_visitor_day", kind=kind, day=day, mark=mark)
