"""This module reads the tables that a role may see, and the links between them."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache

from ease_pipeline.data.source.schema import Category, SourceSchema
from ease_pipeline.postgres.objects import RELATIONS
from ease_pipeline.postgres.queries import query

ALIAS = "\0"  # In a field's expression, this stands for its table.
PRIMARY_KEY = "p"  # This and the next are values of pg_constraint.contype.
FOREIGN_KEY = "f"
# A column of these categories holds one plain value, and so is worth sampling.
PLAIN_CATEGORIES = (
    Category.STRING,
    Category.ENUM,
    Category.BOOLEAN,
    Category.NUMBER,
    Category.TIME,
    Category.USER_DEFINED,
)
WORD_CATEGORIES = (Category.STRING, Category.ENUM)
ID_CATEGORIES = (Category.NUMBER, Category.STRING, Category.USER_DEFINED)
SHOP_NAME = re.compile(
    r"(id)?(tenant|shop|store|site|website|org|organi[sz]ation|company|merchant|workspace|marketplace|channel|instance|app)"
    r"(id|key|code|uuid|name|slug)?"
)


@dataclass(frozen=True)
class Field:
    """A field is a column, or a value inside one.

    Attributes:
        name: The column's name, or one made from the keys that lead to the value.
        expression: Its SQL, with ALIAS where its table's alias goes.
        type_name: Its Postgres type.
        category: The letter of that type's category, as in `Category`.
    """

    name: str
    expression: str
    type_name: str
    category: str

    def sql(self, alias: str = "") -> str:
        return self.expression.replace(ALIAS, f"{alias}." if alias else "")

    @property
    def is_column(self) -> bool:
        return bool(re.fullmatch(rf'{ALIAS}(\w+|"([^"]|"")*")', self.expression))

    @property
    def word(self) -> str:
        return letters(self.name)


@dataclass(eq=False)
class Table:
    """This is a table, a view or a subquery that rows can be read from.

    Attributes:
        sql: What follows FROM.
        rows: The planner's guess at its rows, with those of its parts.
        is_stored: Whether it has pages that can be sampled, as a view has not.
        fields: Its columns, and perhaps the values inside them.
        keys: The columns of each unique key.
        primary_key: The columns of its primary key.
        parents: The links to other tables, by the name of the column that leads there.
        unnesting: A join that gives a row for each element of an array. It is empty if there is none.
    """

    sql: str
    rows: float
    is_stored: bool
    fields: list[Field] = field(default_factory=list)
    keys: list[list[str]] = field(default_factory=list)
    primary_key: list[str] = field(default_factory=list)
    parents: dict[str, "Link"] = field(default_factory=dict)
    unnesting: str = ""

    @property
    def name(self) -> str:
        return self.sql.rpartition(".")[2]

    @property
    def word(self) -> str:
        return letters(self.sql)

    def named(self, name: str) -> Field | None:
        return next((column for column in self.fields if column.name == name), None)


@dataclass(frozen=True)
class Link:
    """A link leads from a column to the row of another table.

    Attributes:
        column: The column that it starts from.
        parent: The table that it leads to.
        key: The parent's column that `column` equals.
        others: The rest of a key of several columns, as pairs of a column here and one in the parent.
        is_declared: Whether a foreign key says so. Otherwise the link is guessed from names.
    """

    column: Field
    parent: Table
    key: Field
    others: tuple[tuple[Field, Field], ...] = ()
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
    word = re.sub(r"ies$", "y", word)
    word = re.sub(r"(?<=us|ss)es$", "", word)
    return word.removesuffix("s")


def _schema_of(table: Table) -> str:
    return table.sql.rpartition(".")[0]


def _declared_link(table: Table, names: list[str], parent: Table, keys: list[str]) -> Link | None:
    """Make a foreign key's link. Of several columns one leads to the parent, and a shop or a date only narrows it."""
    both_sides = zip(map(table.named, names), map(parent.named, keys), strict=True)
    pairs = [(own, key) for own, key in both_sides if own and key]
    if len(pairs) < len(names):
        return None  # The role may not read all of them.

    def likely_to_lead(pair: tuple[Field, Field]) -> tuple[bool, ...]:
        own, key = pair
        return own.category != Category.TIME, not SHOP_NAME.fullmatch(own.word), own.name != key.name

    *others, (column, key) = sorted(pairs, key=likely_to_lead)
    return Link(column=column, parent=parent, key=key, others=tuple(others), is_declared=True)


def link_by_name(table: Table, column: Field, by_word: dict[str, list[Table]]) -> Link | None:
    """Guess a link, as from order_id to orders. A table of the same schema, and then the shortest name, comes first."""
    word = re.sub(r"(id|code|no|key|ids)$", "", column.word).removeprefix("id")
    if word in ("", column.word) or _singular(table.word) == _singular(word):
        return None
    namesakes = by_word.get(_singular(word), [])
    for parent in sorted(namesakes, key=lambda other: (_schema_of(other) != _schema_of(table), len(other.sql))):
        keys = [key for key in parent.fields if key.name in ("id", column.name) or [key.name] == parent.primary_key]
        keys = [key for key in keys if key.category == column.category and key.name not in parent.parents]
        if keys and parent.sql != table.sql:
            key = max(keys, key=lambda key: (key.name == column.name, key.name in parent.primary_key))
            rest = [name for name in parent.primary_key if name != key.name] if key.name in parent.primary_key else []
            rest = rest or [other.name for other in parent.fields if other.word.startswith("tenant") and other != key]
            pairs = zip(map(table.named, rest), map(parent.named, rest), strict=True)
            others = tuple((own, other) for own, other in pairs if own and other)
            return Link(column=column, parent=parent, key=key, others=others)
    return None


def tables_by_word(tables: list[Table]) -> dict[str, list[Table]]:
    """List each table under what a column may call it: its name, its name without a prefix, and its last word."""
    by_word = defaultdict(list)
    for table in tables:
        words = [word for word in re.findall("[a-z]+", table.sql.lower().rpartition(".")[2]) if word != "dataset"]
        for word in {"".join(words), "".join(words[1:]), *words[-1:]}:
            by_word[_singular(word)].append(table)
    return by_word


def read_tables(schema: SourceSchema) -> list[Table]:
    tables: dict[str, Table] = {}
    columns = schema.connection.execute(query("readable_columns"), [RELATIONS])
    for sql, rows, is_stored, name, quoted, type_name, category in columns:
        home = tables.setdefault(sql, Table(sql, rows=rows, is_stored=is_stored))
        home.fields.append(Field(name=name, expression=ALIAS + quoted, type_name=type_name, category=category))
    for sql, kind, names, parent, keys in schema.run(query("declared_keys")):
        if table := tables.get(sql):
            if kind != FOREIGN_KEY:
                table.keys.append(names)
            if kind == PRIMARY_KEY:
                table.primary_key = names
            if parent in tables and (link := _declared_link(table, names, tables[parent], keys)):
                table.parents.setdefault(link.column.name, link)
    # The guesses are added only at the end, so that no guess depends on another.
    by_word = tables_by_word(list(tables.values()))
    guessed = []
    for table in tables.values():
        for column in table.fields:
            is_free = column.name not in table.parents and [column.name] != table.primary_key
            if is_free and (link := link_by_name(table, column, by_word)):
                guessed.append((table, link))
    for table, link in guessed:
        table.parents[link.column.name] = link
    return list(tables.values())
