"""An experiment's figures as docs/experiments.md describes them, worked out with statsmodels and a root finder."""

import numpy as np
import statsmodels.api as sm
from scipy.optimize import brentq


def capped(values):
    return np.minimum(values, np.percentile(values[values > 0], 99)) if values.any() else values


def least_squares(totals, known, arms):
    """Each arm's mean at the average of `known`, and the fit. Columns that add nothing to the others are left out."""
    design = np.eye(arms.max() + 1)[arms]
    for column in (known - known.mean(axis=0)).T:
        wider = np.column_stack([design, column / max(np.abs(column).max(), 1e-300)])
        if np.linalg.matrix_rank(wider, tol=1e-6) > design.shape[1]:
            design = wider
    return sm.OLS(totals, design).fit()


def compared(totals, known, arms, width):
    """The second arm's mean, its lift over the first, and the lifts at which a test would just reject."""
    fit = least_squares(capped(totals), known, arms)
    base, mean = fit.params[:2]
    sizes = np.bincount(arms)
    pooled = fit.ssr / (len(arms) - 2)
    # The library's error of the difference says how much the fit adds to that of two plain means.
    inflation = fit.t_test(np.eye(len(fit.params))[1] - np.eye(len(fit.params))[0]).sd.item() ** 2
    inflation /= pooled * (1 / sizes).sum()
    noise = [inflation * max(fit.resid[arms == arm].var(ddof=1), pooled) / sizes[arm] for arm in (0, 1)]

    def excess(lift):
        return abs(mean - (1 + lift) * base) - width * np.sqrt(noise[1] + (1 + lift) ** 2 * noise[0])

    lift = mean / base - 1
    if base <= width * np.sqrt(noise[0]):
        return mean, lift, None, None
    return mean, lift, brentq(excess, lift - 1e6, lift), brentq(excess, lift, lift + 1e6)
