"""The choices are the values that tuning decides."""

from collections.abc import Mapping
from typing import Self, TypeAlias

from pydantic import BaseModel, ConfigDict

Coefficients: TypeAlias = dict[str, float]  # The keys name features. A feature that has no key does not count.
# These choices decide W, so changing one takes another model.
OF_MODEL = {"regularization", "damping", "damping_size", "words", "ridge_growth", "popularity_power"}


class MixValues(BaseModel):
    """Each factor of the mix is the exponential of some coefficients times some features.

    Attributes:
        pace: The data's pace when these were learned, in days. The features measure time against it.
        scale: For the factor on each item's score, by the item's features.
        bias: For what each item scores whatever the history, by the item's features.
        gains: For the factor on each weighting of the history and on each link, by the user's features.
        again: For what a user's own item adds to itself. It is None if the mix saw no repeats.
    """

    model_config = ConfigDict(frozen=True)

    pace: float
    scale: Coefficients
    bias: Coefficients
    gains: dict[str, Coefficients]
    again: Coefficients | None


class Choices(BaseModel):
    """These are the tuned values. A signal may keep values of its own here, under any further names.

    Attributes:
        regularization: λ, the ridge of EASE.
        recency_half_life: The days in which an item of a history loses half its weight. With None it loses none.
        trend: The power on how fast an item is rising. 0 switches the trend off.
        trend_half_life: The days in which a user comes to count half among an item's recent users. With None,
            all users count alike.
        blend: What the most trending item gets added, as a multiple of a typical user's best score.
        damping: For training, a user's row is multiplied by (damping_size / its size) to this power.
        damping_size: The size of a row that damping leaves as it is.
        words: The weight of the catalogue's words, as rows of R. 0 keeps them out.
        ridge_growth: How much an item's ridge grows with its size. 0 leaves W unnormalised.
        popularity_power: The power by which a normalised W holds popular items back.
        variety: The power by which an item's score falls with the share of top tens that hold it.
        mix: The learned mix, which takes over from recency and blend. With None, the formula holds.
        new_items: Whether items without rows are offered by their words.
        again: The coefficients for `recommend_again`, or None for the untuned ones.
        visit: The gains for the recent items of a request. With None, they count only as the model says.
    """

    model_config = ConfigDict(frozen=True, extra="allow")

    regularization: float
    recency_half_life: float | None = None
    trend: float = 0.0
    trend_half_life: float | None = None
    blend: float = 0.0
    damping: float = 0.0
    damping_size: float = 1.0
    words: float = 0.0
    ridge_growth: float = 0.0
    popularity_power: float = 0.0
    variety: float = 0.0
    mix: MixValues | None = None
    new_items: bool = False
    again: Coefficients | None = None
    visit: Coefficients | None = None

    def __hash__(self) -> int:
        # Some fields are dictionaries, which have no hash. Equality still compares all fields.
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
        for name, value in (self.model_extra or {}).items():
            if value:
                parts.append(f"{name} {value:g}")
        return ", ".join(parts)

    def changed(self, values: Mapping[str, object]) -> Self:
        """Give a copy with those values, which are validated as new ones are."""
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
