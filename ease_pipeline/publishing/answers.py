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

STOCK = "stock"
BANS = "bans"
CATALOG = "[catalog]"


def answer_digest(columns: list[Ids]) -> str:
    """Digest a query's answer, whatever the order of its rows and however often each occurs."""
    return checksum(np.unique(pair_keys(columns[0].keys, columns[-1].keys)).data)


class Answer(NamedTuple):
    """This is what the source said.

    Attributes:
        fingerprint: It tells whether a later answer is the same, without its rows being read.
        columns: The stock's items, or the bans' users and items. It is None if no query is set.
    """

    fingerprint: str
    columns: list[Ids] | None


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
        """Collect the queries that the settings have for STOCK or for BANS. They will run at that address."""
        publish = settings.publish
        catalog = settings.catalog
        item = {"the item": registry.item_type}
        lookups = []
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
        """Keep the first answer's items that the catalogue, whose answer comes last, lists with a boost above 0."""
        comparable = self.comparisons.item.comparable
        [items, *_] = answers[0]
        forms = comparable(items)
        is_offered = ~items.too_long()
        if self.lookups[-1].setting == CATALOG:
            catalog_items, boost_texts = answers[-1]
            listed = comparable(catalog_items)
            boosts = parse_boosts(catalog_items, boost_texts)
            is_offered &= listed.positions(forms) >= 0
            is_offered &= listed.take(np.flatnonzero(boosts == 0)).positions(forms) < 0
        return items.take(np.flatnonzero(is_offered))

    def ask(self) -> Answer:
        found = [lookup.read_with_fingerprint() for lookup in self.lookups]
        fingerprint = self._combined([total for _, total in found])
        answers = [columns for columns, _ in found]
        if not answers:
            return Answer(fingerprint, None)
        return Answer(fingerprint, [self._on_offer(answers)] if self.name == STOCK else answers[0])


def segments_lookup(address: Address, settings: Settings, registry: Registry) -> Lookup | None:
    publish = settings.publish
    if not publish.segments:
        return None
    types = {"the user": registry.user_type, "their segment": TEXT}
    return Lookup(address, publish.segments, "publish.segments", types, publish.allow_row_security)


def one_segment_each(answer: list[Ids], comparisons: Comparisons, erased: frozenset[str]) -> list[Ids]:
    """Keep each user's first segment by name. A blank name is none."""
    users, segments = storable_pairs(answer, comparisons, erased)
    order = segments.order
    is_named = Ids.of(TEXT, [""]).positions(segments) < 0
    order = order[is_named[order]]
    _, first_of_user = np.unique(comparisons.user.groups(users)[order], return_index=True)
    kept = order[first_of_user]
    return [users.take(kept), segments.take(kept)]


def ask_both(address: Address, settings: Settings, registry: Registry) -> Answers:
    stock = Question.of(STOCK, address, settings, registry).ask()
    bans = Question.of(BANS, address, settings, registry).ask()
    return Answers(stock, bans)


def storable_pairs(pairs: list[Ids], comparisons: Comparisons, erased: frozenset[str]) -> list[Ids]:
    """Drop the pairs of users whom no table may name, and those with a value that no index can hold."""
    users, items = pairs
    distinct = users.distinct()
    is_wanted = ~comparisons.user.erased(distinct, erased) & ~distinct.too_long()
    kept = np.flatnonzero(is_wanted[distinct.positions(users)] & ~items.too_long())
    return [users.take(kept), items.take(kept)]
