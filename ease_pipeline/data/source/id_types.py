"""This module holds the SQL side of ids: the type that they are published in, and how they are sent to us."""

from ease_pipeline.core.errors import UsageError
from ease_pipeline.data.ids import BIGINT, TEXT
from ease_pipeline.data.source.schema import Category, Column

INTEGER_TYPES = ("smallint", "integer", BIGINT)
# Ids of these categories and types are published in their own type.
KEPT_CATEGORIES = (Category.NUMBER, Category.TIME, Category.ENUM, Category.NETWORK_ADDRESS)
KEPT_TYPES = ("uuid", "bytea", "macaddr")


def id_type(column: Column, setting: str) -> str:
    """Choose the type that a column's ids are published in."""
    if column.type_name in INTEGER_TYPES:
        return BIGINT
    if column.category == Category.STRING:
        return TEXT
    if column.type_name != "money" and (column.category in KEPT_CATEGORIES or column.type_name in KEPT_TYPES):
        return column.type_name
    raise UsageError(
        f"{setting} names {column.name}, whose type {column.type_name} cannot be an id.\n"
        "Choose an integer, text, uuid or numeric column, or cast it in source.query."
    )


def wire_expression(sql: str, type_name: str) -> str:
    """Write the SQL that sends an id of that type to us: as bigint, or else as Postgres's own text for it."""
    if type_name in (BIGINT, TEXT):
        return f"CAST({sql} AS {type_name})"
    return f"CAST(CAST({sql} AS {type_name}) AS text)"
