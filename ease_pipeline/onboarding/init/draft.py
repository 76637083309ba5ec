"""A draft gathers the keys of [source] while a candidate's rows are looked at."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import pandas as pd

from ease_pipeline.onboarding.init.candidates import Candidate
from ease_pipeline.onboarding.init.sampling import Option, Sample, Selection, is_whole
from ease_pipeline.onboarding.init.values import none_of
from ease_pipeline.postgres.queries import identifier

ROLES = ("user", "visitor", "item", "time", "basket")
VALUES_SHOWN = 15
# A name that is taken gets a prefix, unless it is this long already. Postgres keeps only 63 bytes of a name.
TOO_LONG_FOR_PREFIX = 50

Term = str | Option  # An expression is a list of these: SQL, and the columns within it.


@dataclass(frozen=True)
class Answers:
    """These settle what the rows leave open. None means that the question has not been answered.

    Attributes:
        shop: The one to serve, if the rows have several.
        left_out: The states whose rows do not count, by the name of their column.
        zone: The time zone of the times. It is blank if the user does not know.
    """

    shop: str | None = None
    left_out: dict[str, list[str]] = field(default_factory=dict)
    zone: str | None = None


class Question(NamedTuple):
    """This is something to ask the user about a column.

    Attributes:
        column: Its name in the source.
        values: Its states or its shops, or the one zone to offer.
        kind: Of states, any may be left out. A shop or a zone is chosen.
    """

    column: str
    values: list[str]
    kind: Literal["states", "shop", "zone"] = "states"


def _all_of(conditions: list[str]) -> str:
    if len(conditions) == 1:
        return conditions[0]
    return " AND ".join(f"({part})" if " OR " in part else part for part in conditions)


class Draft:
    """Each step of a proposal reads the sample here, and adds what it has found.

    Attributes:
        candidate: The table, and the columns chosen for the roles.
        sample: Some of its rows.
        names: The columns that the source selects, with their names there.
        keys: The keys of [source] that hold one name.
        where: The conditions of source.where.
        positive: The conditions of source.positive.
        event: The column of kinds, if some of them are the goal and others are signs of interest.
        goal: The kinds that are the goal.
        signs: The other kinds.
        notes: What to tell the user.
        questions: What to ask the user.
        suggestions: Keys that would work, and are left to the user.
        revenue: The expression for what a row earned. It is empty if there is none.
        shop: The column that names the shop, and the chosen one. None if there is only one shop.
        rows: The size of the sample.
        kept: Marks the sample's rows that pass `where`.
    """

    def __init__(self, candidate: Candidate, sample: Sample) -> None:
        self.candidate = candidate
        self.sample = sample
        self.names: dict[Option, str] = {}
        self.keys: dict[str, str] = {
            role: self.name(candidate.chosen[role]) for role in ROLES if role in candidate.chosen
        }
        self.where: list[str] = []
        self.positive: list[str] = []
        self.event: Option | None = None
        self.goal: list[str] = []
        self.signs: list[str] = []
        self.notes: list[str] = []
        self.questions: list[Question] = []
        self.suggestions: dict[str, str] = {}
        self.revenue: list[Term] = []
        self.shop: tuple[Option, str] | None = None
        self.rows = max(map(len, sample.values()), default=0)
        self.kept = pd.Series(True, range(self.rows))

    def name(self, option: Option) -> str:
        """Give a column its name in the source, and have the query select it."""
        if option not in self.names:
            name = option.column.name
            if option.path and option.column.word in ("name", "code", "label"):
                name = option.path[-1].column.name.removesuffix("_id") + f"_{name}"
            while name in self.names.values():
                name = f"parent_{name}" if len(name) < TOO_LONG_FOR_PREFIX else f"column_{len(self.names)}"
            self.names[option] = name
        return self.names[option]

    def sql(self, option: Option) -> str:
        """Write a column as the source's conditions name it. This too has the query select it."""
        name = self.name(option)
        return option.column.sql() if name == option.column.name and option.column.is_column else identifier(name)

    def values(self, option: Option) -> pd.Series:
        """Give a column's sampled values, in the rows that pass `where`."""
        return self.sample[option][self.kept] if option in self.sample else pd.Series(dtype=object)

    def of_role(self, role: str) -> pd.Series:
        return self.values(self.candidate.chosen[role]) if role in self.candidate.chosen else pd.Series(dtype=object)

    def keep(self, condition: str, passes: pd.Series) -> None:
        """Add a condition to `where`. `passes` marks the sampled rows that meet it."""
        self.where.append(condition)
        self.kept &= passes.reindex(self.kept.index, fill_value=True)

    def like(self, condition: str) -> None:
        """Add a condition to `positive`. It judges only the goal, since a view has no quantity and no rating."""
        is_sign = f"{none_of(self.sql(self.event), self.goal)} OR " if self.event else ""
        self.positive.append(is_sign + condition)

    def counted(self, option: Option, counts: pd.Series) -> str:
        """Show a column's values with their counts."""
        listed = ", ".join(f"{value} ({count:,})" for value, count in counts.head(VALUES_SHOWN).items())
        sample = "" if is_whole(self.candidate.table, self.rows) else "In a sample, "
        more = ", and more" if len(counts) > VALUES_SHOWN else ""
        return f"{sample}{self.name(option)} is one of {listed}{more}."

    def source(self) -> dict[str, Any]:
        """Give the keys of [source]. They name the table if its own columns will do, and otherwise hold a query."""
        table = self.candidate.table
        keys = dict[str, Any](self.keys)
        terms = [term for term in self.revenue if isinstance(term, Option)]
        if len(self.revenue) == len(terms) == 1:
            keys["revenue"] = self.name(terms[0])
        selection = Selection(table, [*self.names, *terms])
        listed = [selection.named(name, option) for option, name in self.names.items()]
        if len(self.revenue) > 1:
            keys["revenue"] = "revenue" if "revenue" not in self.names.values() else "line_revenue"
            product = "".join(selection.sql(term) if isinstance(term, Option) else term for term in self.revenue)
            listed.append(f"{product} AS {keys['revenue']}")
        is_plain = len(self.revenue) < 2 and all(not option.path and option.column.is_column for option in self.names)
        if self.where:
            keys["where"] = _all_of(self.where)
        if self.positive:
            keys["positive"] = _all_of(self.positive)
        if self.event:
            keys["event"] = self.names[self.event]
            keys["goal"] = self.goal
        origin = {"table": table.sql} if is_plain else {"query": selection.text(listed)}
        return origin | keys
