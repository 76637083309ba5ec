"""This module puts an experiment's figures into words."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ease_pipeline.impact.experiments import Experiment
from ease_pipeline.impact.forecast import Wait
from ease_pipeline.impact.statistics import FEWEST_TAKERS, FEWEST_USERS, Estimate, sizes_fit
from ease_pipeline.impact.trial import Trial

NO_VERDICT = "There is no verdict"  # The query standing_warnings knows such a result by these words.
BACKDATED = "The experiment is backdated: it counts showings from before it was applied."
ALIGNED = "The arms were first shown at different times, so all of them count from when the earliest was."
RESTS_ON_LOGINS = (
    f"{NO_VERDICT}, because more visitors logged in under the arm that is ahead, and that alone would put it ahead: "
    "a row that names no browser counts only once its user has logged in. Give every row its browser, in "
    'source.visitor, or start an experiment with unit = "user".'
)

Waiting = Callable[[str, float], Wait | None]  # It is told a metric and a lift.


def metric_name(metric: str, unit: str) -> str:
    return f"{metric} for each {unit}"


def _how_long(wait: Wait | None) -> str:
    if wait is None or wait.lift is None:
        return ""
    days = f"{wait.days} more day{'s' if wait.days > 1 else ''}"
    if wait.is_enough:
        return f"It needs about {days} to show a difference of {wait.lift:.1%}."
    return f"Waiting is unlikely to show so small a difference. In {days} it could show one of {wait.lift:.1%}."


def _sentences(
    experiment: Experiment, found: Estimate, arm: str, metric: str, waiting: Waiting | None
) -> Iterator[str]:
    """Describe one estimate. There is no `waiting` once the experiment has ended."""
    control = experiment.arms[0]
    measured = metric_name(metric, experiment.unit)
    if found.verdict is None:
        yield f"{arm} is the control."
        return
    if found.verdict == "undecided":
        opening = f"{arm} against {control} {'is' if waiting else 'ended'} undecided in {measured}"
    else:
        opening = f"{arm} is {found.verdict} than {control} in {measured}"
    if found.lift is None or found.low is None or found.high is None:
        yield f"{opening}."
    else:
        yield f"{opening}: {found.lift:+.1%}, and very likely between {found.low:+.1%} and {found.high:+.1%}."

    if found.cap_disagrees:
        yield "A few very large customers change the picture, so these figures count them in full."
    elif found.far_plain_lift is not None:
        yield f"With no cap on large customers and no adjustment, it is {found.far_plain_lift:+.1%}."
    if found.verdict != "undecided" or found.cap_disagrees:
        return
    if found.is_unbounded:
        yield f"There is no interval, because the figure of {control} is too uncertain to give a lift as a share of it."
    elif found.lift is None:
        yield (
            f"There is no interval, because that needs {FEWEST_USERS} {experiment.unit}s in each of the two arms, "
            f"and {FEWEST_TAKERS} in all who have any {metric}."
        )
    elif waiting:
        yield _how_long(waiting(metric, abs(found.lift)))


def _mismatch(experiment: Experiment, trial: Trial) -> str:
    counts = ", ".join(
        f"{arm} has {size:,} where about {share * len(trial.arm):,.0f} were due"
        for arm, size, share in zip(experiment.arms, trial.sizes, trial.shares, strict=True)
    )
    return (
        f"{NO_VERDICT}, because the arms' numbers of {experiment.unit}s do not fit their shares: {counts}. "
        "Look for an arm in which the application skips log_shown, as it might for an empty list or for its own, "
        "and for a page that is cached or fails in one arm."
    )


def _row(experiment: Experiment, arm: str, metric: str, found: Estimate, sentences: list[str]) -> dict[str, Any]:
    if experiment.is_backdated:
        sentences = [*sentences, BACKDATED]
    if experiment.edits:
        sentences = [*sentences, f"While it ran, {' and '.join(experiment.edits)}."]
    values = {key: getattr(found, key) for key in ("users", "mean", "plain_mean", "lift", "low", "high", "verdict")}
    return {"arm": arm, "metric": metric, "summary": " ".join(filter(None, sentences)), **values}


def figures(
    experiment: Experiment, trial: Trial, waiting: Waiting | None, *, is_aligned: bool
) -> Iterator[dict[str, Any]]:
    """Yield a row of experiment_figures for each metric and arm.

    Args:
        waiting: Says how long an undecided experiment still needs. It is None once the experiment has ended.
        is_aligned: Whether users count from before their first showing, because the arms came at different times.
    """
    is_sound = sizes_fit(trial.sizes, trial.shares)
    for metric in trial.totals:
        for number, found in enumerate(trial.estimates(metric)):
            arm = experiment.arms[number]
            objection = None
            if found.verdict and not is_sound:
                objection = _mismatch(experiment, trial)
            elif found.verdict and trial.may_rest_on_logins(number, found.verdict):
                objection = RESTS_ON_LOGINS
            if objection:
                found = replace(found, lift=None, low=None, high=None, verdict="undecided")
                sentences = [objection]
            else:
                sentences = list(_sentences(experiment, found, arm, metric, waiting))
            if found.verdict and is_aligned:
                sentences.append(ALIGNED)
            yield _row(experiment, arm, metric, found, sentences)


def only_users(experiment: Experiment, arms: list[int], metrics: list[str], why: str) -> Iterator[dict[str, Any]]:
    """Yield the rows of an experiment whose users' purchases cannot be counted yet."""
    sizes = np.bincount(np.array(arms, int), minlength=len(experiment.arms)).tolist()
    for metric in metrics:
        control, *others = experiment.arms
        yield _row(experiment, control, metric, Estimate(sizes[0], verdict=None), [f"{control} is the control."])
        for arm, size in zip(others, sizes[1:], strict=True):
            yield _row(experiment, arm, metric, Estimate(size, verdict="undecided"), [why])
