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
    """These are the rows that lack a user or an item.

    Attributes:
        since: All were read from this time on, in seconds since 1970.
        table: The rows, with the relation's fields. None if there is no such row.
    """

    since: float
    table: pa.Table | None


def read_incomplete_rows(
    source: Snapshot,
    relation: Relation,
    fingerprints: pa.Table,
    *,
    since: float,
    window_start: float | None,
    is_whole: bool,
) -> IncompleteRows:
    """Read the incomplete rows, from only the days that have any.

    Args:
        source: The snapshot to read.
        relation: The source.
        fingerprints: Those of the same snapshot. They say which days have such rows.
        since: When the ledger begins, in seconds since 1970.
        window_start: No row before this time is read. None if there is no window.
        is_whole: Whether tonight reads the whole source. Only then are rows before `since` read, which matter only as
            purchases that may be refunded.
    """
    first = since - HISTORY if is_whole and "revenue" in relation.fields else since
    days = fingerprints["partition"].to_numpy()
    skipped = fingerprints["total"].to_numpy() - fingerprints["rows"].to_numpy()
    wanted = days[(skipped > 0) & (days >= first // DAY)]
    if not len(wanted):
        return IncompleteRows(since, table=None)
    wanted.sort()
    return IncompleteRows(since, source.table(relation.select_incomplete(window_start, wanted, since)))
