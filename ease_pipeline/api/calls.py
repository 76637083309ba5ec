"""These are the calls under /v1. Each checks its body, and passes that to one SQL function."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from http import HTTPStatus

from starlette.requests import Request
from starlette.responses import Response

from ease_pipeline.api.bodies import EventsCall, Logged, PageCall, ShowingsCall, parse
from ease_pipeline.api.callers import Caller
from ease_pipeline.api.entrance import Entrance, body_of
from ease_pipeline.api.pools import BadValueError, Functions
from ease_pipeline.api.receipts import Values, only_for_this_call, with_receipts
from ease_pipeline.api.refusals import RefusalError

PRIVATE = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


async def _call(functions: Functions, function: str, argument: str, caller: Caller) -> str:
    try:
        return await functions.call(function, argument)
    except BadValueError as error:
        field = error.field
        if function == "http_page" and field == "placement":
            field = "placements"
        message = error.reason
        if caller.user and field.endswith("user_id"):
            message = "The token's sub is no user's id. It must be the id that the source has."
        elif not caller.has_key:  # The reason may list the shop's settings.
            message = "This value is not accepted. The API's log says why, and so does the same call with the key."
        raise RefusalError(HTTPStatus.UNPROCESSABLE_ENTITY, message, field, cause=error.reason) from None


def _as_json(batch: list[Values]) -> str:
    return json.dumps(batch, ensure_ascii=False)  # A database in SQL_ASCII refuses escapes.


def _checked(entries: Sequence[Logged], name: str, caller: Caller) -> list[Values]:
    """Give the values of a batch, if the caller may log them. `name` is the batch's field."""
    most = caller.allowance.entries
    if len(entries) > most:
        message = f"There are more than {most:,} {name}. Send fewer at once."
        raise RefusalError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, message, name)
    for place, entry in enumerate(entries):
        entry.user_id = caller.user_for(entry.user_id, f"{name}.{place}.user_id")
        caller.check_time(entry.at, f"{name}.{place}.at")
    return [entry.model_dump(mode="json", exclude_none=True) for entry in entries]


def _showings_of(call: PageCall, answer: str) -> list[Values]:
    lists = json.loads(answer)["placements"]
    person = call.model_dump(include={"user_id", "visitor", "id"}, exclude_none=True)
    spots = [person | {"placement": name} for name in lists]
    # A second try may get other items, so they are no part of a receipt. Without an id, each call is a new page.
    spots = with_receipts(spots) if call.id else [only_for_this_call(spot) for spot in spots]
    return [spot | {"item_ids": [entry["item_id"] for entry in lists[spot["placement"]]["items"]]} for spot in spots]


@dataclass(frozen=True)
class Calls:
    """Pages and logs have pools of their own, so a log that is held up costs no page.

    Attributes:
        pages: It may lead to a replica.
    """

    entrance: Entrance
    pages: Functions
    logs: Functions

    async def page(self, request: Request) -> Response:
        caller = self.entrance.caller(request)
        call = parse(PageCall, await body_of(request, caller))
        call.user_id = caller.user_for(call.user_id, "user_id")
        answer = await _call(self.pages, "http_page", call.model_dump_json(exclude_none=True), caller)
        if call.log:
            await _call(self.logs, "http_showings", _as_json(_showings_of(call, answer)), caller)
        return Response(answer, headers=PRIVATE, media_type="application/json")

    async def _log(self, name: str, entries: Sequence[Logged], caller: Caller) -> Response:
        batch = with_receipts(_checked(entries, name, caller))
        await _call(self.logs, f"http_{name}", _as_json(batch), caller)
        return Response(status_code=HTTPStatus.NO_CONTENT)

    async def events(self, request: Request) -> Response:
        caller = self.entrance.caller(request)
        call = parse(EventsCall, await body_of(request, caller))
        return await self._log("events", call.events, caller)

    async def showings(self, request: Request) -> Response:
        caller = self.entrance.caller(request)
        call = parse(ShowingsCall, await body_of(request, caller))
        return await self._log("showings", call.showings, caller)
