"""`ease recommend` and `ease explain` give one user's list, and say where an entry's score comes from."""

from dataclasses import replace
from typing import Any

import numpy as np

from ease_pipeline.compute.matrices import from_entries
from ease_pipeline.core.errors import UsageError
from ease_pipeline.core.settings import Settings
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.data.ids import BIGINT, Ids
from ease_pipeline.data.source.id_types import typed_ids
from ease_pipeline.data.source.spellings import Comparison, Comparisons
from ease_pipeline.jobs.job import inspecting
from ease_pipeline.postgres.address import Addresses
from ease_pipeline.publishing.names import item_names
from ease_pipeline.publishing.reading import read_boosts
from ease_pipeline.publishing.rules import boost_of
from ease_pipeline.registry.artifact_store import ArtifactStore
from ease_pipeline.registry.versions import Registry
from ease_pipeline.scoring.rules import ListRules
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


def _rules_for(data: Dataset, user: int, k: int, left_out: list[dict[str, Any]], comparison: Comparison) -> ListRules:
    """Rebuild as much of the rules that a list was ranked under as decides which new items got into it."""
    items = Ids.of(data.items.type_name, [row["item_id"] for row in left_out])
    columns = data.offered.positions(comparison.respelled(items, data.offered))
    is_for_all = np.array([row["is_for_all"] for row in left_out], bool)
    banned, size = columns[~is_for_all & (columns >= 0)], len(data.offered)
    blocked = from_entries(np.full(len(banned), user), banned, None, (len(data.users), size))
    return ListRules(min(k, size), blocked, np.isin(np.arange(size), columns[is_for_all], invert=True))


def explain(settings: Settings, user: str, item: str, version: int | None) -> dict[str, Any]:
    """Split one user's score for one item into its parts, by the scorer in the version's artifact."""
    with inspecting(settings) as (transaction, registry):
        chosen = registry.require_live() if version is None else registry.require_kept(version)
        users = typed_ids(transaction, [user], registry.user_type, "user")
        items = typed_ids(transaction, [item], registry.item_type, "item")
        boosts = read_boosts(transaction, chosen.version, registry.item_type)
        left_out = transaction.rows("left_out_of", version=chosen.version, user=users.texts()[0])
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
    rules = _rules_for(scorer.data, int(rows[0]), chosen.settings["publish"]["k"], left_out, comparisons.item)
    found = scorer.under(rules).explain(int(rows[0]), int(column), rules)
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
