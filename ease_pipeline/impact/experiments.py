"""This module keeps the record of experiments: their definitions, their users and their figures."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Self
from zoneinfo import ZoneInfo

import numpy as np

from ease_pipeline.core.checksums import digest
from ease_pipeline.core.durations import DAY
from ease_pipeline.core.errors import UsageError
from ease_pipeline.core.placement_settings import ExperimentSettings
from ease_pipeline.data.ids import Ids
from ease_pipeline.data.source.spellings import Comparison
from ease_pipeline.impact.takings import Takings
from ease_pipeline.impact.verdicts import Trial, figures
from ease_pipeline.postgres.database import Transaction

NO_END = datetime(9000, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Experiment:
    """This is a row of experiment_records, whose comments describe the fields."""

    name: str
    placements: list[str]
    arms: list[str]
    shares: list[float]
    starts_at: datetime
    ends_at: datetime
    basis: str | None = None
    is_final: bool = False

    @classmethod
    def of(cls, name: str, settings: ExperimentSettings, zone: str) -> Self:
        def midnight(day: date) -> datetime:
            return datetime.combine(day, time(), ZoneInfo(zone))

        shares = [round(share / sum(settings.arms.values()), 12) for share in settings.arms.values()]
        end = midnight(settings.ends + timedelta(days=1)) if settings.ends and settings.ends < NO_END.date() else NO_END
        return cls(name, sorted(set(settings.placements)), list(settings.arms), shares, midnight(settings.starts), end)

    @property
    def definition(self) -> list[object]:
        return [
            self.name,
            self.placements,
            self.arms,
            self.shares,
            self.starts_at.timestamp(),
            self.ends_at.timestamp(),
        ]


def read_experiments(transaction: Transaction) -> dict[str, Experiment]:
    return {row["name"]: Experiment(**row) for row in transaction.rows("experiments")}


def _refuse_edit(transaction: Transaction, old: Experiment, new: Experiment, now: datetime) -> None:
    anew = "Undo that edit. To try something else, end this experiment, and start one under a new name."
    if old.starts_at <= now and (old.arms, old.shares) != (new.arms, new.shares):
        was = ", ".join(f"{arm} = {100 * share:.4g}" for arm, share in zip(old.arms, old.shares, strict=True))
        raise UsageError(
            f"It has started, so its arms must stay {was}: other shares would move users from arm to arm, and mix "
            f"their results.\n{anew}"
        )
    is_moved = (old.placements, old.starts_at) != (new.placements, new.starts_at)
    if is_moved and transaction.value("has_showings", name=old.name):
        raise UsageError(
            f"It has had showings, so its placements and its start must stay, or other users would count.\n{anew}"
        )


def record_experiment(transaction: Transaction, new: Experiment, now: datetime) -> bool:
    """Record an experiment, or refuse it with the reason. Say whether anything has changed."""
    recorded = read_experiments(transaction)
    if old := recorded.pop(new.name, None):
        if old.definition == new.definition:
            return False
        _refuse_edit(transaction, old, new, now)
    for other in recorded.values():
        shared = sorted(set(other.placements) & set(new.placements))
        if shared and other.starts_at < new.ends_at and new.starts_at < other.ends_at:
            until = f", until {other.ends_at:%Y-%m-%d %H:%M} UTC" if other.ends_at < NO_END else ""
            raise UsageError(
                f"The experiment {other.name} has the placement {shared[0]} at the same time{until}, and a list can "
                "follow only one arm.\nLet this one start after that one has ended."
            )
    values = {key: getattr(new, key) for key in ("name", "placements", "arms", "shares", "starts_at", "ends_at")}
    transaction.run("record_experiment", **values, bounds=np.cumsum([0, *new.shares[:-1]]).tolist())
    return True


def update_figures(
    transaction: Transaction, experiment: Experiment, takings: Takings, comparison: Comparison, now: datetime
) -> None:
    """Work the figures out again, unless the experiment has ended and nothing in its span has changed."""
    start, stop = experiment.starts_at.timestamp(), min(experiment.ends_at, now).timestamp()
    [found], basis = transaction.rows("users_of_experiment", name=experiment.name), None
    if has_ended := experiment.ends_at <= now:
        days = [takings.fingerprints.get(day) for day in range(int(start // DAY), int(stop // DAY) + 1)]
        basis = digest(experiment.definition, days, len(found["users"]), sum(found["first_shown"]))
        if basis == experiment.basis:
            return
    # Of several spellings, only one has rows.
    active = np.unique(takings.user)
    forms = comparison.comparable(takings.users.take(active))
    users = np.append(active, -1)[forms.positions(Ids.of(forms.type_name, found["users"]))]
    arms, first_shown = np.array(found["arms"], int), np.array(found["first_shown"], float)
    trial = Trial(experiment.arms, np.array(experiment.shares), start, stop, has_ended, users, arms, first_shown)
    transaction.run("drop_figures", name=experiment.name, basis=basis)
    for row in figures(takings, trial):
        transaction.run("record_figures", experiment=experiment.name, **row)
