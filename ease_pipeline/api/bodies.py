"""These models check the bodies of calls, and describe them and the answers for OpenAPI."""

from http import HTTPStatus
from typing import Annotated, Literal, TypeVar

from pydantic import (
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationError,
    WithJsonSchema,
)

from ease_pipeline.api.limits import LARGEST_SAFE_NUMBER, LONGEST_ID
from ease_pipeline.api.refusals import RefusalError
from ease_pipeline.core.request_limits import LONGEST_VISITOR
from ease_pipeline.core.setting_types import LONGEST_NAME

WITHOUT_NUL = r"^[^\x00]*$"  # No text in Postgres can hold one.
LONGEST_FIELD_SHOWN = 30  # An unknown field is the caller's text, and goes to the log. No whole key or token may fit.
NO_IDS = ("undefined", "[object Object]")  # JavaScript writes these where a page has a bug.


def checked_id(given: object) -> str:
    """Give an id as text, so that 42 and "42" are the same."""
    if isinstance(given, float) and given.is_integer():  # JSON does not tell 42.0 from 42.
        given = int(given)
    if isinstance(given, int) and not isinstance(given, bool):
        if abs(given) > LARGEST_SAFE_NUMBER:
            raise ValueError("Send so large an id as a string, since JavaScript would round it")
        return str(given)
    if not isinstance(given, str):
        raise ValueError("An id is a string or a whole number")
    if not 0 < len(given) <= LONGEST_ID or "\0" in given:
        raise ValueError(f"An id has 1 to {LONGEST_ID} characters, and no NUL")
    if given in NO_IDS:
        raise ValueError(f'"{given}" is no id, and shows that your script lacked one')
    return given


def _as_text(given: object) -> object:
    return checked_id(given) if isinstance(given, int) else given


Id = Annotated[str, PlainValidator(checked_id), WithJsonSchema({"anyOf": [{"type": "integer"}, {"type": "string"}]})]
Ids = Annotated[list[Id], Field(fail_fast=True)]
Name = Annotated[str, Field(max_length=LONGEST_NAME, pattern=WITHOUT_NUL)]
FreeText = Annotated[str, Field(max_length=LONGEST_VISITOR, pattern=WITHOUT_NUL)]
Visitor = Annotated[FreeText, BeforeValidator(_as_text)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class OfPerson(Body):
    user_id: Id | None = Field(None, description="It needs the key. With a token, the user is the token's `sub`.")
    visitor: Visitor | None = Field(None, description="The id of the browser or the device.")
    id: Id | None = Field(None, description="Any id of your own. If this is sent again with it, it is logged once.")


class PageCall(OfPerson):
    """These are the arguments of `recommend_page`, with `log` and `id`."""

    placements: list[Name] = Field(fail_fast=True, description="An earlier one has the first choice of items.")
    items: Ids | None = Field(None, description="The page's own items, such as a product or those in the cart.")
    among: Ids | None = Field(None, description="Only these may be shown, such as the hits of a search, best first.")
    segment: FreeText | None = Field(None, description="The segment of somebody whose own is not known.")
    exclude: Ids | None = Field(None, description="These are not shown.")
    log: bool = Field(False, description="Whether to log each placement's list as shown.")


class Logged(OfPerson):
    at: AwareDatetime | None = Field(None, description="When it happened, with its zone. The default is now.")


class Event(Logged):
    """These are the arguments of `log_event`, and `id`."""

    event: Name = Field(description="The NAME of an `[events.NAME]` that has no table or query.")
    item_id: Id
    placement: Name | None = Field(None, description="The placement on whose list it was a click.")


class Showing(Logged):
    """These are the arguments of `log_shown`, and `id`."""

    placement: Name
    item_ids: Ids = Field(description="The items, in their order. The list may be empty.")


class EventsCall(Body):
    events: list[Event] = Field(fail_fast=True)


class ShowingsCall(Body):
    showings: list[Showing] = Field(fail_fast=True)


class Entry(BaseModel):
    """This is one item of a list. It also has each of `api.fields` that is not blank, as a string."""

    model_config = ConfigDict(extra="allow")

    rank: int
    item_id: Id = Field(description="A number if the ids are integers and JavaScript keeps it, else a string.")
    score: float | None
    source: str | None = Field(description="Why it is there, such as `personal`, `popular` or `campaign`.")
    because_item_id: Id | None
    name: str = Field("", description="From `catalog.name`. It is left out if it is blank.")
    image: str = Field("", description="From `catalog.image`. It is left out if it is blank.")


class FilledPlacement(BaseModel):
    arm: str | None = Field(description="It is null outside an experiment.")
    version: int | None = Field(description="It is null if the list is empty.")
    items: list[Entry]


class PageAnswer(BaseModel):
    placements: dict[str, FilledPlacement]


class Health(BaseModel):
    pages: Literal["ok", "unavailable"]
    logs: Literal["ok", "unavailable"]


Parsed = TypeVar("Parsed", bound=Body)


def parse(model: type[Parsed], body: bytes) -> Parsed:
    """Read a body, or refuse it with the name of the first faulty field. The refusal repeats no value."""
    try:
        return model.model_validate_json(body)
    except ValidationError as failure:
        errors = failure.errors(include_url=False, include_input=False, include_context=False)
    # A misspelt field is also a missing one, and the misspelling says more.
    error = next((error for error in errors if error["type"] == "extra_forbidden"), errors[0])
    field = ".".join(map(str, error["loc"]))[:LONGEST_FIELD_SHOWN] or "body"
    message = error["msg"].removeprefix("Value error, ")
    if error["type"] == "extra_forbidden":
        message = "There is no such field. /openapi.json lists those that there are"
    raise RefusalError(HTTPStatus.UNPROCESSABLE_ENTITY, f"{message}.", field)
