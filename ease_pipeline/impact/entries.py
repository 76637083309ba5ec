"""This module moves the ledger's entries between Postgres and frames, in which ids are positions."""

import io
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from ease_pipeline.core.arrays import Array, Positions
from ease_pipeline.data.ids import Ids
from ease_pipeline.data.streams.kept import NO_VISITOR
from ease_pipeline.impact.refunds import NO_PURCHASE
from ease_pipeline.impact.takings import NO_ID, Takings, positions_among
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.postgres.queries import query

MICROSECONDS = 1_000_000
COLUMN_TYPES = {
    "entry": pa.int64(),
    "at": pa.int64(),
    "revenue": pa.float64(),
    "basket": pa.int64(),
    "visitor": pa.int64(),
    "refunded": pa.float64(),
    "purchase_at": pa.int64(),
    "user": pa.string(),
    "item": pa.string(),
    "counted_user": pa.string(),
    "counted_item": pa.string(),
}


def rows_of(takings: Takings, places: Positions) -> pd.DataFrame:
    """Give some of the takings in the shape of entries. Their times are in microseconds."""
    return pd.DataFrame(
        {
            "user": takings.user[places],
            "item": takings.item[places],
            "at": np.round(takings.seconds[places] * MICROSECONDS).astype(np.int64),
            "revenue": takings.revenue[places],
            "basket": takings.basket[places],
            "visitor": NO_VISITOR if takings.visitor is None else takings.visitor[places],
        }
    )


def _values(ids: Ids, positions: pd.Series) -> pa.Array:
    places = positions.to_numpy()
    return ids.values.take(pa.array(places, mask=places == NO_ID)).cast(pa.string())


class Entries:
    """The ids begin as those of the takings, and gain those that only the ledger still knows."""

    def __init__(self, transaction: Transaction, takings: Takings) -> None:
        self._transaction = transaction
        self.users = takings.users
        self.items = takings.items

    def _statement(self, name: str) -> str:
        types = {"user": self.users.type_name, "item": self.items.type_name}
        return self._transaction.query(name).format(**{role: kind.replace("%", "%%") for role, kind in types.items()})

    def _read(self, name: str, parameters: dict[str, Any]) -> pd.DataFrame:
        text = io.BytesIO()
        statement = query("copy_entries_out").format(entries=self._statement(name))
        with self._transaction.driver.cursor().copy(statement, parameters) as copy:
            text.writelines(copy)
        # Postgres writes NULL as nothing, and an empty text in quotes.
        conversion = csv.ConvertOptions(
            column_types=COLUMN_TYPES, null_values=[""], strings_can_be_null=True, quoted_strings_can_be_null=False
        )
        parsing = csv.ParseOptions(newlines_in_values=True)
        table = csv.read_csv(pa.BufferReader(text.getbuffer()), parse_options=parsing, convert_options=conversion)
        frame = table.select(["entry", "at", "revenue", "basket", "visitor", "refunded"]).to_pandas()
        frame["purchase_at"] = table["purchase_at"].fill_null(NO_PURCHASE).to_numpy()
        for column in ("user", "counted_user"):
            self.users, frame[column] = positions_among(self.users, table[column])
        for column in ("item", "counted_item"):
            self.items, frame[column] = positions_among(self.items, table[column])
        return frame

    def of_days(self, days: list[int]) -> pd.DataFrame:
        return self._read("entries_of_days", {"days": days})

    def of_users_with_refunds(self, users: Positions) -> pd.DataFrame:
        """Read the entries of those of the users who have a refund. An id that was deleted stands as it was."""
        frame = self._read("entries_of_users_with_refunds", {"users": self.users.take(users).texts()})
        return frame.assign(
            user=frame.user.where(frame.user != NO_ID, frame.counted_user),
            item=frame.item.where(frame.item != NO_ID, frame.counted_item),
        )

    def of_guests_with_refunds(self, visitors: Array) -> pd.DataFrame:
        """Read the entries without a user of those of the visitors who have a refund. Each key stands as the user."""
        frame = self._read("entries_of_guests_with_refunds", {"visitors": visitors.tolist()})
        return frame.assign(
            user=frame.visitor,
            counted_user=frame.visitor,
            item=frame.item.where(frame.item != NO_ID, frame.counted_item),
        )

    def add(self, rows: pd.DataFrame) -> None:
        times = pa.array(rows["at"].to_numpy(), pa.timestamp("us"))  # Our transactions read a time as UTC.
        users = _values(self.users, rows.user)
        items = _values(self.items, rows.item)
        visitors = pa.array(rows.visitor.to_numpy(), mask=rows.visitor.to_numpy() == NO_VISITOR)
        columns = [times, times, rows.revenue.to_numpy(), rows.basket.to_numpy(), users, items, users, items, visitors]
        text = io.BytesIO()
        csv.write_csv(pa.table(columns, names=[""] * len(columns)), text, csv.WriteOptions(include_header=False))
        with self._transaction.driver.cursor().copy(self._transaction.query("copy_entries_in")) as copy:
            copy.write(text.getbuffer())

    def correct(self, entries: Array, rows: pd.DataFrame) -> None:
        """Give each entry the values that its row has now."""
        values = {
            "entries": entries.tolist(),
            "revenue": rows.revenue.tolist(),
            "baskets": rows.basket.tolist(),
            "visitors": rows.visitor.tolist(),
            "users": _values(self.users, rows.user).to_pylist(),
            "items": _values(self.items, rows.item).to_pylist(),
        }
        self._transaction.driver.execute(self._statement("correct_entries"), values)

    def merge_users(self, merges: dict[int, int]) -> None:
        """Let all entries of a merged account follow it, also those whose rows the source has dropped."""
        if merges:
            old = self.users.take(np.array(list(merges)))
            new = self.users.take(np.array(list(merges.values())))
            self._transaction.driver.execute(self._statement("merge_users"), {"old": old.texts(), "new": new.texts()})

    def record_refunds(self, entries: Array, refunded: Array, purchase_at: Array) -> None:
        times = pc.if_else(purchase_at == NO_PURCHASE, None, purchase_at).to_pylist()
        self._transaction.run("record_refunds", entries=entries.tolist(), refunded=refunded.tolist(), purchase_at=times)
