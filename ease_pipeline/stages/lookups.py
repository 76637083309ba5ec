"""Answers about one user: their list, and where an entry's score comes from."""

from typing import Any

import numpy as np
import psycopg

from ease_pipeline.errors import UsageError
from ease_pipeline.models.matrices import empty
from ease_pipeline.postgres.address import Addresses
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.registry.shelf import Shelf
from ease_pipeline.report.names import item_names
from ease_pipeline.settings import Settings
from ease_pipeline.source.ids import BIGINT, Ids, wire_expression
from ease_pipeline.stages.job import inspecting


def typed_ids(transaction: Transaction, texts: list[str], type_name: str, role: str) -> Ids:
    """Ids as a person typed them, in Postgres's own spelling."""
    cast = wire_expression("id", type_name).replace("%", "%%")
    try:
        rows = transaction.driver.execute(f"SELECT DISTINCT {cast} FROM unnest(CAST(%s AS text[])) AS id", [texts])
    except (psycopg.DataError, UnicodeError):
        raise UsageError(
            f"The {role} ids here are of type {type_name}, and one given is not.\nCheck its spelling."
        ) from None
    return Ids.of(type_name, [row[0] for row in rows])


def _as_given(text: str | None, type_name: str) -> int | str | None:
    return int(text) if text is not None and type_name == BIGINT else text


def _names(settings: Settings, items: list[str], type_name: str) -> dict[str, str]:
    return item_names(Addresses.from_environment(settings.home).source, settings, items, type_name)


def user_list(settings: Settings, user: str, k: int, version: int | None) -> list[dict[str, Any]]:
    with inspecting(settings) as (transaction, registry):
        chosen = registry.require_live() if version is None else registry.require_kept(version)
        [user] = typed_ids(transaction, [user], registry.user_type, "user").texts()
        rows = transaction.rows("recommend", user=user, k=k, version=chosen.version)
    named = {"item_id": "item_name", "because_item_id": "because_item_name"}
    names = _names(settings, [row[key] for row in rows for key in named if row[key] is not None], registry.item_type)
    for row in rows:
        for key, name in named.items():
            row[name], row[key] = names.get(row[key]), _as_given(row[key], registry.item_type)
    return rows


def explain(settings: Settings, user: str, item: str, version: int | None) -> dict[str, Any]:
    with inspecting(settings) as (transaction, registry):
        chosen = registry.require_live() if version is None else registry.require_kept(version)
        users = typed_ids(transaction, [user], registry.user_type, "user")
        items = typed_ids(transaction, [item], registry.item_type, "item")
    scorer = Shelf(settings, registry).read_scorer(chosen)
    rows, [column] = scorer.data.users.positions(users), scorer.data.items.positions(items)
    if rows[0] < 0 or column < 0:
        missing = f"user {user!r}, who gets popular items" if rows[0] < 0 else f"item {item!r}"
        raise UsageError(f"Version {chosen.version} does not know the {missing}.\nCheck the id's spelling.")
    history = scorer.history(rows)
    shares = scorer.model.parts(history, int(column)).astype(float) * float(scorer.scale[column])
    sources = scorer.data.items.take(history.indices).texts()
    names = _names(settings, [*sources, *items.texts()], registry.item_type)
    parts = [
        {
            "source": "history",
            "item_id": _as_given(sources[at], registry.item_type),
            "item_name": names.get(sources[at]),
            "part": shares[at],
        }
        for at in np.argsort(-shares, kind="stable")
    ]
    alone = scorer.model.scores(empty(1, len(scorer.scale)))[0, column] * scorer.scale[column] + scorer.bias[column]
    if alone:
        parts.append({"source": "popularity", "item_id": None, "item_name": None, "part": float(alone)})
    return {
        "version": chosen.version,
        "item_id": _as_given(items.texts()[0], registry.item_type),
        "item_name": names.get(items.texts()[0]),
        "score": float(shares.sum() + alone),
        "trend_factor": float(scorer.scale[column]),
        "seen": bool(column in scorer.data.seen[rows].indices),
        "parts": parts,
    }
