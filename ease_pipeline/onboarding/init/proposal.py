"""This module turns a candidate table into a settings file, with the counts that let a person judge it."""

import re
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from ease_pipeline.compute.machine import free_bytes
from ease_pipeline.core.errors import UsageError
from ease_pipeline.core.settings import SourceSettings
from ease_pipeline.core.sizes import format_bytes
from ease_pipeline.data.source.crowds import crowd_among, crowd_warning
from ease_pipeline.data.source.relation import Relation
from ease_pipeline.data.source.schema import SourceSchema
from ease_pipeline.onboarding.init.candidates import Candidate
from ease_pipeline.onboarding.init.catalogs import describe_items
from ease_pipeline.onboarding.init.choosing import choose
from ease_pipeline.onboarding.init.draft import Answers, Draft, Question
from ease_pipeline.onboarding.init.meaning import find_meaning, telling_columns
from ease_pipeline.onboarding.init.money import propose_zone
from ease_pipeline.onboarding.init.sampling import SAMPLE_ROWS, bounded, read_sample
from ease_pipeline.onboarding.init.settings_text import settings_text
from ease_pipeline.onboarding.init.shops import choose_shop, shop_columns
from ease_pipeline.onboarding.init.tables import Table, read_tables
from ease_pipeline.postgres.queries import identifier, literal

COUNTING_SECONDS, MOST_ROWS_COUNTED = 4, 5_000_000
BYTES_PER_ROW = 80
PROGRAM_BYTES = 700 * 2**20
EXAMPLES = 3
LONELY = {
    "user": "Hardly any {} comes back, so few will see a list of their own. Does another --user name the person?",
    "item": "Hardly any {} has a second user, so the lists will rest on the catalogue's words.",
}


@dataclass(frozen=True)
class Proposal:
    source: dict[str, Any]
    counts: dict[str, int] | None  # None if there are too many rows to count
    item_names: str | None
    catalog: dict[str, Any]
    size: str
    examples: list[str]  # a few rows
    notes: list[str]
    publish: dict[str, str]
    suggestions: dict[str, dict[str, str]]
    questions: list[Question]

    @property
    def title(self) -> str:
        origin = self.source.get("table") or " joined to ".join(
            re.findall(r"(?m)^(?:FROM|LEFT JOIN) (?:\(SELECT .*? FROM )?(.+?) (?:AS|ORDER BY) ", self.source["query"])
        )
        roles = [f"{role} {self.source[role]}" for role in ("user", "item", "time", "basket") if role in self.source]
        return f"{origin}: {', '.join(roles)}"

    def as_toml(self) -> str:
        publish, schedule = {"schema": "ease"} | self.publish, {"cron": "0 3 * * *"}
        sections = {"source": self.source, "catalog": self.catalog, "publish": publish, "schedule": schedule}
        return settings_text(self.notes, sections, self.suggestions)


def _size(counts: dict[str, int], dates: str) -> str:
    needed = PROGRAM_BYTES + BYTES_PER_ROW * counts["rows"] + 4 * counts["items"] ** 2
    memory = f"about {format_bytes(needed)} of memory"
    if needed > free_bytes():
        memory = f"an exact fit would take {memory}, so the sparse solver will be used"
    return ", ".join(f"{count:,} {name}" for name, count in counts.items()) + f"; {memory}{dates}"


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


def _figures(schema: SourceSchema, relation: Relation, table: Table) -> tuple[dict[str, int] | None, str]:
    """Count the rows, the users and the items, unless that takes too long. Return those, and a line on them."""
    user, item, day = (
        relation.fields["user_id"],
        relation.fields["item_id"],
        relation.time.date if relation.time else "NULL",
    )
    rows = f"SELECT {user} AS who, {item} AS what, CAST({day} AS date) AS day {_usable_rows(relation)}"
    figures = (
        "SELECT count(*), count(DISTINCT who), count(DISTINCT what), CAST(min(day) AS text), CAST(max(day) AS text)"
    )
    whole = (
        bounded(schema, f"{figures} FROM ({rows}) AS source", COUNTING_SECONDS)
        if table.rows <= MOST_ROWS_COUNTED
        else None
    )
    size = f"about {table.rows:,.0f} rows"
    if not (found := whole or bounded(schema, f"{figures} FROM ({rows} LIMIT {10 * SAMPLE_ROWS}) AS source")):
        return None, size
    [(count, users, items, first, last)] = found
    counts, dates = {"rows": count, "users": users, "items": items}, f"; from {first} to {last}" if first else ""
    if whole:
        return counts, _size(counts, dates)
    return None, f"{size}; the first {count:,} have {users:,} users and {items:,} items{dates}"


def _drafted(schema: SourceSchema, candidate: Candidate, answers: Answers) -> Draft:
    telling, shops = telling_columns(candidate), shop_columns(candidate)
    draft = Draft(candidate, read_sample(schema, candidate.table, [*candidate.chosen.values(), *shops, *telling]))
    choose_shop(draft, sorted([*shops, *telling], key=lambda option: len(option.path)), answers)
    find_meaning(draft, telling, answers)
    if unknown := answers.left_out.keys() - draft.names.values():
        raise UsageError(
            f"--leave-out names {min(unknown)}, which is no state or kind of event.\nRun without it to see those."
        )
    draft.notes += [LONELY[role].format(draft.keys[role]) for role in sorted(candidate.lonely)]
    if (at := crowd_among((shares := draft.of_role("user").value_counts()).to_numpy())) is not None:
        user = draft.sql(candidate.chosen["user"])
        draft.notes.append(crowd_warning(user, shares.index[at], shares.iloc[at] / shares.sum(), bool(draft.where)))
    return draft


@dataclass(frozen=True)
class Proposer:
    schema: SourceSchema
    tables: list[Table]
    candidates: list[Candidate]  # the likeliest first

    @classmethod
    def of(cls, schema: SourceSchema, flags: dict[str, str]) -> "Proposer":
        """`flags` may name the table, user, item and time."""
        tables = read_tables(schema)
        return cls(schema, tables, choose(schema, tables, flags))

    def propose(self, candidate: Candidate, answers: Answers) -> Proposal:
        schema, draft = self.schema, _drafted(self.schema, candidate, answers)
        items, source, names = describe_items(schema, draft, self.tables), draft.source(), None
        try:
            relation = Relation.describe(schema, SourceSettings.model_validate(source))
        except ValidationError:
            raise UsageError("The user and the item need a column each.\nCorrect --user or --item.") from None
        propose_zone(schema, draft, relation.time, answers)
        if catalog := items.catalog:
            origin = catalog.get("table") or f"({catalog['query']}) AS catalog"
            names = f"SELECT {identifier(catalog['item'])}, {identifier(catalog['name'])} FROM {origin}"
        counts, size = _figures(schema, relation, candidate.table)
        return Proposal(
            draft.source(),
            counts,
            names,
            catalog,
            size,
            _examples(schema, relation, names),
            draft.notes + items.notes,
            items.publish,
            {"source": draft.suggestions, "publish": items.suggestions},
            draft.questions,
        )

    def proposals(self, answers: Answers) -> list[tuple[Candidate, Proposal]]:
        """The answers are meant for the likeliest. One without rows comes last."""
        found = [
            (candidate, self.propose(candidate, Answers(zone=answers.zone) if at else answers))
            for at, candidate in enumerate(self.candidates)
        ]
        first, proposal = found[0]
        if "item" in first.lonely and not proposal.catalog:
            raise UsageError(
                f"In {first.table.sql}, hardly any {proposal.source['item']} has a second user, and no table describes "
                "those, so there is nothing to learn from.\nName the right ones with --table, --user and --item."
            )
        return sorted(found, key=lambda pair: pair[1].counts is not None and not pair[1].counts["rows"])
