"""These settings say what is shown where, and how that is measured. None of them belongs to a version."""

import re
from datetime import date
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from ease_pipeline.core.durations import parse_duration
from ease_pipeline.core.list_kinds import PLACEMENT_KINDS
from ease_pipeline.core.roles import Changes, Hidden, declared, fields_by_key
from ease_pipeline.core.setting_types import LONGEST_NAME, Count, Period, Positive, Section, Share, Text

KEYS_WITH_COLUMNS = {"list", "k", "rest_after", "rest_for", "explore", "given_order", "variant"}
BUILT_IN_ARMS = ("live", "popular", "external")


def _label(text: str) -> str:
    if not re.fullmatch(rf"[^\x00-\x1f]{{1,{LONGEST_NAME}}}", text):
        raise ValueError(f"a name has 1 to {LONGEST_NAME} characters, on one line")
    return text


def _kind_of_list(name: str) -> str:
    if name not in PLACEMENT_KINDS:
        raise ValueError(f"use one of {', '.join(map(repr, PLACEMENT_KINDS))}")
    return name


Label = Annotated[str, AfterValidator(_label)]


class PlacementSettings(Section):
    """These say what one spot shows. A running experiment refuses an edit of `list` or `variant` altogether."""

    list: Annotated[str, AfterValidator(_kind_of_list), Changes.NOTHING] = "personal"
    k: Annotated[int, Field(ge=1, le=1000), Changes.EXPERIMENT_LISTS] = 10
    eligible_items: Annotated[Text | None, Changes.OFFER, Hidden.SQL] = None
    campaigns: Annotated[Text | None, Changes.OFFER, Hidden.SQL] = None
    never_together: Annotated[Text | None, Changes.OFFER, Hidden.SQL] = None
    picks: Annotated[Text | None, Changes.OFFER, Hidden.SQL] = None
    where: Annotated[Text | None, Changes.EXPERIMENT_LISTS] = None
    boost: Annotated[Text | None, Changes.EXPERIMENT_LISTS] = None
    max_per: Annotated[dict[Text, Count], Changes.EXPERIMENT_LISTS] = {}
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

    def further_keys(self) -> dict[str, object]:
        """Give the keys that are set, are no query, and have no column of their own in placement_records.

        SQL reads them from its column further_keys, so a new rule needs no migration.
        """
        queries = {key for key, field in fields_by_key(type(self)).items() if declared(field, Hidden)}
        return self.model_dump(mode="json", exclude=KEYS_WITH_COLUMNS | queries, exclude_defaults=True)

    @property
    def order_weight(self) -> float:
        if self.given_order is not None:
            return self.given_order
        return PLACEMENT_KINDS[self.list].given_order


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
    unit: Annotated[Literal["user", "visitor"], Changes.NOTHING] = "user"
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
