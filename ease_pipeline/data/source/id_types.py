"""This module holds the SQL side of ids: the type that they are published in, and how they are sent to us."""

from ease_pipeline.core.errors import UsageError
from ease_pipeline.data.ids import BIGINT, NUMERIC, TEXT
from ease_pipeline.data.source.schema import Category, Column, section_of

INTEGER_TYPES = ("smallint", "integer", BIGINT)
# Ids of these categories and types are published in their own type.
KEPT_CATEGORIES = (Category.NUMBER, Category.TIME, Category.ENUM, Category.NETWORK_ADDRESS)
KEPT_TYPES = ("uuid", "bytea", "macaddr")
# A text that matches can be cast to the type, if it is within the type's range.
SPELLINGS = {
    BIGINT: "^ *[+-]?[0-9]{1,19}([.]0*)? *$",
    NUMERIC: "^ *[+-]?[0-9]{1,255}([.][0-9]{0,255})? *$",
    "uuid": "^([0-9a-fA-F]{4}-?){7}[0-9a-fA-F]{4}$",
}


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
        f"Choose an integer, text, uuid or numeric column, or cast it in {section_of(setting)}.query."
    )


def wire_expression(sql: str, type_name: str) -> str:
    """Write the SQL that sends an id of that type to us: as bigint, or else as Postgres's own text for it."""
    if type_name in (BIGINT, TEXT):
        return f"CAST({sql} AS {type_name})"
    return f"CAST(CAST({sql} AS {type_name}) AS text)"


def converted_id(column: Column, type_name: str, setting: str) -> str:
    """Write the SQL that sends a column's values as ids of another table's type. One that can be no such id is NULL."""
    if id_type(column, setting) == type_name:
        return wire_expression(column.sql, type_name)
    text = f'CAST({column.sql} AS text) COLLATE "C"'
    if type_name not in SPELLINGS:
        return wire_expression(text, type_name)
    converted = wire_expression(text, type_name)
    if type_name == BIGINT:
        number = f"CAST({text} AS numeric)"
        converted = f"CASE WHEN abs({number}) < {2**63} THEN CAST({number} AS bigint) END"
    return f"CASE WHEN {text} ~ '{SPELLINGS[type_name]}' THEN {converted} END"
