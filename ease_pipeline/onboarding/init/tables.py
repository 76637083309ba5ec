"""This module reads the tables that a role may see, and the links between them."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache

from ease_pipeline.data.source.schema import SourceSchema
from ease_pipeline.postgres.objects import RELATIONS
from ease_pipeline.postgres.queries import query

ALIAS = "\0"  # In a field's expression, this stands for its table.
SHOP_NAME = re.compile(
    r"(id)?(tenant|shop|store|site|website|org|organi[sz]ation|company|merchant|workspace|marketplace|channel|instance|app)"
    r"(id|key|code|uuid|name|slug)?"
)


@dataclass(frozen=True)
class Field:
    """A field is a column, or a value inside one."""

    name: str
    expression: str
    type_name: str
    category: str  # pg_type.typcategory

    def sql(self, alias: str = "") -> str:
        return self.expression.replace(ALIAS, alias and f"{alias}.")

    @property
    def is_column(self) -> bool:
        return bool(re.fullmatch(rf'{ALIAS}(\w+|"([^"]|"")*")', self.expression))

    @property
    def word(self) -> str:
        return letters(self.name)


@dataclass(eq=False)
class Table:
    sql: str
    rows: float  # as the planner guesses, with those of its parts
    is_stored: bool  # and not a view
    fields: list[Field] = field(default_factory=list)
    keys: list[list[str]] = field(default_factory=list)  # the columns of each unique key
    primary_key: list[str] = field(default_factory=list)
    parents: dict[str, "Link"] = field(default_factory=dict)  # by the name of the column that leads there
    unnesting: str = ""  # a join that gives a row for each element of an array

    @property
    def word(self) -> str:
        return letters(self.sql)

    def named(self, name: str) -> Field | None:
        return next((column for column in self.fields if column.name == name), None)


@dataclass(frozen=True)
class Link:
    column: Field
    parent: Table
    key: Field
    others: tuple[tuple[Field, Field], ...] = ()  # the rest of a key of several columns, here and in the parent
    is_declared: bool = False

    @property
    def is_unique(self) -> bool:
        """Say whether a declared key vouches that the join multiplies no row."""
        joined = {self.key.name, *(key.name for _, key in self.others)}
        return any(set(key) <= joined for key in self.parent.keys)


@cache
def letters(name: str) -> str:
    """Keep only a name's letters, without a schema or the type that some files append to a column's name."""
    return re.sub(r"_(token|float)$|[^a-z]", "", name.lower().rpartition(".")[2])


def _singular(word: str) -> str:
    return re.sub(r"(?<=us|ss)es$", "", re.sub(r"ies$", "y", word)).removesuffix("s")


def _declared_link(table: Table, names: list[str], parent: Table, keys: list[str]) -> Link | None:
    """Of several columns, the last leads to the parent. A shop's key or a date only narrows it down."""
    pairs = [
        (own, key) for own, key in zip(map(table.named, names), map(parent.named, keys), strict=True) if own and key
    ]
    if len(pairs) < len(names):
        return None  # The role may not read all of them.
    pairs.sort(
        key=lambda pair: (pair[0].category != "D", not SHOP_NAME.fullmatch(pair[0].word), pair[0].name != pair[1].name)
    )
    return Link(pairs[-1][0], parent, pairs[-1][1], tuple(pairs[:-1]), is_declared=True)


def link_by_name(table: Table, column: Field, by_word: dict[str, list[Table]]) -> Link | None:
    """Guess a link, as from order_id to orders. A table of the same schema, and then the shortest name, comes first."""
    word, schema = re.sub(r"(id|code|no|key|ids)$", "", column.word).removeprefix("id"), table.sql.rpartition(".")[0]
    if word in ("", column.word) or _singular(table.word) == _singular(word):
        return None
    for parent in sorted(
        by_word.get(_singular(word), []), key=lambda other: (other.sql.rpartition(".")[0] != schema, len(other.sql))
    ):
        keys = [key for key in parent.fields if key.name in ("id", column.name) or [key.name] == parent.primary_key]
        keys = [key for key in keys if key.category == column.category and key.name not in parent.parents]
        if keys and parent.sql != table.sql:
            key = max(keys, key=lambda key: (key.name == column.name, key.name in parent.primary_key))
            rest = [name for name in parent.primary_key if name != key.name] if key.name in parent.primary_key else []
            rest = rest or [other.name for other in parent.fields if other.word.startswith("tenant") and other != key]
            pairs = zip(map(table.named, rest), map(parent.named, rest), strict=True)
            return Link(column, parent, key, tuple((own, other) for own, other in pairs if own and other))
    return None


def tables_by_word(tables: list[Table]) -> dict[str, list[Table]]:
    by_word = defaultdict(list)
    for table in tables:
        words = [word for word in re.findall("[a-z]+", table.sql.lower().rpartition(".")[2]) if word != "dataset"]
        for word in {"".join(words), "".join(words[1:]), *words[-1:]}:
            by_word[_singular(word)].append(table)
    return by_word


def read_tables(schema: SourceSchema) -> list[Table]:
    tables: dict[str, Table] = {}
    for sql, rows, is_stored, name, quoted, *kind in schema.connection.execute(query("readable_columns"), [RELATIONS]):
        tables.setdefault(sql, Table(sql, rows, is_stored)).fields.append(Field(name, ALIAS + quoted, *kind))
    for sql, kind, names, parent, keys in schema.run(query("declared_keys")):
        if table := tables.get(sql):
            table.keys += [names] if kind != "f" else []
            table.primary_key = names if kind == "p" else table.primary_key
            if parent in tables and (link := _declared_link(table, names, tables[parent], keys)):
                table.parents.setdefault(link.column.name, link)
    by_word, guessed = tables_by_word(list(tables.values())), []
    for table in tables.values():
        free = [
            column for column in table.fields if column.name not in table.parents and [column.name] != table.primary_key
        ]
        guessed += [(table, link) for column in free if (link := link_by_name(table, column, by_word))]
    for table, link in guessed:
        table.parents[link.column.name] = link
    return list(tables.values())
