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
from ease_pipeline.onboarding.init.draft import ROLES, Answers, Draft, Question
from ease_pipeline.onboarding.init.indexes import index_notes
from ease_pipeline.onboarding.init.meaning import find_meaning, telling_columns
from ease_pipeline.onboarding.init.money import propose_zone
from ease_pipeline.onboarding.init.sampling import SAMPLE_ROWS, bounded, read_sample
from ease_pipeline.onboarding.init.settings_text import as_key, settings_text
from ease_pipeline.onboarding.init.shops import choose_shop, shop_columns
from ease_pipeline.onboarding.init.signs import SignFinder
from ease_pipeline.onboarding.init.tables import Table, read_tables
from ease_pipeline.onboarding.init.visitors import visitor_options
from ease_pipeline.postgres.queries import identifier, literal

COUNTING_SECONDS = 4
MOST_ROWS_COUNTED = 5_000_000
FIRST_ROWS = 10 * SAMPLE_ROWS  # Where all rows cannot be counted, so many are.
# These give a rough estimate of a night's memory.
PROGRAM_BYTES = 700 * 2**20
BYTES_PER_ROW = 80
BYTES_PER_WEIGHT = 4
JOINED_TABLE = re.compile(r"(?m)^(?:FROM|LEFT JOIN) (?:\(SELECT .*? FROM )?(.+?) (?:AS|ORDER BY) ")
EXAMPLES = 3
LONELY = {
    "user": "Hardly any {} comes back, so few will see a list of their own. Does another --user name the person?",
    "item": "Hardly any {} has a second user, so the lists will rest on the catalogue's words.",
}
# Signs of interest give somebody a list of their own, even if they order only once.
LONELY_BESIDE_SIGNS = LONELY | {
    "user": "Hardly any {} comes back, so personal lists will rest mostly on the signs of interest.",
}


@dataclass(frozen=True)
class Proposal:
    """This is what `ease init` proposes for one candidate. `--json` shows these fields.

    Attributes:
        source: The keys of [source].
        events: The keys of each [events.NAME].
        counts: The rows, users and items. None if there are too many rows to count.
        item_names: A query for each item's id and name. None if no names were found.
        catalog: The keys of [catalog].
        size: A line on the counts, the memory that a night needs, and the dates.
        examples: A few rows, in words.
        notes: What the user should know about the choices.
        publish: The keys of [publish].
        suggestions: For each section, the keys that would work and are left to the user.
        questions: What the rows leave open.
    """

    source: dict[str, Any]
    events: dict[str, dict[str, Any]]
    counts: dict[str, int] | None
    item_names: str | None
    catalog: dict[str, Any]
    size: str
    examples: list[str]
    notes: list[str]
    publish: dict[str, str]
    suggestions: dict[str, dict[str, str]]
    questions: list[Question]

    @property
    def title(self) -> str:
        origin = self.source.get("table") or " joined to ".join(JOINED_TABLE.findall(self.source["query"]))
        roles = [f"{role} {self.source[role]}" for role in ROLES if role in self.source]
        return f"{origin}: {', '.join(roles)}"

    @property
    def is_empty(self) -> bool:
        return self.counts is not None and not self.counts["rows"]

    def as_toml(self) -> str:
        sections = {
            "source": self.source,
            **{f"events.{as_key(name)}": keys for name, keys in self.events.items()},
            "catalog": self.catalog,
            "publish": {"schema": "ease"} | self.publish,
            "schedule": {"cron": "0 3 * * *"},
        }
        return settings_text(self.notes, sections, self.suggestions)


def _size(counts: dict[str, int], dates: str) -> str:
    needed = PROGRAM_BYTES + BYTES_PER_ROW * counts["rows"] + BYTES_PER_WEIGHT * counts["items"] ** 2
    memory = f"about {format_bytes(needed)} of memory"
    if needed > free_bytes():
        memory = f"an exact fit would take {memory}, so the sparse solver will be used"
    return ", ".join(f"{count:,} {name}" for name, count in counts.items()) + f"; {memory}{dates}"


def _usable_rows(relation: Relation) -> str:
    return f"{relation.rows(None)} AND {relation.usable(relation.fields)}"


def _examples(schema: SourceSchema, relation: Relation, names: str | None) -> list[str]:
    """Put a few rows into words. `names` is a query for the items' ids and names, if there is one."""
    ids = f"CAST({relation.fields['user_id']} AS text), CAST({relation.fields['item_id']} AS text)"
    date = f"CAST({relation.time.date} AS text)" if relation.time else "''"
    of_users = f"{_usable_rows(relation)} AND {relation.fields['user_id']} IS NOT NULL"
    rows = bounded(schema, f"SELECT {ids}, {date} {of_users} LIMIT {EXAMPLES}") or []
    name_of = {}
    if names and rows:
        wanted = ", ".join(literal(item) for _, item, _ in rows)
        sql = f"SELECT CAST(id AS text), name FROM ({names}) AS items (id, name) WHERE id IN ({wanted})"
        found = bounded(schema, sql) or []
        name_of = {item: name for item, name in found if name}
    examples = []
    for user, item, day in rows:
        name = f" ({name_of[item]})" if item in name_of else ""
        when = f" on {day}" if day else ""
        examples.append(f"user {user} had item {item}{name}{when}")
    return examples


def _figures(schema: SourceSchema, relation: Relation, table: Table) -> tuple[dict[str, int] | None, str]:
    """Count the rows, the users and the items, unless that takes too long. Return those, and a line on them."""
    user = relation.fields["user_id"]
    item = relation.fields["item_id"]
    day = relation.time.date if relation.time else "NULL"
    rows = f"SELECT {user} AS who, {item} AS what, CAST({day} AS date) AS day {_usable_rows(relation)}"
    figures = (
        "SELECT count(*), count(DISTINCT who), count(DISTINCT what), CAST(min(day) AS text), CAST(max(day) AS text)"
    )
    whole = None
    if table.rows <= MOST_ROWS_COUNTED:
        whole = bounded(schema, f"{figures} FROM ({rows}) AS source", seconds=COUNTING_SECONDS)
    found = whole or bounded(schema, f"{figures} FROM ({rows} LIMIT {FIRST_ROWS}) AS source")
    size = f"about {table.rows:,.0f} rows"
    if not found:
        return None, size
    [(count, users, items, first, last)] = found
    counts = {"rows": count, "users": users, "items": items}
    dates = f"; from {first} to {last}" if first else ""
    if whole:
        return counts, _size(counts, dates)
    return None, f"{size}; the first {count:,} have {users:,} users and {items:,} items{dates}"


def _drafted(schema: SourceSchema, candidate: Candidate, answers: Answers) -> Draft:
    telling = telling_columns(candidate)
    shops = shop_columns(candidate)
    visitors = [option for option in visitor_options(candidate.table) if all(link.is_unique for link in option.path)]
    wanted = [*candidate.chosen.values(), *shops, *telling, *visitors]
    draft = Draft(candidate, read_sample(schema, candidate.table, wanted))
    choose_shop(draft, sorted([*shops, *telling], key=lambda option: len(option.path)), answers)
    find_meaning(draft, telling, answers)
    unknown = answers.left_out.keys() - draft.names.values()
    if unknown:
        raise UsageError(
            f"--leave-out names {min(unknown)}, which is no state or kind of event.\nRun without it to see those."
        )
    rows_by_user = draft.of_role("user").value_counts()
    at = crowd_among(rows_by_user.to_numpy())
    if at is not None:
        column = draft.sql(candidate.chosen["user"])
        share = rows_by_user.iloc[at] / rows_by_user.sum()
        draft.notes.append(crowd_warning(column, rows_by_user.index[at], share, has_where=bool(draft.where)))
    return draft


@dataclass(frozen=True)
class Proposer:
    schema: SourceSchema
    tables: list[Table]
    candidates: list[Candidate]  # the likeliest first
    sign_finder: SignFinder

    @classmethod
    def of(cls, schema: SourceSchema, flags: dict[str, str]) -> "Proposer":
        """Read the tables, and choose the candidates. `flags` may name the table, user, item and time."""
        tables = read_tables(schema)
        return cls(schema, tables, choose(schema, tables, flags), SignFinder(schema, tables))

    def propose(self, candidate: Candidate, answers: Answers) -> Proposal:
        schema = self.schema
        draft = _drafted(schema, candidate, answers)
        items = describe_items(schema, draft, self.tables)
        source = draft.source()
        try:
            relation = Relation.describe(schema, SourceSettings.model_validate(source))
        except ValidationError:
            raise UsageError("The user and the item need a column each.\nCorrect --user or --item.") from None
        propose_zone(schema, draft, relation.time, answers)
        signs = self.sign_finder.beside(draft)
        wording = LONELY_BESIDE_SIGNS if signs.sections else LONELY
        draft.notes += [wording[role].format(draft.keys[role]) for role in sorted(candidate.lonely)]
        catalog = items.catalog
        names = None
        if catalog:
            origin = catalog.get("table") or f"({catalog['query']}) AS catalog"
            names = f"SELECT {identifier(catalog['item'])}, {identifier(catalog['name'])} FROM {origin}"
        counts, size = _figures(schema, relation, candidate.table)
        return Proposal(
            source=draft.source(),
            events=signs.sections,
            counts=counts,
            item_names=names,
            catalog=catalog,
            size=size,
            examples=_examples(schema, relation, names),
            notes=draft.notes + signs.notes + items.notes + index_notes(schema, relation, signs.sections),
            publish=items.publish,
            suggestions={"source": draft.suggestions, "publish": items.suggestions},
            questions=draft.questions,
        )

    def proposals(self, answers: Answers) -> list[tuple[Candidate, Proposal]]:
        """Make a proposal for each candidate. Any that turns out to have no rows comes last.

        Args:
            answers: They are meant for the likeliest candidate. The others are given only the zone.
        """
        first, *others = self.candidates
        proposal = self.propose(first, answers)
        found = [(first, proposal)]
        found += [(other, self.propose(other, Answers(zone=answers.zone))) for other in others]
        if "item" in first.lonely and not proposal.catalog:
            raise UsageError(
                f"In {first.table.sql}, hardly any {proposal.source['item']} has a second user, and no table describes "
                "those, so there is nothing to learn from.\nName the right ones with --table, --user and --item."
            )
        return sorted(found, key=lambda pair: pair[1].is_empty)
