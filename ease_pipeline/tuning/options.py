"""This module says where tuning starts, and what the settings and the data leave it free to change."""

import math
from dataclasses import dataclass, field
from functools import reduce

import numpy as np

from ease_pipeline.core.durations import DAY, parse_duration
from ease_pipeline.core.errors import TooLargeError
from ease_pipeline.core.settings import ModelSettings, Settings
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.evaluation.fitting import fit_options
from ease_pipeline.models.kinds import KINDS
from ease_pipeline.scoring.choices import Choices
from ease_pipeline.scoring.signal import Values, two_digits
from ease_pipeline.scoring.signals import SIGNALS
from ease_pipeline.scoring.visits import UNTUNED
from ease_pipeline.scoring.weighting import fitted_rows, neutral_size

BINARY_REGULARIZATION = 300.0
DAMPINGS = (0.25, 0.5)
RIDGE_GROWTHS, POPULARITY_POWERS, FIRST_POWER = (0.5, 2.0), (0.0, 0.1, 0.2, 0.3), 0.1
WORD_SHARES = (0.01, 0.06)  # An item's words add one of these shares of λ to its diagonal of RᵀR.


def words_cost_too_much(settings: ModelSettings, data: Dataset) -> bool:
    """Say whether words would make the fit much slower or inexact.

    Each word is a row of R, words may far outnumber users, and the dual solver's time is cubic in the rows.
    """
    if data.words is None:
        return False
    choices = Choices(regularization=BINARY_REGULARIZATION, words=1)
    plan, options, rows = KINDS[settings.kind].plan, fit_options(settings, choices), fitted_rows(data, choices)
    try:
        alone, with_words = plan(data.training, options), plan(rows, options)
    except TooLargeError:
        return True
    return bool(alone and with_words and not with_words.can_replace(alone))


@dataclass(frozen=True)
class Options:
    whole: Settings
    data: Dataset
    keeps_words_out: bool = False  # of R: the mix and new items use them all the same
    given: Values = field(default_factory=dict)  # the choices of a W that is shared with another version

    @property
    def settings(self) -> ModelSettings:
        return self.whole.model

    @property
    def fixed(self) -> Values:
        """Give the choices that tuning may not change.

        A key under [model] that is not "auto" fixes the choice of that name.
        """
        settings, fixed = self.settings, Values()
        for name in Choices.model_fields.keys() & ModelSettings.model_fields.keys():
            value = getattr(settings, name)
            if value != "auto":
                fixed[name] = (
                    None if value == "off" else parse_duration(value) / DAY if isinstance(value, str) else value
                )
        if settings.plain or KINDS[settings.kind].is_baseline or fixed.keys() - {"regularization"}:
            fixed |= {
                "mix": None,
                "damping": 0.0,
                "words": 0.0,
                "ridge_growth": 0.0,
                "popularity_power": 0.0,
            }  # A fixed value asks for the formula.
        if self.whole.publish.variety == 0 or ("mix" in fixed and self.whole.publish.variety == "auto"):
            fixed["variety"] = 0.0
        if self.keeps_words_out:
            fixed["words"] = 0.0
        fixed["new_items"] = self.data.words is not None
        for signal in SIGNALS:
            lacks_time = signal.needs_time and self.data.timeline is None
            if settings.plain or lacks_time or (signal.needs_history and not KINDS[settings.kind].uses_history):
                fixed |= signal.off
        return fixed | self.given

    @property
    def regularization_is_free(self) -> bool:
        return KINDS[self.settings.kind].uses_regularization and "regularization" not in self.fixed

    @property
    def variety_is_free(self) -> bool:
        return "variety" not in self.fixed

    @property
    def anything_is_free(self) -> bool:
        return self.regularization_is_free or any(signal.off.keys() - self.fixed.keys() for signal in SIGNALS)

    def vary(self, base: Choices, *changes: Values) -> Choices:
        """Apply the changes, except where a choice is fixed."""
        return reduce(Choices.changed, [*changes, self.fixed], base)

    def weightings(self, base: Choices) -> list[list[Values]]:
        """List the ways to normalise W, those to weigh users, and those to weigh words."""
        dampings = [
            Values(damping=damping, damping_size=two_digits(neutral_size(self.data, damping))) for damping in DAMPINGS
        ]
        shares = WORD_SHARES if self.data.words is not None else ()
        words = [Values(words=two_digits(math.sqrt(share * base.regularization))) for share in shares]
        power = base.popularity_power if base.ridge_growth else FIRST_POWER
        ridges = [Values(ridge_growth=growth, popularity_power=power) for growth in RIDGE_GROWTHS]
        ways = [
            [Values(ridge_growth=0.0, popularity_power=0.0), *ridges],
            [Values(damping=0.0, damping_size=1.0), *dampings],
            [Values(words=0.0), *words],
        ]
        return [] if "damping" in self.fixed else ways

    def safe(self) -> Choices:
        """Give choices that do no harm without tuning. λ follows the scale of R's values."""
        scale = float(np.mean(np.square(self.data.training.data, dtype=np.float64)))
        start = Choices(regularization=two_digits(BINARY_REGULARIZATION * scale))
        if not (self.settings.plain or KINDS[self.settings.kind].is_baseline):
            start = start.changed({"visit": UNTUNED})
        return self.vary(start, *(signal.mild(self.data) for signal in SIGNALS))
