"""How often experiments with random arms give a false verdict, and how often they find the lift that was promised.

The users are all customers from before the start. A promise is made only from the rows that were known by then.
A lift is planted in three ways: half of each, as larger purchases, and as more purchases.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from itertools import product

import numpy as np
import pandas as pd

from ease_pipeline.core.durations import DAY
from ease_pipeline.impact.forecast import Noise, customers_before, paces, replay, wait_for_lift
from ease_pipeline.impact.takings import Takings
from ease_pipeline.impact.trial import FOUR_WEEKS
from tests.support import trials
from tests.support.data import seconds_of
from tests.support.real_data import RETAIL, path_of

EXPERIMENTS = 400
LOOKS = (1, 2, 3, 4, 5, 7, 10, 14, 21, 28)
DAYS_BEFORE_WAITING = 14
DAYS_AFTER_START = 43  # The experiments start this long before a shop's rows end.
SHOPS = ("generated", "heavy tails", "online-retail", "ta-feng")
DESIGNS = {"two equal arms": (0.5, 0.5), "45, 45 and 10": (0.45, 0.45, 0.1)}
PLANTS = (trials.both, trials.spending_more, trials.buying_more_often)


def takings_of(shop: str) -> Takings:
    if shop == "online-retail":
        lines = pd.read_csv(path_of(RETAIL), dtype={"StockCode": str}, parse_dates=["InvoiceDate"])
        lines = lines.dropna(subset="CustomerID")
        revenue = lines.Quantity * lines.UnitPrice
        return trials.takings_of(lines.CustomerID.astype(int), seconds_of(lines.InvoiceDate), revenue)
    if shop == "ta-feng":
        lines = pd.read_parquet(path_of("ta-feng/events.parquet"))
        noon = seconds_of(lines.time.dt.tz_localize(None)) + DAY / 2
        return trials.takings_of(lines.user_id, noon, lines.quantity)  # It has no prices.
    return trials.generated_takings(spread=1.5 if shop == "heavy tails" else 0.5)


def false_verdicts(shop: str, takings: Takings, start: float) -> None:
    for design, shares in DESIGNS.items():
        simulation = trials.Simulation(takings, start, shares)
        for entry in trials.ENTRIES:
            random = np.random.default_rng(0)
            looks = (simulation.looks(random, entry, LOOKS) for _ in range(EXPERIMENTS // 2))
            share = np.mean([trials.has_false_verdict(experiment) for experiment in looks])
            print(f"{shop}, {design}, {entry}: false in {share:.1%}")


def found_in(simulation: trials.Simulation, lift: float, days: int) -> str:
    shares = (trials.share_found(simulation, plant, lift, days=days, trials=EXPERIMENTS) for plant in PLANTS)
    return " / ".join(f"{share:.0%}" for share in shares)


def promises(shop: str, takings: Takings, start: float) -> None:
    past = trials.rows_between(takings, 0, start)
    users = customers_before(past, start - FOUR_WEEKS)
    trial = replay(past, users, np.full(len(users), start - FOUR_WEEKS), start, np.array([0.5, 0.5]))
    lift = Noise.of(trial, "revenue").detectable_lift()
    simulation = trials.Simulation(takings, start)
    same_weeks = trials.Simulation(takings, start - FOUR_WEEKS)
    print(f"{shop}: {lift:.1%} is found in {found_in(same_weeks, lift, 28)} of experiments on the same weeks,")
    print(f"  and in {found_in(simulation, lift, 28)} on the next four.")

    [trial] = simulation.looks(np.random.default_rng(0), "one mailing", [DAYS_BEFORE_WAITING])
    now = start + DAYS_BEFORE_WAITING * DAY
    noise = Noise.of(trial, "revenue")
    pace = paces(trials.rows_between(takings, 0, now), now)["revenue"]
    elapsed = DAYS_BEFORE_WAITING * DAY
    wait = wait_for_lift(noise, pace, elapsed, noise.detectable_lift(pace.scale(elapsed, FOUR_WEEKS)))
    found = found_in(simulation, wait.lift, DAYS_BEFORE_WAITING + wait.days)
    print(
        f"  After two weeks, it asks for {wait.days} more days to show {wait.lift:.1%}, which is then found in {found}."
    )


PARTS = {"promises": promises, "false": false_verdicts}


def run(shop: str, part: str) -> None:
    takings = takings_of(shop)
    start = (takings.seconds.max() // DAY + 1 - DAYS_AFTER_START) * DAY
    PARTS[part](shop, takings, start)
    sys.stdout.flush()


if __name__ == "__main__":
    parts = sys.argv[1:] or list(PARTS)
    with ProcessPoolExecutor(2) as pool:
        runs = [pool.submit(run, shop, part) for part, shop in product(parts, SHOPS)]
        for submitted in runs:
            submitted.result()
