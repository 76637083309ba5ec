"""These are the kinds of value that ease.toml takes."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from ease_pipeline.core.durations import parse_duration
from ease_pipeline.core.roles import Changes, keys_that_change
from ease_pipeline.core.sizes import parse_size
from ease_pipeline.core.zones import is_zone

LONGEST_NAME = 63  # Postgres cuts a name off after this many bytes.


def _duration(text: str) -> str:
    parse_duration(text)
    return text


def _nonzero_duration(text: str) -> str:
    if parse_duration(text) == 0:
        raise ValueError("it must be longer than zero")
    return text


def _size(text: str) -> str:
    parse_size(text)
    return text


def _name(text: str) -> str:
    if len(text.encode()) > LONGEST_NAME or "\0" in text:
        raise ValueError(f"a name in Postgres has at most {LONGEST_NAME} bytes, and no NUL")
    return text


def _zone(name: str) -> str:
    if not is_zone(name):
        raise ValueError('use an IANA zone, such as "Europe/Berlin"')
    return name


Text = Annotated[str, Field(min_length=1)]
Name = Annotated[Text, AfterValidator(_name)]
Zone = Annotated[Text, AfterValidator(_zone)]
Duration = Annotated[str, AfterValidator(_duration)]
Period = Annotated[str, AfterValidator(_nonzero_duration)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=1)]
Size = Annotated[str, AfterValidator(_size)]
TimeUnit = Literal["auto", "seconds", "milliseconds", "microseconds", "nanoseconds", "yyyymmdd"]


class Section(BaseModel):
    """This is a section of ease.toml. Each of its keys declares a role, as `core/roles.py` describes."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    def values_that_change(self, changes: Changes, *, with_defaults: bool = False) -> dict[str, Any]:
        """Give the keys that declare any of those changes, with their values, for a digest.

        Args:
            changes: One role, or several joined by `|`.
            with_defaults: Also give the keys that have their default. A new key then changes everybody's digest.
        """
        keys = keys_that_change(type(self), changes)
        values = self.model_dump(by_alias=True, exclude_defaults=not with_defaults)
        return {key: value for key, value in values.items() if key in keys}
