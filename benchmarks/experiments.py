"""How often experiments with random arms on real rows give a verdict, with no effect and with a planted one.

The users are those who took anything in the eight weeks around the start. Each enters on a random day, or with their
first row if that comes sooner. A planted lift multiplies what the second arm's users take from then on.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from ease_pipeline.core.durations import DAY
from ease_pipeline.impact.statistics import estimates
from ease_pipeline.impact.takings import Takings
from ease_pipeline.impact.verdicts import Trial, forecast, measured
from tests.support.data import events_of, seconds_of
from tests.support.real_data import RETAIL, path_of

DAYS, EXPERIMENTS, LIFT = 28, 1000, 0.1
DESIGNS = {"two equal arms": (0.5, 0.5), "45, 45 and 10": (0.45, 0.45, 0.1)}


def takings_of(name: str) -> Takings:
    if name == "online-retail":
        lines = pd.read_csv(path_of(RETAIL), dtype={"StockCode": str}, parse_dates=["InvoiceDate"])
        lines = lines.dropna(subset="CustomerID")
        rows = lines.CustomerID.astype(int), lines.StockCode, lines.InvoiceDate, lines.Quantity * lines.UnitPrice
    else:
        lines = pd.read_parquet(path_of(f"{name}/events.parquet"))
        rows = lines.user_id, lines.item_id, lines.time.dt.tz_localize(None), lines.quantity  # It has no prices.
    return Takings.of(replace(events_of(*rows[:2], seconds_of(rows[2])), revenue=rows[3].to_numpy(float)), 0)


def run(name: str, design: str) -> str:
    takings, shares, random = takings_of(name), np.array(DESIGNS[design]), np.random.default_rng(0)
    start = (takings.seconds.max() // DAY + 1 - DAYS) * DAY
    users = np.unique(takings.user[takings.seconds >= start - DAYS * DAY])
    first = pd.Series(takings.seconds).where(takings.seconds >= start).groupby(takings.user).min()[users]
    entered = np.fmin(first.to_numpy(), start + random.uniform(0, DAYS * DAY, len(users)))
    looks = []
    for stop in start + DAY * np.arange(1, DAYS + 1):
        inside = np.flatnonzero(entered < stop)
        trial = Trial(list(map(str, shares)), shares, start, stop, False, users[inside], inside * 0, entered[inside])
        looks.append((inside, *measured(takings, trial)))

    false = found = covered = always_covered = 0
    for _ in range(EXPERIMENTS):
        arms, verdicts, planted = random.choice(len(shares), len(users), p=shares), set(), []
        for inside, totals, known, width in looks:
            judge = partial(estimates, known=known, arms=arms[inside], arm_count=len(shares), width=width)
            verdicts |= {arm.verdict for values in totals.values() for arm in judge(values)}
            planted.append(judge(totals["revenue"] * (1 + LIFT * (arms[inside] == 1)))[1])
        holds = [look.low is None or look.low <= LIFT <= look.high for look in planted]
        false += bool(verdicts & {"better", "worse"})
        found += any(look.verdict == "better" for look in planted)
        covered, always_covered = covered + holds[-1], always_covered + all(holds)
    return (
        f"{name}, {design}, {len(users):,} users: a false verdict in {false / EXPERIMENTS:.1%}. A planted {LIFT:.0%} "
        f"is found in {found / EXPERIMENTS:.1%}, and is inside the last interval in {covered / EXPERIMENTS:.1%} and "
        f"inside all {DAYS} in {always_covered / EXPERIMENTS:.1%}. "
        f"The forecast was {forecast(takings, shares, start)['revenue']:.1%}."
    )


if __name__ == "__main__":
    cases = [(name, design) for name in sys.argv[1:] or ("online-retail", "ta-feng") for design in DESIGNS]
    with ProcessPoolExecutor(2) as pool:
        for line in pool.map(run, *zip(*cases, strict=True)):
            print(line, flush=True)
