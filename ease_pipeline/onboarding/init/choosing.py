"""This module chooses the candidates that the flags of `ease init` allow, or gives advice where there are none."""

import shlex
from dataclasses import replace

import pandas as pd

from ease_pipeline.core.errors import UsageError
from ease_pipeline.core.settings_file import suggestion
from ease_pipeline.data.source.schema import Category, SourceSchema
from ease_pipeline.data.source.times import MOMENTS
from ease_pipeline.onboarding.init.candidates import EMAIL, Candidate, judge, rank_candidates
from ease_pipeline.onboarding.init.nested import opened
from ease_pipeline.onboarding.init.roles import options
from ease_pipeline.onboarding.init.sampling import FEWEST_ROWS, Option, hardly_recurs, read_sample
from ease_pipeline.onboarding.init.tables import ALIAS, ID_CATEGORIES, Field, Table, tables_by_word

SHOWN = 3  # candidates
TABLES_LISTED = 10
COLUMNS_LISTED = 40
EARLIEST_RECENT = 5e8  # As seconds, this is 1985.
MOST_CODES = 10  # A column with no more distinct values holds codes or ratings, and no ids.


def _looks_like_times(column: Field, values: pd.Series) -> bool:
    """Say whether a column has a type of time, or holds large numbers that lie near each other."""
    if column.category != Category.NUMBER:
        return column.type_name in MOMENTS
    numbers = values.dropna().astype(float)
    return bool(numbers.min() > EARLIEST_RECENT and numbers.max() < 2 * numbers.min())


def _faults(table: Table, column: Field, values: pd.Series, occasions: pd.Series | None, role: str) -> tuple[bool, ...]:
    """List what speaks against a column as the user or the item, the gravest first."""
    is_key = [column.name] == table.primary_key
    is_no_id = is_key or values.nunique() < 2 or values.dropna().str.fullmatch(r"-?\d+\.\d+").any()
    holds_emails = values.dropna().str.fullmatch(EMAIL).all()
    holds_codes = values.count() >= FEWEST_ROWS and values.nunique() <= MOST_CODES
    return is_no_id, hardly_recurs(table, values, occasions), holds_emails != (role == "user"), holds_codes


def _guess(schema: SourceSchema, table: Table, flags: dict[str, str]) -> dict[str, str]:
    """Guess where names say nothing: any time, and the first two columns whose values look like ids and recur."""
    found = judge(schema, table, options(table))
    known = {
        role: option.column.name
        for role, option in found.chosen.items()
        if not option.path and role not in found.lonely
    }
    guess = {role: name for role, name in (known | flags).items() if role in ("user", "item", "time")}
    categories = (*ID_CATEGORIES, Category.TIME)
    usable = [
        Option((), field) for field in table.fields if field.category in categories and field.type_name != "money"
    ]
    sample = {option.column: values for option, values in read_sample(schema, table, usable[:COLUMNS_LISTED]).items()}
    for column, values in sample.items():
        if column.name not in guess.values() and _looks_like_times(column, values):
            guess.setdefault("time", column.name)
    for role, before in (("user", "time"), ("item", "user")):
        occasions = next((values for column, values in sample.items() if column.name == guess.get(before)), None)
        faults = {
            column.name: _faults(table, column, values, occasions, role)
            for column, values in sample.items()
            if column.category != Category.TIME and column.name not in guess.values()
        }
        if role not in guess and faults:
            guess[role] = min(faults, key=faults.__getitem__)
    return guess


def _advice(schema: SourceSchema, tables: list[Table], flags: dict[str, str]) -> str:
    """List the largest tables with their columns, and if possible a command that may be right."""
    largest = sorted(tables, key=lambda table: -table.rows)[:TABLES_LISTED]
    lines = [f"  {table.sql}: {', '.join(field.name for field in table.fields[:COLUMNS_LISTED])}" for table in largest]
    for table in largest[:SHOWN]:
        guess = _guess(schema, table, flags)
        if {"user", "item"} <= guess.keys():
            words = [
                f"--{role}={name}" if name.startswith("-") else f"--{role} {shlex.quote(name)}"
                for role, name in ({"table": table.sql} | guess).items()
            ]
            return "\n".join(
                [
                    *lines,
                    "Name the columns yourself. Judged by their values, this may be right:",
                    f"  ease init {' '.join(words)}",
                ]
            )
    return "\n".join([*lines, "Name them with --table, --user and --item."])


def _named(schema: SourceSchema, table: Table, flags: dict[str, str]) -> Candidate:
    """Make a candidate with the columns that the flags name, and judge the table for the other roles."""
    found = options(table)
    reachable = [Option((), field, fit=1) for field in table.fields]
    reachable += [option for some in found.values() for option in some]
    reachable += [Option((link,), field, fit=1) for link in table.parents.values() for field in link.parent.fields]
    named = {}
    for role, name in flags.items():
        if role == "table":
            continue
        column = table.named(name)
        if column and column.category == Category.ARRAY:
            name = name.removesuffix("s")  # An array's elements are named in the singular.
        matches = [option for option in reachable if option.column.name == name]
        matches = matches or [option for option in reachable if option.column.name.lower() == name.strip('"').lower()]
        if not matches:
            names = [field.name for field in table.fields]
            raise UsageError(
                f"--{role} {name} is no column of {table.sql}.{suggestion(name, names)}\n"
                f"Its columns are: {', '.join(names)}."
            )
        named[role] = matches[0]
    taken = [option.column for option in named.values()]
    found = {role: [option for option in some if option.column not in taken] for role, some in found.items()}
    if {"user", "item"} <= named.keys() and not any(option.path for option in named.values()):
        found["time"] = [option for option in found["time"] if not option.path]
    found |= {role: [option] for role, option in named.items()}
    candidate = judge(schema, table, found, finds_emails="user" not in named)
    candidate = replace(candidate, chosen=candidate.chosen | named)
    missing = [role for role in ("user", "item") if role not in candidate.chosen]
    if missing:
        names = [field.name for field in table.fields]
        # The advice's first line lists the columns, as this message does already.
        _, _, advice = _advice(schema, [table], flags).partition("\n")
        raise UsageError(
            f"Cannot tell which column of {table.sql} is the {missing[0]}.\n"
            f"Pass --{missing[0]} with one of: {', '.join(names)}.\n{advice}"
        )
    return candidate


def _with_the_item(schema: SourceSchema, table: Table, tables: list[Table], flags: dict[str, str]) -> Table:
    """Open the table's JSON, and the one of its arrays that holds the item if nothing else does."""
    views = list(opened(schema, table, tables_by_word(tables)))
    if name := flags.get("item"):
        spellings = (name, name.removesuffix("s"))
        for view in views:
            if any(field.name in spellings and field.category != Category.ARRAY for field in view.fields):
                return view
        return views[0]
    return max(views, key=lambda view: max((option.fit for option in options(view)["item"]), default=0))


def choose(schema: SourceSchema, tables: list[Table], flags: dict[str, str]) -> list[Candidate]:
    """List the candidates, likeliest first. `flags` may name the table, user, item and time."""
    if "table" in flags:
        found = schema.find_table(flags["table"], "--table")
        [(sql,)] = schema.connection.execute("SELECT %s::regclass::text", [found]).fetchall()
        table = next((known for known in tables if known.sql == sql), None)
        if table is None:  # A part of a larger table is not offered, but may be asked for.
            fields = [
                Field(
                    name=column.name,
                    expression=ALIAS + column.sql,
                    type_name=column.type_name,
                    category=column.category,
                )
                for column in schema.columns(sql, "--table")
            ]
            table = Table(sql, rows=0, is_stored=False, fields=fields)
        return [_named(schema, _with_the_item(schema, table, tables, flags), flags)]
    if flags:
        wanted = {name.lower() for name in flags.values()}
        having = [table for table in tables if wanted <= {column.name.lower() for column in table.fields}]
        having.sort(key=lambda table: (not options(table)["item"], -table.rows))
        ranked = [_named(schema, table, flags) for table in having[:1]]
    else:
        ranked = rank_candidates(schema, tables)[:SHOWN]
    if not tables:
        raise UsageError("There are no tables.\nSet EASE_DATABASE_URL, or bring in a file with `ease load`.")
    if not ranked:
        raise UsageError(f"No table looks like users and their items. The largest are:\n{_advice(schema, tables, {})}")
    return ranked
