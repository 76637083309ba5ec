"""Stored rows know a visitor by a key. This module takes erased visitors out of them, and makes guests of the rest."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ease_pipeline.core.arrays import Array, EventPositions, Mask
from ease_pipeline.core.checksums import digest
from ease_pipeline.data.ids import Ids

NO_VISITOR = 0
ONLY_VISITOR = np.iinfo(np.int32).min  # This stands in the column `user` of a row that has no user and no guest's id.


def visitors_digest(erased: frozenset[int]) -> str:
    """Digest the erased visitors' keys. It is blank if there are none."""
    return digest(sorted(erased)) if erased else ""


def of_visitors(rows: pa.Table, keys: frozenset[int]) -> Mask:
    """Mark the rows that have one of those visitors."""
    if not keys or "visitor" not in rows.column_names:
        return np.zeros(len(rows), bool)
    return np.asarray(pc.is_in(rows["visitor"], pa.array(keys, pa.int64())))


def without_visitors(rows: pa.Table, erased: frozenset[int]) -> pa.Table:
    """Drop the rows of erased visitors. A row that has a user too stays, and loses its visitor.

    The rows may be encoded, or as Postgres sent them. If none is theirs, the result is the very same table.
    """
    is_theirs = of_visitors(rows, erased)
    if not is_theirs.any():
        return rows
    is_encoded = "user" in rows.column_names
    has_user = rows["user"].to_numpy() >= 0 if is_encoded else np.asarray(rows["user_id"].is_valid())
    visitor = np.where(is_theirs, NO_VISITOR, rows["visitor"].to_numpy())
    rows = rows.set_column(rows.column_names.index("visitor"), "visitor", pa.array(visitor))
    return rows.filter(has_user | ~is_theirs)


def as_guests(user: EventPositions, visitor: Array, guests: Ids) -> Ids:
    """Give each visitor's rows that are marked ONLY_VISITOR to a guest, in place. Return the guests with those added.

    No id map holds these guests, so that erasing one has only the rows to rewrite.
    """
    rows = np.flatnonzero(user == ONLY_VISITOR)
    keys, numbers = np.unique(visitor[rows], return_inverse=True)
    names = Ids.of(guests.type_name, pa.array(keys))
    guests = guests.including(names)
    user[rows] = -1 - guests.positions(names)[numbers]
    return guests
