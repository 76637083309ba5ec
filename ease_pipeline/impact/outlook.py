"""This module chooses the people on whom an experiment that has no users yet is tried out, and words the result."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from ease_pipeline.core.arrays import Array, Positions
from ease_pipeline.data.ids import Ids
from ease_pipeline.impact.buyers import Buyers
from ease_pipeline.impact.forecast import Noise, customers_before, replay
from ease_pipeline.impact.takings import NO_ID, Takings
from ease_pipeline.impact.trial import FOUR_WEEKS, Trial
from ease_pipeline.impact.verdicts import metric_name
from ease_pipeline.postgres.database import Transaction

NEVER = 2.0**36  # This is later than any showing.


@dataclass(frozen=True)
class Outlook:
    """This is what an experiment could show in four weeks.

    Attributes:
        lifts: The smallest lift that it would detect in each metric, as a share. None means hardly any.
        people: Words for whom it would have to be shown to.
        unit: Whether it splits users or visitors.
    """

    lifts: dict[str, float | None]
    people: str
    unit: str

    def __str__(self) -> str:
        lifts = {metric_name(metric, self.unit): lift for metric, lift in self.lifts.items() if lift is not None}
        found = [f"{lift:.0%} in {measured}" for measured, lift in lifts.items()]
        if not found:
            return (
                "Too few of the people who could be shown it took anything in the source's last four weeks, so four "
                "weeks would detect hardly any lift."
            )
        return (
            f"In four weeks it could detect a lift of about {', and of '.join(found)}, if it is shown to {self.people}."
        )


def _outlook(trial: Trial, people: str, unit: str) -> Outlook:
    noises = {metric: Noise.of(trial, metric) for metric in trial.totals}
    lifts = {metric: noise.detectable_lift() if noise else None for metric, noise in noises.items()}
    return Outlook(lifts, people.format(len(trial.arm)), unit)


def _shown(
    transaction: Transaction, takings: Takings, placements: list[str] | None, start: float, stop: float
) -> tuple[Positions, Array]:
    """Return the users whom the log has seen between two times, and when each was first shown a list."""
    [found] = transaction.rows("recent_audience", placements=placements, start=start, stop=stop)
    users = takings.users.positions(Ids.of(takings.users.type_name, found["users"]))
    return users, np.array(found["first_shown"], float)


def _shown_visitors(
    transaction: Transaction, buyers: Buyers, placements: list[str] | None, start: float, stop: float
) -> tuple[Positions, Array]:
    """Do the same for visitors. One who has logged in stands for their user, unless another does already."""
    [found] = transaction.rows("recent_visitors", placements=placements, start=start, stop=stop)
    positions = buyers.of_guests(np.array(found["visitors"], np.int64))
    users = buyers.of_users(found["users"])
    _, firsts = np.unique(users, return_index=True)
    firsts = firsts[users[firsts] != NO_ID]
    positions[firsts] = users[firsts]
    return positions, np.array(found["first_shown"], float)


def look_ahead(
    transaction: Transaction, takings: Takings, *, placements: list[str] | None, shares: Array, unit: str, clock: float
) -> Outlook:
    """Replay the four weeks up to `clock`, with those who buy nothing too.

    The people are those whom the log has seen at the placements, or at any if none is given. Without enough of those,
    they are all the customers whom the source knew by then.
    """
    shown = partial(_shown, transaction, takings, placements)
    if unit == "visitor":
        buyers = Buyers(takings)
        takings = buyers.takings
        shown = partial(_shown_visitors, transaction, buyers, placements)
    start = clock - FOUR_WEEKS
    # The weeks begin with a day that had showings, since a mail may be sent only now and then.
    logged_start = transaction.value("last_day_shown", placements=placements, until=start)
    if logged_start is not None and logged_start > start - FOUR_WEEKS:
        stop = logged_start + FOUR_WEEKS
        users, starts = shown(logged_start, stop)
        people = "as many people as the log has in four recent weeks, which is {:,}"
    else:
        stop = clock
        users, _ = shown(start, NEVER)
        starts = np.full(len(users), start)
        people = "the {:,} people whom the log has seen lately"
    outlook = _outlook(replay(takings, users, starts, stop, shares), people, unit)
    if any(outlook.lifts.values()):
        return outlook
    users = customers_before(takings, start)
    trial = replay(takings, users, np.full(len(users), start), clock, shares)
    return _outlook(trial, "all {:,} earlier customers at its start", unit)
