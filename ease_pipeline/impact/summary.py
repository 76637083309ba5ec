"""This module reads what the showings earned, for `ease impact` and for the report."""

from dataclasses import dataclass
from typing import Any, Self

from ease_pipeline.core.settings import Settings
from ease_pipeline.postgres.database import Transaction

NOT_LIFT = (
    "This is credit, and not lift: it counts what was taken after it was shown, and people take some things anyway. "
    "Only an experiment shows what the lists add."
)
HOW_TO_START = "No showings have been counted yet. To see what the lists earn, call log_shown after recommend_at."


@dataclass(frozen=True)
class Earnings:
    placements: list[dict[str, Any]]  # the totals of the last four weeks, for each placement and arm
    experiments: list[dict[str, Any]]  # the rows of experiment_results
    note: str | None

    @classmethod
    def read(cls, transaction: Transaction, settings: Settings, experiment: str | None = None) -> Self:
        results = [row for row in transaction.rows("experiment_results") if experiment in (None, row["experiment"])]
        return cls(transaction.rows("placement_totals"), results, settings.impact.note)

    @property
    def preface(self) -> str:
        if not self.placements:
            return HOW_TO_START
        since, until = min(row["since"] for row in self.placements), max(row["until"] for row in self.placements)
        has_times = any(row["items_taken"] is not None for row in self.placements)
        caveat = NOT_LIFT if has_times else "Credit needs source.time."
        return f"The table has the showings from {since} to {until}. {caveat}"

    @property
    def table(self) -> tuple[list[str], list[list[str]]]:
        """Give the headings, and a row for each placement and arm. A column without any value is left out."""
        forms = {"placement": "{}", "arm": "{}", "lists_shown": "{:,}", "items_taken": "{:,}", "revenue": "{:,.2f}"}
        keys = [key for key in forms if any(row[key] is not None for row in self.placements)]
        rows = [["" if row[key] is None else forms[key].format(row[key]) for key in keys] for row in self.placements]
        return [key.replace("_", " ") for key in keys], rows

    @property
    def verdicts(self) -> dict[str, list[str]]:
        """Give the sentences on each experiment that has users."""
        said: dict[str, list[str]] = {}
        for name in dict.fromkeys(row["experiment"] for row in self.experiments if row["users"]):
            rows = [row for row in self.experiments if row["experiment"] == name]
            arms = {row["arm"]: row for row in rows}
            sizes = ", ".join(f"{row['users']:,} in {arm}" for arm, row in arms.items())
            stale = [
                f"The lists of {arm} were stale on {', '.join(map(str, row['stale_days']))}."
                for arm, row in arms.items()
                if row["stale_days"]
            ]
            said[name] = [
                *dict.fromkeys(row["summary"] for row in rows if row["verdict"]),
                *stale,
                f"Its users are {sizes}.",
            ]
        return said
