"""The choices are the values that tuning decides."""

from collections.abc import Mapping
from typing import Self, TypeAlias

from pydantic import BaseModel, ConfigDict

Coefficients: TypeAlias = dict[str, float]  # by the names of features. A feature that has none does not count.
OF_MODEL = {"regularization", "damping", "damping_size", "words", "ridge_growth", "popularity_power"}


class MixValues(BaseModel):
    """Each factor of the mix is the exponential of some coefficients times some features."""

    model_config = ConfigDict(frozen=True)

    pace: float  # the data's, when these were learned
    scale: Coefficients
    bias: Coefficients
    gains: dict[str, Coefficients]  # for each weighting of the history, and each link
    again: Coefficients | None


class Choices(BaseModel):
    """Half-lives are in days. A signal may keep values of its own here, under any further names."""

    model_config = ConfigDict(frozen=True, extra="allow")

    regularization: float
    recency_half_life: float | None = None
    trend: float = 0.0
    trend_half_life: float | None = None
    blend: float = 0.0
    damping: float = 0.0  # for training, a user's row is multiplied by (damping_size / its size) to this power
    damping_size: float = 1.0
    words: float = 0.0  # the weight of the catalogue's words, as rows of R
    ridge_growth: float = 0.0  # These two normalise W.
    popularity_power: float = 0.0
    variety: float = 0.0  # the power by which an item's score falls with the share of top tens that hold it
    mix: MixValues | None = None
    new_items: bool = False
    again: Coefficients | None = None  # for `recommend_again`
    visit: Coefficients | None = None  # for the recent items of a request

    def __hash__(self) -> int:
        return hash((self.regularization, self.recency_half_life, self.trend, self.trend_half_life, self.blend))

    def __str__(self) -> str:
        parts = [f"λ {self.regularization:g}"]
        if self.damping:
            parts.append("heavy users damped")
        if self.words:
            parts.append("with words")
        if self.ridge_growth:
            parts.append("normalised")
        if self.variety:
            parts.append(f"variety {self.variety:g}")
        if self.mix:
            return ", ".join([*parts, "and a learned mix of signals"])
        parts.append(f"recency half-life {self.recency_half_life:g} days" if self.recency_half_life else "no recency")
        parts += [f"trend {self.trend:g}", f"blend {self.blend:g}"]
        if self.trend_half_life and self.trend + self.blend:
            parts[-1] += f" (half-life {self.trend_half_life:g} days)"
        return ", ".join([*parts, *(f"{name} {value:g}" for name, value in (self.model_extra or {}).items() if value)])

    def changed(self, values: Mapping[str, object]) -> Self:
        return self.model_validate(self.model_dump() | dict(values))

    @property
    def of_model(self) -> dict[str, object]:
        """Give the choices that decide W."""
        return self.model_dump(include=OF_MODEL)

    def plain(self) -> Self:
        """Give the choices of the textbook model, with every signal off.

        `trend_half_life` stays, since the popular list uses it too.
        """
        return type(self)(regularization=self.regularization, trend_half_life=self.trend_half_life)
