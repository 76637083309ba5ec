"""Which of a database's tables look like interactions, judged by names, types and foreign keys."""

import math
import re
from dataclasses import dataclass, field

from ease_pipeline.data.source.relation import MOMENTS
from ease_pipeline.data.source.schema import SourceSchema
from ease_pipeline.postgres.queries import query

ID_SUFFIX = r"s?(id|uuid|key|no|nr|number|code|ref|fk|sk)?"
# The first pattern of a role counts most.
ROLE_WORDS = {
    "user": (
        "user|customer|member|client|buyer|listener|viewer|shopper|subscriber|reader|player|cust",
        "account|visitor|person|profile|patron|student|reviewer|uid",
    ),
    "item": (
        "item|product|sku|stock|movie|film|track|song|book|article|video|game|asin|isbn|prod",
        "variant|content|course|recipe|post|listing|episode|show|album|artist|title|inventory|business|iid",
    ),
    "time": (
        "created|ordered|purchased|played|rated|viewed|placed|occurred|timestamp|ts|time",
        "(order|invoice|event|purchase|rental|sale|transaction)(date|time|timestamp)|date|datetime",
    ),
    "value": ("rating|stars|score", "quantity|qty|plays|playcount|count"),
}
INTERACTION_TABLE = re.compile(
    r"order|purchase|play|rating|review|view|event|click|sale|invoice|line|listen|interaction|rental|transaction"
)
SIDE_TABLE = re.compile(r"cart|wish|return|refund|audit|log$|backup|archive|tmp|temp|_old")
NOT_WHEN = re.compile(r"updated|modified|deleted|birth|ship|deliver|expire|cancel|return|last")


@dataclass(frozen=True)
class Field:
    name: str
    sql: str
    type_name: str
    category: str
    references: str | None  # a table's SQL name
    referenced_column: str | None
    is_key: bool  # the table's whole primary key


@dataclass
class Table:
    sql: str
    rows: float
    fields: list[Field] = field(default_factory=list)


@dataclass(frozen=True)
class Candidate:
    source: dict[str, str]  # keys of [source]
    score: float
    value: str | None = None  # a rating or a quantity
    item_table: tuple[str, str] | None = None  # where the items are described, and its key


def _letters(name: str) -> str:
    return re.sub(r"[^a-z]", "", name.lower().rpartition(".")[2])


def _fit(column: Field, role: str) -> float:
    """How well a column suits a role; 0 for not at all."""
    if role in ("user", "item") and (column.is_key or column.category not in "NSU"):
        return 0
    is_moment = column.type_name in MOMENTS
    if role in ("time", "value") and not (column.category == "N" or (role == "time" and is_moment)):
        return 0
    suffix = {"time": "(at|on|utc)?", "value": ""}.get(role, ID_SUFFIX)
    names = [
        _letters(column.name),
        *([_letters(column.references)] if column.references and role in ("user", "item") else []),
    ]
    for strength, words in zip((3, 2), ROLE_WORDS[role], strict=True):
        if any(re.fullmatch(f"(id|fk)?({words}){suffix}", name) for name in names):
            return strength + bool(column.references)
    if role in ("user", "item") and re.search(f"({'|'.join(ROLE_WORDS[role])})(?<=....)s?id$", names[0]):
        return 1
    return 1 if role == "time" and is_moment and not NOT_WHEN.search(names[0]) else 0


def best_field(table: Table, role: str) -> tuple[float, Field | None]:
    best = max(table.fields, key=lambda column: _fit(column, role))
    return (fit, best) if (fit := _fit(best, role)) else (0, None)


def read_tables(schema: SourceSchema) -> list[Table]:
    tables: dict[str, Table] = {}
    for sql, rows, *column in schema.run(query("readable_columns")):
        tables.setdefault(sql, Table(sql, rows)).fields.append(Field(*column))
    return list(tables.values())


def _candidate(table: Table, source: dict[str, str], fits: float, item: Field) -> Candidate:
    name, value = table.sql.lower(), best_field(table, "value")[1]
    score = (
        fits
        + 2 * bool(INTERACTION_TABLE.search(name))
        - 3 * bool(SIDE_TABLE.search(name))
        + math.log10(max(table.rows, 1))
    )
    item_table = (item.references, item.referenced_column) if item.references and item.referenced_column else None
    return Candidate(source, score, value.name if value else None, item_table)


def _parents(table: Table, tables: list[Table]) -> list[tuple[Field, Table, str]]:
    """Tables that this one's rows belong to: by a foreign key, or by a name such as order_id."""
    found = []
    for column in table.fields:
        for parent in tables:
            if column.references == parent.sql and column.referenced_column:
                found.append((column, parent, column.referenced_column))
            elif (
                not column.references
                and parent is not table
                and _letters(column.name) == _letters(parent.sql).removesuffix("s") + "id"
            ):
                keys = [
                    key for key in parent.fields if key.name in ("id", column.name) and key.category == column.category
                ]
                found += [(column, parent, key.sql) for key in keys[:1]]
    return found


def _joined(lines: Table, item: Field, item_fit: float, tables: list[Table]) -> list[Candidate]:
    candidates = []
    for link, parent, key in _parents(lines, tables):
        user_fit, user = best_field(parent, "user")
        if user is None or link is item:
            continue
        chosen = {"user": ("head", user), "item": ("line", item)}
        for role, alias, table in (("time", "line", lines), ("time", "head", parent), ("value", "line", lines)):
            if column := best_field(table, role)[1]:
                chosen[role] = (alias, column)
        listed = ", ".join(f"{alias}.{column.sql}" for alias, column in chosen.values())
        sql = f"SELECT {listed}\nFROM {lines.sql} AS line\nJOIN {parent.sql} AS head ON head.{key} = line.{link.sql}"
        source = {"query": sql} | {role: column.name for role, (_, column) in chosen.items() if role != "value"}
        candidates.append(_candidate(lines, source, user_fit + item_fit + ("time" in chosen), item))
    return candidates


def rank_candidates(tables: list[Table]) -> list[Candidate]:
    candidates = []
    for table in tables:
        (user_fit, user), (item_fit, item), (_, time) = (best_field(table, role) for role in ("user", "item", "time"))
        if item and user and user is not item:
            source = {"table": table.sql, "user": user.name, "item": item.name} | ({"time": time.name} if time else {})
            candidates.append(_candidate(table, source, user_fit + item_fit + bool(time), item))
        elif item:
            candidates += _joined(table, item, item_fit, tables)
    return sorted(candidates, key=lambda candidate: -candidate.score)
