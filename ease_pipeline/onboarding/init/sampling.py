"""This module writes the query that a proposal stands on, and reads a bounded sample of it."""

from dataclasses import dataclass, field
from typing import Any, TypeAlias

import pandas as pd
import psycopg

from ease_pipeline.data.source.schema import SourceSchema
from ease_pipeline.onboarding.init.tables import Field, Link, Table
from ease_pipeline.postgres.queries import identifier

SAMPLE_ROWS, SAMPLE_SECONDS = 10_000, 3
MOST_ROWS = 3 * SAMPLE_ROWS  # A table of up to so many rows is read whole.

Path: TypeAlias = tuple[Link, ...]


@dataclass(frozen=True)
class Option:
    """An option is a column that could fill a role, in the table itself or at the end of some links."""

    path: Path
    column: Field
    fit: float = field(default=0.0, compare=False)


Sample: TypeAlias = dict[Option, pd.Series]  # Its values are text, or None.


class Selection:
    """This joins the tables that some options lie in. A join follows the whole key, and drops no row."""

    def __init__(self, table: Table, options: list[Option]) -> None:
        paths = dict.fromkeys(option.path[:end] for option in options for end in range(1, len(option.path) + 1))
        self._table, self._aliases = table, {path: f"parent{at or ''}" for at, path in enumerate(paths)}

    def sql(self, option: Option) -> str:
        return option.column.sql(self._aliases.get(option.path, "line"))

    def text(self, listed: list[str], origin: str | None = None) -> str:
        lines = [f"SELECT {', '.join(listed)}", f"FROM {origin or self._table.sql} AS line", self._table.unnesting]
        for path, alias in self._aliases.items():
            pairs = [(path[-1].column, path[-1].key), *path[-1].others]
            equal = " AND ".join(
                f"{key.sql(alias)} = {own.sql(self._aliases.get(path[:-1], 'line'))}" for own, key in pairs
            )
            lines.append(f"LEFT JOIN {path[-1].parent.sql} AS {alias} ON {equal}")
        return "\n".join(filter(None, lines))

    def named(self, name: str, option: Option) -> str:
        is_plain = name == option.column.name and option.column.is_column
        return self.sql(option) if is_plain else f"{self.sql(option)} AS {identifier(name)}"


def bounded(schema: SourceSchema, sql: str, seconds: int = SAMPLE_SECONDS) -> list[tuple[Any, ...]] | None:
    """Run a query for a few seconds at most. Return None if it takes longer, or fails as a view can."""
    try:
        with schema.connection.transaction(force_rollback=True):
            schema.connection.execute(f"SET LOCAL statement_timeout = '{seconds}s'; SET LOCAL jit = off")
            return schema.connection.execute(sql).fetchall()
    except (psycopg.errors.QueryCanceled, psycopg.ProgrammingError, psycopg.DataError, psycopg.errors.FdwError):
        return None


def sampled(table: Table) -> str:
    """Take whole pages from all over a large table, so that the lines of one order stay together."""
    is_spread = table.is_stored and table.rows > MOST_ROWS
    spread = f" TABLESAMPLE SYSTEM ({100 * SAMPLE_ROWS / table.rows:.6f}) REPEATABLE (1)" if is_spread else ""
    return f"(SELECT * FROM {table.sql}{spread} LIMIT {MOST_ROWS})"


def is_whole(table: Table, rows: int) -> bool:
    return rows < MOST_ROWS and (table.rows <= MOST_ROWS or not table.is_stored)


def read_sample(schema: SourceSchema, table: Table, wanted: list[Option]) -> Sample:
    """Read a sample as text. If the joins take too long, those that lead furthest are given up."""
    for depth in sorted({len(option.path) for option in wanted}, reverse=True):
        some = [option for option in dict.fromkeys(wanted) if len(option.path) <= depth]
        selection = Selection(table, some)
        texts = [f"left(CAST({selection.sql(option)} AS text), 200)" for option in some]
        if (rows := bounded(schema, f"{selection.text(texts, sampled(table))} LIMIT {MOST_ROWS}")) is not None:
            columns = zip(some, zip(*rows, strict=True), strict=False)
            return {option: pd.Series(values, dtype=object) for option, values in columns}
    return {}


def multiplies(schema: SourceSchema, link: Link) -> bool:
    """Say whether a link that no key vouches for leads to several rows, as it does to a table of history."""
    if link.is_unique:
        return False
    keys = ", ".join(key.sql() for key in (link.key, *(key for _, key in link.others)))
    some = f"SELECT {keys} FROM {link.parent.sql} WHERE {link.key.sql()} IS NOT NULL LIMIT {10 * MOST_ROWS}"
    return bounded(schema, f"SELECT FROM ({some}) AS some_rows GROUP BY {keys} HAVING count(*) > 1 LIMIT 1") != []
