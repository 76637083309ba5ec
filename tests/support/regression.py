"""An experiment's figures as docs/experiments.md describes them, worked out with statsmodels and a root finder."""

import numpy as np
import statsmodels.api as sm
from scipy.optimize import brentq


def capped(values):
    """The values, cut off at the 99th percentile of the positive ones."""
    if not values.any():
        return values
    return np.minimum(values, np.percentile(values[values > 0], 99))


def least_squares(totals, known, arms):
    """A fit whose first parameters are the arms' means at the average of `known`. It leaves redundant columns out."""
    design = np.eye(arms.max() + 1)[arms]
    for column in (known - known.mean(axis=0)).T:
        wider = np.column_stack([design, column / max(np.abs(column).max(), 1e-300)])
        if np.linalg.matrix_rank(wider, tol=1e-6) > design.shape[1]:
            design = wider
    return sm.OLS(totals, design).fit()


def compared(totals, known, arms, width):
    """The second arm's mean, its lift over the first, and the lowest and highest lifts that a test would not reject.

    Those two are None if the first arm's mean cannot be told from zero.

    Args:
        totals: What each user took.
        known: A row for each user, with what was known of them beforehand.
        arms: Each user's arm, which is 0 or 1.
        width: How many standard errors the interval reaches to either side.
    """
    fit = least_squares(capped(totals), known, arms)
    base, mean = fit.params[:2]
    sizes = np.bincount(arms)
    pooled = fit.ssr / (len(arms) - 2)
    # The library's error of the difference says how much the fit adds to that of two plain means.
    difference = np.zeros(len(fit.params))
    difference[:2] = [-1, 1]
    inflation = fit.t_test(difference).sd.item() ** 2 / (pooled * (1 / sizes).sum())
    noise = [inflation * max(fit.resid[arms == arm].var(ddof=1), pooled) / sizes[arm] for arm in (0, 1)]

    def excess(lift):
        return abs(mean - (1 + lift) * base) - width * np.sqrt(noise[1] + (1 + lift) ** 2 * noise[0])

    lift = mean / base - 1
    if base <= width * np.sqrt(noise[0]):
        return mean, lift, None, None
    return mean, lift, brentq(excess, lift - 1e6, lift), brentq(excess, lift, lift + 1e6)
