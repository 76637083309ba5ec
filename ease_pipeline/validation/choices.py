"""The values that tuning may try, where it starts, and what the settings pin."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ease_pipeline.interactions.matrix import Interactions
from ease_pipeline.models.adjustments import Choices
from ease_pipeline.settings import ModelSettings
from ease_pipeline.units import DAY, parse_duration

BINARY_REGULARIZATION = 300.0
# Half-lives are shares of the time that the data covers, so they suit a news site as well as a film archive.
TREND_SHARES = (1 / 200, 1 / 50, 1 / 16, 1 / 5)
RECENCY_SHARES = (1 / 1000, 1 / 150, 1 / 30, 1 / 8)
TRENDS = (0.5, 1.0, 1.25, 1.5)
BLENDS = (0.0, 0.1, 0.3, 1.0, 3.0)
TRENDING_ONLY = 100.0
EXTRAS_OFF: list[dict[str, Any]] = [{"recency_half_life": None}, {"blend": 0.0}, {"trend": 0.0}]


def rounded(value: float) -> float:
    return float(f"{value:.2g}")


@dataclass(frozen=True)
class Options:
    settings: ModelSettings
    data: Interactions

    @property
    def pins(self) -> dict[str, Any]:
        settings, pins = self.settings, {}
        for name in ("regularization", "trend", "blend", "recency_half_life", "trend_half_life"):
            value = getattr(settings, name)
            if value != "auto":
                pins[name] = (
                    None if value == "off" else parse_duration(value) / DAY if isinstance(value, str) else value
                )
        if settings.plain or self.data.timeline is None:
            pins |= {"recency_half_life": None, "trend": 0.0}
        if settings.plain:
            pins["blend"] = 0.0
        if settings.kind == "popularity":
            pins["recency_half_life"] = None
        return pins

    @property
    def regularization_is_free(self) -> bool:
        return self.settings.kind == "ease" and "regularization" not in self.pins

    @property
    def anything_is_free(self) -> bool:
        return self.regularization_is_free or not {"recency_half_life", "trend", "blend"} <= self.pins.keys()

    def days(self, share: float) -> float | None:
        return rounded(self.data.timeline.span * share / DAY) if self.data.timeline else None

    def vary(self, base: Choices, **changes: Any) -> Choices:
        return replace(base, **(changes | self.pins))

    def safe(self) -> Choices:
        """Mild enough to cost little where time tells nothing. λ follows the scale of R's values."""
        scale = float(np.mean(np.square(self.data.training.data, dtype=np.float64)))
        regularization = rounded(BINARY_REGULARIZATION * scale)
        return self.vary(Choices(regularization, self.days(1 / 8), 0.5, self.days(1 / 50), 0.1))

    def trends(self, base: Choices) -> list[Choices]:
        half_lives = [self.days(share) for share in TREND_SHARES]
        return [self.vary(base, trend=trend, trend_half_life=days) for trend in TRENDS for days in half_lives]

    def recencies(self, base: Choices) -> list[Choices]:
        return [self.vary(base, recency_half_life=self.days(share)) for share in RECENCY_SHARES]

    def blends(self, base: Choices) -> list[Choices]:
        trending = [self.vary(base, blend=TRENDING_ONLY, trend_half_life=self.days(share)) for share in TREND_SHARES]
        return [self.vary(base, blend=blend) for blend in BLENDS] + trending
