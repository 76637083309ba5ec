"""This module describes the API as OpenAPI 3.1, from the models that check its calls."""

from importlib.metadata import version
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from ease_pipeline.api.bodies import EventsCall, Health, PageAnswer, PageCall, ShowingsCall
from ease_pipeline.api.callers import ALGORITHM, KEY_VARIABLE
from ease_pipeline.api.refusals import Problem

Json = dict[str, Any]

REFERENCE = "#/components/schemas/{model}"
REFUSALS = {
    "401": "The key or the token is not valid, or a user is named without either.",
    "403": "The token is for another user, or the site is not in `api.origins`.",
    "408": "The body came too slowly.",
    "413": "The body or the batch is too large.",
    "422": "A field is wrong. Nothing was logged.",
    "429": "The address has made too many calls. `Retry-After` says how long to wait.",
    "503": "Postgres is slow or away. The call may be sent again.",
}


def _json(model: type[BaseModel]) -> Json:
    return {"application/json": {"schema": {"$ref": REFERENCE.format(model=model.__name__)}}}


def _post(name: str, summary: str, body: type[BaseModel], success: Json) -> Json:
    refusals = {status: {"description": text, "content": _json(Problem)} for status, text in REFUSALS.items()}
    operation = {
        "operationId": name,
        "summary": summary,
        "security": [{"bearer": []}, {}],
        "requestBody": {"required": True, "content": _json(body)},
        "responses": success | refusals,
    }
    return {"post": operation}


def description() -> Json:
    models = (PageCall, EventsCall, ShowingsCall, PageAnswer, Health, Problem)
    _, schemas = models_json_schema([(model, "validation") for model in models], ref_template=REFERENCE)
    lists = {"200": {"description": "Each placement's list.", "content": _json(PageAnswer)}}
    logged = {"204": {"description": "The whole batch is committed."}}
    states = {
        "200": {"description": "Pages can be served.", "content": _json(Health)},
        "503": {"description": "They cannot.", "content": _json(Health)},
    }
    bearer = f"{KEY_VARIABLE}, or a JWT with `sub` and `exp` that was signed with it by {ALGORITHM}."
    return {
        "openapi": "3.1.0",
        "info": {"title": "ease-pipeline", "version": version("ease-pipeline")},
        "paths": {
            "/v1/page": _post("page", "Fill the placements of one page.", PageCall, lists),
            "/v1/events": _post("events", "Log views, clicks and the like.", EventsCall, logged),
            "/v1/showings": _post("showings", "Log the lists that were shown.", ShowingsCall, logged),
            "/health": {"get": {"operationId": "health", "summary": "Check the database.", "responses": states}},
        },
        "components": {
            "schemas": schemas["$defs"],
            "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer", "description": bearer}},
        },
    }
