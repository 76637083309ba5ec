"""This module reads the rows that lack a user or an item.

No model can learn from them, so the interaction store leaves them out. The ledger needs them, since such a row may be
a refund, or a purchase whose product or customer has been deleted.
"""

from dataclasses import dataclass

import pyarrow as pa

from ease_pipeline.core.durations import DAY
from ease_pipeline.data.source.relation import Relation
from ease_pipeline.data.source.snapshot import Snapshot

HISTORY = 365 * DAY  # The purchase that a refund takes back is looked for this long before the ledger begins.


@dataclass(frozen=True)
class IncompleteRows:
    since: float  # All were read from this time on.
    table: pa.Table | None  # It has the relation's fields, and is None if there is no such row.


def read_incomplete_rows(
    source: Snapshot,
    relation: Relation,
    fingerprints: pa.Table,
    *,
    since: float,
    window_start: float | None,
    is_whole: bool,
) -> IncompleteRows:
    """Read them from the days that have any. The fingerprints of the same snapshot say which days those are.

    Earlier ones matter only as purchases that may be refunded. They are read on a night that reads the whole source.
    """
    first = since - HISTORY if is_whole and "revenue" in relation.fields else since
    days = fingerprints["partition"].to_numpy()
    skipped = fingerprints["total"].to_numpy() - fingerprints["rows"].to_numpy()
    wanted = days[(skipped > 0) & (days >= first // DAY)]
    if not len(wanted):
        return IncompleteRows(since, None)
    wanted.sort()
    return IncompleteRows(since, source.table(relation.select_incomplete(window_start, wanted, since)))
