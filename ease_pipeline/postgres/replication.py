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
    schema: str  # This and the next two names are quoted.
    table: str
    name: str
    definition: str
    is_key: bool
    publication: str


@dataclass(frozen=True)
class SubscriberChange:
    """This is the DDL that the subscribers must get before the publisher does."""

    publications: str  # as a phrase
    sql: str


def published_columns(connection: psycopg.Connection[Any], schema: str | None) -> list[PublishedColumn]:
    return [PublishedColumn(*row) for row in connection.execute(query("published_columns"), [schema])]


def _statement(table: str, columns: list[PublishedColumn], is_new: bool) -> str:
    definitions = list(dict.fromkeys(f"{column.name} {column.definition}" for column in columns))
    if not is_new:
        return f"ALTER TABLE {table} {', '.join(f'ADD COLUMN IF NOT EXISTS {column}' for column in definitions)};"
    if key := dict.fromkeys(column.name for column in columns if column.is_key):
        definitions.append(f"PRIMARY KEY ({', '.join(key)})")
    return f"CREATE TABLE IF NOT EXISTS {table} ({', '.join(definitions)});"


def subscriber_change(before: list[PublishedColumn], after: list[PublishedColumn]) -> SubscriberChange | None:
    old_columns, old_tables = {(column.table, column.name) for column in before}, {column.table for column in before}
    added = [column for column in after if (column.table, column.name) not in old_columns]
    if not added:
        return None
    schema, names = added[0].schema, sorted({column.publication for column in added})
    statements = [
        _statement(f"{schema}.{table}", list(columns), is_new=table not in old_tables)
        for table, columns in groupby(added, key=lambda column: column.table)
    ]
    phrase = f"the publication {names[0]}" if len(names) == 1 else f"the publications {', '.join(names)}"
    return SubscriberChange(phrase, "\n".join([f"CREATE SCHEMA IF NOT EXISTS {schema};", *statements]))
