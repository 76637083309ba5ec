"""A draft gathers the keys of [source] while a candidate's rows are looked at."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import pandas as pd

from ease_pipeline.onboarding.init.candidates import Candidate
from ease_pipeline.onboarding.init.sampling import Option, Sample, Selection, is_whole
from ease_pipeline.postgres.queries import identifier

Term = str | Option  # An expression is a list of these: SQL, and the columns within it.


@dataclass(frozen=True)
class Answers:
    """These settle what the rows leave open."""

    shop: str | None = None
    left_out: dict[str, list[str]] = field(default_factory=dict)  # by the name of their column
    zone: str | None = None  # of the times. It is blank if the user does not know.


class Question(NamedTuple):
    column: str
    values: list[str]
    kind: Literal["states", "shop", "zone"] = "states"  # Any states may be left out. Of the others, one is chosen.


class Draft:
    def __init__(self, candidate: Candidate, sample: Sample) -> None:
        self.candidate, self.sample, self.names = candidate, sample, dict[Option, str]()
        self.keys: dict[str, str] = {
            role: self.name(candidate.chosen[role])
            for role in ("user", "item", "time", "basket")
            if role in candidate.chosen
        }
        self.where, self.positive, self.notes = list[str](), list[str](), list[str]()
        self.weights, self.questions = dict[str, float](), list[Question]()
        self.suggestions = dict[str, str]()  # keys that would work, and are left to the user
        self.revenue: list[Term] = []
        self.shop: tuple[Option, str] | None = None
        self.rows = max(map(len, sample.values()), default=0)
        self.kept = pd.Series(True, range(self.rows))  # the sample's rows that pass `where`

    def name(self, option: Option) -> str:
        """Give a column its name in the source, and have the query select it."""
        if option not in self.names:
            name, is_label = option.column.name, option.path and option.column.word in ("name", "code", "label")
            name = option.path[-1].column.name.removesuffix("_id") + f"_{name}" if is_label else name
            while name in self.names.values():
                name = f"parent_{name}"[:60] if len(name) < 50 else f"column_{len(self.names)}"
            self.names[option] = name
        return self.names[option]

    def sql(self, option: Option) -> str:
        name = self.name(option)
        return option.column.sql() if name == option.column.name and option.column.is_column else identifier(name)

    def values(self, option: Option) -> pd.Series:
        return self.sample[option][self.kept] if option in self.sample else pd.Series(dtype=object)

    def of_role(self, role: str) -> pd.Series:
        return self.values(self.candidate.chosen[role]) if role in self.candidate.chosen else pd.Series(dtype=object)

    def keep(self, condition: str, passes: pd.Series) -> None:
        self.where.append(condition)
        self.kept &= passes.reindex(self.kept.index, fill_value=True)

    def counted(self, option: Option, counts: pd.Series) -> str:
        """Show a column's values with their counts."""
        listed = ", ".join(f"{value} ({count:,})" for value, count in counts.head(15).items())
        sample = "" if is_whole(self.candidate.table, self.rows) else "In a sample, "
        return f"{sample}{self.name(option)} is one of {listed}{', and more' if len(counts) > 15 else ''}."

    def source(self) -> dict[str, Any]:
        table, keys = self.candidate.table, dict[str, Any](self.keys)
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
        for key, conditions in (("where", self.where), ("positive", self.positive)):
            if conditions:
                keys[key] = " AND ".join(
                    f"({part})" if " OR " in part and conditions[1:] else part for part in conditions
                )
        origin = {"table": table.sql} if is_plain else {"query": selection.text(listed)}
        return origin | keys | ({"weights": self.weights} if self.weights else {})
