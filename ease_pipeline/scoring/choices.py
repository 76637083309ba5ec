"""The choices are the values that tuning decides."""

from collections.abc import Mapping
from typing import Self, TypeAlias

from pydantic import BaseModel, ConfigDict

from ease_pipeline.core.durations import DAY, format_duration

Coefficients: TypeAlias = dict[str, float]  # The keys name features. A feature that has no key does not count.
# These choices decide W, so changing one takes another model.
OF_MODEL = {"regularization", "damping", "damping_size", "words", "ridge_growth", "popularity_power"}
# These values switch today's terms off. Only a request has those terms.
NO_TODAY: dict[str, object] = {"today": None, "today_gain": None}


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


class KindValues(BaseModel):
    """This is what one kind of event is worth. Scores are multiples of a typical user's best score.

    Attributes:
        weight: What one fresh event is worth in a history, where a typical user's heaviest item is worth 1.
        reminder: What a weight of 1 adds to the score of its own item.
        half_life: The age, in days, at which an event counts half.
        together: What a weight of 1 adds to an item that the very same people have viewed.
        trend: What the item with the most recent events scores for everybody.
        is_guess: Whether too few events could be judged, so that these are about the untuned values.
    """

    model_config = ConfigDict(frozen=True)

    weight: float
    reminder: float
    half_life: float
    together: float
    trend: float
    is_guess: bool = False

    def in_words(self, name: str) -> str:
        if self.is_guess:
            return f"Too few events show yet what one {name} is worth, so it counts mildly."
        if not self.weight:
            return f"One {name} counts for nothing."
        half_life = format_duration(self.half_life * DAY)
        return f"One {name} counts about {self.weight:.2g}, and half of that after {half_life}."


class InterestValues(BaseModel):
    """These say how signs of interest count.

    Attributes:
        kinds: The values of each kind, by its name. A kind that is missing has untuned ones.
        trend: What the goal's most trending item scores for everybody. It matters to those who have had nothing.
        lasting_trend: The same, with a half-life that suits the span of the events.
    """

    model_config = ConfigDict(frozen=True)

    kinds: dict[str, KindValues]
    trend: float = 0.0
    lasting_trend: float = 0.0

    def or_nothing(self) -> Self:
        """Switch the trends off too if every kind is worthless, so that the scores are those of the goal alone."""
        return self if any(kind.weight for kind in self.kinds.values()) else type(self)(kinds=self.kinds)

    def __str__(self) -> str:
        return " ".join(values.in_words(name) for name, values in self.kinds.items())


class TodayValues(BaseModel):
    """These say how everybody's latest events count.

    Attributes:
        fast_half_life: The days after which an event counts half in the trend and in the fast pairs.
        slow_half_life: The same for the slow pairs.
        gains: The factor on each term, by its name.
        strangers: How many strangers an item usually has for each known person.
        daily_events: How many events count on a usual day, or 0 if that is not known.
        is_guess: Whether these are the untuned values.
    """

    model_config = ConfigDict(frozen=True)

    fast_half_life: float
    slow_half_life: float
    gains: Coefficients
    strangers: float
    daily_events: float
    is_guess: bool = False


class TodayGain(BaseModel):
    """This is what today's terms added in a replay of the last days, on people whom they were not learned from.

    Attributes:
        moments: How often somebody's list was judged, just before they went on to an item that was new to them.
        without: The mean NDCG of those lists from the night and the person's own events.
        ndcg: The same with today's terms.
        margin: A difference within this may be chance.
    """

    model_config = ConfigDict(frozen=True)

    moments: int
    without: float
    ndcg: float
    margin: float

    @property
    def is_clear(self) -> bool:
        return self.ndcg - self.without > self.margin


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
        together_power: The power by which an item's commonness holds it back in what is bought together. With
            None, such a score is the plain share of the baskets.
        mix: The learned mix, which takes over from recency and blend. With None, the formula holds.
        new_items: Whether items without rows are offered by their words.
        again: The coefficients for `recommend_again`, or None for the untuned ones.
        visit: The gains for the recent items of a request. With None, they count only as the model says.
        interest: How views, carts and other signs of interest count. With None, they do not.
        today: How everybody's latest events count in a request. With None, they do not.
        today_gain: What they were found to add, whether they count or not. None if that could not be judged.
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
    together_power: float | None = None
    mix: MixValues | None = None
    new_items: bool = False
    again: Coefficients | None = None
    visit: Coefficients | None = None
    interest: InterestValues | None = None
    today: TodayValues | None = None
    today_gain: TodayGain | None = None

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
        if self.interest:
            parts.append("signs of interest")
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

    @property
    def today_in_words(self) -> str:
        """Say what everybody's latest events add, and whether they count."""
        gain = self.today_gain
        if gain is None:
            if self.today is None:
                return "Everybody's latest events do not move the lists."
            return "Everybody's latest events count mildly, since what they add has not been judged yet."
        figures = f"NDCG@10 {gain.ndcg:.3f} against {gain.without:.3f}, ± {gain.margin:.3f}"
        found = f"{figures}, at {gain.moments:,} moments of the last days"
        if self.today is None:
            return f"Everybody's latest events add nothing clear ({found}), so they do not move the lists."
        if not gain.is_clear:
            return f"Everybody's latest events add little or nothing ({found}), so they count mildly."
        half_life = format_duration(self.today.fast_half_life * DAY)
        return f"Everybody's latest events improve the lists ({found}). One counts half after {half_life}."

    def ignores(self, kind: str) -> bool:
        """Say whether a kind of event was found to be worthless."""
        values = self.interest.kinds.get(kind) if self.interest else None
        return values is not None and not values.weight

    def changed(self, values: Mapping[str, object]) -> Self:
        """Give a copy with those values, which are validated as new ones are."""
        return self.model_validate(self.model_dump() | dict(values))

    @property
    def of_model(self) -> dict[str, object]:
        """Give the choices that decide W."""
        return self.model_dump(include=OF_MODEL)

    @property
    def of_night(self) -> dict[str, object]:
        """Give the choices that decide the night's lists."""
        return self.model_dump(exclude=set(NO_TODAY))

    def plain(self) -> Self:
        """Give the choices of the textbook model, with every signal off.

        `trend_half_life` and `together_power` stay, since the popular list and what is bought together use them.
        """
        return type(self)(
            regularization=self.regularization, trend_half_life=self.trend_half_life, together_power=self.together_power
        )
