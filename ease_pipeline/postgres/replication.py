"""This module spares the subscribers of a publication.

Postgres does not replicate DDL, and a subscriber that gets a row for a table or a column that it lacks stops applying
every change, the shop's own included. Our DDL runs in a transaction. What publications cover is compared before and
after it, and an error rolls it back.
"""

from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

import psycopg

from ease_pipeline.postgres.queries import query


class PublishedColumn(NamedTuple):
    """This is a column that a publication sends. The names of the schema, the table and the column are quoted.

    Attributes:
        definition: What follows the column's name in CREATE TABLE.
        is_key: Whether it is part of the table's primary key.
        is_nullable: Whether it may be NULL.
    """

    schema: str
    table: str
    name: str
    definition: str
    is_key: bool
    is_nullable: bool
    publication: str


@dataclass(frozen=True)
class SubscriberChange:
    """This is the DDL that the subscribers must get before the publisher does.

    Attributes:
        publications: A phrase that names those which would send the change, such as "the publication warehouse".
    """

    publications: str
    sql: str


def published_columns(connection: psycopg.Connection[Any], schema: str | None) -> list[PublishedColumn]:
    """List the columns of a schema that any publication sends, table by table. None means the current schema."""
    return [PublishedColumn(*row) for row in connection.execute(query("columns_in_publications"), [schema])]


def _statement(table: str, columns: list[PublishedColumn], *, is_new: bool) -> str:
    # A column comes once for each publication that sends it.
    definitions = list(dict.fromkeys(f"{column.name} {column.definition}" for column in columns))
    if not is_new:
        additions = ", ".join(f"ADD COLUMN IF NOT EXISTS {definition}" for definition in definitions)
        return f"ALTER TABLE {table} {additions};"
    if key := dict.fromkeys(column.name for column in columns if column.is_key):
        definitions.append(f"PRIMARY KEY ({', '.join(key)})")
    return f"CREATE TABLE IF NOT EXISTS {table} ({', '.join(definitions)});"


def subscriber_change(before: list[PublishedColumn], after: list[PublishedColumn]) -> SubscriberChange | None:
    """Write the DDL that gives a subscriber the new tables, columns and NULLs, or return None if there are none.

    Args:
        before: What `published_columns` gave before our DDL.
        after: What it gave afterwards.
    """
    old_columns = {(column.table, column.name) for column in before}
    added = [column for column in after if (column.table, column.name) not in old_columns]
    were_required = {(column.table, column.name) for column in before if not column.is_nullable}
    loosened = [column for column in after if column.is_nullable and (column.table, column.name) in were_required]
    changed = [*added, *loosened]
    if not changed:
        return None
    schema = changed[0].schema
    old_tables = {column.table for column in before}
    statements = [f"CREATE SCHEMA IF NOT EXISTS {schema};"]
    for table, columns in groupby(added, key=lambda column: column.table):
        statements.append(_statement(f"{schema}.{table}", list(columns), is_new=table not in old_tables))
    statements += dict.fromkeys(
        f"ALTER TABLE {schema}.{column.table} ALTER {column.name} DROP NOT NULL;" for column in loosened
    )
    names = sorted({column.publication for column in changed})
    phrase = f"the publication {names[0]}" if len(names) == 1 else f"the publications {', '.join(names)}"
    return SubscriberChange(phrase, "\n".join(statements))
