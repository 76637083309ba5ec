"""These settings say what is shown where, and how that is measured. None of them belongs to a version."""

import re
from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from ease_pipeline.core.durations import parse_duration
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
    list: Literal["personal", "similar", "together", "basket", "again", "popular", "search"] = "personal"
    k: Annotated[int, Field(ge=1, le=1000)] = 10
    eligible_items: Text | None = None
    campaigns: Text | None = None
    never_together: Text | None = None
    rest_after: Count | None = None
    rest_for: Period | None = None
    explore: Annotated[int, Field(ge=0)] = 0
    given_order: Share | None = None
    variant: Label | None = None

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
    window: Period = "7d"
    corrections: Period = "45d"
    keep: Period = "400d"
    note: Text | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if parse_duration(self.window) > parse_duration(self.keep):
            raise ValueError("window is longer than the log is kept; raise keep")
        return self


class VariantSettings(Section):
    """These keys take the place of those under [model] and [publish], and are checked together with the rest."""

    model: dict[str, Any] = {}
    publish: dict[str, Any] = {}

    @property
    def only_scores(self) -> bool:
        return self.model.keys() <= SCORING_KEYS


class ExperimentSettings(Section):
    placements: Annotated[list[Label], Field(min_length=1)]
    arms: dict[Label, Positive]
    starts: Annotated[date, Field(strict=False)]
    ends: Annotated[date, Field(strict=False)] | None = None
    backdated: bool = False

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if len(self.arms) < 2:
            raise ValueError("it needs two arms or more, such as arms = { external = 50, live = 50 }")
        if self.ends and self.ends < self.starts:
            raise ValueError("ends comes before starts")
        return self

    def overlaps(self, other: Self) -> bool:
        return self.starts <= (other.ends or date.max) and other.starts <= (self.ends or date.max)
