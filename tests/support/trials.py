"""Experiments that are simulated on a shop's rows, with no database."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ease_pipeline.core.durations import DAY
from ease_pipeline.impact.forecast import customers_before
from ease_pipeline.impact.takings import Takings
from ease_pipeline.impact.trial import Trial, counted_from, earlier_totals, usual_users
from tests.support.data import events_of

START = 20_000 * DAY
# Each gives how long after the start a user is first shown a list. A visitor comes at the latest with their first row.
ENTRIES = {
    "visits": lambda random, arms: random.uniform(0, 28 * DAY, len(arms)),
    "one mailing": lambda random, arms: np.zeros(len(arms)),
    "mailed a second apart": lambda random, arms: 1.0 * arms,
    "mailed an hour apart": lambda random, arms: 3600.0 * (arms == 0) + random.uniform(0, 600, len(arms)),
    "mailed three days apart": lambda random, arms: 3.0 * DAY * (arms == 0),
}


def takings_of(users, seconds, revenue):
    """Takings of a single item. Each argument has a value for every row."""
    events = replace(events_of(users, np.zeros(len(users), int), seconds), revenue=np.asarray(revenue, float))
    return Takings.of(events, 0, np.inf)


def generated_takings(seed=0, customers=6000, monthly_orders=0.22, spread=0.5):
    """A year around START. People differ in how often they buy, and `spread` gives the amounts a tail."""
    random = np.random.default_rng(seed)
    habits = random.gamma(1, 1, customers)
    users = np.repeat(np.arange(customers), random.poisson(13 * monthly_orders * habits))
    seconds = START + random.uniform(-182, 182, len(users)) * DAY
    return takings_of(users, seconds, random.lognormal(3, spread, len(users)))


def rows_between(takings, start, stop):
    kept = (takings.seconds >= start) & (takings.seconds < stop)
    columns = {name: getattr(takings, name)[kept] for name in ("user", "item", "seconds", "revenue", "basket")}
    return replace(takings, **columns)


@dataclass
class Simulation:
    """Experiments on all who were customers before `start`, in seconds. `shares` has the size of each arm."""

    takings: Takings
    start: float
    shares: tuple = (0.5, 0.5)

    def __post_init__(self):
        self.users = customers_before(self.takings, self.start)
        self.earlier = earlier_totals(self.takings, self.users, self.start)
        self.usual_users = usual_users(self.takings, self.start)
        self.takings = rows_between(self.takings, self.start, np.inf)
        firsts = pd.Series(self.takings.seconds).groupby(self.takings.user).min()
        self.first_rows = firsts.reindex(self.users).to_numpy()

    def looks(self, random, entry, days):
        """An experiment whose arms are the same, as it stands after each of the days. `entry` is a key of ENTRIES."""
        arms = random.choice(len(self.shares), len(self.users), p=self.shares)
        shown = self.start + ENTRIES[entry](random, arms)
        if entry == "visits":
            shown = np.fmin(shown, self.first_rows)
        for day in days:
            now = self.start + day * DAY
            inside = np.flatnonzero(shown < now)
            starts = counted_from(shown[inside], arms[inside])
            yield Trial(
                shares=np.array(self.shares),
                arm=arms[inside],
                starts=starts,
                earlier=self.earlier[inside],
                totals=self.takings.totals(self.users[inside], starts, now),
                usual_users=self.usual_users,
            )


def spending_more(random, trial, lift):
    """The second arm's users take that much more each."""
    factors = 1 + lift * (trial.arm == 1)
    return replace(trial, totals={name: values * factors for name, values in trial.totals.items()})


def buying_more_often(random, trial, lift):
    """Some of the second arm's users also take what somebody with a past like theirs did."""
    earlier_revenue = trial.earlier[:, 2]
    order = np.lexsort((random.random(len(trial.arm)), earlier_revenue))
    neighbour = np.empty(len(order), int)
    neighbour[order] = np.roll(order, 1)
    # The lift is rounded up or down at random, so that it is right on average.
    rounds_up = random.random(len(order)) < lift % 1
    times = np.where(trial.arm == 1, int(lift) + rounds_up, 0)
    return replace(trial, totals={name: values + times * values[neighbour] for name, values in trial.totals.items()})


def both(random, trial, lift):
    """Half of the lift comes from buying more often, and half from spending more."""
    half = (1 + lift) ** 0.5 - 1
    return spending_more(random, buying_more_often(random, trial, half), half)


def has_false_verdict(looks):
    """Whether any look at an experiment whose arms are the same calls an arm better or worse."""
    for trial in looks:
        for metric in trial.totals:
            if any(found.verdict in ("better", "worse") for found in trial.estimates(metric)):
                return True
    return False


def share_found(simulation, plant, lift, *, days, trials, metric="revenue", entry="one mailing"):
    """The share of simulated experiments that find the second arm better.

    Args:
        plant: How that arm gets its lift: `spending_more`, `buying_more_often` or `both`.
        days: After how many days each experiment is judged.
        trials: How many experiments to simulate.
    """
    random = np.random.default_rng(1)
    found = 0
    for _ in range(trials):
        [trial] = simulation.looks(random, entry, [days])
        _, lifted, *_ = plant(random, trial, lift).estimates(metric)
        if lifted.verdict == "better":
            found += 1
    return found / trials
