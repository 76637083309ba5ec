"""This module checks tables, columns and types as Postgres knows them, before any row is read."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import psycopg

from ease_pipeline.core.errors import UsageError
from ease_pipeline.core.event_settings import EventSettings
from ease_pipeline.core.settings import SourceSettings
from ease_pipeline.core.settings_file import suggestion
from ease_pipeline.postgres.address import Address
from ease_pipeline.postgres.connections import connect
from ease_pipeline.postgres.faults import database_errors
from ease_pipeline.postgres.queries import identifier, query

NAME_PART = r'"(?:[^"]|"")+"|[^."]+'
# Quotes may hide a semicolon or the start of a comment. A quote that is never closed runs to the end, so that no text
# is read twice.
TOKEN = re.compile(
    r"""
      --[^\r\n]* | /\*
    | [Ee]'(?:[^'\\]|\\.|'')*+'? | '[^']*'? | "[^"]*"?
    | (\$(?:[^\W\d]\w*)?\$).*?(?:\1|\Z)
    | \w[\w$]* | \S
    """,
    re.VERBOSE | re.DOTALL,
)
COMMENT_MARK = re.compile(r"/\*|\*/")


class Category(StrEnum):
    """These are the values of pg_type.typcategory that we tell apart."""

    ARRAY = "A"
    BOOLEAN = "B"
    TIME = "D"
    ENUM = "E"
    NETWORK_ADDRESS = "I"
    NUMBER = "N"
    STRING = "S"
    USER_DEFINED = "U"  # Postgres files uuid, json and bytea here too.


@dataclass(frozen=True)
class Column:
    """This is a column of a table or of a query.

    Attributes:
        name: Its name, without quotes.
        type_name: Its type as SQL spells it, such as "timestamp with time zone".
        category: The letter of its type's category, which need not be one that `Category` names.
    """

    name: str
    type_name: str
    category: str

    @property
    def sql(self) -> str:
        return identifier(self.name)


def enclosed(sql: str) -> str:
    """Put the user's SQL in parentheses, without the semicolons and comments that it may end in."""
    end = 0  # of the last token that is neither a comment nor a semicolon
    position = 0
    depth = 0  # of the block comments that are open
    while token := (COMMENT_MARK if depth else TOKEN).search(sql, position):
        position = token.end()
        if token[0] in ("/*", "*/"):  # These comments can be nested.
            depth += 1 if token[0] == "/*" else -1
        elif token[0] != ";" and not token[0].startswith("--"):
            end = position
    return f"(\n{sql if depth else sql[:end]}\n)"


def _unquoted(part: str) -> str:
    return part[1:-1].replace('""', '"') if re.fullmatch('".+"', part, re.DOTALL) else part


def name_parts(name: str, *, fold_case: bool = False) -> list[str]:
    """Split `schema.table`, with or without quotes. Anything else is one name.

    Args:
        name: The name as a person wrote it.
        fold_case: Whether a part without quotes is put in lower case, as SQL would do.
    """
    if not re.fullmatch(rf"({NAME_PART})(\.({NAME_PART}))?", name):
        return [name]
    parts = re.findall(NAME_PART, name)
    return [part.lower() if fold_case and not part.startswith('"') else _unquoted(part) for part in parts]


def section_of(setting: str) -> str:
    """Give the section of a key: "events.view" for "events.view.time"."""
    return setting.rpartition(".")[0] or "source"


def pick_column(columns: list[Column], wanted: str, setting: str) -> Column:
    """Find a column by its name as it is spelled, or else in any case. An error names the `setting` that wanted it."""
    matches = [column for column in columns if column.name in (wanted, _unquoted(wanted))]
    matches = matches or [column for column in columns if column.name.lower() == wanted.lower()]
    if len(matches) == 1:
        return matches[0]
    names = [column.name for column in columns]
    owner = {"catalog": "catalog", "events": "events' table"}.get(setting.partition(".")[0], "source")
    if matches:
        raise UsageError(f"{setting} = {wanted!r} matches {len(matches)} columns.\nGive each its own name with AS.")
    raise UsageError(
        f"{setting} = {wanted!r} is not a column of the {owner}.{suggestion(wanted, names)}\n"
        f"Its columns are: {', '.join(names)}."
    )


class SourceSchema:
    """This asks the source's database about its tables. Each `setting` is the one that an error should blame.

    Args:
        address: The database.
        connection: A connection to it.
        is_quiet: Keep guesses out of the log, since they are made again all day.
    """

    def __init__(self, address: Address, connection: psycopg.Connection[Any], *, is_quiet: bool = False) -> None:
        self.address = address
        self.connection = connection
        self.is_quiet = is_quiet

    def run(self, sql: str, setting: str | None = None) -> psycopg.Cursor[Any]:
        with database_errors(self.address, setting):
            # Asking for binary results also makes Postgres refuse a second statement.
            return self.connection.execute(sql, binary=True)

    def find_table(self, name: str, setting: str = "source.table") -> str:
        """Find a table by its name as it is spelled, or else as SQL would fold it."""
        for parts in (name_parts(name), name_parts(name, fold_case=True), [name]):
            if found := self.connection.execute(query("find_table"), [identifier(*parts)]).fetchone():
                return identifier(*found)
        known = [row[0] for row in self.run(query("table_names"))]
        raise UsageError(
            f"There is no table or view {name!r} in {self.address}.{suggestion(name, known)}\n"
            f"Correct {setting}, or check which database EASE_DATABASE_URL names."
        )

    def columns(self, relation: str, setting: str) -> list[Column]:
        """Describe the columns of `relation`, which is whatever may follow FROM."""
        described = self.run(f"SELECT * FROM {relation} LIMIT 0", setting).description or []
        types = self.connection.execute(query("describe_types"), [[column.type_code for column in described]])
        return [Column(column.name, *found) for column, found in zip(described, types, strict=True)]

    def uses_index(self, sql: str) -> bool:
        """Say whether any index could serve the query's `>=`. Asking the planner covers views and joins too."""
        with self.connection.transaction(force_rollback=True):
            self.run("SET LOCAL enable_seqscan = off")
            return any(re.search(r"Index Cond: .*>=", line) for (line,) in self.run(f"EXPLAIN {sql}"))

    def estimated_rows(self, sql: str) -> float:
        """Give the planner's guess at the number of a query's rows."""
        [([explained],)] = self.run(f"EXPLAIN (FORMAT json) {sql}")
        return float(explained["Plan"]["Plan Rows"])


def from_item(schema: SourceSchema, settings: SourceSettings | EventSettings, section: str = "source") -> str:
    """Write what follows FROM for the table or the query of a section."""
    if settings.table:
        return schema.find_table(settings.table, f"{section}.table")
    return f"{enclosed(settings.query or '')} AS source"


@contextmanager
def source_schema(
    address: Address, allow_row_security: bool = False, setting: str = "[source]"
) -> Iterator[SourceSchema]:
    """Open a read-only connection, to ask about tables and columns.

    Args:
        address: The source's database.
        allow_row_security: Whether a policy may hide rows. Otherwise a query that meets one fails.
        setting: The setting that an error should blame.
    """
    with closing(connect(address)) as connection, database_errors(address, setting):
        connection.read_only = True
        connection.execute(query("set_up_session"))
        if allow_row_security:
            connection.execute(query("obey_row_security"))
        yield SourceSchema(address, connection)
