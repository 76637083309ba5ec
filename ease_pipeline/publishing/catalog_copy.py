"""This module keeps our copy of some columns equal to the catalogue, and moves no more than it must.

Postgres first adds up a hash of each row. If the sum is new, the hashes are fetched and compared with those of the
copy. Only the rows whose hash is new are then fetched and written.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ease_pipeline.core.arrays import Array, Positions
from ease_pipeline.core.checksums import digest
from ease_pipeline.data.ids import Ids
from ease_pipeline.data.source.id_types import wire_expression
from ease_pipeline.data.source.schema import Column
from ease_pipeline.data.source.snapshot import Snapshot, snapshot
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.postgres.queries import identifier, literal
from ease_pipeline.publishing.numbering import Numbering
from ease_pipeline.registry.installation import Installation

MOST_NAMED = 50_000  # Up to this many changed items are asked for by their ids. With more, all rows are fetched.
ROWS_AT_ONCE = 20_000
PAIRS_AT_ONCE = 50  # A function of Postgres takes at most 100 arguments.


class Difference(NamedTuple):
    """This is how the catalogue differs from the copy.

    Attributes:
        fingerprint: That of the catalogue, as it was read.
        rows: The id, the digest and the attributes of each item that is new or has changed.
        outdated: The number and the digest of each copied row that the catalogue no longer has in that form.
        copied: How many rows the copy has.
        trouble: The rest of a sentence on items that are listed with different values, if there are any.
    """

    fingerprint: str
    rows: pa.Table
    outdated: pa.Table
    copied: int
    trouble: str | None


def _digests(table: pa.Table) -> Array:
    return np.asarray(table["digest"].to_numpy())


@dataclass(frozen=True, eq=False, kw_only=True)
class CatalogCopy:
    """This copies some of the catalogue's columns into one of our tables, as one JSON object for each item.

    Attributes:
        table: Our table, which has the columns number, attributes and digest.
        relation: What follows FROM for the catalogue.
        item: The column of its ids.
        columns: The columns that the values are made from.
        values: The SQL of each value, by its key in the object.
        frozen: The keys for which each item keeps the value that it has.
    """

    installation: Installation
    table: str
    relation: str
    item: Column
    columns: Sequence[Column]
    values: Mapping[str, str]
    frozen: Sequence[str] = ()

    def _select(self, *, with_attributes: bool = False, only: Ids | None = None) -> str:
        """Write a SELECT of each row's id and digest. The digest also changes with the way in which rows are copied."""
        item = wire_expression(self.item.sql, self.installation.registry.item_type)
        columns = [column.sql for column in self.columns]
        seed = int(digest(self.values, self.frozen)[:15], 16)
        row = ", ".join([item, *columns])
        selected = f"""{item} AS id, hashtextextended(CAST(ROW({row}) AS text) COLLATE "C", {seed}) AS digest"""
        if with_attributes:
            pairs = [f"{literal(name)}, {value}" for name, value in self.values.items()]
            parts = [", ".join(pairs[at : at + PAIRS_AT_ONCE]) for at in range(0, len(pairs) or 1, PAIRS_AT_ONCE)]
            whole = " || ".join(f"jsonb_build_object({part})" for part in parts)
            selected += f", CAST(jsonb_strip_nulls({whole}) AS text) AS attributes"
        condition = f"{item} IS NOT NULL"
        if only is not None:
            ids = ", ".join(map(literal, only.texts()))
            condition = f"""CAST({item} AS text) COLLATE "C" = ANY (CAST(ARRAY[{ids}] AS text[]))"""
        return f"SELECT {selected} FROM {self.relation} WHERE {condition}"

    def _fingerprint(self, total: int) -> str:
        return digest(total % 2**64, self.installation.registry.comparisons)

    def _ids(self, table: pa.Table) -> Ids:
        return Ids.of(self.installation.registry.item_type, table["id"])

    def _one_row_each(self, table: pa.Table, copied: pa.Table) -> tuple[Positions, Ids]:
        """Return one row for each item, and the items that have rows which differ.

        An item keeps the row that is copied already, so an import that ran twice changes nothing.
        """
        ids = self._ids(table)
        digests = _digests(table)
        groups = self.installation.comparisons.item.groups(ids)
        order = np.lexsort((digests, ~np.isin(digests, _digests(copied)), groups))
        order = order[~ids.too_long()[order]]
        is_first = np.diff(groups[order], prepend=-1) != 0
        differs = ~is_first & (digests[order] != np.roll(digests[order], 1))
        return order[is_first], ids.take(np.unique(groups[order][differs]))

    def _copied(self) -> pa.Table:
        table = identifier(self.installation.registry.schema, self.table)
        with snapshot(self.installation.addresses.ours) as ours:
            return ours.table(f"SELECT number, digest FROM {table}")

    def _fetch(self, source: Snapshot, changed: Ids, copied: pa.Table) -> pa.Table:
        only = changed if len(changed) <= MOST_NAMED else None
        table = source.table(self._select(with_attributes=True, only=only))
        rows, _ = self._one_row_each(table, copied)
        return table.take(rows[changed.positions(self._ids(table))[rows] >= 0])

    def has_fingerprint(self, source: Snapshot, fingerprint: str) -> bool:
        [total] = source.values(f"SELECT CAST(coalesce(sum(digest), 0) AS text) FROM ({self._select()}) AS t")
        return self._fingerprint(int(total)) == fingerprint

    def difference(self, source: Snapshot) -> Difference:
        """Find what has to be written."""
        listed = source.table(self._select())
        copied = self._copied()
        chosen, repeated = self._one_row_each(listed, copied)
        wanted = _digests(listed)[chosen]
        changed = self._ids(listed).take(chosen[~np.isin(wanted, _digests(copied))])
        rows = self._fetch(source, changed, copied) if len(changed) else listed.slice(0, 0)
        trouble = None
        if len(repeated):
            trouble = (
                f"has rows that differ for {len(repeated):,} item(s), such as {repeated.texts()[0]!r}, and only one "
                "row of each counts. Give each item one row. In catalog.query, array_agg gathers several values."
            )
        fingerprint = self._fingerprint(int(_digests(listed).view(np.uint64).sum()))
        return Difference(fingerprint, rows, copied.filter(~np.isin(_digests(copied), wanted)), len(copied), trouble)

    def _statement(self, transaction: Transaction, name: str) -> str:
        item_type = self.installation.registry.item_type.replace("%", "%%")
        return transaction.query(name).format(table=transaction.named(self.table), type=item_type)

    def _number(self, transaction: Transaction, ids: Ids) -> None:
        """Number the items that have no number. One that is not on offer needs one too, since it has a page."""
        if len(ids) <= MOST_NAMED:  # Asking Postgres is then quicker than reading all numbers.
            statement = self._statement(transaction, "items_without_numbers")
            [(missing,)] = transaction.driver.execute(statement, [ids.texts()])
            if not missing:
                return
        comparison = self.installation.reloaded_in(transaction).comparisons.item
        Numbering.read(transaction, ids.type_name, comparison).including(transaction, ids)

    def write(self, transaction: Transaction, difference: Difference) -> bool:
        """Write a difference, and say whether all of it was. The caller has taken the turn of RULING.

        An item that has left the catalogue keeps its attributes for as long as it is on offer.
        """
        if len(difference.rows):
            self._number(transaction, self._ids(difference.rows))
        for start in range(0, len(difference.rows), ROWS_AT_ONCE):
            rows = difference.rows.slice(start, ROWS_AT_ONCE)
            values = {
                "ids": self._ids(rows).texts(),
                "attributes": rows["attributes"].to_pylist(),
                "digests": rows["digest"].to_pylist(),
                "frozen": list(self.frozen),
            }
            transaction.driver.execute(self._statement(transaction, "write_attributes"), values)
        staying = 0
        for start in range(0, len(difference.outdated), ROWS_AT_ONCE):
            rows = difference.outdated.slice(start, ROWS_AT_ONCE)
            values = {"numbers": rows["number"].to_pylist(), "digests": rows["digest"].to_pylist()}
            [(on_offer,)] = transaction.driver.execute(
                self._statement(transaction, "delete_outdated_attributes"), values
            )
            staying += on_offer
        return not staying
