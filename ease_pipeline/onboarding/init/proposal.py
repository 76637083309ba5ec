"""From a candidate table to a settings file, with the counts that let a person judge it."""

import json
import re
from dataclasses import dataclass

import psycopg
from pydantic import ValidationError

from ease_pipeline.compute.machine import free_bytes
from ease_pipeline.core.errors import UsageError
from ease_pipeline.core.settings import SourceSettings
from ease_pipeline.core.sizes import format_bytes
from ease_pipeline.data.source.relation import Relation
from ease_pipeline.data.source.schema import SourceSchema
from ease_pipeline.onboarding.init.candidates import Candidate, Table, best_field, rank_candidates, read_tables

SHOWN = 3
COUNTING_SECONDS = 20
BYTES_PER_ROW = 80
PROGRAM_BYTES = 700 * 2**20
ITEM_LABEL = re.compile(r"(?!user|customer|first|last)\w*(name|title)|description", re.IGNORECASE)
RATING_SCALES = {5: 4, 10: 8, 100: 80}  # the top of a scale, and the least that counts as liking


@dataclass(frozen=True)
class Proposal:
    source: dict[str, str]
    counts: dict[str, int] | None  # None if counting took too long
    item_names: str | None

    @property
    def title(self) -> str:
        origin = self.source.get("table") or " joined to ".join(
            re.findall(r"(?:FROM|JOIN) (.+?) AS", self.source["query"])
        )
        return f"{origin}: " + ", ".join(
            f"{role} {self.source[role]}" for role in ("user", "item", "time") if role in self.source
        )

    @property
    def size(self) -> str:
        if self.counts is None:
            return f"too large to count in {COUNTING_SECONDS} s"
        needed = PROGRAM_BYTES + BYTES_PER_ROW * self.counts["rows"] + 4 * self.counts["items"] ** 2
        memory = f"about {format_bytes(needed)} of memory"
        if needed > free_bytes():
            memory = f"an exact fit would take {memory}, so the sparse solver will be used"
        return ", ".join(f"{count:,} {name}" for name, count in self.counts.items()) + f"; {memory}"

    def as_toml(self) -> str:
        def line(key: str, value: str) -> str:
            if "\n" in value and "'''" not in value:
                return f"{key} = '''\n{value}\n'''"
            return f"{key} = {json.dumps(value, ensure_ascii=False)}"

        notes = {"time": "lets recent and trending items weigh more", "positive": "other rows only count as seen"}
        lines = ["# The database is named by EASE_DATABASE_URL. docs/settings.md describes every key.", "[source]"]
        lines += [
            line(key, value) + (f"  # {notes[key]}" if key in notes else "") for key, value in self.source.items()
        ]
        lines += [
            "# where = \"status <> 'cancelled'\"  # rows to use",
            "",
            "[publish]",
            'schema = "ease"  # where the lists appear',
        ]
        lines += [
            '# eligible_items = "SELECT id FROM products WHERE in_stock"',
            "",
            "[schedule]",
            'cron = "0 3 * * *"  # for `ease serve`',
        ]
        if self.item_names:
            lines += ["", "[report]", line("item_names", self.item_names)]
        return "\n".join(lines) + "\n"


def _named_candidate(
    schema: SourceSchema, tables: list[Table], ranked: list[Candidate], flags: dict[str, str]
) -> Candidate:
    [(sql,)] = schema.connection.execute("SELECT %s::regclass::text", [schema.find_table(flags["table"])]).fetchall()
    for candidate in ranked:
        if candidate.source.get("table") == sql or (
            f"FROM {sql} AS" in candidate.source.get("query", "") and "user" not in flags
        ):
            return candidate
    table = next((table for table in tables if table.sql == sql), None)
    guesses = {role: best_field(table, role)[1] for role in ("user", "item", "time")} if table else {}
    source = {"table": sql} | {role: column.name for role, column in guesses.items() if column}
    if missing := [role for role in ("user", "item") if role not in source | flags]:
        names = ", ".join(column.name for column in schema.columns(sql, "--table"))
        raise UsageError(
            f"Cannot tell which column of {sql} is the {missing[0]}.\nPass --{missing[0]} with one of: {names}."
        )
    return Candidate(source, 0)


def _item_names(candidate: Candidate, tables: list[Table], item: str) -> str | None:
    """From the table that the item refers to, or one that has the item's column and a name."""
    for table in sorted(tables, key=lambda table: table.rows):
        labels = [field.sql for field in table.fields if field.category == "S" and ITEM_LABEL.fullmatch(field.name)]
        keys = [field.sql for field in table.fields if field.name == item and field.sql not in labels]
        if candidate.item_table:
            keys = [candidate.item_table[1]] * (table.sql == candidate.item_table[0])
        if labels and keys and best_field(table, "user")[1]:  # its rows may spell the name differently
            return f"SELECT {keys[0]}, mode() WITHIN GROUP (ORDER BY {labels[0]}) FROM {table.sql} GROUP BY 1"
        if labels and keys:
            return f"SELECT {keys[0]}, {labels[0]} FROM {table.sql}"
    return None


def _propose(schema: SourceSchema, tables: list[Table], candidate: Candidate, flags: dict[str, str]) -> Proposal:
    source = candidate.source | {role: name for role, name in flags.items() if role != "table"}
    try:
        relation = Relation.describe(schema, SourceSettings.model_validate(source))
    except ValidationError:
        raise UsageError("The user and the item need a column each.\nCorrect --user or --item.") from None
    value = next((f.sql for table in tables for f in table.fields if f.name == candidate.value), None)
    user, item = (relation.fields[name] for name in ("user_id", "item_id"))
    counts = None
    try:
        with schema.connection.transaction():
            schema.connection.execute(f"SET LOCAL statement_timeout = '{COUNTING_SECONDS}s'")
            [(rows, users, items, lowest, highest)] = schema.connection.execute(
                f"SELECT count(*), count(DISTINCT {user}), count(DISTINCT {item}), min({value or 1}), "
                f"max({value or 1}) "
                f"{relation.rows(None)} AND {relation.usable(relation.fields)}"
            ).fetchall()
    except psycopg.errors.QueryCanceled:
        pass
    else:
        counts = {"rows": rows, "users": users, "items": items}
        if value and highest in RATING_SCALES and lowest < highest and re.search("(?i)rating|stars|score", value):
            source["positive"] = f"{value} >= {RATING_SCALES[highest]}"
        elif value and lowest is not None and lowest <= 0:
            source["positive"] = f"{value} > 0"
    return Proposal(source, counts, _item_names(candidate, tables, source["item"]))


def propose(schema: SourceSchema, flags: dict[str, str]) -> list[Proposal]:
    """The likeliest first. `flags` may name the table, user, item and time."""
    tables = read_tables(schema)
    ranked = rank_candidates(tables)
    if "table" in flags:
        ranked = [_named_candidate(schema, tables, ranked, flags)]
    elif flags:
        wanted = {name.lower() for name in flags.values()}
        having = [table for table in tables if wanted <= {column.name.lower() for column in table.fields}]
        ranked = [_named_candidate(schema, tables, ranked, flags | {"table": table.sql}) for table in having[:SHOWN]]
    if not ranked:
        seen = (
            f"The readable tables are: {', '.join(table.sql for table in tables[:20])}."
            if tables
            else "There are no tables."
        )
        raise UsageError(
            f"No table looks like users and their items. {seen}\n"
            "Name one with --table, --user and --item, set EASE_DATABASE_URL, or bring in a file with `ease load`."
        )
    proposals = [_propose(schema, tables, candidate, flags) for candidate in ranked[:SHOWN]]
    return sorted(proposals, key=lambda proposal: proposal.counts is not None and not proposal.counts["rows"])
