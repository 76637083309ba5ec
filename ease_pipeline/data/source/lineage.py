"""This module finds where the source's users come from, however the settings spell or wrap that table."""

from collections.abc import Iterator
from typing import Any

from ease_pipeline.core.checksums import digest
from ease_pipeline.core.settings import SourceSettings
from ease_pipeline.data.source.schema import enclosed, pick_column, source_schema
from ease_pipeline.postgres.address import Address
from ease_pipeline.postgres.queries import query


def _tables(plan: dict[str, Any]) -> Iterator[tuple[str, str]]:
    if "Relation Name" in plan:
        yield plan["Schema"], plan["Relation Name"]
    for inner in plan.get("Plans", []):
        yield from _tables(inner)


def source_marks(address: Address, settings: SourceSettings) -> list[str]:
    """Give digests of which two sources share one if they have the same users.

    They are of each table that is read together with the name of the user's column, and of that column's own origin.
    """
    with source_schema(address, settings.allow_row_security) as schema:
        source = schema.find_table(settings.table) if settings.table else f"{enclosed(settings.query or '')} AS source"
        user = pick_column(schema.columns(source, "[source]"), settings.user, "source.user")
        select = f"SELECT {user.sql} FROM {source}"
        [([explained],)] = schema.run(f"EXPLAIN (VERBOSE, FORMAT JSON) {select}")
        marks = {(*table, user.name) for table in _tables(explained["Plan"])}
        if result := schema.run(f"{select} LIMIT 0").pgresult:
            marks.update(schema.connection.execute(query("column_by_number"), [result.ftable(0), result.ftablecol(0)]))
    return sorted(digest(*mark) for mark in marks)
