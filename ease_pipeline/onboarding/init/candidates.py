"""This module finds which tables hold interactions, and in which columns.

Names propose, and a sample of rows decides.
"""

import math
import re
from dataclasses import dataclass, field, replace
from functools import cache, partial

import pandas as pd

from ease_pipeline.data.source.schema import Category, SourceSchema
from ease_pipeline.onboarding.init.kinds import BOUGHT, sign_of_table
from ease_pipeline.onboarding.init.nested import is_nested, opened
from ease_pipeline.onboarding.init.roles import FITS_OF_WORDS, options
from ease_pipeline.onboarding.init.sampling import FEWEST_ROWS, Option, Sample, hardly_recurs, multiplies, read_sample
from ease_pipeline.onboarding.init.tables import Table, tables_by_word
from ease_pipeline.onboarding.init.values import matching
from ease_pipeline.onboarding.init.visitors import choose_visitor, visitor_options

INTERACTION_TABLE = re.compile(
    r"order|purchase|play|rating|review|view|event|click|sale|invoice|line|listen|interaction|rental|transaction|favou?rite|like"
    r"|follow|feedback|watch|vote|histor"
)
SIDE_TABLE = re.compile(
    r"cart|wish|return|refund|audit|log$|backup|archive|tmp|temp|_old|comment|block|mute|report|request|notif"
)
TRACKER = r"events?|track(ing|er)|activit\w*|interactions?|behaviou?rs?"  # Such a table may hold several kinds.
SAMPLED_TABLES = 8
SAMPLED_ORDER_TABLES = 2  # So many are sampled however many larger tables there are.
OTHER_TEXTS = 20  # So many columns of text are searched for e-mail addresses, whatever their names.
EARLIEST_NUMBER = 1e7  # A smaller number is a duration or a counter, and no time.
EMAIL = r"[^@\s]+@[^@\s]+\.[^@\s]+"
NEARLY_ALL = 0.9
# A user must come back at another time, and an item must have another user.
OCCASIONS = {"user": "time", "item": "user"}
ENOUGH_DISTINCT = {"user": 100, "item": 10}  # Further values add nothing to a column's score.
LEAST_WITH_USER = 0.2  # If more than this share of the rows have a user, the others are taken for guests.
OF_ONE_USER = 0.95  # More than this share of baskets must have only one user.

# These are added to the scores of tables and columns, or taken off them. They are on the scale of a name's fit.
EMAIL_FIT = 2
INTERACTION_BONUS = 2
FINENESS_BONUS = 0.01  # Of two times that fit equally, the finer wins.
SIDE_PENALTY = 3
CONSTANT_PENALTY = 2
LONELY_PENALTY = 4
MISSING_ROLE_PENALTY = 5
NO_SAMPLE_PENALTY = 10
UNNESTING_PENALTY = 0.1


@dataclass(frozen=True)
class Candidate:
    """A candidate is a table that could be the source.

    Attributes:
        table: The table, perhaps with its JSON opened.
        chosen: The best column for each role that has one: user, visitor, item, time, value and basket.
        score: The higher it is, the likelier the table.
        lonely: The roles whose values hardly ever recur.
        sampled_rows: How many rows its sample had.
    """

    table: Table
    chosen: dict[str, Option]
    score: float
    lonely: set[str] = field(default_factory=set)
    sampled_rows: int = 0


def evidence(role: str, option: Option, values: pd.Series | None) -> float:
    """Score a column for a role by its values. There should be many users and many items, on nearly all rows."""
    if values is None:
        return option.fit - len(option.path)
    distinct = values.nunique()
    if not distinct:
        return -math.inf
    is_numeric_time = role == "time" and option.column.category == Category.NUMBER
    if is_numeric_time and values.dropna().astype(float).median() < EARLIEST_NUMBER:
        return -math.inf
    filled = values.notna().mean()
    if role in ("time", "value"):
        is_constant = distinct == 1 and len(values) > 1
        fineness = FINENESS_BONUS * distinct / len(values) if role == "time" else 0
        return float(option.fit * filled + fineness - (CONSTANT_PENALTY if is_constant else 0))
    variety = math.log10(min(distinct, ENOUGH_DISTINCT[role]))
    # Empty values cost a column up to half of its score, but little if they may be guests.
    may_be_guests = role == "user" and filled > LEAST_WITH_USER
    completeness = 0.85 + 0.15 * filled if may_be_guests else 0.5 + filled / 2
    return float((option.fit + 2 * variety) * completeness)


def is_basket(values: pd.Series, users: pd.Series) -> bool:
    """Say whether several lines share a value, it belongs to one user, and users have several."""
    users_by_value = users.groupby(values).nunique()
    return bool(
        values.notna().mean() > NEARLY_ALL
        and users.nunique() <= len(users_by_value) < values.count()
        and (users_by_value <= 1).mean() > OF_ONE_USER
    )


def _size(table: Table) -> float:
    return math.log10(max(table.rows, 1))


def _prior(table: Table) -> float:
    """Score a table by its name and its size, before any of its rows is read."""
    name = table.sql.lower()
    score = _size(table)
    if INTERACTION_TABLE.search(name):
        score += INTERACTION_BONUS
    if SIDE_TABLE.search(name):
        score -= SIDE_PENALTY
    return score


def is_tracker(table: Table) -> bool:
    """Say whether a table is named after views, carts or wish lists, or after events of any kind."""
    return bool(sign_of_table(table) or matching(TRACKER, [table.name]))


def _holds_orders(table: Table) -> bool:
    return bool(matching(BOUGHT, [table.name])) and not SIDE_TABLE.search(table.name.lower())


def _goal_first(ranked: list[Candidate]) -> list[Candidate]:
    """Put what the shop wants more of before a table of views or events, however much larger that is."""
    if not ranked or _holds_orders(ranked[0].table) or not is_tracker(ranked[0].table):
        return ranked
    usable = [other for other in ranked if other.sampled_rows >= FEWEST_ROWS and "item" not in other.lonely]
    goals = [other for other in usable if _holds_orders(other.table)]
    if sign_of_table(ranked[0].table):  # Plays or ratings say more than views, but not more than events of all kinds.
        goals += [other for other in usable if _prior(other.table) > _size(other.table) and not is_tracker(other.table)]
    return sorted(ranked, key=lambda other: other not in goals[:1])


def _without_browsers(table: Table, found: dict[str, list[Option]], sample: Sample) -> list[Option]:
    """List the options for the user. A browser's id is none, if another column names those who have logged in."""
    for option in found["user"]:
        users = sample.get(option)
        if option in found["visitor"] or users is None or users.notna().all() or users.nunique() < FEWEST_ROWS:
            continue
        if choose_visitor(table, found["visitor"], sample, users=users, times=None):
            return [other for other in found["user"] if other not in found["visitor"]]
    return found["user"]


def _occasions(role: str, chosen: dict[str, Option], sample: Sample) -> pd.Series | None:
    """Give the values that tell one occasion of a role's value from another, if the sample has several."""
    before = OCCASIONS.get(role)
    values = sample.get(chosen[before]) if before in chosen else None
    return values if values is not None and values.nunique() > 1 else None


def _choose(table: Table, found: dict[str, list[Option]], sample: Sample) -> Candidate:
    chosen = dict[str, Option]()
    lonely = set[str]()
    score = _prior(table) if sample else _prior(table) - NO_SAMPLE_PENALTY
    for role in ("time", "user", "item", "value"):
        free = [option for option in found[role] if option not in chosen.values()]
        scores = {option: evidence(role, option, sample.get(option)) for option in free}
        alone = set[Option]()
        if role in OCCASIONS:
            occasions = _occasions(role, chosen, sample)
            alone = {option for option in free if option in sample and hardly_recurs(table, sample[option], occasions)}
        for option in alone:
            scores[option] -= LONELY_PENALTY
        best = max(scores.values(), default=-math.inf)
        if best == -math.inf:
            continue
        chosen[role] = max(scores, key=scores.__getitem__)
        if role in ("user", "item"):
            score += best
        elif role == "time":
            score += 1
        if chosen[role] in alone:
            lonely.add(role)
    if chosen.get("user") in sample:
        users = sample[chosen["user"]]
        times = _occasions("user", chosen, sample)
        free = [option for option in found["visitor"] if option not in chosen.values()]
        visitor = choose_visitor(table, free, sample, users=users, times=times)
        for option in sorted(found["basket"], key=lambda option: -option.fit):
            if option in chosen.values():
                continue
            is_certain = option.fit > max(FITS_OF_WORDS)  # Only a link to an order fits better than any name.
            if is_certain or (option in sample and is_basket(sample[option], users)):
                chosen["basket"] = option
                break
        if visitor:
            chosen["visitor"] = visitor
    rows = max(map(len, sample.values()), default=0)
    return Candidate(table=table, chosen=chosen, score=score, lonely=lonely, sampled_rows=rows)


def _holds_emails(values: pd.Series) -> bool:
    return bool(values.dropna().str.fullmatch(EMAIL).mean() > NEARLY_ALL)


def judge(
    schema: SourceSchema, table: Table, found: dict[str, list[Option]], *, finds_emails: bool = True
) -> Candidate:
    """Choose the best column for each role, and score the table. The result may lack any role.

    Args:
        schema: The database to take a sample from.
        table: The table to judge.
        found: The options for each role.
        finds_emails: Whether any column of e-mail addresses is an option for the user too.
    """
    is_bad = cache(partial(multiplies, schema))
    found = found | {"visitor": visitor_options(table)}
    found = {role: [option for option in some if not any(map(is_bad, option.path))] for role, some in found.items()}
    strings = [column for column in table.fields if column.category == Category.STRING] if finds_emails else []
    texts = [Option((), column, fit=EMAIL_FIT) for column in strings[:OTHER_TEXTS]]
    wanted = [option for some in found.values() for option in some]
    sample = read_sample(schema, table, [*wanted, *texts])
    emails = [option for option in texts if option in sample and _holds_emails(sample[option])]
    found["user"] += [option for option in emails if option not in found["user"]]
    found["user"] = _without_browsers(table, found, sample)
    return _choose(table, found, sample)


def rank_candidates(schema: SourceSchema, tables: list[Table]) -> list[Candidate]:
    """Rank the tables, best first. Only the likeliest few by their names are sampled."""
    with_nested = [table for table in tables if any(map(is_nested, table.fields))]
    to_open = sorted(with_nested, key=_prior, reverse=True)[:SAMPLED_TABLES]
    by_word = tables_by_word(tables)
    views = [table for table in tables if table not in to_open]
    for table in to_open:
        views += opened(schema, table, by_word)
    options_of = {table: options(table) for table in views}
    possible = [table for table in views if options_of[table]["item"]]

    def best_fit(table: Table, role: str) -> float:
        return max((option.fit for option in options_of[table][role]), default=-MISSING_ROLE_PENALTY)

    def by_names(table: Table) -> float:
        fits = best_fit(table, "user") + best_fit(table, "item")
        return _prior(table) + fits

    whole = []
    likeliest = sorted(possible, key=by_names, reverse=True)
    orders = [table for table in likeliest if _holds_orders(table)]
    for table in dict.fromkeys([*likeliest[:SAMPLED_TABLES], *orders[:SAMPLED_ORDER_TABLES]]):
        found = judge(schema, table, options_of[table])
        if table.unnesting:
            found = replace(found, score=found.score - UNNESTING_PENALTY)
        if {"user", "item"} <= found.chosen.keys():
            whole.append(found)
    # A table may have been opened in several ways. The best comes last, and so replaces the others.
    best = {found.table.sql: found for found in sorted(whole, key=lambda found: found.score)}
    return _goal_first(sorted(best.values(), key=lambda found: -found.score))
