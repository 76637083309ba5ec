"""This module runs the user's small queries: eligible items, exclusions, categories and item names."""

from ease_pipeline.core.errors import UsageError
from ease_pipeline.data.ids import Ids
from ease_pipeline.data.source.id_types import wire_expression
from ease_pipeline.data.source.schema import enclosed, source_schema
from ease_pipeline.data.source.snapshot import snapshot
from ease_pipeline.postgres.address import Address


def read_lookup(address: Address, sql: str, setting: str, types: dict[str, str], allow_row_security: bool) -> list[Ids]:
    """Read the query's columns, cast to the given types, without any row that has a NULL.

    `types` is keyed by what each column holds.
    """
    with source_schema(address, allow_row_security) as described:
        found = described.columns(f"{enclosed(sql)} AS lookup", setting)
    if len(found) != len(types):
        raise UsageError(
            f"{setting} must select {len(types)} column(s): {' and '.join(types)}. "
            f"It selects {len(found)}: {', '.join(column.name for column in found)}."
        )
    names = [f"c{number}" for number in range(len(types))]
    listed = ", ".join(
        f"{wire_expression(name, kind)} AS {name}" for name, kind in zip(names, types.values(), strict=True)
    )
    with snapshot(address, allow_row_security, setting) as source:
        table = source.table(
            f"SELECT {listed} FROM {enclosed(sql)} AS lookup ({', '.join(names)})", setting
        ).drop_null()
    return [Ids.of(kind, table[name]) for name, kind in zip(names, types.values(), strict=True)]
