"""This module keeps each experiment's users with their totals, and works its figures out from those.

The users of an experiment that splits visitors are visitors.
"""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from typing import Any

import numpy as np

from ease_pipeline.core.arrays import Array
from ease_pipeline.core.durations import DAY
from ease_pipeline.data.ids import BIGINT, Ids
from ease_pipeline.impact.buyers import Buyers
from ease_pipeline.impact.experiments import Experiment, read_experiments
from ease_pipeline.impact.forecast import Noise, Pace, Wait, wait_for_lift
from ease_pipeline.impact.logins import Logins
from ease_pipeline.impact.takings import Takings
from ease_pipeline.impact.trial import FEWEST_USUAL, Trial, counted_from, earlier_totals, usual_users
from ease_pipeline.impact.verdicts import Waiting, figures, only_users
from ease_pipeline.postgres.database import Transaction

EARLIER_COLUMNS = 4  # These are the revenue and the rows, in each of two spans before the start.
# Each unit has a table of members, and in it a column of ids.
TABLES = {"user": "experiment_users", "visitor": "experiment_visitors"}
ID_COLUMNS = {"user": "user_id", "visitor": "visitor"}


def open_experiments(transaction: Transaction, now: datetime) -> list[Experiment]:
    return [found for found in read_experiments(transaction).values() if found.has_begun(now) and not found.is_final]


def enter_users(transaction: Transaction, counted: int, last: int) -> None:
    """Enter the users of a range of showings. An experiment that was edited looks through the whole log."""
    edited = set(transaction.run("take_edited_experiments").scalars())
    for found in read_experiments(transaction).values():
        if not found.is_final:
            span = {"placements": found.placements, "starts_at": found.starts_at, "ends_at": found.ends_at}
            first = 0 if found.name in edited else counted
            entering = "enter_visitors" if found.splits_visitors else "enter_users"
            transaction.run(entering, name=found.name, counted=first, last=last, **span)


def _earlier(members: dict[str, Any]) -> Array:
    return np.array(members["earlier"], float).reshape(-1, EARLIER_COLUMNS)


def _earlier_of_visitors(transaction: Transaction, experiment: Experiment, takings: Takings, visitors: Ids) -> Array:
    """Give each visitor's earlier totals as a guest, with those of the users whom they had been by their first showing.

    A later login is left out, since the arm may have caused it.
    """
    start = experiment.starts_at.timestamp()
    buyers = Buyers(takings)
    earlier = earlier_totals(buyers.takings, buyers.of_guests(visitors.values.to_numpy()), start)
    [links] = transaction.rows("users_known_before", name=experiment.name)
    places = visitors.positions(Ids.of(BIGINT, links["visitors"]))
    of_users = earlier_totals(buyers.takings, buyers.of_users(links["users"]), start)
    np.add.at(earlier, places[places >= 0], of_users[places >= 0])
    return earlier


def scale_earlier_revenue(transaction: Transaction, factor: float) -> None:
    """Multiply what the users of open experiments had earned before, since the source has changed its unit."""
    for table in TABLES.values():
        statement = transaction.query("scale_earlier_revenue").format(table=transaction.named(table))
        transaction.driver.execute(statement, {"factor": factor})


def prepare_users(
    transaction: Transaction, experiment: Experiment, takings: Takings, *, is_anew: bool, source_start: float
) -> None:
    """Note from when each user counts, and their earlier totals.

    Args:
        is_anew: Work out every user's earlier totals again. Otherwise they are kept, since the source may drop them.
        source_start: When the source's rows begin, in seconds.
    """
    [members] = transaction.rows("users_of_experiment", name=experiment.name)
    ids = Ids.of(BIGINT if experiment.splits_visitors else takings.users.type_name, members["users"])
    starts = counted_from(np.array(members["first_shown"], float), np.array(members["arms"], int))
    earlier = _earlier(members)
    if (starts[np.isnan(earlier[:, 0])] < source_start - DAY).any():
        note = f"rows from before {datetime.fromtimestamp(source_start, UTC).date()} left the source uncounted"
        transaction.run("note_on_experiment", name=experiment.name, note=note)
    is_new = np.isnan(earlier[:, 0]) | is_anew
    new = ids.take(np.flatnonzero(is_new))
    if experiment.splits_visitors:
        earlier[is_new] = _earlier_of_visitors(transaction, experiment, takings, new)
    else:
        earlier[is_new] = earlier_totals(takings, takings.users.positions(new), experiment.starts_at.timestamp())
    changed = np.flatnonzero(is_new | (starts != np.array(members["counted_from"], float)))
    values = {"name": experiment.name, "users": ids.take(changed).texts(), "counted_from": starts[changed].tolist()}
    values |= {str(number): column.tolist() for number, column in enumerate(earlier[changed].T)}
    statement = transaction.query("prepare_users").format(
        table=transaction.named(TABLES[experiment.unit]),
        column=ID_COLUMNS[experiment.unit],
        type=ids.type_name.replace("%", "%%"),
    )
    transaction.driver.execute(statement, values)


def _record(transaction: Transaction, experiment: Experiment, rows: Iterable[dict[str, Any]]) -> None:
    transaction.run("drop_figures", name=experiment.name)
    for row in rows:
        transaction.run("record_figures", experiment=experiment.name, **row)


def _read_logins(transaction: Transaction, experiment: Experiment) -> Logins:
    [found] = transaction.rows("logins_of_experiment", name=experiment.name)
    return Logins(has_logged_in=np.array(found["has_logged_in"], bool), rows=np.array(found["taken_by_login"], float))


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
        logins=_read_logins(transaction, experiment) if experiment.splits_visitors else None,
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
    if experiment.splits_visitors:
        transaction.run("analyze_visitors")
    totalling = "total_visitors" if experiment.splits_visitors else "total_users"
    transaction.run(totalling, name=experiment.name, stop=stop, has_revenue=takings.has_revenue)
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
