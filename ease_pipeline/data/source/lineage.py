"""This module finds where the source's users come from, however the settings spell or wrap that table."""

import re
from collections.abc import Iterator
from typing import Any

from ease_pipeline.core.checksums import digest
from ease_pipeline.core.settings import SourceSettings
from ease_pipeline.data.source.schema import SourceSchema, enclosed, from_item, pick_column, source_schema
from ease_pipeline.postgres.address import Address
from ease_pipeline.postgres.queries import identifier, query

NAME = r'"(?:[^"]|"")+"|\w+'
COLUMN = re.compile(rf"(?:({NAME})\.)?({NAME})")
# The rows of these steps of a plan have their own names, so the steps below them say where those come from.
RENAMING = ("Subquery Scan", "CTE Scan")

Plan = dict[str, Any]


def _steps(plan: Plan) -> Iterator[Plan]:
    yield plan
    for inner in plan.get("Plans", []):
        yield from _steps(inner)


def _first_outputs(plan: Plan) -> Iterator[str]:
    """Yield the expression that gives a plan's first column, or that of each branch of a union."""
    yield from plan.get("Output", [])[:1]
    if "Output" not in plan or plan["Node Type"] in RENAMING:
        for inner in plan.get("Plans", []):
            yield from _first_outputs(inner)


def _unquoted(name: str) -> str:
    return name[1:-1].replace('""', '"') if name.startswith('"') else name


def _origins(schema: SourceSchema, source: str, column: str) -> Iterator[tuple[str, str, str]]:
    """Yield the schema, the table and the name of each stored column that this one is worked out from."""
    [([explained],)] = schema.run(f"EXPLAIN (VERBOSE, FORMAT JSON) SELECT {identifier(column)} FROM {source}")
    tables = {step["Alias"]: step for step in _steps(explained["Plan"]) if "Relation Name" in step}
    outputs = " ".join(_first_outputs(explained["Plan"]))
    named = [(_unquoted(alias), _unquoted(name)) for alias, name in COLUMN.findall(outputs)]
    for alias, step in tables.items():
        table = step["Schema"], step["Relation Name"]
        # A name without the alias of some table could belong to any of them.
        candidates = [name for owner, name in named if owner == alias or owner not in tables]
        names = [column, *candidates]
        for name, definition in schema.connection.execute(query("columns_by_name"), [*table, names]).fetchall():
            yield *table, name
            if definition:  # It is a materialized view.
                yield from _origins(schema, f"{enclosed(definition)} AS source", name)


def source_marks(address: Address, settings: SourceSettings) -> list[str]:
    """Digest each stored column that the users come from. Two sources with the same users share a digest."""
    with source_schema(address, allow_row_security=settings.allow_row_security) as schema:
        source = from_item(schema, settings)
        user = pick_column(schema.columns(source, "[source]"), settings.user, "source.user")
        return sorted({digest(*origin) for origin in _origins(schema, source, user.name)})
