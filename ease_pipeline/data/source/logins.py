"""This module reads the source's logins, which the interaction store leaves out since they have no item."""

import numpy as np
import pyarrow as pa

from ease_pipeline.core.durations import DAY
from ease_pipeline.core.settings import SourceSettings
from ease_pipeline.data.source.relation import Relation
from ease_pipeline.data.source.snapshot import snapshot
from ease_pipeline.postgres.address import Address


def read_logins(
    address: Address, settings: SourceSettings, relation: Relation, fingerprints: pa.Table, since: float | None
) -> pa.Table | None:
    """Give visitor, user_id, first_at and last_at of each pair that rows without an item have, or None for no pair.

    The times are in seconds since 1970. In a source without times, each pair spans all time.

    Args:
        address: The source's database.
        settings: They say whether a policy may hide rows.
        relation: The source, which must have visitors.
        fingerprints: Only the partitions in which they show rows that were left out are read.
        since: No row before this time is read. None stands for all rows.
    """
    partitions = fingerprints["partition"].to_numpy()
    is_wanted = fingerprints["total"].to_numpy() > fingerprints["rows"].to_numpy()
    if relation.time and since is not None:
        is_wanted &= partitions >= since // DAY
    if not is_wanted.any():
        return None
    relation = relation.with_logins()
    fields = relation.fields
    first_at = f"min({fields['seconds']})" if relation.time else "float8 '0'"
    last_at = f"max({fields['seconds']})" if relation.time else "float8 'infinity'"
    with snapshot(address, settings.allow_row_security) as source:
        return source.table(f"""
            SELECT {fields["visitor"]} AS visitor, {fields["user_id"]} AS user_id,
                   {first_at} AS first_at, {last_at} AS last_at
            {relation.rows(since, np.sort(partitions[is_wanted]))}
              AND {fields["item_id"]} IS NULL AND {relation.usable(fields)}
            GROUP BY 1, 2
        """)
