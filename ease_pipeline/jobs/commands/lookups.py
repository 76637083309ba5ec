"""`ease recommend` and `ease explain` give one user's list, and say where an entry's score comes from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ease_pipeline.compute.matrices import from_entries
from ease_pipeline.core.errors import UsageError
from ease_pipeline.core.settings import Settings
from ease_pipeline.core.settings_file import suggestion
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.data.ids import BIGINT, Ids
from ease_pipeline.data.source.id_types import typed_ids
from ease_pipeline.data.source.spellings import Comparison, Comparisons
from ease_pipeline.jobs.session.job import inspecting
from ease_pipeline.postgres.address import Addresses
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.publishing.names import item_names
from ease_pipeline.publishing.reading import read_boosts
from ease_pipeline.publishing.rules import boost_of
from ease_pipeline.registry.artifact_store import ArtifactStore
from ease_pipeline.registry.versions import Registry
from ease_pipeline.report.standing import in_words
from ease_pipeline.scoring.rules import ListRules
from ease_pipeline.scoring.scorer import Explanation, Part


def _as_given(text: str | None, type_name: str) -> int | str | None:
    """Give an id the type that it has in the source, so that JSON shows a number as a number."""
    return int(text) if text is not None and type_name == BIGINT else text


def _names(settings: Settings, items: list[str], registry: Registry) -> dict[str, str]:
    return item_names(Addresses.from_environment(settings.home).source, settings, items, registry)


@dataclass(frozen=True)
class Request:
    """This names a list: that of `recommend` in some version, or that of a placement."""

    user: str
    version: int | None = None
    placement: str | None = None
    items: Sequence[str] = ()
    among: Sequence[str] = ()
    segment: str | None = None

    def arguments(self, transaction: Transaction, registry: Registry) -> dict[str, Any]:
        """Check the request, and give the arguments of its SQL functions."""
        chosen = (
            registry.require_live()
            if self.version is None
            else registry.require_kept(self.version, of_any_variant=True)
        )
        known = {row["name"]: row["list"] for row in transaction.rows("placements")}
        if self.placement is None and (self.items or self.among or self.segment):
            raise UsageError("--items, --among and --segment describe a page.\nName its placement with --placement.")
        if self.placement is not None and self.placement not in known:
            raise UsageError(
                f"There is no placement {self.placement!r}.{suggestion(self.placement, known)}\n"
                "Add it to ease.toml as [placements.NAME], and run `ease rules`."
            )
        if self.placement is not None and self.version is not None:
            raise UsageError("A placement shows what is live now.\nLeave out --version or --placement.")
        if known.get(self.placement) == "search" and not self.among:
            raise UsageError(f"The placement {self.placement} orders search results.\nGive the hits with --among.")

        def typed(texts: Sequence[str]) -> list[str]:
            return [typed_ids(transaction, [text], registry.item_type, "item").texts()[0] for text in texts]

        [user] = typed_ids(transaction, [self.user], registry.user_type, "user").texts()
        ids = {"user": user, "items": typed(self.items), "among": typed(self.among) or None}
        return ids | {"version": chosen.version, "placement": self.placement, "segment": self.segment}


def user_list(settings: Settings, request: Request, k: int | None) -> list[dict[str, Any]]:
    with inspecting(settings) as (transaction, registry):
        arguments = request.arguments(transaction, registry)
        rows = (
            transaction.rows("recommend_at", **arguments)[:k]
            if request.placement
            else transaction.rows("recommend", k=k, **arguments)
        )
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


def explain(settings: Settings, request: Request, item: str) -> dict[str, Any]:
    """Give an item's rank or the rule that keeps it out, and split its score into parts by the version's scorer."""
    with inspecting(settings) as (transaction, registry):
        arguments = request.arguments(transaction, registry)
        users, items = (
            Ids.of(registry.user_type, [arguments["user"]]),
            typed_ids(transaction, [item], registry.item_type, "item"),
        )
        [standing] = transaction.rows("why_not", item=items.texts()[0], **arguments)
        chosen = registry.require_kept(standing["version"], of_any_variant=True)
        boosts = read_boosts(transaction, chosen.version, registry.item_type)
        left_out = transaction.rows("left_out_of", version=chosen.version, user=arguments["user"])
    scorer = ArtifactStore(settings, registry).read_scorer(chosen)
    comparisons = Comparisons.from_templates(Addresses.from_environment(settings.home).source, registry.comparisons)
    users, items = (
        comparisons.user.respelled(users, scorer.data.users),
        comparisons.item.respelled(items, scorer.data.offered),
    )
    rows, [column] = scorer.data.users.positions(users), scorer.data.offered.positions(items)
    found, is_known = Explanation([], 1.0), rows[0] >= 0 and column >= 0
    if is_known:
        rules = _rules_for(scorer.data, int(rows[0]), chosen.settings["publish"]["k"], left_out, comparisons.item)
        found = scorer.under(rules).explain(int(rows[0]), int(column), rules)
    elif not request.placement and standing["rule"] in (None, "unknown"):
        missing = f"user {request.user!r}, who gets popular items" if rows[0] < 0 else f"item {item!r}"
        raise UsageError(f"Version {chosen.version} does not know the {missing}.\nCheck the id's spelling.")
    if is_known and boosts and (boost := float(boost_of(boosts, items)[0])) != 1:
        found = replace(found, parts=[*found.parts, Part("boost", None, (boost - 1) * found.score)])
    sources = [None if part.item is None else str(scorer.data.items.values[part.item].as_py()) for part in found.parts]
    named = [text for text in (*sources, *items.texts(), standing["other"]) if text is not None]
    names = _names(settings, named, registry)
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
        "rank": standing["rank"],
        "rule": standing["rule"],
        "standing": in_words(standing, names.get(standing["other"])),
        "score": found.score if is_known else None,
        "item_factor": found.scale,
        "seen": bool(is_known and column in scorer.data.seen[rows].indices),
        "parts": parts,
    }
