"""This module chooses the values that decide W. Each try costs a fit, so a way is left as soon as it leads down."""

from ease_pipeline.compute.matrices import column_squares
from ease_pipeline.scoring.choices import Choices
from ease_pipeline.scoring.signal import Values, two_digits
from ease_pipeline.tuning.options import POPULARITY_POWERS
from ease_pipeline.tuning.race import Race

REGULARIZATION_STEP = 3.0  # Each step multiplies or divides λ by this.
MOST_STEPS = 6
NOISE = 1.0  # A lead of fewer standard errors than this may well be chance.


def _scaled(choices: Choices, factor: float) -> Choices:
    """Multiply λ by the factor. The words' weight follows, so that they keep their share of λ."""
    words = two_digits(choices.words * factor**0.5)
    return choices.changed({"regularization": two_digits(choices.regularization * factor), "words": words})


def _steps(start: Choices, factor: float, highest: float) -> list[Choices]:
    """List the steps that multiply λ by the factor again and again, except those with a λ above `highest`."""
    steps = []
    step = start
    for _ in range(MOST_STEPS):
        step = _scaled(step, factor)
        if step.regularization <= highest:
            steps.append(step)
    return steps


def _choose_regularization(race: Race, bound: float) -> None:
    """Step λ up, or else down, for as long as that helps. Then go no further than the last clear gain.

    A larger λ shows fewer items, and a smaller one suits rare items less well. Beyond the size of the largest item, W
    only counts shared users. That can pass for a gain, but it leads from every item to the best sellers.
    """
    if not race.options.regularization_is_free:
        return

    def helps(step: Choices, last: Choices) -> bool:
        return race.beats(step, last, evidence=0.0)

    highest = max(bound, race.best.regularization)
    for factor in (REGULARIZATION_STEP, 1 / REGULARIZATION_STEP):
        taken = race.climb(_steps(race.best, factor, highest), helps)
        if taken:
            furthest = taken[-1]
            nearest = next(step for step in (race.best, *taken) if not race.beats(furthest, step, NOISE))
            race.consider([nearest.of_model])
            return


def _choose_weighting(race: Race, way: list[Values]) -> None:
    """Try the values of one way, outwards from the one in force. None is tried beyond one that does clear harm."""
    steps = [race.options.vary(race.best, change) for change in way]
    if race.best in steps:
        here = steps.index(race.best)
        stronger = steps[here + 1 :]
        weaker = steps[:here][::-1]
    else:  # The values have moved with the data, so the one in force is no longer among them.
        stronger = steps[1:]
        weaker = steps[:1]

    def does_no_harm(step: Choices, last: Choices) -> bool:
        return not race.beats(last, step, NOISE)

    taken = race.climb(stronger, does_no_harm) + race.climb(weaker, does_no_harm)
    race.consider([step.of_model for step in taken], evidence=max(race.evidence, NOISE))


def choose_weights(race: Race) -> None:
    """Move the race's best choices to the best λ and weighting of W. If the weighting moves, λ is chosen again."""
    bound = REGULARIZATION_STEP * column_squares(race.options.data.training).max()
    _choose_regularization(race, bound)
    before = race.best
    for way in race.options.weightings(before):
        _choose_weighting(race, way)
    if race.best.ridge_growth:
        race.consider([{"popularity_power": power} for power in POPULARITY_POWERS])
    if race.best != before:
        _choose_regularization(race, bound)
