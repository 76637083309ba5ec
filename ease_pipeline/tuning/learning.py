"""This module learns the mix: the coefficients, near those of the tuned formula, under which what users did next is
likeliest.

A candidate's chance is its score to a learned power, over the sum of those of its user's candidates.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ease_pipeline.compute.kernels import in_threads, kernel
from ease_pipeline.compute.matrices import longest_row
from ease_pipeline.core.arrays import Array
from ease_pipeline.scoring.choices import Coefficients, MixValues
from ease_pipeline.scoring.features import Features, as_table, with_constant
from ease_pipeline.tuning.examples import Examples
from ease_pipeline.tuning.minimizing import minimize

RIDGE = 30.0  # This penalty is set against the summed log-likelihood, on standardised features.
WEAK = np.exp(-3)  # A signal that the formula lacks starts at this share of the formula's scores.
DEEPEST = 0.75  # At most this share of its bias is taken from a score here, so that it has a logarithm.
TOLERANCE = 1e-5  # The search ends once a step takes less than this share off the loss.
PIECES = 4  # The number is fixed, so that the sums do not depend on the number of cores.


@kernel
def _losses(
    candidates: tuple[Array, Array, Array, Array, Array],
    factors: tuple[Array, Array, Array, Array],
    power: float,
    slopes: tuple[Array, Array, Array, Array],
    start: int,
    stop: int,
) -> tuple[float, float]:
    """Return the loss and its slope by log(power), and add its slopes by the log of each factor to `slopes`."""
    starts, items, is_hit, pairs, repeats = candidates
    scale, bias, gains, again = factors
    by_scale, by_bias, by_gain, by_again = slopes
    personal, scores, logs, odds = np.empty((4, longest_row(starts[start : stop + 1])))
    loss = by_power = 0.0
    for user in range(start, stop):
        first, count = starts[user], starts[user + 1] - starts[user]
        if not count:
            continue
        highest, hits, whole = -np.inf, 0, 0.0
        for at in range(count):
            item, repeat, total = items[first + at], repeats[first + at], 0.0
            for name in range(pairs.shape[1]):
                total += gains[user, name] * pairs[first + at, name]
            personal[at] = max(scale[item] * total, -DEEPEST * bias[item])
            scores[at] = personal[at] + bias[item] + (again[repeat] if repeat >= 0 else 0.0)
            logs[at] = power * np.log(scores[at])
            highest, hits = max(highest, logs[at]), hits + is_hit[first + at]
        for at in range(count):
            logs[at] -= highest
            odds[at] = np.exp(logs[at])
            whole += odds[at]
        loss += np.log(whole)
        for at in range(count):
            item, repeat, wanted = items[first + at], repeats[first + at], is_hit[first + at] / hits
            excess = odds[at] / whole - wanted
            loss, by_power, slope = loss - wanted * logs[at], by_power + excess * logs[at], excess * power / scores[at]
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
        named = with_constant(named)
        features, shares = as_table(named), weights / max(weights.sum(), 1)
        means = np.append(0, shares @ features[:, 1:])
        spreads = np.append(1, np.maximum(np.sqrt(shares @ (features - means)[:, 1:] ** 2), 0.05))
        return cls(list(named), (features - means) / spreads, means, spreads)

    def raw(self, coefficients: Array, start: float) -> Coefficients:
        """Convert coefficients back to the features as they were, with `start` as a further factor."""
        slopes = coefficients / self.spreads
        slopes[0] += np.log(start) - slopes @ self.means
        return {name: float(f"{slope:.5g}") for name, slope in zip(self.names, slopes, strict=True)}


class Likelihood:
    """This is the loss to minimise.

    All coefficients are 0 where the mix is the tuned formula, with a little of every other signal.
    """

    def __init__(self, examples: Examples) -> None:
        self._examples, shown = examples, np.bincount(examples.items, minlength=len(examples.shares))
        self._items = _Standardised.of(examples.item_features, shown)
        self._users = _Standardised.of(examples.user_features, np.diff(examples.starts) > 0)
        self._repeats = _Standardised.of(examples.repeat_features, np.ones((examples.repeats >= 0).sum()))
        unit, sizes = float(np.abs(examples.formula).mean()), np.abs(examples.pairs).mean(axis=0, dtype=float)
        self._gains = np.append(1, WEAK * unit / np.where(sizes > 0, sizes, unit)[1:])
        self._bias = (
            max(examples.formula_bias[examples.items].mean(), WEAK * unit) / examples.shares[examples.items].mean()
        )
        self._again = unit
        item, user, repeat = (inputs.table.shape[1] for inputs in (self._items, self._users, self._repeats))
        self._edges = np.cumsum([item, item, user * len(sizes), repeat])
        self.size = int(self._edges[-1]) + 1

    def __call__(self, coefficients: Array, start: int = 0, stop: int | None = None) -> tuple[float, Array]:
        """Return the loss of a range of the users, and its slopes."""
        examples, items, users, repeats = self._examples, self._items.table, self._users.table, self._repeats.table
        scale, bias, gains, again, [power] = np.split(coefficients, self._edges)
        logs = items @ scale, items @ bias, users @ gains.reshape(users.shape[1], -1), repeats @ again
        units = 1, self._bias * examples.shares, self._gains, self._again
        factors = tuple(unit * np.exp(np.clip(logarithm, -25, 25)) for unit, logarithm in zip(units, logs, strict=True))
        by_item, by_gain, by_again = np.zeros((PIECES, 2, len(items))), np.zeros(logs[2].shape), np.zeros(len(repeats))
        candidates = examples.starts, examples.items, examples.is_hit, examples.pairs, examples.repeats
        edges = np.linspace(start, len(users) if stop is None else stop, PIECES + 1).astype(int)

        def piece(number: int) -> tuple[float, float]:
            slopes = (by_item[number, 0], by_item[number, 1], by_gain, by_again)
            return _losses(candidates, factors, np.exp(min(power, 5)), slopes, edges[number], edges[number + 1])

        loss, by_power = np.sum(in_threads(piece, range(PIECES)), axis=0)
        slopes = np.concatenate(
            [(by_item.sum(axis=0) @ items).ravel(), (users.T @ by_gain).ravel(), by_again @ repeats, [by_power]]
        )
        return loss + RIDGE / 2 * coefficients @ coefficients, slopes + RIDGE * coefficients

    def values(self, coefficients: Array, names: Sequence[str], pace: float) -> MixValues:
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
    """Fit the mix to all the examples, to the first alone, and to the second alone.

    `names` are those of the columns of `Examples.pairs`.
    """
    likelihood = Likelihood(Examples.joined([*first, *second]))
    middle, zeros = sum(len(part.starts) - 1 for part in first), np.zeros(likelihood.size)
    halves = [
        minimize(partial(likelihood, start=start, stop=stop), zeros, ftol=TOLERANCE)
        for start, stop in ((0, middle), (middle, None))
    ]
    whole = minimize(likelihood, np.mean(halves, axis=0), ftol=TOLERANCE)  # From there it is only a few steps.
    return [likelihood.values(coefficients, names, pace) for coefficients in (whole, *halves)]
