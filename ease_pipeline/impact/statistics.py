"""This module estimates each arm's lift over the control. docs/experiments.md describes the method.

Users' totals are capped, and adjusted by regression on what was known before (CUPED). The interval is Fieller's for a
ratio, with the width of an asymptotic confidence sequence (Waudby-Smith and others, 2024), so it may be read every day.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

import numpy as np

from ease_pipeline.core.arrays import Array, Positions

ERROR_RATE = 0.05  # It is shared out among all of an experiment's comparisons.
CAP_QUANTILE = 0.99
FEWEST_USERS, FEWEST_TAKERS = 30, 30  # The first is for each arm, and the second for all together.
MISMATCH = 0.0005  # Arms' sizes as unlikely as this point to a fault. It is small, since it is tested every day.
POWER, LARGEST_LIFT = 0.8, 10.0


@dataclass(frozen=True)
class Estimate:
    users: int
    mean: float | None = None
    plain_mean: float | None = None
    lift: float | None = None
    low: float | None = None
    high: float | None = None
    verdict: Literal["better", "worse", "undecided"] | None = "undecided"


def errors_wide(users: int, tightest_at: float, comparisons: int) -> float:
    """Give the interval's half width in standard errors. `tightest_at` must be chosen before any result is seen."""
    rate = ERROR_RATE / comparisons
    scaled = users / tightest_at * (-2 * math.log(rate) + math.log(1 - 2 * math.log(rate)))
    return math.sqrt(2 * (scaled + 1) / scaled * math.log(math.sqrt(scaled + 1) / rate))


def capped(totals: Array) -> Array:
    """Bound the totals by one cap for all arms, so that a few very large customers do not decide."""
    cap = np.quantile(totals[totals > 0], CAP_QUANTILE) if (totals > 0).any() else 0.0
    return np.asarray(np.clip(totals, -cap, cap))


def adjusted(totals: Array, known: Array) -> Array:
    """Take out the part of each total that the columns of `known` predict. No arm can have influenced those."""
    centred = (known - known.mean(axis=0)) / known.std(axis=0).clip(1e-9)
    return np.asarray(totals - centred @ np.linalg.lstsq(centred.T @ centred, centred.T @ totals, rcond=1e-10)[0])


def _compared(own: Array, control: Array, plain_mean: float, width: float) -> Estimate:
    # A small arm that has had no large customer yet would look surer than it is, so it takes the pooled variance.
    pooled = (own.var() * len(own) + control.var() * len(control)) / (len(own) + len(control) - 2)
    noise, base_noise = (width**2 * max(values.var(ddof=1), pooled) / len(values) for values in (own, control))
    mean, base = float(own.mean()), float(control.mean())
    is_clear = (mean - base) ** 2 > noise + base_noise
    verdict: Literal["better", "worse", "undecided"] = (
        "undecided" if not is_clear else "better" if mean > base else "worse"
    )
    if base <= math.sqrt(base_noise):  # The control's mean may be 0, so the ratio has no bounds.
        return Estimate(len(own), mean, plain_mean, mean / base - 1 if base > 0 else None, verdict=verdict)
    lead = base**2 - base_noise
    middle, half = mean * base / lead - 1, math.sqrt(mean**2 * base_noise + noise * lead) / lead
    return Estimate(len(own), mean, plain_mean, mean / base - 1, middle - half, middle + half, verdict)


def estimates(totals: Array, known: Array, arms: Positions, arm_count: int, width: float) -> list[Estimate]:
    """Give an estimate for each arm. Arm 0 is the control."""
    is_enough = np.count_nonzero(totals) >= FEWEST_TAKERS
    values = adjusted(capped(totals), known) if is_enough else totals
    found, control = list[Estimate](), values[arms == 0]
    for arm in range(arm_count):
        own, verdict = values[arms == arm], "undecided" if arm else None
        mean, plain_mean = (float(own.mean()), float(totals[arms == arm].mean())) if len(own) else (None, None)
        if arm and plain_mean is not None and is_enough and min(len(own), len(control)) >= FEWEST_USERS:
            found.append(_compared(own, control, plain_mean, width))
        else:
            found.append(Estimate(len(own), mean, plain_mean, verdict="undecided" if verdict else None))
    return found


def sizes_fit(sizes: Array, shares: Array) -> bool:
    from scipy.stats import chisquare  # It is slow to import, and most nights have no experiment.

    return not sizes.any() or bool(chisquare(sizes, sizes.sum() * shares / shares.sum()).pvalue >= MISMATCH)


def detectable_lift(totals: Array, known: Array, shares: Array, width: float) -> float | None:
    """Give the lift that the smallest arm would show in four of five experiments, if these were its users."""
    from scipy.optimize import brentq  # It is slow to import, and no night forecasts.

    values = capped(totals)
    if np.count_nonzero(totals) < FEWEST_TAKERS or values.mean() <= 0:
        return None
    spread = (
        (width + NormalDist().inv_cdf(POWER))
        * adjusted(values, known).std(ddof=1)
        / values.mean()
        / math.sqrt(len(values))
    )
    control, arm = shares[0], shares[1:].min()

    def shortfall(lift: float) -> float:
        """An arm's spread grows with its mean, and the control takes the pooled one."""
        pooled = (control + arm * (1 + lift) ** 2) / (control + arm)
        return float(spread * math.sqrt(pooled / control + (1 + lift) ** 2 / arm) - lift)

    return float(brentq(shortfall, 0, LARGEST_LIFT)) if shortfall(LARGEST_LIFT) < 0 else None
