"""`ease recommend` and `ease explain` give one user's list, and say where an entry's score comes from."""

from dataclasses import replace
from typing import Any

from ease_pipeline.core.errors import UsageError
from ease_pipeline.core.settings import Settings
from ease_pipeline.data.ids import BIGINT
from ease_pipeline.data.source.id_types import typed_ids
from ease_pipeline.data.source.spellings import Comparisons
from ease_pipeline.jobs.job import inspecting
from ease_pipeline.postgres.address import Addresses
from ease_pipeline.publishing.names import item_names
from ease_pipeline.publishing.reading import read_boosts
from ease_pipeline.publishing.rules import boost_of
from ease_pipeline.registry.artifact_store import ArtifactStore
from ease_pipeline.registry.versions import Registry
from ease_pipeline.scoring.scorer import Part


def _as_given(text: str | None, type_name: str) -> int | str | None:
    """Give an id the type that it has in the source, so that JSON shows a number as a number."""
    return int(text) if text is not None and type_name == BIGINT else text


def _names(settings: Settings, items: list[str], registry: Registry) -> dict[str, str]:
    return item_names(Addresses.from_environment(settings.home).source, settings, items, registry)


def user_list(settings: Settings, user: str, k: int, version: int | None) -> list[dict[str, Any]]:
    with inspecting(settings) as (transaction, registry):
        chosen = registry.require_live() if version is None else registry.require_kept(version)
        [user] = typed_ids(transaction, [user], registry.user_type, "user").texts()
        rows = transaction.rows("recommend", user=user, k=k, version=chosen.version)
    named = {"item_id": "item_name", "because_item_id": "because_item_name"}
    names = _names(settings, [row[key] for row in rows for key in named if row[key] is not None], registry)
    for row in rows:
        for key, name in named.items():
            row[name], row[key] = names.get(row[key]), _as_given(row[key], registry.item_type)
    return rows


def explain(settings: Settings, user: str, item: str, version: int | None) -> dict[str, Any]:
    """Split one user's score for one item into its parts, by the scorer in the version's artifact."""
    with inspecting(settings) as (transaction, registry):
        chosen = registry.require_live() if version is None else registry.require_kept(version)
        users = typed_ids(transaction, [user], registry.user_type, "user")
        items = typed_ids(transaction, [item], registry.item_type, "item")
        boosts = read_boosts(transaction, chosen.version, registry.item_type)
    scorer = ArtifactStore(settings, registry).read_scorer(chosen)
    comparisons = Comparisons.from_templates(Addresses.from_environment(settings.home).source, registry.comparisons)
    users, items = (
        comparisons.user.respelled(users, scorer.data.users),
        comparisons.item.respelled(items, scorer.data.offered),
    )
    rows, [column] = scorer.data.users.positions(users), scorer.data.offered.positions(items)
    if rows[0] < 0 or column < 0:
        missing = f"user {user!r}, who gets popular items" if rows[0] < 0 else f"item {item!r}"
        raise UsageError(f"Version {chosen.version} does not know the {missing}.\nCheck the id's spelling.")
    found = scorer.explain(int(rows[0]), int(column))
    if boosts and (boost := float(boost_of(boosts, items)[0])) != 1:
        found = replace(found, parts=[*found.parts, Part("boost", None, (boost - 1) * found.score)])
    sources = [None if part.item is None else str(scorer.data.items.values[part.item].as_py()) for part in found.parts]
    names = _names(settings, [*(text for text in sources if text is not None), *items.texts()], registry)
    parts = [
        {
            "source": part.source,
            "item_id": _as_given(text, registry.item_type),
            "item_name": None if text is None else names.get(text),
            "part": part.value,
        }
        for text, part in zip(sources, found.parts, strict=True)
    ]
    return {
        "version": chosen.version,
        "item_id": _as_given(items.texts()[0], registry.item_type),
        "item_name": names.get(items.texts()[0]),
        "score": found.score,
        "item_factor": found.scale,
        "seen": bool(column in scorer.data.seen[rows].indices),
        "parts": parts,
    }
