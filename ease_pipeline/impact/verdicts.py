"""This module works out an experiment's figures from its users and the takings, and puts them into words."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from ease_pipeline.core.arrays import Array, Positions
from ease_pipeline.core.durations import DAY
from ease_pipeline.impact.statistics import (
    Estimate,
    capped,
    detectable_lift,
    errors_wide,
    estimates,
    sizes_fit,
)
from ease_pipeline.impact.takings import Takings

FOUR_WEEKS = 28 * DAY
EARLIER = (FOUR_WEEKS, 4 * FOUR_WEEKS)  # A user's behaviour in these spans before the start adjusts their total.
FEWEST_EXPECTED = 100
NO_VERDICT = "There is no verdict"
METRICS = {"revenue": "revenue for each user", "rows": "rows for each user"}


@dataclass(frozen=True, eq=False)
class Trial:
    """This is an experiment as far as it has run. Times are in seconds."""

    arms: list[str]
    shares: Array
    start: float
    stop: float  # its end, or now
    has_ended: bool
    users: Positions  # among the takings' users, or -1 for somebody who has never taken anything
    arm: Positions
    first_shown: Array


def _of_users(totals: Array, users: Positions) -> Array:
    return np.asarray(np.append(totals, 0.0)[users])


def _earlier(takings: Takings, start: float, users: Positions) -> Array:
    spans = (takings.totals(start - span, start).values() for span in EARLIER)
    return np.column_stack([capped(_of_users(totals, users)) for metrics in spans for totals in metrics])


def _width(takings: Takings, start: float, users: int, arm_count: int) -> float:
    """The interval is tightest at about a week's users, as the four weeks before the start foretell them."""
    before = takings.totals(start - FOUR_WEEKS, start)
    expected = max(np.count_nonzero(before["rows"]) / 4, FEWEST_EXPECTED)
    return errors_wide(max(users, 1), expected, len(before) * (arm_count - 1))


def _sentence(found: Estimate, arm: str, metric: str, trial: Trial) -> str:
    what, control = METRICS[metric], trial.arms[0]
    if found.verdict is None:
        return f"{arm} is the control."
    figures = ""
    if found.lift is not None and found.low is not None and found.high is not None:
        figures = f": {found.lift:+.1%}, and very likely between {found.low:+.1%} and {found.high:+.1%}"
    if found.verdict != "undecided":
        return f"{arm} is {found.verdict} than {control} in {what}{figures}."
    opening = f"{arm} against {control} {'ended' if trial.has_ended else 'is'} undecided in {what}{figures}."
    if found.lift is None or found.low is None or found.high is None:
        return f"{opening} Too few users have taken anything to give an interval."
    if trial.has_ended:
        return opening
    # The margin shrinks with the root of the time. A lift near 0 would take for ever, so half the margin stands in.
    margin = (found.high - found.low) / 2
    target, days = max(abs(found.lift), margin / 2), (trial.stop - trial.first_shown.min()) / DAY
    more = max(math.ceil(days * ((margin / target) ** 2 - 1)), 1)
    return f"{opening} It needs about {more} more day{'s' if more > 1 else ''} to show a difference of {target:.1%}."


def _mismatch(trial: Trial, sizes: Array) -> str:
    counts = ", ".join(
        f"{arm} has {size:,} where about {share * sizes.sum():,.0f} were due"
        for arm, size, share in zip(trial.arms, sizes, trial.shares, strict=True)
    )
    return (
        f"{NO_VERDICT}, because the arms' numbers of users do not fit their shares: {counts}. "
        "Look for an arm in which the application skips log_shown, as it might for an empty list or for its own, "
        "and for a page that is cached or fails in one arm."
    )


def measured(takings: Takings, trial: Trial) -> tuple[dict[str, Array], Array, float]:
    """Return each user's totals since their first showing, what was known of them before, and the interval's width."""
    entered = np.full(len(takings.users) + 1, np.inf)
    entered[trial.users] = trial.first_shown
    totals = {metric: _of_users(values, trial.users) for metric, values in takings.totals(entered, trial.stop).items()}
    # Somebody who came early has had longer, and the more so the more they usually take.
    earlier, exposure = _earlier(takings, trial.start, trial.users), (trial.stop - trial.first_shown)[:, None]
    width = _width(takings, trial.start, len(trial.users), len(trial.arms))
    return totals, np.hstack([earlier, exposure, earlier * exposure]), width


def figures(takings: Takings, trial: Trial) -> Iterator[dict[str, Any]]:
    """Yield a row of experiment_figures for each metric and arm."""
    (metrics, known, width), sizes = measured(takings, trial), np.bincount(trial.arm, minlength=len(trial.arms))
    is_sound = sizes_fit(sizes, trial.shares)
    for metric, totals in metrics.items():
        found = estimates(totals, known, trial.arm, len(trial.arms), width)
        for arm, estimate in zip(trial.arms, found, strict=True):
            summary = _sentence(estimate, arm, metric, trial)
            if not is_sound and estimate.verdict:
                estimate = replace(estimate, lift=None, low=None, high=None, verdict="undecided")
                summary = _mismatch(trial, sizes)
            yield {"arm": arm, "metric": metric, "summary": summary, **asdict(estimate)}


def forecast(takings: Takings, shares: Array, clock: float) -> dict[str, float | None]:
    """Give the lift in each metric that four weeks could show, if they were like the four up to `clock`."""
    start = clock - FOUR_WEEKS
    totals = takings.totals(start, clock + 1)
    users = np.flatnonzero(totals["rows"])
    known, width = _earlier(takings, start, users), _width(takings, start, len(users), len(shares))
    return {metric: detectable_lift(values[users], known, shares, width) for metric, values in totals.items()}


def forecast_in_words(lifts: dict[str, float | None]) -> str:
    found = [f"{lift:.0%} in {METRICS[metric]}" for metric, lift in lifts.items() if lift is not None]
    if not found:
        return (
            "So few users took anything in the source's last four weeks that four weeks would detect hardly any lift."
        )
    return (
        f"In four weeks it could detect a lift of about {', and of '.join(found)}, "
        "if everybody who takes something has been shown its placements first."
    )
