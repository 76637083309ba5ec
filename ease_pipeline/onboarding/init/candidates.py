"""This module finds which tables hold interactions, and in which columns.

Names propose, and a sample of rows decides.
"""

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
EARLIEST_NUMBER = 1e7  # A smaller number is a duration or a counter, and no time.


@dataclass(frozen=True)
class Candidate:
    table: Table
    chosen: dict[str, Option]
    score: float
    sample: pd.DataFrame = field(default_factory=pd.DataFrame)  # a column for each role
    kinds: dict[str, tuple[Field, list[str]]] = field(default_factory=dict)  # by role: a column such as item_type


def selection(origin: str, columns: dict[str, Option], join: str = "JOIN") -> str:
    """Write a query with those names for its columns."""
    links = list(dict.fromkeys(link for option in columns.values() for link in option.path))
    aliases: dict[Link | None, str] = {link: f"parent{at or ''}" for at, link in enumerate(links)} | {None: "line"}
    listed = []
    for name, option in columns.items():
        column = f"{aliases[next(iter(option.path), None)]}.{option.column.sql}"
        listed.append(column if name == option.column.name else f"{column} AS {identifier(name)}")
    joins = [
        f"{join} {link.parent.sql} AS {aliases[link]} ON {aliases[link]}.{link.key.sql} = line.{link.column.sql}"
        for link in links
    ]
    return "\n".join([f"SELECT {', '.join(listed)}", f"FROM {origin} AS line", *joins])


def bounded(schema: SourceSchema, sql: str, seconds: int = SAMPLE_SECONDS) -> list[tuple[Any, ...]] | None:
    """Run a query for a few seconds at most. Return None if it takes longer, or fails as a view can."""
    try:
        with schema.connection.transaction(force_rollback=True):
            schema.connection.execute(f"SET LOCAL statement_timeout = '{seconds}s'; SET LOCAL jit = off")
            return schema.connection.execute(sql).fetchall()
    except (psycopg.errors.QueryCanceled, psycopg.ProgrammingError, psycopg.DataError, psycopg.errors.FdwError):
        return None


def read_sample(schema: SourceSchema, table: Table, wanted: list[Option]) -> dict[Option, pd.Series]:
    """Read a sample as text.

    It takes whole pages from all over a large table, so that the lines of one order stay together.
    """
    percent = 100 * SAMPLE_ROWS / max(table.rows, 1)
    spread = f" TABLESAMPLE SYSTEM ({percent:.6f}) REPEATABLE (1)" if table.is_stored and percent < 50 else ""
    origin = f"(SELECT * FROM {table.sql}{spread} LIMIT {SAMPLE_ROWS})"
    for some in (list(dict.fromkeys(wanted)), [option for option in dict.fromkeys(wanted) if not option.path]):
        columns = {f"c{at}": option for at, option in enumerate(some)}
        texts = ", ".join(f"left(CAST({name} AS text), 200)" for name in columns)
        if rows := bounded(
            schema, f"SELECT {texts} FROM ({selection(origin, columns, 'LEFT JOIN')}) AS sample LIMIT {SAMPLE_ROWS}"
        ):
            return {
                option: pd.Series(values, dtype=object)
                for option, values in zip(some, zip(*rows, strict=True), strict=True)
            }
    return {}


def _evidence(role: str, option: Option, values: pd.Series | None) -> float:
    """Score a column for a role by its values.

    There should be many users and many items, and each should come more than once.
    """
    if values is None:
        return option.fit
    filled, distinct = values.notna().mean(), values.nunique()
    if not distinct or (
        role == "time" and option.column.category == "N" and values.dropna().astype(float).median() < EARLIEST_NUMBER
    ):
        return -math.inf
    if role in ("time", "value"):
        is_constant = distinct == 1 < len(values)
        return float(option.fit * filled - (2 if is_constant else 0))
    never_repeats = distinct == values.count() and 50 <= len(values) < SAMPLE_ROWS
    variety = math.log10(min(distinct, 100 if role == "user" else 10))
    return float((option.fit + 2 * variety) * (0.5 + filled / 2) - 3 * never_repeats)


def _is_basket(values: pd.Series, users: pd.Series) -> bool:
    """Say whether the values look like baskets: several lines share one, it belongs to one user, and users have
    several.
    """
    sizes = users.groupby(values).nunique()
    return bool(
        values.notna().mean() > 0.9 and users.nunique() <= len(sizes) < values.count() and (sizes <= 1).mean() > 0.95
    )


def _kind_columns(table: Table, found: dict[str, list[Option]]) -> dict[Option, Option]:
    """Find the columns that say what kind of thing an id names, as item_type does beside item_id."""
    by_name = {letters(field.name): field for field in table.fields if field.category in "SE"}
    return {
        option: Option((), kind, 0)
        for option in (*found["user"], *found["item"])
        if not option.path and not option.column.references
        if (kind := by_name.get(letters(option.column.name).removesuffix("id") + "type"))
    }


def _prior(table: Table) -> float:
    """Score a table by its name and its size, before any of its rows is read."""
    name, score = table.sql.lower(), math.log10(max(table.rows, 1))
    if INTERACTION_TABLE.search(name):
        score += 2
    if SIDE_TABLE.search(name):
        score -= 3
    return score


def judge(schema: SourceSchema, table: Table, found: dict[str, list[Option]]) -> Candidate:
    """Choose the best column for each role, and score the table. The result may lack any role."""
    kinds = _kind_columns(table, found)
    sample = read_sample(schema, table, [*(option for some in found.values() for option in some), *kinds.values()])
    chosen, score = dict[str, Option](), _prior(table) if sample else _prior(table) - 10
    for role in ("user", "item", "time", "value"):
        taken = [(option.path, option.column) for option in chosen.values()]
        scores = {
            option: _evidence(role, option, sample.get(option))
            for option in found[role]
            if (option.path, option.column) not in taken
        }
        if scores and (best := max(scores.values())) > -math.inf:
            chosen[role] = max(scores, key=scores.__getitem__)
            score += best if role in ("user", "item") else role == "time"
    for option in sorted(found["basket"], key=lambda option: -option.fit) if chosen.get("user") in sample else ():
        if option.fit > 3 or (option in sample and _is_basket(sample[option], sample[chosen["user"]])):
            chosen.setdefault("basket", option)
    several = {
        role: (kinds[option].column, values)
        for role, option in chosen.items()
        if kinds.get(option) in sample and len(values := sample[kinds[option]].value_counts().index.tolist()) > 1
    }
    return Candidate(
        table,
        chosen,
        score,
        pd.DataFrame({role: sample[option] for role, option in chosen.items() if option in sample}),
        several,
    )


def rank_candidates(schema: SourceSchema, tables: list[Table]) -> list[Candidate]:
    """Rank the tables, best first. Only the likeliest few by their names are sampled."""
    possible = {table: found for table in tables if (found := options(table))["user"] and found["item"]}

    def by_names(table: Table) -> float:
        return _prior(table) + sum(max(option.fit for option in possible[table][role]) for role in ("user", "item"))

    judged = [
        judge(schema, table, possible[table]) for table in sorted(possible, key=by_names, reverse=True)[:SAMPLED_TABLES]
    ]
    return sorted(
        (candidate for candidate in judged if {"user", "item"} <= candidate.chosen.keys()),
        key=lambda candidate: -candidate.score,
    )
