"""This module finds which tables hold interactions, and in which columns.

Names propose, and a sample of rows decides.
"""

import math
import re
from dataclasses import dataclass, field, replace
from functools import cache, partial

import pandas as pd

from ease_pipeline.data.source.schema import SourceSchema
from ease_pipeline.onboarding.init.nested import is_nested, opened
from ease_pipeline.onboarding.init.roles import options
from ease_pipeline.onboarding.init.sampling import Option, Sample, is_whole, multiplies, read_sample
from ease_pipeline.onboarding.init.tables import Table, tables_by_word

INTERACTION_TABLE = re.compile(
    r"order|purchase|play|rating|review|view|event|click|sale|invoice|line|listen|interaction|rental|transaction|favou?rite|like"
    r"|follow|feedback|watch|vote|histor"
)
SIDE_TABLE = re.compile(
    r"cart|wish|return|refund|audit|log$|backup|archive|tmp|temp|_old|comment|block|mute|report|request|notif"
)
SAMPLED_TABLES, FEWEST_ROWS, OTHER_TEXTS = 8, 50, 20
EARLIEST_NUMBER = 1e7  # A smaller number is a duration or a counter, and no time.
EMAIL = r"[^@\s]+@[^@\s]+\.[^@\s]+"


@dataclass(frozen=True)
class Candidate:
    table: Table
    chosen: dict[str, Option]
    score: float
    lonely: set[str] = field(default_factory=set)  # the roles whose values hardly ever recur


def hardly_recurs(table: Table, values: pd.Series, occasions: pd.Series | None) -> bool:
    """Say whether hardly any value comes on a second occasion. In a sample of a long table, even users seldom do."""
    again = (values.value_counts() if occasions is None else occasions.groupby(values).nunique()) > 1
    return bool(values.count() >= FEWEST_ROWS and again.mean() < (0.05 if is_whole(table, len(values)) else 0.0005))


def _evidence(role: str, option: Option, values: pd.Series | None) -> float:
    """Score a column for a role by its values. There should be many users and many items, on nearly all rows."""
    if values is None:
        return option.fit - len(option.path)
    filled, distinct = values.notna().mean(), values.nunique()
    if not distinct or (
        role == "time" and option.column.category == "N" and values.dropna().astype(float).median() < EARLIEST_NUMBER
    ):
        return -math.inf
    if role in ("time", "value"):
        return float(option.fit * filled - (2 if distinct == 1 < len(values) else 0))
    variety = math.log10(min(distinct, 100 if role == "user" else 10))
    is_guests = role == "user" and filled > 0.2  # Many rows without a user are ordinary.
    return float((option.fit + 2 * variety) * (0.85 + 0.15 * filled if is_guests else 0.5 + filled / 2))


def is_basket(values: pd.Series, users: pd.Series) -> bool:
    """Say whether several lines share a value, it belongs to one user, and users have several."""
    sizes = users.groupby(values).nunique()
    return bool(
        values.notna().mean() > 0.9 and users.nunique() <= len(sizes) < values.count() and (sizes <= 1).mean() > 0.95
    )


def _prior(table: Table) -> float:
    """Score a table by its name and its size, before any of its rows is read."""
    name, score = table.sql.lower(), math.log10(max(table.rows, 1))
    return score + 2 * bool(INTERACTION_TABLE.search(name)) - 3 * bool(SIDE_TABLE.search(name))


def _choose(table: Table, found: dict[str, list[Option]], sample: Sample) -> Candidate:
    chosen, score, lonely = dict[str, Option](), _prior(table) if sample else _prior(table) - 10, set[str]()
    for role in ("time", "user", "item", "value"):
        # A user must come back at another time, and an item must have another user.
        occasions = (
            sample.get(chosen[before]) if (before := {"user": "time", "item": "user"}.get(role, "")) in chosen else None
        )
        occasions = occasions if occasions is not None and occasions.nunique() > 1 else None
        free = [option for option in found[role] if option not in chosen.values()]
        alone = {
            option for option in free if before and option in sample and hardly_recurs(table, sample[option], occasions)
        }
        scores = {option: _evidence(role, option, sample.get(option)) - 4 * (option in alone) for option in free}
        if scores and (best := max(scores.values())) > -math.inf:
            chosen[role] = max(scores, key=scores.__getitem__)
            score += best if before else role == "time"
            lonely |= {role} if chosen[role] in alone else set()
    for option in sorted(found["basket"], key=lambda option: -option.fit) if chosen.get("user") in sample else ():
        if option not in chosen.values() and (
            option.fit > 3 or (option in sample and is_basket(sample[option], sample[chosen["user"]]))
        ):
            chosen.setdefault("basket", option)
    return Candidate(table, chosen, score, lonely)


def judge(schema: SourceSchema, table: Table, found: dict[str, list[Option]], finds_emails: bool = True) -> Candidate:
    """Choose the best column for each role, and score the table. The result may lack any role."""
    is_bad = cache(partial(multiplies, schema))
    found = {role: [option for option in some if not any(map(is_bad, option.path))] for role, some in found.items()}
    texts = [Option((), column, 2) for column in table.fields if column.category == "S" and finds_emails][:OTHER_TEXTS]
    sample = read_sample(schema, table, [*(option for some in found.values() for option in some), *texts])
    emails = [
        option for option in texts if option in sample and sample[option].dropna().str.fullmatch(EMAIL).mean() > 0.9
    ]
    return _choose(
        table, found | {"user": [*found["user"], *(option for option in emails if option not in found["user"])]}, sample
    )


def rank_candidates(schema: SourceSchema, tables: list[Table]) -> list[Candidate]:
    """Rank the tables, best first. Only the likeliest few by their names are sampled."""
    with_nested = sorted((table for table in tables if any(map(is_nested, table.fields))), key=_prior, reverse=True)
    by_word, closed = tables_by_word(tables), with_nested[:SAMPLED_TABLES]
    views = [
        *(table for table in tables if table not in closed),
        *(view for table in closed for view in opened(schema, table, by_word)),
    ]
    possible = {table: found for table in views if (found := options(table))["item"]}

    def by_names(table: Table) -> float:
        fits = (max((option.fit for option in possible[table][role]), default=-5) for role in ("user", "item"))
        return _prior(table) + sum(fits)

    judged = [
        judge(schema, table, possible[table]) for table in sorted(possible, key=by_names, reverse=True)[:SAMPLED_TABLES]
    ]
    whole = [
        replace(found, score=found.score - 0.1 * bool(found.table.unnesting))
        for found in judged
        if {"user", "item"} <= found.chosen.keys()
    ]
    best = {found.table.sql: found for found in sorted(whole, key=lambda found: found.score)}
    return sorted(best.values(), key=lambda found: -found.score)
