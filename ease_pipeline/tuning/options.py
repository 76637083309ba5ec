"""This module says where tuning starts, and what the settings and the data leave it free to change."""

import math
from dataclasses import dataclass, field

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
from ease_pipeline.scoring.signals.interest import Interest, untuned_values
from ease_pipeline.scoring.today.values import UNTUNED as UNTUNED_TODAY
from ease_pipeline.scoring.visits import UNTUNED
from ease_pipeline.scoring.weighting import fitted_rows, neutral_size

BINARY_REGULARIZATION = 300.0  # Without tuning, this is λ for an R of ones.
TOGETHER_POWER = 0.3  # Without tuning, best sellers are held back by this power in what is bought together.
# Tuning tries these values for the choices of the same names.
DAMPINGS = (0.25, 0.5)
RIDGE_GROWTHS = (0.5, 2.0)
POPULARITY_POWERS = (0.0, 0.1, 0.2, 0.3)
FIRST_POWER = 0.1  # A W that is normalised for the first time starts with this popularity power.
WORD_SHARES = (0.01, 0.06)  # An item's words add one of these shares of λ to its diagonal of RᵀR.
# These choices leave the formula alone, on a W that is not weighted in any way.
FORMULA_ONLY: Values = {"mix": None, "damping": 0.0, "words": 0.0, "ridge_growth": 0.0, "popularity_power": 0.0}


def _as_choice(setting: object) -> object:
    """Turn the value of a key under [model] into a choice: "off" becomes None, and a duration becomes days."""
    if setting == "off":
        return None
    if isinstance(setting, str):
        return parse_duration(setting) / DAY
    return setting


def words_cost_too_much(settings: ModelSettings, data: Dataset) -> bool:
    """Say whether words would make the fit much slower or inexact.

    Each word is a row of R, words may far outnumber users, and the dual solver's time is cubic in the rows.
    """
    if data.words is None:
        return False
    choices = Choices(regularization=BINARY_REGULARIZATION, words=1)
    plan = KINDS[settings.kind].plan
    options = fit_options(settings, choices)
    rows = fitted_rows(data, choices)
    try:
        alone = plan(data.training, options)
        with_words = plan(rows, options)
    except TooLargeError:
        return True
    if alone is None or with_words is None:
        return False
    return not with_words.can_replace(alone)


@dataclass(frozen=True)
class Options:
    """These are the ways in which tuning may change the choices.

    Attributes:
        whole: All settings, of which `settings` gives those under [model].
        data: The dataset that is tuned for.
        keeps_words_out: Whether the catalogue's words stay out of R. The mix and new items use them all the same.
        given: Choices that are fixed beside the settings', such as those of a W that another version shares.
    """

    whole: Settings
    data: Dataset
    keeps_words_out: bool = False
    given: Values = field(default_factory=dict)

    @property
    def settings(self) -> ModelSettings:
        return self.whole.model

    @property
    def fixed(self) -> Values:
        """Give the choices that tuning may not change.

        A key under [model] that is not "auto" fixes the choice of that name.
        """
        settings = self.settings
        kind = KINDS[settings.kind]
        fixed = Values()
        for name in Choices.model_fields.keys() & ModelSettings.model_fields.keys() - {"today"}:
            value = getattr(settings, name)
            if value != "auto":
                fixed[name] = _as_choice(value)

        # The mix would override a signal's fixed value, so whoever fixes one gets the formula.
        fixes_a_signal = bool(fixed.keys() - {"regularization"})
        is_formula_only = settings.plain or kind.is_baseline or fixes_a_signal
        if is_formula_only:
            fixed |= FORMULA_ONLY
        variety = self.whole.publish.variety
        if variety == 0 or (is_formula_only and variety == "auto"):
            fixed["variety"] = 0.0
        if self.keeps_words_out:
            fixed["words"] = 0.0
        fixed["new_items"] = self.data.words is not None
        if self.data.interests is None:
            fixed |= Interest.off
        for signal in SIGNALS:
            lacks_time = signal.needs_time and self.data.timeline is None
            lacks_history = signal.needs_history and not kind.uses_history
            if settings.plain or lacks_time or lacks_history:
                fixed |= signal.off
        return fixed | self.given

    @property
    def regularization_is_free(self) -> bool:
        return KINDS[self.settings.kind].uses_regularization and "regularization" not in self.fixed

    @property
    def variety_is_free(self) -> bool:
        return "variety" not in self.fixed

    @property
    def today_is_free(self) -> bool:
        """Say whether everybody's latest events may count."""
        settings = self.settings
        is_textbook = settings.plain or KINDS[settings.kind].is_baseline
        has_times = self.data.timeline is not None
        return has_times and not is_textbook and settings.today is not False and "today" not in self.given

    @property
    def anything_is_free(self) -> bool:
        if self.regularization_is_free:
            return True
        fixed = self.fixed
        return any(signal.off.keys() - fixed.keys() for signal in SIGNALS)

    def vary(self, base: Choices, *changes: Values) -> Choices:
        """Apply the changes, except where a choice is fixed."""
        choices = base
        for change in [*changes, self.fixed]:
            choices = choices.changed(change)
        return choices

    def weightings(self, base: Choices) -> list[list[Values]]:
        """List the ways to normalise W, those to weigh users, and those to weigh words."""
        if "damping" in self.fixed:
            return []

        ridges = [Values(ridge_growth=0.0, popularity_power=0.0)]
        power = base.popularity_power if base.ridge_growth else FIRST_POWER
        for growth in RIDGE_GROWTHS:
            ridges.append(Values(ridge_growth=growth, popularity_power=power))

        dampings = [Values(damping=0.0, damping_size=1.0)]
        for damping in DAMPINGS:
            dampings.append(Values(damping=damping, damping_size=two_digits(neutral_size(self.data, damping))))

        words = [Values(words=0.0)]
        if self.data.words is not None:
            for share in WORD_SHARES:
                words.append(Values(words=two_digits(math.sqrt(share * base.regularization))))
        return [ridges, dampings, words]

    def safe(self) -> Choices:
        """Give choices that do no harm without tuning. λ follows the scale of R's values."""
        scale = float(np.mean(np.square(self.data.training.data, dtype=np.float64)))
        start = Choices(regularization=two_digits(BINARY_REGULARIZATION * scale), together_power=TOGETHER_POWER)
        if not (self.settings.plain or KINDS[self.settings.kind].is_baseline):
            start = start.changed({"visit": UNTUNED})
        if self.today_is_free:
            start = start.changed({"today": UNTUNED_TODAY})
        return self.vary(start, *(signal.mild(self.data) for signal in SIGNALS), self.untuned_interest)

    @property
    def untuned_interest(self) -> Values:
        if self.data.interests is None:
            return Interest.off
        return {"interest": untuned_values(self.data.interests, self.whole.fixed_weights)}
