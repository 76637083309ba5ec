"""This module chooses the values that decide W. Each try costs a fit, so a way is left as soon as it leads down."""

from itertools import accumulate

from ease_pipeline.compute.matrices import column_squares
from ease_pipeline.scoring.choices import Choices
from ease_pipeline.scoring.signal import Values, two_digits
from ease_pipeline.tuning.options import POPULARITY_POWERS
from ease_pipeline.tuning.race import Race

REGULARIZATION_STEP = 3.0
MOST_STEPS = 6
NOISE = 1.0  # in standard errors


def _scaled(choices: Choices, factor: float) -> Choices:
    words = two_digits(choices.words * factor**0.5)  # They keep their share of λ.
    return choices.changed({"regularization": two_digits(choices.regularization * factor), "words": words})


def _choose_regularization(race: Race, bound: float) -> None:
    """Step λ up, or else down, for as long as that helps. Then go no further than the last clear gain.

    A larger λ shows fewer items, and a smaller one suits rare items less well. Beyond the size of the largest item, W
    only counts shared users. That can pass for a gain, but it leads from every item to the best sellers.
    """
    highest = max(bound, race.best.regularization)
    for factor in (REGULARIZATION_STEP, 1 / REGULARIZATION_STEP) if race.options.regularization_is_free else ():
        _, *steps = accumulate([factor] * MOST_STEPS, _scaled, initial=race.best)
        steps = [step for step in steps if step.regularization <= highest]
        if taken := race.climb(steps, lambda step, last: race.beats(step, last, 0.0)):
            nearest = next(step for step in (race.best, *taken) if not race.beats(taken[-1], step, NOISE))
            race.consider([nearest.of_model])
            return


def _choose_weighting(race: Race, way: list[Values]) -> None:
    """Try the values of one way, outwards from the one in force. None is tried beyond one that does clear harm."""
    steps = [race.options.vary(race.best, change) for change in way]
    if race.best in steps:
        here = steps.index(race.best)
        sides = steps[here + 1 :], steps[:here][::-1]
    else:  # The values have moved with the data.
        sides = steps[1:], steps[:1]
    taken = [step for side in sides for step in race.climb(side, lambda step, last: not race.beats(last, step, NOISE))]
    race.consider([step.of_model for step in taken], max(race.evidence, NOISE))


def choose_weights(race: Race) -> None:
    bound = REGULARIZATION_STEP * column_squares(race.options.data.training).max()
    _choose_regularization(race, bound)
    before = race.best
    for way in race.options.weightings(before):
        _choose_weighting(race, way)
    if race.best.ridge_growth:
        race.consider([{"popularity_power": power} for power in POPULARITY_POWERS])
    if race.best != before:
        _choose_regularization(race, bound)
