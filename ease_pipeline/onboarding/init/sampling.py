"""This module writes the query that a proposal stands on, and reads a bounded sample of it."""

from dataclasses import dataclass, field
from typing import Any, TypeAlias

import pandas as pd
import psycopg

from ease_pipeline.data.source.schema import SourceSchema
from ease_pipeline.onboarding.init.tables import Field, Link, Table
from ease_pipeline.postgres.queries import identifier

SAMPLE_ROWS = 10_000
SAMPLE_SECONDS = 3
SAMPLED_CHARACTERS = 200  # of each value
MOST_ROWS = 3 * SAMPLE_ROWS  # A table of up to so many rows is read whole.
FEWEST_ROWS = 50  # Fewer sampled values show nothing about how often they recur.
# Values hardly recur if a smaller share of them comes twice, in a whole table and in a sample of a long one.
SELDOM_IN_WHOLE = 0.05
SELDOM_IN_SAMPLE = 0.0005

Path: TypeAlias = tuple[Link, ...]


@dataclass(frozen=True)
class Option:
    """An option is a column that could fill a role, in the table itself or at the end of some links.

    Attributes:
        path: The links that lead to its table. There are none for the table's own columns.
        column: The column.
        fit: How well its name and type suit the role. Options that differ only in this are equal.
    """

    path: Path
    column: Field
    fit: float = field(default=0.0, compare=False)

    def home(self, start: Table) -> Table:
        """Give the table that has the column, where the path begins at `start`."""
        return self.path[-1].parent if self.path else start


Sample: TypeAlias = dict[Option, pd.Series]  # Its values are text, or None.


class Selection:
    """This joins the tables that some options lie in. A join follows the whole key, and drops no row."""

    def __init__(self, table: Table, options: list[Option]) -> None:
        paths = dict.fromkeys(option.path[:end] for option in options for end in range(1, len(option.path) + 1))
        self._table = table
        self._aliases = {path: f"parent{at or ''}" for at, path in enumerate(paths)}

    def sql(self, option: Option) -> str:
        return option.column.sql(self._aliases.get(option.path, "line"))

    def text(self, listed: list[str], origin: str | None = None) -> str:
        """Write the SELECT.

        Args:
            listed: The SQL of each of its columns.
            origin: What to read in place of the table itself, such as a sample of it.
        """
        lines = [f"SELECT {', '.join(listed)}", f"FROM {origin or self._table.sql} AS line", self._table.unnesting]
        for path, alias in self._aliases.items():
            link = path[-1]
            child = self._aliases.get(path[:-1], "line")
            pairs = [(link.column, link.key), *link.others]
            equal = " AND ".join(f"{key.sql(alias)} = {own.sql(child)}" for own, key in pairs)
            lines.append(f"LEFT JOIN {link.parent.sql} AS {alias} ON {equal}")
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
    """Say whether a sample of that many rows is all of the table."""
    return rows < MOST_ROWS and (table.rows <= MOST_ROWS or not table.is_stored)


def hardly_recurs(table: Table, values: pd.Series, occasions: pd.Series | None) -> bool:
    """Say whether hardly any value comes on a second occasion. In a sample of a long table, even users seldom do."""
    counts = values.value_counts() if occasions is None else occasions.groupby(values).nunique()
    seldom = SELDOM_IN_WHOLE if is_whole(table, len(values)) else SELDOM_IN_SAMPLE
    return bool(values.count() >= FEWEST_ROWS and (counts > 1).mean() < seldom)


def read_sample(schema: SourceSchema, table: Table, wanted: list[Option]) -> Sample:
    """Read a sample as text. If the joins take too long, those that lead furthest are given up."""
    for depth in sorted({len(option.path) for option in wanted}, reverse=True):
        some = [option for option in dict.fromkeys(wanted) if len(option.path) <= depth]
        selection = Selection(table, some)
        texts = [f"left(CAST({selection.sql(option)} AS text), {SAMPLED_CHARACTERS})" for option in some]
        rows = bounded(schema, f"{selection.text(texts, sampled(table))} LIMIT {MOST_ROWS}")
        if rows is not None:
            columns = zip(some, zip(*rows, strict=True), strict=False)
            return {option: pd.Series(values, dtype=object) for option, values in columns}
    return {}


def multiplies(schema: SourceSchema, link: Link) -> bool:
    """Say whether a link that no key vouches for leads to several rows, as it does to a table of history."""
    if link.is_unique:
        return False
    keys = ", ".join(key.sql() for key in (link.key, *(key for _, key in link.others)))
    some = f"SELECT {keys} FROM {link.parent.sql} WHERE {link.key.sql()} IS NOT NULL LIMIT {10 * MOST_ROWS}"
    repeated = bounded(schema, f"SELECT FROM ({some}) AS some_rows GROUP BY {keys} HAVING count(*) > 1 LIMIT 1")
    return repeated is None or len(repeated) > 0  # A link that could not be checked is not trusted.
