"""This module learns the mix.

It finds the coefficients, near those of the tuned formula, under which what users did next is likeliest. A candidate's
chance is its score to a learned power, over the sum of those of its user's candidates.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ease_pipeline.compute.kernels import in_threads, kernel
from ease_pipeline.compute.matrices import longest_row
from ease_pipeline.core.arrays import Array
from ease_pipeline.scoring.choices import Coefficients, MixValues
from ease_pipeline.scoring.features import LARGEST_EXPONENT, Features, as_table, with_constant
from ease_pipeline.tuning.examples import Examples
from ease_pipeline.tuning.minimizing import minimize

RIDGE = 30.0  # This penalty is set against the summed log-likelihood, on standardised features.
WEAK = np.exp(-3)  # A signal that the formula lacks starts at this share of the formula's scores.
DEEPEST = 0.75  # At most this share of its bias is taken from a score here, so that it has a logarithm.
TOLERANCE = 1e-5  # The search ends once a step takes less than this share off the loss.
PIECES = 4  # The number is fixed, so that the sums do not depend on the number of cores.
SMALLEST_SPREAD = 0.05  # A feature that hardly varies is not magnified as if its spread were smaller than this.
LARGEST_LOG_POWER = 5  # The logarithm of the learned power counts only up to this.
STORED_DIGITS = 5  # A learned coefficient is rounded to this many significant digits.


@kernel
def _losses(
    candidates: tuple[Array, Array, Array, Array, Array],
    factors: tuple[Array, Array, Array, Array],
    power: float,
    slopes: tuple[Array, Array, Array, Array],
    start: int,
    stop: int,
) -> tuple[float, float]:
    """Return the loss of a range of users and its slope by log(power), and add its other slopes to `slopes`.

    Args:
        candidates: The fields `starts`, `items`, `is_hit`, `pairs` and `repeats` of the examples.
        factors: Each item's scale, each item's bias, each user's gains, and what each repeat adds.
        power: The power to which scores are raised.
        slopes: Arrays in the shapes of `factors`, for the slopes by the logarithm of each.
        start: The first user.
        stop: The user after the last.
    """
    starts, items, is_hit, pairs, repeats = candidates
    scale, bias, gains, again = factors
    by_scale, by_bias, by_gain, by_again = slopes
    personal, scores, logs, odds = np.empty((4, longest_row(starts[start : stop + 1])))
    loss = 0.0
    by_power = 0.0
    for user in range(start, stop):
        first = starts[user]
        count = starts[user + 1] - starts[user]
        if not count:
            continue

        # Each candidate is scored as the scorer would score it.
        highest = -np.inf
        hits = 0
        for at in range(count):
            item = items[first + at]
            repeat = repeats[first + at]
            total = 0.0
            for name in range(pairs.shape[1]):
                total += gains[user, name] * pairs[first + at, name]
            personal[at] = max(scale[item] * total, -DEEPEST * bias[item])
            as_repeat = again[repeat] if repeat >= 0 else 0.0
            scores[at] = personal[at] + bias[item] + as_repeat
            logs[at] = power * np.log(scores[at])
            highest = max(highest, logs[at])
            hits += is_hit[first + at]

        # The highest logarithm is taken off all of them, so that the odds cannot overflow.
        whole = 0.0
        for at in range(count):
            logs[at] -= highest
            odds[at] = np.exp(logs[at])
            whole += odds[at]
        loss += np.log(whole)

        # The user's hits should share all of the chance equally. Each slope follows from the excess over that.
        for at in range(count):
            item = items[first + at]
            repeat = repeats[first + at]
            wanted = is_hit[first + at] / hits
            excess = odds[at] / whole - wanted
            loss -= wanted * logs[at]
            by_power += excess * logs[at]
            slope = excess * power / scores[at]
            if personal[at] > -DEEPEST * bias[item]:
                by_scale[item] += slope * personal[at]
                by_bias[item] += slope * bias[item]
                for name in range(pairs.shape[1]):
                    by_gain[user, name] += slope * scale[item] * gains[user, name] * pairs[first + at, name]
            else:
                by_bias[item] += slope * (1 - DEEPEST) * bias[item]
            if repeat >= 0:
                by_again[repeat] = slope * again[repeat]
    return loss, by_power


@dataclass(frozen=True, eq=False)
class _Standardised:
    """In this table every column but the constant has a mean of 0 and a spread of 1 among the candidates."""

    names: list[str]
    table: Array
    means: Array
    spreads: Array

    @classmethod
    def of(cls, named: Features, weights: Array) -> "_Standardised":
        """Standardise those features, where each row counts by its weight. The constant becomes the first column."""
        named = with_constant(named)
        features = as_table(named)
        shares = weights / max(weights.sum(), 1)
        means = np.append(0, shares @ features[:, 1:])
        variances = shares @ (features - means)[:, 1:] ** 2
        spreads = np.append(1, np.maximum(np.sqrt(variances), SMALLEST_SPREAD))
        return cls(names=list(named), table=(features - means) / spreads, means=means, spreads=spreads)

    def raw(self, coefficients: Array, start: float) -> Coefficients:
        """Convert coefficients back to the features as they were, with `start` as a further factor."""
        slopes = coefficients / self.spreads
        slopes[0] += np.log(start) - slopes @ self.means
        return {name: float(f"{slope:.{STORED_DIGITS}g}") for name, slope in zip(self.names, slopes, strict=True)}


def _factor(start: float | Array, logarithms: Array) -> Array:
    """Give a factor of the mix, from its value at the start and the logarithms by which it has moved."""
    return np.asarray(start * np.exp(np.clip(logarithms, -LARGEST_EXPONENT, LARGEST_EXPONENT)))


class Likelihood:
    """This is the loss to minimise.

    All coefficients are 0 where the mix is the tuned formula, with a little of every other signal.

    Attributes:
        size: The number of coefficients. They stand in this order: for the items' scale, for their bias, for the
            users' gains, for repeats, and last the logarithm of the power.
    """

    def __init__(self, examples: Examples) -> None:
        self._examples = examples
        times_shown = np.bincount(examples.items, minlength=len(examples.shares))
        has_candidates = np.diff(examples.starts) > 0
        repeat_count = (examples.repeats >= 0).sum()
        self._items = _Standardised.of(examples.item_features, times_shown)
        self._users = _Standardised.of(examples.user_features, has_candidates)
        self._repeats = _Standardised.of(examples.repeat_features, np.ones(repeat_count))

        # These are the factors where all coefficients are 0. The first gain is that of the formula's own weighting.
        typical_score = float(np.abs(examples.formula).mean())
        typical_pairs = np.abs(examples.pairs).mean(axis=0, dtype=float)
        weak_score = WEAK * typical_score
        self._gains = np.append(1, weak_score / np.where(typical_pairs > 0, typical_pairs, typical_score)[1:])
        typical_bias = max(examples.formula_bias[examples.items].mean(), weak_score)
        self._bias = typical_bias / examples.shares[examples.items].mean()
        self._again = typical_score

        item_columns = len(self._items.names)
        gain_columns = len(self._users.names) * len(self._gains)
        self._edges = np.cumsum([item_columns, item_columns, gain_columns, len(self._repeats.names)])
        self.size = int(self._edges[-1]) + 1

    def __call__(self, coefficients: Array, start: int = 0, stop: int | None = None) -> tuple[float, Array]:
        """Return the loss of the users from `start` to `stop` or the end, and its slope by each coefficient."""
        examples = self._examples
        items = self._items.table
        users = self._users.table
        repeats = self._repeats.table
        scale, bias, gains, again, [log_power] = np.split(coefficients, self._edges)
        candidates = (examples.starts, examples.items, examples.is_hit, examples.pairs, examples.repeats)
        factors = (
            _factor(1, items @ scale),
            _factor(self._bias * examples.shares, items @ bias),
            _factor(self._gains, users @ gains.reshape(users.shape[1], -1)),
            _factor(self._again, repeats @ again),
        )
        power = np.exp(min(log_power, LARGEST_LOG_POWER))

        # The pieces share items, so each has its own slopes by scale and by bias. They share no user and no repeat.
        by_item = np.zeros((PIECES, 2, len(items)))
        by_gain = np.zeros((len(users), len(self._gains)))
        by_again = np.zeros(len(repeats))
        edges = np.linspace(start, len(users) if stop is None else stop, PIECES + 1).astype(int)

        def piece(number: int) -> tuple[float, float]:
            by_scale, by_bias = by_item[number]
            slopes = (by_scale, by_bias, by_gain, by_again)
            return _losses(candidates, factors, power, slopes, edges[number], edges[number + 1])

        loss, by_power = np.sum(in_threads(piece, range(PIECES)), axis=0)
        slopes = np.concatenate(
            [(by_item.sum(axis=0) @ items).ravel(), (users.T @ by_gain).ravel(), by_again @ repeats, [by_power]]
        )
        penalty = RIDGE / 2 * coefficients @ coefficients
        return loss + penalty, slopes + RIDGE * coefficients

    def values(self, coefficients: Array, names: Sequence[str], pace: float) -> MixValues:
        """Turn coefficients into the mix that a scorer takes. `names` are those of the columns of `Examples.pairs`."""
        scale, bias, gains, again, _ = np.split(coefficients, self._edges)
        by_name = zip(names, gains.reshape(-1, len(names)).T, self._gains, strict=True)
        return MixValues(
            pace=pace,
            scale=self._items.raw(scale, 1),
            bias=self._items.raw(bias, self._bias),
            gains={name: self._users.raw(gain, start) for name, gain, start in by_name},
            again=self._repeats.raw(again, self._again) if len(self._repeats.table) else None,
        )


def learn_mixes(
    first: Sequence[Examples], second: Sequence[Examples], names: Sequence[str], pace: float
) -> list[MixValues]:
    """Fit three mixes: to all the examples, to the first half alone, and to the second half alone.

    Args:
        first: The examples of some folds.
        second: Those of the other folds.
        names: The weighting or link of each column of `Examples.pairs`.
        pace: The days against which the examples' features measure time.
    """
    likelihood = Likelihood(Examples.joined([*first, *second]))
    users_in_first = sum(len(part.starts) - 1 for part in first)
    zeros = np.zeros(likelihood.size)
    of_first = minimize(partial(likelihood, stop=users_in_first), zeros, ftol=TOLERANCE)
    of_second = minimize(partial(likelihood, start=users_in_first), zeros, ftol=TOLERANCE)
    # From between the two halves, it is only a few steps to the best for both.
    of_all = minimize(likelihood, np.mean([of_first, of_second], axis=0), ftol=TOLERANCE)
    return [likelihood.values(coefficients, names, pace) for coefficients in (of_all, of_first, of_second)]
