"""The values that tuning decides."""

from collections.abc import Mapping
from typing import Self

from pydantic import BaseModel, ConfigDict


class Choices(BaseModel):
    """Half-lives are in days. A signal may keep values of its own here, under any further names."""

    model_config = ConfigDict(frozen=True, extra="allow")

    regularization: float
    recency_half_life: float | None = None
    trend: float = 0.0
    trend_half_life: float | None = None
    blend: float = 0.0

    def __str__(self) -> str:
        recency = f"recency half-life {self.recency_half_life:g} days" if self.recency_half_life else "no recency"
        window = (
            f" (half-life {self.trend_half_life:g} days)" if self.trend_half_life and self.trend + self.blend else ""
        )
        further = "".join(f", {name} {value:g}" for name, value in (self.model_extra or {}).items() if value)
        return f"λ {self.regularization:g}, {recency}, trend {self.trend:g}, blend {self.blend:g}{window}{further}"

    def changed(self, values: Mapping[str, float | None]) -> Self:
        return self.model_validate(self.model_dump() | dict(values))

    def plain(self) -> Self:
        """With every signal off. `trend_half_life` stays, since the popular list uses it too."""
        return type(self)(regularization=self.regularization, trend_half_life=self.trend_half_life)
