"""A command leaves a line in the run history, which says how it ended and what it cost."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ease_pipeline.jobs.session.command_table import Command
from ease_pipeline.postgres.database import Transaction


@dataclass(frozen=True)
class Cost:
    """This is what a run has cost so far.

    Attributes:
        seconds: The time of each step, by its name.
        rows_read: The rows that came from the source, or None if the run has not looked for any.
    """

    seconds: Mapping[str, float] = field(default_factory=dict)
    rows_read: int | None = None


@dataclass(frozen=True)
class RunLine:
    """This is a command's line in the run history, before the command knows how it ends."""

    command: Command
    cost: Cost = field(default_factory=Cost)

    def record(self, transaction: Transaction, *, status: str, detail: str, version: int | None = None) -> int:
        """Add the line to the history, and return its number."""
        number = transaction.value(
            "record_run",
            command=self.command.name,
            status=status,
            version=version,
            detail=detail,
            rows_read=self.cost.rows_read,
            seconds=dict(self.cost.seconds),
        )
        return int(number)
