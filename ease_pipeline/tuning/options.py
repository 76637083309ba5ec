"""Where tuning starts, and what the settings or the data leave it free to change."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from ease_pipeline.core.durations import DAY, parse_duration
from ease_pipeline.core.settings import ModelSettings
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.models.kinds import KINDS
from ease_pipeline.scoring.choices import Choices
from ease_pipeline.scoring.signal import Values, two_digits
from ease_pipeline.scoring.signals import SIGNALS

BINARY_REGULARIZATION = 300.0


@dataclass(frozen=True)
class Options:
    settings: ModelSettings
    data: Dataset

    @property
    def pins(self) -> Values:
        """A key under [model] that is not "auto" pins the choice of that name."""
        settings, pins = self.settings, Values()
        for name in Choices.model_fields:
            value = getattr(settings, name)
            if value != "auto":
                pins[name] = (
                    None if value == "off" else parse_duration(value) / DAY if isinstance(value, str) else value
                )
        for signal in SIGNALS:
            lacks_time = signal.needs_time and self.data.timeline is None
            if settings.plain or lacks_time or (signal.needs_history and not KINDS[settings.kind].uses_history):
                pins |= signal.off
        return pins

    @property
    def regularization_is_free(self) -> bool:
        return KINDS[self.settings.kind].uses_regularization and "regularization" not in self.pins

    @property
    def anything_is_free(self) -> bool:
        return self.regularization_is_free or any(signal.off.keys() - self.pins.keys() for signal in SIGNALS)

    def vary(self, base: Choices, *changes: Values) -> Choices:
        return reduce(Choices.changed, [*changes, self.pins], base)

    def safe(self) -> Choices:
        """λ follows the scale of R's values."""
        scale = float(np.mean(np.square(self.data.training.data, dtype=np.float64)))
        start = Choices(regularization=two_digits(BINARY_REGULARIZATION * scale))
        return self.vary(start, *(signal.mild(self.data) for signal in SIGNALS))
