"""This module runs the user's small queries: eligible items, exclusions, categories and item names."""

from dataclasses import dataclass

import numpy as np

from ease_pipeline.core.errors import UsageError
from ease_pipeline.data.ids import Ids
from ease_pipeline.data.source.id_types import wire_expression
from ease_pipeline.data.source.schema import enclosed, source_schema
from ease_pipeline.data.source.snapshot import snapshot
from ease_pipeline.postgres.address import Address

HASH_RANGE = 2**64  # A sum of hashes wraps around here, as it does in uint64.


@dataclass(frozen=True)
class Lookup:
    """A lookup's answer is its columns, cast to the given types, without any row that has a NULL.

    Attributes:
        address: The database to ask.
        sql: The user's query.
        setting: The setting that holds the query, for error messages.
        types: The Postgres type of each column in order, under words for what it holds, such as "the item".
        allow_row_security: Whether a policy may hide rows. Otherwise that is an error.
    """

    address: Address
    sql: str
    setting: str
    types: dict[str, str]
    allow_row_security: bool

    def _select(self) -> str:
        """Write a SELECT of the answer, with a hash of each row as its last column."""
        with source_schema(self.address, allow_row_security=self.allow_row_security) as described:
            found = described.columns(f"{enclosed(self.sql)} AS lookup", self.setting)
        if len(found) != len(self.types):
            raise UsageError(
                f"{self.setting} must select {len(self.types)} column(s): {' and '.join(self.types)}. "
                f"It selects {len(found)}: {', '.join(column.name for column in found)}."
            )
        names = [f"c{number}" for number in range(len(self.types))]
        row_hash = "0"
        for name in names:
            row_hash = f"""hashtextextended(CAST({name} AS text) COLLATE "C", {row_hash})"""
        columns = ", ".join(
            f"{wire_expression(name, kind)} AS {name}" for name, kind in zip(names, self.types.values(), strict=True)
        )
        # OFFSET 0 keeps the subquery apart, so that each column is worked out once, and not again for the hash.
        answer = f"SELECT {columns} FROM {enclosed(self.sql)} AS lookup ({', '.join(names)}) OFFSET 0"
        return f"SELECT *, {row_hash} AS hash FROM ({answer}) AS answer"

    def fingerprint(self) -> int:
        """Have Postgres add up the rows' hashes, so that no row is sent."""
        total = f"SELECT CAST(coalesce(sum(hash), 0) AS text) FROM ({self._select()}) AS hashed"
        with snapshot(self.address, self.allow_row_security, self.setting, has_few_rows=True) as source:
            table = source.table(total, self.setting)
        return int(table[0][0].as_py()) % HASH_RANGE

    def read_with_fingerprint(self) -> tuple[list[Ids], int]:
        """Read the answer's columns, and the number that `fingerprint` gives for those very rows."""
        select = self._select()
        with snapshot(self.address, allow_row_security=self.allow_row_security, setting=self.setting) as source:
            table = source.table(select, self.setting).drop_null()
        columns = [Ids.of(kind, table[number]) for number, kind in enumerate(self.types.values())]
        return columns, int(table["hash"].to_numpy().view(np.uint64).sum())

    def read(self) -> list[Ids]:
        columns, _ = self.read_with_fingerprint()
        return columns
