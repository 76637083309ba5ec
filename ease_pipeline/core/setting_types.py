"""These are the kinds of value that ease.toml takes."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from ease_pipeline.core.durations import parse_duration
from ease_pipeline.core.sizes import parse_size
from ease_pipeline.core.zones import is_zone

LONGEST_NAME = 63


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


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)
