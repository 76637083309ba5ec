"""This module finds the values for each kind of event under which what users went on to take is likeliest.

As for the mix, a candidate's chance is its score to a learned power, over the sum of those of its user's candidates.
Every score first gets a learned floor on top. Otherwise a kind that is noise would seem useful for providing one.
"""

from dataclasses import dataclass

import numpy as np

from ease_pipeline.core.arrays import Array
from ease_pipeline.data.interests import strength
from ease_pipeline.scoring.choices import InterestValues, KindValues
from ease_pipeline.scoring.signal import two_digits
from ease_pipeline.tuning.interest_examples import InterestExamples

FIELDS = ("weight", "reminder", "half_life", "together", "trend")  # Each kind has a row of these values.
FURTHER_VALUES = 4
RIDGE = 0.5  # This penalty on the square of each value's move is set against the summed log-likelihood.
LARGEST_MOVE = 10  # No value moves by a factor of more than e to this power.
FLOOR = 0.05  # The floor starts from this.


@dataclass(frozen=True, eq=False)
class InterestLikelihood:
    """This is the loss to minimise. Its arguments are *moves*, the logarithms of the factors on the values of `start`.

    They stand in this order: the FIELDS of each kind in turn, the goal's two trends, the floor, and the power.

    Attributes:
        examples: What to learn from. Its kinds are those of `start`, in that order.
        start: The values to start from, and to be pulled toward. One that is 0 stays so.
        fixed_weights: The kinds whose `weight` and `reminder` must not move.
    """

    examples: InterestExamples
    start: InterestValues
    fixed_weights: frozenset[str] = frozenset()

    @property
    def size(self) -> int:
        return len(self.start.kinds) * len(FIELDS) + FURTHER_VALUES

    def _moved(self, moves: Array) -> tuple[Array, Array]:
        """Return the table of kinds × FIELDS, and the further values."""
        factors = np.exp(np.clip(moves, -LARGEST_MOVE, LARGEST_MOVE))
        table = np.array([[getattr(kind, name) for name in FIELDS] for kind in self.start.kinds.values()])
        further = np.array([self.start.trend, self.start.lasting_trend, FLOOR, 1])
        return table * factors[: table.size].reshape(table.shape), further * factors[table.size :]

    def misfit(self, moves: Array) -> tuple[float, Array]:
        """Return the negative log-likelihood, and its slope by each move."""
        examples = self.examples
        table, (*goal_trends, floor, power) = self._moved(moves)
        weights, reminders, half_lives, togethers, trends = table.T
        trends = np.append(trends, goal_trends)

        # Each candidate is scored as the scorer would score it.
        strengths = weights[:, None] * strength(examples.times, examples.ages, half_lives[:, None]).astype(float)
        in_history = strengths.sum(axis=0)
        by_together = examples.from_had + np.array([cosines @ in_history for cosines in examples.together])
        raw = examples.base + trends @ examples.trends + togethers @ by_together
        raw += examples.by_model @ in_history + examples.itself @ (reminders @ strengths)
        scores = np.maximum(raw, 0) + floor

        # A user's hits should share all of the chance equally. Each slope follows from the excess over that.
        starts = np.cumsum(examples.sizes) - examples.sizes
        logs = power * np.log(scores)
        logs -= np.repeat(np.maximum.reduceat(logs, starts), examples.sizes)
        odds = np.exp(logs)
        wholes = np.add.reduceat(odds, starts)
        wanted = examples.is_hit / np.repeat(np.add.reduceat(examples.is_hit, starts, dtype=int), examples.sizes)
        excess = odds / np.repeat(wholes, examples.sizes) - wanted
        by_floor = floor * power * (excess / scores).sum()
        by_score = excess * power / scores * (raw > 0)

        by_history = by_score @ examples.by_model
        for gain, cosines in zip(togethers, examples.together, strict=True):
            by_history += gain * (by_score @ cosines)
        by_reminder = reminders[:, None] * strengths * (by_score @ examples.itself)
        by_strength = strengths * by_history + by_reminder
        faded = examples.ages / (examples.ages + half_lives[:, None])
        by_trend = trends * (examples.trends @ by_score)
        is_free = np.array([name not in self.fixed_weights for name in self.start.kinds])
        by_field = [
            by_strength.sum(axis=1) * is_free,
            by_reminder.sum(axis=1) * is_free,
            (by_strength * faded).sum(axis=1),
            togethers * (by_together @ by_score),
            by_trend[: len(table)],
        ]
        slopes = np.append(np.column_stack(by_field), [*by_trend[len(table) :], by_floor, excess @ logs])
        return float(np.log(wholes).sum() - wanted @ logs), slopes

    def __call__(self, moves: Array) -> tuple[float, Array]:
        misfit, slopes = self.misfit(moves)
        return misfit + RIDGE / 2 * float(moves @ moves), slopes + RIDGE * moves

    def values(self, moves: Array) -> InterestValues:
        table, (trend, lasting_trend, _, _) = self._moved(moves)
        kinds = {}
        for (name, start), row in zip(self.start.kinds.items(), table, strict=True):
            rounded = dict(zip(FIELDS, map(two_digits, row), strict=True))
            if name in self.fixed_weights:
                rounded["weight"] = start.weight
            kinds[name] = KindValues(**rounded)
        return InterestValues(kinds=kinds, trend=two_digits(trend), lasting_trend=two_digits(lasting_trend))
