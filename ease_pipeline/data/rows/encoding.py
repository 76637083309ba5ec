"""This module turns rows from Postgres into rows of the interaction store, with positions in place of ids."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ease_pipeline.core.arrays import Array, Mask
from ease_pipeline.core.errors import DataError
from ease_pipeline.data.ids import BIGINT, Ids
from ease_pipeline.data.rows.visitors import NO_VISITOR, ONLY_VISITOR, without_visitors
from ease_pipeline.data.source.relation import USER_FIELDS
from ease_pipeline.data.source.times import day_of

LARGEST_AMOUNT = 1e15  # Its square still fits float32.


def _check_amounts(piece: pa.Table) -> None:
    wrong = piece.filter(pc.invert(pc.less_equal(pc.abs(piece["amount"]), LARGEST_AMOUNT)))
    if len(wrong):
        example = wrong.slice(0, 1).to_pylist()[0]
        raise DataError(
            f"source.value is NaN, infinite or beyond {LARGEST_AMOUNT:g} in at least {len(wrong):,} row(s), such as "
            f"{example['amount']} for the item {example['item_id']!r}.\n"
            "Correct those rows, or leave them out with source.where."
        )


class Encoder:
    """The encoder's id maps only grow, so an id keeps its position as others come and go.

    Args:
        ids: The id maps so far, under user_id, item_id and perhaps guest_id.
        is_erased: Marks the ids of erased users, whose rows are dropped.
        erased_visitors: The keys of the visitors that no row may keep.
    """

    def __init__(self, ids: dict[str, Ids], is_erased: Callable[[Ids], Mask], erased_visitors: frozenset[int]) -> None:
        self.ids = dict(ids)
        self._is_erased = is_erased
        self._erased_visitors = erased_visitors
        self.rows_read = 0

    def _may_be_erased(self, name: str) -> bool:
        """Say whether a column can hold the id of an erased user.

        A guest is often known by an address, which is the user's id too. A guest's number is just another number.
        """
        if name == "guest_id":
            guest_type = self.ids["guest_id"].type_name
            return guest_type != BIGINT and guest_type == self.ids["user_id"].type_name
        return name == "user_id"

    def _positions(self, piece: pa.Table, name: str) -> Array:
        """Give the position of each id in a column. NULL and an erased user get -1."""
        known = self.ids[name]
        encoded = Ids.of(known.type_name, piece[name]).values.dictionary_encode()
        distinct = Ids(known.type_name, encoded.dictionary)
        positions = known.positions(distinct)
        newcomers = distinct.take(np.flatnonzero(positions < 0))
        if self._may_be_erased(name):
            newcomers = newcomers.take(np.flatnonzero(~self._is_erased(newcomers)))
        if len(newcomers):
            self.ids[name] = known.including(newcomers)
            positions = self.ids[name].positions(distinct)
        # NULL gets the index -1, which picks the -1 that is appended.
        return np.asarray(np.append(positions, np.int32(-1))[encoded.indices.fill_null(-1).to_numpy()])

    def encode(self, piece: pa.Table) -> pa.Table:
        """Encode some rows, and add their new ids to the maps."""
        self.rows_read += len(piece)
        piece = without_visitors(piece, self._erased_visitors)
        user = self._positions(piece, "user_id")
        keep = user >= 0
        if "guest_id" in self.ids:
            guest = self._positions(piece, "guest_id")
            user = np.where(keep, user, -1 - guest)
            keep |= guest >= 0
        if "visitor" in piece.column_names:
            # An erased user has no position either, and their rows must not stay as a visitor's.
            has_no_id = [np.asarray(piece[name].is_null()) for name in USER_FIELDS if name in self.ids]
            is_only_visitor = np.all(has_no_id, axis=0) & (piece["visitor"].to_numpy() != NO_VISITOR)
            user = np.where(is_only_visitor, np.int32(ONLY_VISITOR), user)
            keep |= is_only_visitor
        columns = {"user": user, "item": self._positions(piece, "item_id")}
        if "amount" in piece.column_names:
            _check_amounts(piece.filter(keep))
        for name in ("seconds", "amount", "basket", "revenue", "visitor"):
            if name in piece.column_names:
                columns[name] = piece[name].to_numpy()
        columns["partition"] = day_of(columns["seconds"]) if "seconds" in columns else piece["partition"].to_numpy()
        return pa.table(columns) if keep.all() else pa.table(columns).filter(keep)
