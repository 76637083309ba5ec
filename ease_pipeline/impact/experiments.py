"""This module keeps the record of experiments: what each is, and when it was in force."""

from dataclasses import asdict, dataclass, field
from datetime import UTC, date, datetime

import numpy as np

from ease_pipeline.postgres.database import Transaction

NO_END = datetime(9000, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Experiment:
    """This is a row of experiment_records, whose comments describe the fields.

    One that is not in force at any time, or not yet, starts when it ends.
    """

    name: str
    placements: list[str]
    arms: list[str]
    shares: list[float]
    first_day: date
    last_day: date | None
    starts_at: datetime
    ends_at: datetime
    is_backdated: bool
    digests: dict[str, str]
    unit: str = "user"
    edits: list[str] = field(default_factory=list)
    is_final: bool = False
    placement_arms: list[str] = field(default_factory=list)

    @property
    def needed_placements(self) -> set[str]:
        """Name the placements on which it runs, and those that its arms show."""
        return {*self.placements, *self.placement_arms}

    @property
    def is_idle(self) -> bool:
        return self.starts_at >= self.ends_at

    @property
    def splits_visitors(self) -> bool:
        return self.unit == "visitor"

    def has_begun(self, now: datetime) -> bool:
        return self.starts_at <= now and not self.is_idle

    def shared_placements(self, other: "Experiment") -> list[str]:
        return sorted(set(self.placements) & set(other.placements))

    def overlaps(self, other: "Experiment") -> bool:
        is_at_once = max(self.starts_at, other.starts_at) < min(self.ends_at, other.ends_at)
        return is_at_once and bool(self.shared_placements(other))


def read_experiments(transaction: Transaction) -> dict[str, Experiment]:
    return {row["name"]: Experiment(**row) for row in transaction.rows("experiments")}


def running_experiments(transaction: Transaction) -> dict[str, Experiment]:
    """Give those that are in force now. Postgres decides that, as it does for a request."""
    running = set(transaction.run("running_experiments").scalars())
    return {name: experiment for name, experiment in read_experiments(transaction).items() if name in running}


def record_experiment(transaction: Transaction, experiment: Experiment) -> None:
    transaction.run("record_experiment", **asdict(experiment), bounds=np.cumsum([0, *experiment.shares[:-1]]).tolist())


def has_showings(transaction: Transaction, experiment: Experiment) -> bool:
    return bool(transaction.value("has_showings", name=experiment.name))
