"""Which of a database's tables hold interactions, and in which columns. Names propose, and a sample of rows decides."""

import math
import re
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
import psycopg

from ease_pipeline.data.source.schema import SourceSchema
from ease_pipeline.onboarding.init.roles import Option, options
from ease_pipeline.onboarding.init.tables import Field, Link, Table, letters
from ease_pipeline.postgres.queries import identifier

INTERACTION_TABLE = re.compile(
    r"order|purchase|play|rating|review|view|event|click|sale|invoice|line|listen|interaction|rental|transaction|favou?rite|like"
)
SIDE_TABLE = re.compile(r"cart|wish|return|refund|audit|log$|backup|archive|tmp|temp|_old|comment")
SAMPLED_TABLES, SAMPLE_ROWS, SAMPLE_SECONDS = 8, 10_000, 3
EARLIEST_NUMBER = 1e7  # a smaller one is a duration or a counter


@dataclass(frozen=True)
class Candidate:
    table: Table
    chosen: dict[str, Option]
    score: float
    sample: pd.DataFrame = field(default_factory=pd.DataFrame)  # a column for each role
    kinds: dict[str, tuple[Field, list[str]]] = field(default_factory=dict)  # by role: a column such as item_type


def selection(origin: str, columns: dict[str, Option], join: str = "JOIN") -> str:
    """A query with those names for its columns."""
    links = list(dict.fromkeys(link for each in columns.values() for link in each.path))
    aliases: dict[Link | None, str] = {link: f"parent{at or ''}" for at, link in enumerate(links)} | {None: "line"}
    listed = [
        f"{aliases[next(iter(each.path), None)]}.{each.column.sql}"
        + f" AS {identifier(name)}" * (name != each.column.name)
        for name, each in columns.items()
    ]
    joins = [
        f"{join} {each.parent.sql} AS {aliases[each]} ON {aliases[each]}.{each.key.sql} = line.{each.column.sql}"
        for each in links
    ]
    return "\n".join([f"SELECT {', '.join(listed)}", f"FROM {origin} AS line", *joins])


def bounded(schema: SourceSchema, sql: str, seconds: int = SAMPLE_SECONDS) -> list[tuple[Any, ...]] | None:
    """None if it takes longer, or fails as a view can."""
    try:
        with schema.connection.transaction(force_rollback=True):
            schema.connection.execute(f"SET LOCAL statement_timeout = '{seconds}s'; SET LOCAL jit = off")
            return schema.connection.execute(sql).fetchall()
    except (psycopg.errors.QueryCanceled, psycopg.ProgrammingError, psycopg.DataError, psycopg.errors.FdwError):
        return None


def read_sample(schema: SourceSchema, table: Table, wanted: list[Option]) -> dict[Option, pd.Series]:
    """As text. Whole pages from all over a large table, so that the lines of one order stay together."""
    percent = 100 * SAMPLE_ROWS / max(table.rows, 1)
    spread = f" TABLESAMPLE SYSTEM ({percent:.6f}) REPEATABLE (1)" if table.is_stored and percent < 50 else ""
    origin = f"(SELECT * FROM {table.sql}{spread} LIMIT {SAMPLE_ROWS})"
    for some in (list(dict.fromkeys(wanted)), [each for each in dict.fromkeys(wanted) if not each.path]):
        columns = {f"c{at}": each for at, each in enumerate(some)}
        texts = ", ".join(f"left(CAST({name} AS text), 200)" for name in columns)
        if rows := bounded(
            schema, f"SELECT {texts} FROM ({selection(origin, columns, 'LEFT JOIN')}) AS sample LIMIT {SAMPLE_ROWS}"
        ):
            return {
                each: pd.Series(values, dtype=object)
                for each, values in zip(some, zip(*rows, strict=True), strict=True)
            }
    return {}


def _evidence(role: str, option: Option, values: pd.Series | None) -> float:
    """There are many users and many items, and each comes more than once."""
    if values is None:
        return option.fit
    filled, distinct = values.notna().mean(), values.nunique()
    if not distinct or (
        role == "time" and option.column.category == "N" and values.dropna().astype(float).median() < EARLIEST_NUMBER
    ):
        return -math.inf
    if role in ("time", "value"):
        return float(option.fit * filled - 2 * (distinct == 1 < len(values)))
    never_repeats = distinct == values.count() and 50 <= len(values) < SAMPLE_ROWS
    variety = math.log10(min(distinct, 100 if role == "user" else 10))
    return float((option.fit + 2 * variety) * (0.5 + filled / 2) - 3 * never_repeats)


def _is_basket(values: pd.Series, users: pd.Series) -> bool:
    """Several lines share one, it belongs to one user, and users have several."""
    sizes = users.groupby(values).nunique()
    return bool(
        values.notna().mean() > 0.9 and users.nunique() <= len(sizes) < values.count() and (sizes <= 1).mean() > 0.95
    )


def _kind_columns(table: Table, found: dict[str, list[Option]]) -> dict[Option, Option]:
    """For an item_id, the item_type beside it."""
    by_name = {letters(each.name): each for each in table.fields if each.category in "SE"}
    return {
        option: Option((), kind, 0)
        for option in (*found["user"], *found["item"])
        if not option.path and not option.column.references
        if (kind := by_name.get(letters(option.column.name).removesuffix("id") + "type"))
    }


def _prior(table: Table) -> float:
    name = table.sql.lower()
    return 2 * bool(INTERACTION_TABLE.search(name)) - 3 * bool(SIDE_TABLE.search(name)) + math.log10(max(table.rows, 1))


def judge(schema: SourceSchema, table: Table, found: dict[str, list[Option]]) -> Candidate:
    """It may lack any role."""
    kinds = _kind_columns(table, found)
    sample = read_sample(schema, table, [*(each for some in found.values() for each in some), *kinds.values()])
    chosen, score = dict[str, Option](), _prior(table) - 10 * (not sample)
    for role in ("user", "item", "time", "value"):
        taken = [(each.path, each.column) for each in chosen.values()]
        scores = {
            each: _evidence(role, each, sample.get(each))
            for each in found[role]
            if (each.path, each.column) not in taken
        }
        if scores and (best := max(scores.values())) > -math.inf:
            chosen[role] = max(scores, key=scores.__getitem__)
            score += best if role in ("user", "item") else role == "time"
    for each in sorted(found["basket"], key=lambda each: -each.fit) if chosen.get("user") in sample else ():
        if each.fit > 3 or (each in sample and _is_basket(sample[each], sample[chosen["user"]])):
            chosen.setdefault("basket", each)
    several = {
        role: (kinds[each].column, values)
        for role, each in chosen.items()
        if kinds.get(each) in sample and len(values := sample[kinds[each]].value_counts().index.tolist()) > 1
    }
    return Candidate(
        table,
        chosen,
        score,
        pd.DataFrame({role: sample[each] for role, each in chosen.items() if each in sample}),
        several,
    )


def rank_candidates(schema: SourceSchema, tables: list[Table]) -> list[Candidate]:
    """Only the likeliest few by their names are sampled."""
    possible = {table: found for table in tables if (found := options(table))["user"] and found["item"]}

    def by_names(table: Table) -> float:
        return _prior(table) + sum(max(each.fit for each in possible[table][role]) for role in ("user", "item"))

    judged = [
        judge(schema, table, possible[table]) for table in sorted(possible, key=by_names, reverse=True)[:SAMPLED_TABLES]
    ]
    return sorted((each for each in judged if {"user", "item"} <= each.chosen.keys()), key=lambda each: -each.score)
