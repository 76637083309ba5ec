"""This module asks the source what may be shown now.

The *stock* is the items on offer: those that the catalogue lists, that publish.eligible_items selects, and whose boost
is not 0. The *bans* are the pairs that publish.exclude selects.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ease_pipeline.compute.hashing import pair_keys
from ease_pipeline.core.checksums import checksum, digest
from ease_pipeline.core.settings import Settings
from ease_pipeline.data.ids import TEXT, Ids
from ease_pipeline.data.source.catalog import catalog_query, parse_boosts
from ease_pipeline.data.source.lookups import Lookup
from ease_pipeline.data.source.spellings import Comparisons
from ease_pipeline.postgres.address import Address
from ease_pipeline.registry.versions import Registry

STOCK, BANS = "stock", "bans"
CATALOG = "[catalog]"


def answer_digest(columns: list[Ids]) -> str:
    """Digest a query's answer, whatever the order of its rows and however often each occurs."""
    return checksum(np.unique(pair_keys(columns[0].keys, columns[-1].keys)).data)


class Answer(NamedTuple):
    fingerprint: str
    columns: list[Ids] | None  # the stock's items, or the bans' users and items; None if no query is set


class Answers(NamedTuple):
    stock: Answer
    bans: Answer

    @property
    def digest(self) -> str:
        return digest([answer.columns and answer_digest(answer.columns) for answer in self])


@dataclass(frozen=True)
class Question:
    """A question holds the queries of the stock, or that of the bans."""

    name: str
    lookups: list[Lookup]
    comparisons: Comparisons

    @classmethod
    def of(cls, name: str, address: Address, settings: Settings, registry: Registry) -> Self:
        publish, catalog, item, lookups = settings.publish, settings.catalog, {"the item": registry.item_type}, []
        if name == BANS and publish.exclude:
            types = {"the user": registry.user_type} | item
            lookups.append(Lookup(address, publish.exclude, "publish.exclude", types, publish.allow_row_security))
        if name == STOCK and publish.eligible_items:
            setting = "publish.eligible_items"
            lookups.append(Lookup(address, publish.eligible_items, setting, item, publish.allow_row_security))
        if name == STOCK and catalog.item:
            sql = catalog_query(address, settings, "boost", [catalog.boost] if catalog.boost else [])
            types = item | {"its boost": TEXT}
            lookups.append(Lookup(address, sql, CATALOG, types, settings.source.allow_row_security))
        return cls(name, lookups, Comparisons.from_templates(address, registry.comparisons))

    def _combined(self, fingerprints: list[int]) -> str:
        return digest(fingerprints, self.comparisons.templates)

    def fingerprint(self) -> str:
        return self._combined([lookup.fingerprint() for lookup in self.lookups])

    def _on_offer(self, answers: list[list[Ids]]) -> Ids:
        items, comparable = answers[0][0], self.comparisons.item.comparable
        forms, is_offered = comparable(items), ~items.too_long()
        if self.lookups[-1].setting == CATALOG:
            listed, boosts = comparable(answers[-1][0]), parse_boosts(*answers[-1])
            is_offered &= listed.positions(forms) >= 0
            is_offered &= listed.take(np.flatnonzero(boosts == 0)).positions(forms) < 0
        return items.take(np.flatnonzero(is_offered))

    def ask(self) -> Answer:
        found = [lookup.read_with_fingerprint() for lookup in self.lookups]
        fingerprint, answers = self._combined([total for _, total in found]), [columns for columns, _ in found]
        if not answers:
            return Answer(fingerprint, None)
        return Answer(fingerprint, [self._on_offer(answers)] if self.name == STOCK else answers[0])


def segments_lookup(address: Address, settings: Settings, registry: Registry) -> Lookup | None:
    publish, types = settings.publish, {"the user": registry.user_type, "their segment": TEXT}
    if not publish.segments:
        return None
    return Lookup(address, publish.segments, "publish.segments", types, publish.allow_row_security)


def one_segment_each(answer: list[Ids], comparisons: Comparisons, erased: frozenset[str]) -> list[Ids]:
    """Keep each user's first segment by name. A blank name is none."""
    users, segments = storable_pairs(answer, comparisons, erased)
    order = segments.order
    order = order[Ids.of(TEXT, [""]).positions(segments)[order] < 0]
    kept = order[np.unique(comparisons.user.groups(users)[order], return_index=True)[1]]
    return [users.take(kept), segments.take(kept)]


def ask_both(address: Address, settings: Settings, registry: Registry) -> Answers:
    return Answers(*(Question.of(name, address, settings, registry).ask() for name in (STOCK, BANS)))


def storable_pairs(pairs: list[Ids], comparisons: Comparisons, erased: frozenset[str]) -> list[Ids]:
    """Drop the pairs of users whom no table may name, and those with a value that no index can hold."""
    users, items = pairs
    distinct = users.distinct()
    is_wanted = ~comparisons.user.erased(distinct, erased) & ~distinct.too_long()
    kept = np.flatnonzero(is_wanted[distinct.positions(users)] & ~items.too_long())
    return [users.take(kept), items.take(kept)]
