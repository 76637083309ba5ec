"""This module keeps each experiment's users with their totals, and works its figures out from those."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from typing import Any

import numpy as np

from ease_pipeline.core.arrays import Array
from ease_pipeline.core.durations import DAY
from ease_pipeline.data.ids import Ids
from ease_pipeline.impact.experiments import Experiment, read_experiments
from ease_pipeline.impact.forecast import Noise, Pace, Wait, wait_for_lift
from ease_pipeline.impact.takings import Takings
from ease_pipeline.impact.trial import FEWEST_USUAL, Trial, counted_from, earlier_totals, usual_users
from ease_pipeline.impact.verdicts import Waiting, figures, only_users
from ease_pipeline.postgres.database import Transaction

EARLIER_COLUMNS = 4  # These are the revenue and the rows, in each of two spans before the start.


def open_experiments(transaction: Transaction, now: datetime) -> list[Experiment]:
    return [found for found in read_experiments(transaction).values() if found.has_begun(now) and not found.is_final]


def enter_users(transaction: Transaction, counted: int, last: int) -> None:
    """Enter the users of a range of showings. An experiment that was edited looks through the whole log."""
    edited = set(transaction.run("take_edited_experiments").scalars())
    for found in read_experiments(transaction).values():
        if not found.is_final:
            span = {"placements": found.placements, "starts_at": found.starts_at, "ends_at": found.ends_at}
            first = 0 if found.name in edited else counted
            transaction.run("enter_users", name=found.name, counted=first, last=last, **span)


def _earlier(members: dict[str, Any]) -> Array:
    return np.array(members["earlier"], float).reshape(-1, EARLIER_COLUMNS)


def prepare_users(
    transaction: Transaction, experiment: Experiment, takings: Takings, *, is_anew: bool, source_start: float
) -> None:
    """Note from when each user counts, and their earlier totals.

    Args:
        is_anew: Work out every user's earlier totals again. Otherwise they are kept, since the source may drop them.
        source_start: When the source's rows begin, in seconds.
    """
    [members] = transaction.rows("users_of_experiment", name=experiment.name)
    ids = Ids.of(takings.users.type_name, members["users"])
    starts = counted_from(np.array(members["first_shown"], float), np.array(members["arms"], int))
    earlier = _earlier(members)
    if (starts[np.isnan(earlier[:, 0])] < source_start - DAY).any():
        note = f"rows from before {datetime.fromtimestamp(source_start, UTC).date()} left the source uncounted"
        transaction.run("note_on_experiment", name=experiment.name, note=note)
    is_new = np.isnan(earlier[:, 0]) | is_anew
    users = takings.users.positions(ids.take(np.flatnonzero(is_new)))
    earlier[is_new] = earlier_totals(takings, users, experiment.starts_at.timestamp())
    changed = np.flatnonzero(is_new | (starts != np.array(members["counted_from"], float)))
    values = {"name": experiment.name, "users": ids.take(changed).texts(), "counted_from": starts[changed].tolist()}
    values |= {str(number): column.tolist() for number, column in enumerate(earlier[changed].T)}
    transaction.driver.execute(transaction.query("prepare_users").format(user=ids.type_name.replace("%", "%%")), values)


def _record(transaction: Transaction, experiment: Experiment, rows: Iterable[dict[str, Any]]) -> None:
    transaction.run("drop_figures", name=experiment.name)
    for row in rows:
        transaction.run("record_figures", experiment=experiment.name, **row)


def _read_trial(transaction: Transaction, experiment: Experiment, *, has_revenue: bool) -> tuple[Trial, bool]:
    """Return the trial, and whether its users count from before their first showing."""
    [members] = transaction.rows("users_of_experiment", name=experiment.name)
    totals = {"revenue": np.array(members["revenue"], float), "rows": np.array(members["taken"], float)}
    if not has_revenue:
        del totals["revenue"]
    trial = Trial(
        shares=np.array(experiment.shares),
        arm=np.array(members["arms"], np.int32),
        starts=np.array(members["counted_from"], float),
        earlier=_earlier(members),
        totals=totals,
        usual_users=members["usual_users"] or FEWEST_USUAL,
    )
    return trial, members["counted_from"] != members["first_shown"]


def _waiting(trial: Trial, now: datetime, paces: Callable[[], dict[str, Pace]]) -> Waiting:
    def wait(metric: str, lift: float) -> Wait | None:
        elapsed = now.timestamp() - trial.starts.min()
        noise = Noise.of(trial, metric)
        return wait_for_lift(noise, paces()[metric], elapsed, lift) if noise and elapsed > 0 else None

    return wait


def _no_forecast(metric: str, lift: float) -> None:
    """Say nothing of how long a running experiment needs, since that takes the source's rows."""


def update_figures(
    transaction: Transaction,
    experiment: Experiment,
    takings: Takings,
    *,
    paces: Callable[[], dict[str, Pace]],
    now: datetime,
) -> None:
    """Add up its users' purchases in the ledger, and judge it."""
    stop = min(experiment.ends_at, now)
    transaction.run("total_users", name=experiment.name, stop=stop, has_revenue=takings.has_revenue)
    transaction.run(
        "record_usual_users", name=experiment.name, users=usual_users(takings, experiment.starts_at.timestamp())
    )
    trial, is_aligned = _read_trial(transaction, experiment, has_revenue=takings.has_revenue)
    waiting = _waiting(trial, now, paces) if now < experiment.ends_at else None
    _record(transaction, experiment, figures(experiment, trial, waiting, is_aligned=is_aligned))


def count_only_users(transaction: Transaction, experiment: Experiment, metrics: list[str], why: str) -> None:
    """Give an experiment that has no figures yet its numbers of users, and the reason."""
    if not transaction.value("has_means", name=experiment.name):
        [members] = transaction.rows("users_of_experiment", name=experiment.name)
        _record(transaction, experiment, only_users(experiment, members["arms"], metrics, why))


def leave_out_erased_users(transaction: Transaction, now: datetime) -> None:
    """Judge each experiment again that has lost users, from the totals that the others had."""
    experiments = read_experiments(transaction)
    for row in transaction.rows("experiments_with_erasures"):
        experiment = experiments[row["name"]]
        trial, is_aligned = _read_trial(transaction, experiment, has_revenue=row["has_revenue"])
        waiting = _no_forecast if now < experiment.ends_at else None
        _record(transaction, experiment, figures(experiment, trial, waiting, is_aligned=is_aligned))
