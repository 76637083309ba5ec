"""This module learns what each kind of event is worth and how fast it fades, judged on the goal.

It runs after all else has been chosen on the goal alone, so the signs can only add to those lists.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from ease_pipeline.core.settings import Settings
from ease_pipeline.data.catalog import Catalog
from ease_pipeline.data.events import Events
from ease_pipeline.data.signs import Signs
from ease_pipeline.evaluation.splits import Split, slices
from ease_pipeline.scoring.choices import Choices, InterestValues
from ease_pipeline.scoring.signals.interest import WORTHLESS_KIND
from ease_pipeline.tuning.folds import enough_items, narrow_fold
from ease_pipeline.tuning.interest_examples import InterestExamples
from ease_pipeline.tuning.interest_likelihood import InterestLikelihood
from ease_pipeline.tuning.minimizing import minimize
from ease_pipeline.tuning.trials import Trials

SLICES = 16
LEAST_PAST = 0.25  # At least this share of the signs comes before any slice.
USERS_IN_SLICE = 1000
ENOUGH_USERS = 2000  # No further slice is taken once this many users have given examples.
FEWEST_USERS = 30  # With fewer, the untuned values stay.
EVIDENCE = 3.0  # A kind is worthless unless it raises the log-likelihood by this much.
FIRST_TRENDS = {"trend": 0.15, "lasting_trend": 0.15}  # The learning of the goal's trends starts here.


def _slices(events: Events, signs: Signs) -> list[Split]:
    """Cut the goal's rows that have signs before them into short slices. Each next one lies far from those before."""
    if events.seconds is None or not signs:
        return []
    start = np.quantile(signs.seconds, LEAST_PAST)
    found = slices(events, SLICES, np.mean(events.seconds > start) / SLICES)
    found = [split for split in found if split.cutoff is not None and split.cutoff > signs.seconds.min()]
    return found[::4] + found[2::4] + found[1::2]


def _examples(
    events: Events, signs: Signs, settings: Settings, choices: Choices, now: float, catalog: Catalog | None
) -> list[InterestExamples]:
    assert choices.interest is not None
    item_count = enough_items(events, settings.model)
    parts: list[InterestExamples] = []
    for split in _slices(events, signs):
        fold = narrow_fold(events, split, settings, now, USERS_IN_SLICE, catalog, items=item_count, signs=signs)
        if fold is None or fold.past.interests is None:
            continue
        trials = Trials(fold, settings.model)
        base = trials.scorer(choices.changed({"interest": None}))
        part = InterestExamples.of(fold, base, trials.scorer(choices), list(choices.interest.kinds))
        parts.append(part)
        if sum(len(part.sizes) for part in parts) >= ENOUGH_USERS:
            break
    return parts


def _only(values: InterestValues, names: Collection[str]) -> InterestValues:
    """Make all kinds worthless but those of the given names."""
    kinds = {name: kind if name in names else WORTHLESS_KIND for name, kind in values.kinds.items()}
    return values.model_copy(update={"kinds": kinds})


def _fitted(whole: InterestLikelihood, names: Collection[str]) -> tuple[float, InterestValues]:
    """Fit only the kinds of those names. Return the least negative log-likelihood, and the values that have it."""
    likelihood = replace(whole, start=_only(whole.start, names))
    moves = minimize(likelihood, np.zeros(likelihood.size))
    misfit, _ = likelihood.misfit(moves)
    return misfit, likelihood.values(moves)


def _guessed(likelihood: InterestLikelihood) -> set[str]:
    """Name the kinds that are still so rare that they have had no chance to show their worth."""
    counts = np.count_nonzero(likelihood.examples.times, axis=1)
    kinds = likelihood.start.kinds.items()
    return {name for (name, kind), count in zip(kinds, counts, strict=True) if kind.is_guess and count < FEWEST_USERS}


def _useful(likelihood: InterestLikelihood) -> set[str]:
    """Name the kinds that foretell something by themselves, or need not.

    Each is tried alone, since a cart adds little to the view before it, and must still count where it has none.
    """
    useful = _guessed(likelihood) | likelihood.fixed_weights
    misfit_without, _ = _fitted(likelihood, names=())
    for name in likelihood.start.kinds.keys() - useful:
        misfit, _ = _fitted(likelihood, [name])
        if misfit_without - misfit >= EVIDENCE:
            useful.add(name)
    return useful


def learn_interest(
    events: Events, signs: Signs, settings: Settings, choices: Choices, now: float, catalog: Catalog | None
) -> tuple[InterestValues, int]:
    """Return the values for each kind, and the number of users that they were learned from.

    Args:
        events: The goal's rows, or a sample of their users.
        signs: The signs of interest.
        settings: These may fix a kind's weight.
        choices: All other choices, with the untuned values for the kinds.
        now: The time of the run, in seconds since 1970.
        catalog: The items' words, or None.
    """
    start = choices.interest
    assert start is not None
    signs = signs.of_sample(events.share)
    fixed_weights = frozenset(settings.fixed_weights)

    def likelihood_of(names: Collection[str]) -> InterestLikelihood | None:
        """Gather examples as if only those kinds had events, or return None if too few users give any."""
        own = _only(start, names).model_copy(update=FIRST_TRENDS)
        parts = _examples(events, signs.of_kinds(names), settings, choices.changed({"interest": own}), now, catalog)
        if sum(len(part.sizes) for part in parts) < FEWEST_USERS:
            return None
        return InterestLikelihood(InterestExamples.joined(parts), own, fixed_weights)

    names = {name for name, kind in start.kinds.items() if kind.weight}
    likelihood = likelihood_of(names)
    if likelihood is None:
        return start, 0
    useful = _useful(likelihood) & names
    if useful and useful <= _guessed(likelihood):  # A few events are no reason to change everybody's lists.
        return _only(start, useful), len(likelihood.examples.sizes)
    if useful != names:  # A worthless kind must not sway what is learned of the others.
        likelihood = likelihood_of(useful) or likelihood
    _, values = _fitted(likelihood, useful)
    guessed = _guessed(likelihood)
    kinds = {name: kind.model_copy(update={"is_guess": name in guessed}) for name, kind in values.kinds.items()}
    return values.model_copy(update={"kinds": kinds}).or_nothing(), len(likelihood.examples.sizes)
