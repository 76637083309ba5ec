"""This module holds the SQL side of ids: the type that they are published in, and how they are sent to us."""

import psycopg

from ease_pipeline.core.errors import UsageError
from ease_pipeline.data.ids import BIGINT, TEXT, Ids
from ease_pipeline.data.source.schema import Category, Column
from ease_pipeline.postgres.database import Transaction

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


def typed_ids(transaction: Transaction, texts: list[str], type_name: str, role: str) -> Ids:
    """Turn ids as a person typed them into Postgres's own spelling. Each comes back once, in no particular order.

    Args:
        transaction: Postgres casts them in it.
        texts: The ids as they were typed.
        type_name: The Postgres type of the ids.
        role: A word for the ids in the error message, such as "user".
    """
    cast = wire_expression("id", type_name).replace("%", "%%")
    try:
        rows = transaction.driver.execute(f"SELECT DISTINCT {cast} FROM unnest(CAST(%s AS text[])) AS id", [texts])
    except (psycopg.DataError, UnicodeError):
        raise UsageError(
            f"The {role} ids here are of type {type_name}, and one given is not.\nCheck its spelling."
        ) from None
    return Ids.of(type_name, [row[0] for row in rows])
