"""This module reads the tables that a role may see, and the links between them."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from ease_pipeline.data.source.schema import SourceSchema
from ease_pipeline.postgres.objects import RELATIONS
from ease_pipeline.postgres.queries import query


@dataclass(frozen=True)
class Field:
    name: str
    sql: str
    type_name: str
    category: str
    references: str | None  # a table's SQL name
    referenced_column: str | None
    is_key: bool  # the table's whole primary key


@dataclass(eq=False)
class Table:
    sql: str
    rows: float  # as the planner guesses, with those of its parts
    is_stored: bool  # and not a view
    fields: list[Field] = field(default_factory=list)
    parents: dict[str, "Link"] = field(default_factory=dict)  # by the name of the column that leads there


@dataclass(frozen=True)
class Link:
    column: Field
    parent: Table
    key: Field


def letters(name: str) -> str:
    """Keep only a name's letters, without a schema or the type that some files append to a column's name."""
    return re.sub(r"_(token|float)$|[^a-z]", "", name.lower().rpartition(".")[2])


def _singular(word: str) -> str:
    return re.sub(r"ies$", "y", word).removesuffix("s")


def _link_by_name(table: Table, column: Field, by_word: dict[str, list[Table]]) -> Link | None:
    """Guess a link, as from order_id to orders. A table of the same schema, and then the shortest name, comes first."""
    word = re.sub(r"(id|code|no|key)$", "", letters(column.name)).removeprefix("id")
    if word in ("", letters(column.name)) or (
        table in by_word.get(word, []) and letters(table.sql) in (word, word + "s")
    ):
        return None
    schema = table.sql.rpartition(".")[0]
    for parent in sorted(
        by_word.get(word, []), key=lambda namesake: (namesake.sql.rpartition(".")[0] != schema, len(namesake.sql))
    ):
        keys = [key for key in parent.fields if key.name in ("id", column.name) and key.category == column.category]
        if keys and parent is not table:
            return Link(column, parent, max(keys, key=lambda key: key.name == column.name))
    return None


def read_tables(schema: SourceSchema) -> list[Table]:
    tables: dict[str, Table] = {}
    for sql, rows, is_stored, *column in schema.connection.execute(query("readable_columns"), [RELATIONS]):
        tables.setdefault(sql, Table(sql, rows, is_stored)).fields.append(Field(*column))
    by_word = defaultdict(list)
    for table in tables.values():
        words = [word for word in re.findall("[a-z]+", table.sql.lower().rpartition(".")[2]) if word != "dataset"]
        for word in {"".join(words), *words[-1:]}:
            by_word[_singular(word)].append(table)
    for table in tables.values():
        for column in table.fields:
            if parent := tables.get(column.references or ""):
                link = next(
                    (Link(column, parent, key) for key in parent.fields if key.sql == column.referenced_column), None
                )
            else:
                link = None if column.is_key else _link_by_name(table, column, by_word)
            if link:
                table.parents[column.name] = link
    return list(tables.values())
