"""These settings say what is shown where, and how that is measured. None of them belongs to a version."""

import re
from datetime import date
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from ease_pipeline.core.durations import parse_duration
from ease_pipeline.core.roles import Changes, Hidden
from ease_pipeline.core.setting_types import LONGEST_NAME, Count, Period, Positive, Section, Share, Text

SEARCH_ORDER = 0.7  # The weight of a search engine's own order, unless given_order says otherwise.
BUILT_IN_ARMS = ("live", "popular", "external")
SCORING_KEYS = {"recency_half_life", "trend", "trend_half_life", "blend", "tune_every"}  # They leave W as it is.


def _label(text: str) -> str:
    if not re.fullmatch(rf"[^\x00-\x1f]{{1,{LONGEST_NAME}}}", text):
        raise ValueError(f"a name has 1 to {LONGEST_NAME} characters, on one line")
    return text


Label = Annotated[str, AfterValidator(_label)]


class PlacementSettings(Section):
    """These say what one spot shows. A running experiment refuses an edit of `list` or `variant` altogether."""

    list: Literal["personal", "similar", "together", "basket", "again", "popular", "search"] = "personal"
    k: Annotated[int, Field(ge=1, le=1000), Changes.EXPERIMENT_LISTS] = 10
    eligible_items: Annotated[Text | None, Changes.OFFER, Hidden.SQL] = None
    campaigns: Annotated[Text | None, Changes.OFFER, Hidden.SQL] = None
    never_together: Annotated[Text | None, Changes.OFFER, Hidden.SQL] = None
    rest_after: Annotated[Count | None, Changes.EXPERIMENT_LISTS] = None
    rest_for: Annotated[Period | None, Changes.EXPERIMENT_LISTS] = None
    explore: Annotated[int, Field(ge=0), Changes.EXPERIMENT_LISTS] = 0
    given_order: Annotated[Share | None, Changes.EXPERIMENT_LISTS] = None
    variant: Annotated[Label | None, Changes.NOTHING] = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.rest_after is None) != (self.rest_for is None):
            raise ValueError("rest_after and rest_for go together; set both, or neither")
        if self.explore > self.k:
            raise ValueError(f"explore takes more slots than the {self.k} that k gives; lower it, or raise k")
        return self

    @property
    def order_weight(self) -> float:
        if self.given_order is not None:
            return self.given_order
        return SEARCH_ORDER if self.list == "search" else 0.0


class ImpactSettings(Section):
    """These say how takings are credited to showings, and how long the log is kept."""

    window: Annotated[Period, Changes.CREDIT] = "7d"
    corrections: Annotated[Period, Changes.CREDIT] = "45d"
    keep: Annotated[Period, Changes.NOTHING] = "400d"
    note: Annotated[Text | None, Changes.NOTHING] = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if parse_duration(self.window) > parse_duration(self.keep):
            raise ValueError("window is longer than the log is kept; raise keep")
        return self


class ExperimentSettings(Section):
    """These say which arms the users of some placements are split into, and on which days."""

    placements: Annotated[list[Label], Field(min_length=1), Changes.NOTHING]
    arms: Annotated[dict[Label, Positive], Changes.NOTHING]
    starts: Annotated[date, Field(strict=False), Changes.NOTHING]
    ends: Annotated[Annotated[date, Field(strict=False)] | None, Changes.NOTHING] = None
    backdated: Annotated[bool, Changes.NOTHING] = False

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if len(self.arms) < 2:
            raise ValueError("it needs two arms or more, such as arms = { external = 50, live = 50 }")
        if self.ends and self.ends < self.starts:
            raise ValueError("ends comes before starts")
        return self

    def overlaps(self, other: Self) -> bool:
        """Say whether the two experiments have a day in common."""
        return self.starts <= (other.ends or date.max) and other.starts <= (self.ends or date.max)
