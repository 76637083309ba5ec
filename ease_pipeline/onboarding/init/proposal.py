"""This module turns a candidate table into a settings file, with the counts that let a person judge it."""

import json
import re
from dataclasses import dataclass
from itertools import starmap
from typing import Any

from pydantic import ValidationError

from ease_pipeline.compute.machine import free_bytes
from ease_pipeline.core.errors import UsageError
from ease_pipeline.core.settings import SourceSettings
from ease_pipeline.core.sizes import format_bytes
from ease_pipeline.data.source.crowds import crowd_among, crowd_warning
from ease_pipeline.data.source.relation import Relation
from ease_pipeline.data.source.schema import SourceSchema
from ease_pipeline.onboarding.init.candidates import SAMPLE_ROWS, Candidate, bounded, selection
from ease_pipeline.onboarding.init.catalogs import find_catalog
from ease_pipeline.onboarding.init.choosing import choose
from ease_pipeline.onboarding.init.roles import Option
from ease_pipeline.onboarding.init.tables import Table, read_tables
from ease_pipeline.postgres.queries import identifier, literal, plain_literal

COUNTING_SECONDS, MOST_ROWS_COUNTED = 4, 5_000_000
BYTES_PER_ROW = 80
PROGRAM_BYTES = 700 * 2**20
EXAMPLES = 3
RATING_SCALES = {5: 4, 10: 8, 100: 80}  # The top of each scale leads to the least rating that counts as liking.
REMARKS = {
    "time": "lets recent and trending items weigh more",
    "positive": "other rows only count as seen",
    "basket": "rows that share one were taken together",
    "text": "these words place rare and new items",
}


def _line(key: str, value: object) -> str:
    is_long = isinstance(value, str) and "\n" in value and "'''" not in value
    text = f"'''\n{value}\n'''" if is_long else json.dumps(value, ensure_ascii=False)
    return f"{key} = {text}" + (f"  # {REMARKS[key]}" if key in REMARKS else "")


@dataclass(frozen=True)
class Proposal:
    source: dict[str, str]
    counts: dict[str, int] | None  # None if there are too many rows to count
    item_names: str | None
    catalog: dict[str, Any]
    size: str
    examples: list[str]  # a few rows
    notes: list[str]

    @property
    def title(self) -> str:
        origin = self.source.get("table") or " joined to ".join(
            re.findall(r"(?:FROM|JOIN) (.+?) AS", self.source["query"])
        )
        roles = [f"{role} {self.source[role]}" for role in ("user", "item", "time", "basket") if role in self.source]
        return f"{origin}: {', '.join(roles)}"

    def as_toml(self) -> str:
        lines = ["# The database is named by EASE_DATABASE_URL. docs/settings.md describes every key."]
        lines += [*(f"# {_one_line(note)}" for note in self.notes), "[source]", *starmap(_line, self.source.items())]
        if "where" not in self.source:
            lines.append("# where = \"status <> 'cancelled'\"  # rows to use")
        lines += ["", "[catalog]", *starmap(_line, self.catalog.items())] if self.catalog else []
        lines += ["", "[publish]", 'schema = "ease"  # where the lists appear']
        lines += ['# eligible_items = "SELECT id FROM products WHERE in_stock"']
        return "\n".join([*lines, "", "[schedule]", 'cron = "0 3 * * *"  # for `ease serve`', ""])


def _one_line(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f]", " ", text)


def _source(candidate: Candidate) -> tuple[dict[str, str], str | None]:
    """Return the keys of [source], and the SQL for a rating or a quantity."""
    columns, names = dict[str, Option](), dict[str, str]()
    kinds = {f"{role} kind": Option((), column, 0) for role, (column, _) in candidate.kinds.items()}
    for role, option in (candidate.chosen | kinds).items():
        names[role] = option.column.name if option.column.name not in columns else f"{role}_{option.column.name}"
        columns[names[role]] = option
    is_joined = any(option.path for option in columns.values())
    source = {"query": selection(candidate.table.sql, columns)} if is_joined else {"table": candidate.table.sql}
    source |= {role: names[role] for role in ("user", "item", "time", "basket") if role in names}
    if conditions := [f"{column.sql} = {plain_literal(kinds[0])}" for column, kinds in candidate.kinds.values()]:
        source["where"] = " AND ".join(conditions)
    return source, candidate.chosen["value"].column.sql if "value" in names else None


def _size(counts: dict[str, int], dates: str) -> str:
    needed = PROGRAM_BYTES + BYTES_PER_ROW * counts["rows"] + 4 * counts["items"] ** 2
    memory = f"about {format_bytes(needed)} of memory"
    if needed > free_bytes():
        memory = f"an exact fit would take {memory}, so the sparse solver will be used"
    return ", ".join(f"{count:,} {name}" for name, count in counts.items()) + f"; {memory}{dates}"


def _positive(value: str, lowest: float, highest: float) -> dict[str, str]:
    if highest in RATING_SCALES and lowest < highest and re.search("(?i)rating|stars|score", value):
        return {"positive": f"{value} >= {RATING_SCALES[int(highest)]}"}
    return {"positive": f"{value} > 0"} if lowest <= 0 < highest else {}


def _usable_rows(relation: Relation) -> str:
    return f"{relation.rows(None)} AND {relation.usable(relation.fields)}"


def _examples(schema: SourceSchema, relation: Relation, names: str | None) -> list[str]:
    user, item = (f"CAST({relation.fields[name]} AS text)" for name in ("user_id", "item_id"))
    day = f"CAST({relation.time.date} AS text)" if relation.time else "''"
    rows = (
        bounded(
            schema,
            f"SELECT {user}, {item}, {day} {_usable_rows(relation)} LIMIT {EXAMPLES}",
        )
        or []
    )
    wanted = ", ".join(literal(row[1]) for row in rows)
    found = (
        names
        and rows
        and bounded(schema, f"SELECT CAST(id AS text), name FROM ({names}) AS items (id, name) WHERE id IN ({wanted})")
    )
    named = {item: f" ({name})" for item, name in found or [] if name}
    return [
        f"user {user} had item {item}{named.get(item, '')}" + (f" on {day}" if day else "") for user, item, day in rows
    ]


def _propose(schema: SourceSchema, tables: list[Table], candidate: Candidate) -> Proposal:
    source, value = _source(candidate)
    try:
        relation = Relation.describe(schema, SourceSettings.model_validate(source))
    except ValidationError:
        raise UsageError("The user and the item need a column each.\nCorrect --user or --item.") from None
    user, item, day = (
        relation.fields["user_id"],
        relation.fields["item_id"],
        relation.time.date if relation.time else "NULL",
    )
    rows = f"SELECT {user} AS who, {item} AS what, {day} AS day, {value or 1} AS value {_usable_rows(relation)}"
    figures = (
        "SELECT count(*), count(DISTINCT who), count(DISTINCT what), min(value), max(value), "
        "CAST(min(CAST(day AS date)) AS text), CAST(max(CAST(day AS date)) AS text) FROM ({}) AS source"
    )
    whole = (
        bounded(schema, figures.format(rows), COUNTING_SECONDS) if candidate.table.rows <= MOST_ROWS_COUNTED else None
    )
    counts, size = None, f"about {candidate.table.rows:,.0f} rows"
    if found := whole or bounded(schema, figures.format(f"{rows} LIMIT {10 * SAMPLE_ROWS}")):
        [(count, users, items, lowest, highest, first, last)] = found
        dates = f"; from {first} to {last}" if first else ""
        size += f"; the first {count:,} have {users:,} users and {items:,} items{dates}"
        if whole:
            size = _size(counts := {"rows": count, "users": users, "items": items}, dates)
        source |= _positive(value, lowest, highest) if value and lowest is not None else {}

    notes = [
        f"{column.name} is one of {', '.join(kinds[:5])}, and each has ids of its own. "
        f"Only {kinds[0]} is used; change `where` for another."
        for column, kinds in candidate.kinds.values()
    ]
    shares = candidate.sample["user"].value_counts() if "user" in candidate.sample else None
    if shares is not None and (at := crowd_among(shares.to_numpy())) is not None:
        notes.append(
            crowd_warning(
                candidate.chosen["user"].column.sql,
                shares.index[at],
                shares.iloc[at] / shares.sum(),
                "where" in source,
            )
        )
    catalog, names = find_catalog(candidate, tables), None
    if catalog:
        names = (
            catalog.get("query")
            or f"SELECT {identifier(catalog['item'])}, {identifier(catalog['name'])} FROM {catalog['table']}"
        )
        if bounded(schema, f"SELECT FROM ({names}) AS items LIMIT 1") == []:
            catalog, names = {}, None
    return Proposal(source, counts, names, catalog, size, _examples(schema, relation, names), notes)


def propose(schema: SourceSchema, flags: dict[str, str]) -> list[Proposal]:
    """List the proposals, likeliest first. `flags` may name the table, user, item and time."""
    tables = read_tables(schema)
    proposals = [_propose(schema, tables, candidate) for candidate in choose(schema, tables, flags)]
    return sorted(proposals, key=lambda proposal: proposal.counts is not None and not proposal.counts["rows"])
