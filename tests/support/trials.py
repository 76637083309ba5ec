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
    events = replace(events_of(users, np.zeros(len(users), int), seconds), revenue=np.asarray(revenue, float))
    return Takings.of(events, 0, np.inf)


def generated_takings(seed=0, customers=6000, monthly_orders=0.22, spread=0.5):
    """A year around START. People differ in how often they buy, and `spread` gives the amounts a tail."""
    random = np.random.default_rng(seed)
    users = np.repeat(np.arange(customers), random.poisson(13 * monthly_orders * random.gamma(1, 1, customers)))
    seconds = START + random.uniform(-182, 182, len(users)) * DAY
    return takings_of(users, seconds, random.lognormal(3, spread, len(users)))


def rows_between(takings, start, stop):
    kept = (takings.seconds >= start) & (takings.seconds < stop)
    return replace(
        takings, **{name: getattr(takings, name)[kept] for name in ("user", "item", "seconds", "revenue", "basket")}
    )


@dataclass
class Simulation:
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
        """One experiment whose arms are the same, as it stands after each of those days."""
        arms = random.choice(len(self.shares), len(self.users), p=self.shares)
        shown = self.start + ENTRIES[entry](random, arms)
        shown = np.fmin(shown, self.first_rows) if entry == "visits" else shown
        for day in days:
            inside = np.flatnonzero(shown < self.start + day * DAY)
            starts = counted_from(shown[inside], arms[inside])
            totals = self.takings.totals(self.users[inside], starts, self.start + day * DAY)
            yield Trial(np.array(self.shares), arms[inside], starts, self.earlier[inside], totals, self.usual_users)


def spending_more(random, trial, lift):
    """The second arm's users take that much more each."""
    return replace(
        trial, totals={name: values * (1 + lift * (trial.arm == 1)) for name, values in trial.totals.items()}
    )


def buying_more_often(random, trial, lift):
    """Some of the second arm's users also take what somebody with a past like theirs did."""
    order = np.lexsort((random.random(len(trial.arm)), trial.earlier[:, 2]))
    neighbour = np.empty(len(order), int)
    neighbour[order] = np.roll(order, 1)
    times = (int(lift) + (random.random(len(order)) < lift % 1)) * (trial.arm == 1)
    return replace(trial, totals={name: values + times * values[neighbour] for name, values in trial.totals.items()})


def both(random, trial, lift):
    """Half of the lift comes from each."""
    half = (1 + lift) ** 0.5 - 1
    return spending_more(random, buying_more_often(random, trial, half), half)


def has_false_verdict(looks):
    verdicts = (found.verdict for trial in looks for metric in trial.totals for found in trial.estimates(metric))
    return any(verdict in ("better", "worse") for verdict in verdicts)


def share_found(simulation, plant, lift, *, days, trials, metric="revenue", entry="one mailing"):
    random = np.random.default_rng(1)
    planted = (plant(random, *simulation.looks(random, entry, [days]), lift) for _ in range(trials))
    return np.mean([trial.estimates(metric)[1].verdict == "better" for trial in planted])
