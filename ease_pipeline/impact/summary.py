"""This module reads what the showings earned, for `ease impact` and for the report."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any, Self

from ease_pipeline.core.durations import parse_duration
from ease_pipeline.core.settings import Settings
from ease_pipeline.core.zones import local_day
from ease_pipeline.impact.experiments import Experiment, read_experiments
from ease_pipeline.postgres.database import Transaction

NOT_LIFT = (
    "This is credit, and not lift: it counts what was taken after it was shown, and people take some things anyway. "
    "Only an experiment shows what the lists add."
)
HOW_TO_START = "No showings have been counted yet. To see what the lists earn, call log_shown after recommend_at."


def _settling(experiment: Experiment, settings: Settings) -> str:
    if experiment.is_final:
        return "Its figures are final."
    moment = experiment.ends_at + timedelta(seconds=parse_duration(settings.impact.corrections))
    return f"Refunds and cancellations can correct its figures until {local_day(moment, settings.schedule.timezone)}."


@dataclass(frozen=True)
class Earnings:
    """This is what the showings earned.

    Attributes:
        placements: The totals of the last four weeks, for each placement and arm.
        experiments: The rows of experiment_results.
        note: The remark that impact.note gives.
        trouble: Why the figures are not brought up to date, if they are not.
        first_open_day: All days before this one are final. It is None if all are.
        settling: For each experiment that has ended, a sentence on whether its figures can still change.
        units: Whether each experiment splits users or visitors.
    """

    placements: list[dict[str, Any]]
    experiments: list[dict[str, Any]]
    note: str | None
    trouble: str | None
    first_open_day: date | None
    settling: dict[str, str]
    units: dict[str, str]

    @classmethod
    def read(cls, transaction: Transaction, settings: Settings, experiment: str | None = None) -> Self:
        """Read the figures. With `experiment`, the results of all others are left out."""
        results = [row for row in transaction.rows("experiment_results") if experiment in (None, row["experiment"])]
        [state] = transaction.rows("log_state")
        recorded = read_experiments(transaction).values()
        ended = [found for found in recorded if found.ends_at <= state["now"]]
        return cls(
            placements=transaction.rows("placement_totals"),
            experiments=results,
            note=settings.impact.note,
            trouble=state["trouble"],
            first_open_day=transaction.value("first_open_day"),
            settling={found.name: _settling(found, settings) for found in ended},
            units={found.name: found.unit for found in recorded},
        )

    @property
    def preface(self) -> str:
        if not self.placements:
            return self.trouble or HOW_TO_START
        since = min(row["since"] for row in self.placements)
        until = max(row["until"] for row in self.placements)
        has_times = any(row["items_taken"] is not None for row in self.placements)
        sentences = [f"The table has the showings from {since} to {until}.", self.trouble]
        if has_times and self.first_open_day is None:
            sentences += ["Its figures are final.", NOT_LIFT]
        elif has_times:
            days = "them" if self.first_open_day <= since else f"the days from {self.first_open_day} on"
            sentences += [f"Refunds and cancellations can still correct {days}.", NOT_LIFT]
        elif not self.trouble:
            sentences.append("Credit needs source.time, and a source that goes back as far as the showings.")
        return " ".join(filter(None, sentences))

    @property
    def table(self) -> tuple[list[str], list[list[str]]]:
        """Give the headings, and a row for each placement and arm. A column without any value is left out."""
        forms = {
            "placement": "{}",
            "arm": "{}",
            "lists_shown": "{:,}",
            "clicks": "{:,}",
            "items_taken": "{:,}",
            "revenue": "{:,.2f}",
        }
        keys = [key for key in forms if any(row[key] is not None for row in self.placements)]
        if not any(row["clicks"] for row in self.placements):  # The shop does not log them.
            keys = [key for key in keys if key != "clicks"]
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
                f"Its {self.units[name]}s are {sizes}.",
            ]
            if name in self.settling:
                said[name].append(self.settling[name])
        return said
