"""This module chooses the candidates that the flags of `ease init` allow, or gives advice where there are none."""

import shlex
from dataclasses import replace

from ease_pipeline.core.errors import UsageError
from ease_pipeline.core.settings_file import suggestion
from ease_pipeline.data.source.schema import SourceSchema
from ease_pipeline.data.source.times import MOMENTS
from ease_pipeline.onboarding.init.candidates import (
    EARLIEST_NUMBER,
    EMAIL,
    Candidate,
    hardly_recurs,
    judge,
    rank_candidates,
)
from ease_pipeline.onboarding.init.nested import opened
from ease_pipeline.onboarding.init.roles import options
from ease_pipeline.onboarding.init.sampling import Option, read_sample
from ease_pipeline.onboarding.init.tables import ALIAS, Field, Table, tables_by_word

SHOWN, TABLES_LISTED, COLUMNS_LISTED = 3, 10, 40


def _guess(schema: SourceSchema, table: Table, flags: dict[str, str]) -> dict[str, str]:
    """Guess where names say nothing: any time, and the first two columns whose values look like ids and recur."""
    found = judge(schema, table, options(table))
    known = {
        role: option.column.name
        for role, option in found.chosen.items()
        if not option.path and role not in found.lonely
    }
    guess = {role: name for role, name in (known | flags).items() if role in ("user", "item", "time")}
    usable = [Option((), field) for field in table.fields if field.category in "NSUD" and field.type_name != "money"]
    sample = {option.column: values for option, values in read_sample(schema, table, usable[:COLUMNS_LISTED]).items()}
    for column, values in sample.items():
        numbers = values.dropna().astype(float) if column.category == "N" else None
        is_recent = numbers is not None and 50 * EARLIEST_NUMBER < numbers.min() <= numbers.max() < 2 * numbers.min()
        if column.name not in guess.values() and (column.type_name in MOMENTS or is_recent):
            guess.setdefault("time", column.name)
    for role, before in (("user", "time"), ("item", "user")):
        occasions = next((values for column, values in sample.items() if column.name == guess.get(before)), None)
        faults = {
            column.name: (
                [column.name] == table.primary_key
                or values.nunique() < 2
                or values.dropna().str.fullmatch(r"-?\d+\.\d+").any(),
                hardly_recurs(table, values, occasions),
                values.dropna().str.fullmatch(EMAIL).all() != (role == "user"),
                values.count() >= 50 and values.nunique() <= 10,
            )
            for column, values in sample.items()
            if column.category != "D" and column.name not in guess.values()
        }
        if role not in guess and faults:
            guess[role] = min(faults, key=faults.__getitem__)
    return guess


def _advice(schema: SourceSchema, tables: list[Table], flags: dict[str, str]) -> str:
    largest = sorted(tables, key=lambda table: -table.rows)[:TABLES_LISTED]
    lines = [f"  {table.sql}: {', '.join(field.name for field in table.fields[:COLUMNS_LISTED])}" for table in largest]
    for table in largest[:SHOWN]:
        if {"user", "item"} <= (guess := _guess(schema, table, flags)).keys():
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
    found = options(table)
    reachable = [Option((), field, 1) for field in table.fields] + [
        option for some in found.values() for option in some
    ]
    reachable += [Option((link,), field, 1) for link in table.parents.values() for field in link.parent.fields]
    named = {}
    for role, name in ((role, name) for role, name in flags.items() if role != "table"):
        name = name.removesuffix("s") if (array := table.named(name)) and array.category == "A" else name
        matches = [option for option in reachable if option.column.name == name] or [
            option for option in reachable if option.column.name.lower() == name.strip('"').lower()
        ]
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
    candidate = judge(schema, table, found | {role: [option] for role, option in named.items()}, "user" not in named)
    candidate = replace(candidate, chosen=candidate.chosen | named)
    if missing := [role for role in ("user", "item") if role not in candidate.chosen]:
        names = [field.name for field in table.fields]
        raise UsageError(
            f"Cannot tell which column of {table.sql} is the {missing[0]}.\n"
            f"Pass --{missing[0]} with one of: {', '.join(names)}.\n"
            + _advice(schema, [table], flags).partition("\n")[2]
        )
    return candidate


def _with_the_item(schema: SourceSchema, table: Table, tables: list[Table], flags: dict[str, str]) -> Table:
    """Open the table's JSON, and the one of its arrays that holds the item if nothing else does."""
    views = list(opened(schema, table, tables_by_word(tables)))
    if name := flags.get("item"):
        named = (
            view
            for view in views
            if any(field.name in (name, name.removesuffix("s")) and field.category != "A" for field in view.fields)
        )
        return next(named, views[0])
    return max(views, key=lambda view: max((option.fit for option in options(view)["item"]), default=0))


def choose(schema: SourceSchema, tables: list[Table], flags: dict[str, str]) -> list[Candidate]:
    """List the candidates, likeliest first. `flags` may name the table, user, item and time."""
    if "table" in flags:
        [(sql,)] = schema.connection.execute(
            "SELECT %s::regclass::text", [schema.find_table(flags["table"], "--table")]
        ).fetchall()
        # A part of a larger table is not offered, but may be asked for.
        table = next((known for known in tables if known.sql == sql), None) or Table(
            sql,
            0,
            False,
            [
                Field(column.name, ALIAS + column.sql, column.type_name, column.category)
                for column in schema.columns(sql, "--table")
            ],
        )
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
