"""This module chooses the candidates that the flags of `ease init` allow, or gives advice where there are none."""

import shlex
from dataclasses import replace

from ease_pipeline.core.errors import UsageError
from ease_pipeline.core.settings_file import suggestion
from ease_pipeline.data.source.schema import SourceSchema
from ease_pipeline.data.source.times import MOMENTS
from ease_pipeline.onboarding.init.candidates import EARLIEST_NUMBER, Candidate, judge, rank_candidates, read_sample
from ease_pipeline.onboarding.init.roles import Option, options
from ease_pipeline.onboarding.init.tables import Field, Table

SHOWN, TABLES_LISTED, COLUMNS_LISTED = 3, 10, 40


def _guess(schema: SourceSchema, table: Table, flags: dict[str, str]) -> dict[str, str]:
    """Guess where names say nothing: the first two columns whose values look like ids and repeat, and any time."""
    known = {
        role: option.column.name
        for role, option in judge(schema, table, options(table)).chosen.items()
        if not option.path
    }
    guess = {role: name for role, name in (known | flags).items() if role in ("user", "item", "time")}
    usable = [
        field
        for field in table.fields
        if field.category in "NSUD" and field.type_name != "money" and field.name not in guess.values()
    ]
    sample = read_sample(schema, table, [Option((), field, 0) for field in usable[:COLUMNS_LISTED]])
    ids = []
    for option, values in sample.items():
        column, values = option.column, values.dropna()
        is_recent = (
            column.category == "N"
            and len(values)
            and values.astype(float).min() > 50 * EARLIEST_NUMBER
            and values.astype(float).max() < 2 * values.astype(float).min()
        )
        if column.type_name in MOMENTS or is_recent:
            guess.setdefault("time", column.name)
        elif column.category != "D":
            is_odd = column.is_key or values.nunique() < 2 or values.str.fullmatch(r"-?\d+\.\d+").any()
            ids.append((is_odd, len(values) >= 50 and (values.is_unique or values.nunique() <= 10), column.name))
    names = iter(name for *_, name in sorted(ids, key=lambda entry: entry[:2]))
    for role in ("user", "item"):
        if role not in guess and (name := next(names, None)):
            guess[role] = name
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
    reachable = [Option((), field, 1) for field in table.fields]
    reachable += [Option((link,), field, 1) for link in table.parents.values() for field in link.parent.fields]
    named = {}
    for role, name in ((role, name) for role, name in flags.items() if role != "table"):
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
    candidate = judge(schema, table, found | {role: [option] for role, option in named.items()})
    candidate = replace(candidate, chosen=candidate.chosen | named)
    if missing := [role for role in ("user", "item") if role not in candidate.chosen]:
        names = [field.name for field in table.fields]
        raise UsageError(
            f"Cannot tell which column of {table.sql} is the {missing[0]}.\n"
            f"Pass --{missing[0]} with one of: {', '.join(names)}.\n"
            + _advice(schema, [table], flags).partition("\n")[2]
        )
    return candidate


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
                Field(column.name, column.sql, column.type_name, column.category, None, None, False)
                for column in schema.columns(sql, "--table")
            ],
        )
        return [_named(schema, table, flags)]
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
