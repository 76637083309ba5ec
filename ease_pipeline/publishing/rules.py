"""Business rules say which items may be recommended, and to whom."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from ease_pipeline.compute.hashing import pair_keys
from ease_pipeline.compute.matrices import (
    Matrix,
    as_ones,
    empty,
    from_entries,
    keep_entries,
    resized,
    row_minimums,
    row_sizes,
)
from ease_pipeline.core.arrays import ItemMask, ItemValues, Mask
from ease_pipeline.core.checksums import checksum, digest
from ease_pipeline.core.durations import DAY, parse_duration
from ease_pipeline.core.errors import DataError
from ease_pipeline.core.settings import PublishSettings, Settings
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.data.ids import TEXT, Ids
from ease_pipeline.data.source.catalog import parse_boosts, read_column, require_described
from ease_pipeline.data.source.lookups import read_lookup
from ease_pipeline.data.source.spellings import Comparisons
from ease_pipeline.postgres.address import Address
from ease_pipeline.registry.versions import Registry
from ease_pipeline.scoring.caps import Caps
from ease_pipeline.scoring.rules import ListRules

CHANGE_NO_LIST = {"reader_role", "allow_row_security", "allow_replication"}


@dataclass(frozen=True)
class Recipients:
    """These are the rules as they fall on one dataset. Its users come first, and then those known only from a ban."""

    users: Ids
    is_served: Mask  # who gets a personal list
    rules: ListRules
    excludes_seen: bool


def _memberships(lookup: list[Ids] | None, items: Ids, blank_is_a_name: bool = False) -> Matrix:
    """Make a matrix of items × groups, with the groups in the order of their names."""
    if not lookup:
        return empty(len(items), 1)
    members, names = items.positions(lookup[0]), lookup[1]
    groups = names.take(names.order()).positions(names)
    counts = (members >= 0) & (blank_is_a_name | (Ids.of(TEXT, [""]).positions(names) < 0))
    return as_ones(from_entries(members[counts], groups[counts], None, (len(items), len(names) + 1)))


def answer_digest(columns: list[Ids]) -> str:
    """Digest a query's answer, whatever the order of its rows."""
    return checksum(np.unique(pair_keys(columns[0].keys, columns[-1].keys)).data)


def boost_of(boosts: list[Ids], items: Ids) -> ItemValues:
    """Give each item its boost, or 1. An item that is listed twice takes the smaller."""
    boost = np.full(len(items) + 1, np.inf, np.float32)
    np.minimum.at(boost, items.positions(boosts[0]), parse_boosts(*boosts))
    return np.where(np.isinf(boost), np.float32(1), boost)[:-1]


@dataclass(frozen=True)
class Rules:
    """These are today's answers to the queries under [publish], with the catalogue's families and boosts."""

    settings: PublishSettings
    eligible: list[Ids] | None
    excluded: list[Ids] | None
    categories: list[Ids] | None
    families: list[Ids] | None
    boosts: list[Ids] | None
    digest: str

    @classmethod
    def read(cls, address: Address, whole: Settings, registry: Registry) -> Self:
        settings = whole.publish

        def read(key: str, types: dict[str, str]) -> list[Ids] | None:
            sql = getattr(settings, key)
            return read_lookup(address, sql, f"publish.{key}", types, settings.allow_row_security) if sql else None

        lookups = (
            read("eligible_items", {"the item": registry.item_type}),
            read("exclude", {"the user": registry.user_type, "the item": registry.item_type}),
            read("categories", {"the item": registry.item_type, "its category": TEXT}),
        )
        columns = [read_column(address, whole, key, registry.item_type) for key in ("family", "boost")]
        answers = [ids and answer_digest(ids) for ids in (*lookups, *columns)]
        keys = settings.model_dump(exclude=CHANGE_NO_LIST, exclude_defaults=True)
        return cls(settings, *lookups, columns[0], columns[1], digest(keys, registry.comparisons, answers))

    def spelled_as(self, data: Dataset, comparisons: Comparisons, erased: frozenset[str]) -> Self:
        """Spell each id as `data` does, and drop the bans of users whom no list may name."""
        item, excluded = partial(comparisons.item.respelled, known=data.offered), None
        if self.excluded:
            who, what = self.excluded
            distinct = who.take(np.unique(who.positions(who)))
            is_wanted = ~comparisons.user.erased(distinct, erased) & ~distinct.too_long()
            kept = np.flatnonzero(is_wanted[distinct.positions(who)])
            excluded = [comparisons.user.respelled(who.take(kept), data.users), item(what.take(kept))]
        eligible = self.eligible and [item(self.eligible[0])]
        categories, families, boosts = (
            rule and [item(rule[0]), rule[1]] for rule in (self.categories, self.families, self.boosts)
        )
        for listed, _ in filter(None, (families, boosts)):
            require_described(listed, data.items)
        return replace(
            self, eligible=eligible, excluded=excluded, categories=categories, families=families, boosts=boosts
        )

    def boost_of(self, items: Ids) -> ItemValues | None:
        return boost_of(self.boosts, items) if self.boosts else None

    def eligible_among(self, items: Ids) -> ItemMask:
        """Mark the items that may be recommended, and refuse rules that leave none."""
        eligible = self.eligible[0].positions(items) >= 0 if self.eligible else np.ones(len(items), bool)
        if self.eligible and not eligible.any():
            raise DataError(
                f"publish.eligible_items selects {len(self.eligible[0]):,} ids, and none is an item of the model, "
                "so every list would be empty.\nCorrect that query, or fill the table that it reads."
            )
        if (boost := self.boost_of(items)) is not None and not (eligible := eligible & (boost > 0)).any():
            raise DataError(
                "catalog.boost is 0 for every eligible item, so every list would be empty.\nCorrect that column."
            )
        return eligible

    def _caps(self, items: Ids) -> Caps | None:
        if not (self.categories or self.families):
            return None
        families = _memberships(self.families, items)
        # An item that is listed with two families stays in the first by name.
        families = keep_entries(families, np.isin(np.arange(families.nnz), families.indptr))
        categories = _memberships(self.categories, items, blank_is_a_name=True)
        return Caps.of(categories, self.settings.category_cap or 0, families, self.settings.family_cap)

    def recipients(self, data: Dataset) -> Recipients:
        """Turn the rules into arrays over the dataset's users and items."""
        users, known, items = data.users, len(data.users), len(data.offered)
        seen, banned = ListRules.unseen(data, 0, self.settings.exclude_seen).blocked, None
        blocked = resized(seen if seen.shape[0] == known else seen[:known], columns=items)
        is_served = row_sizes(data.matrix) > 0
        if self.settings.active_within and data.ages is not None:
            latest = row_minimums(data.matrix, data.ages)
            is_served[is_served] = latest <= parse_duration(self.settings.active_within) / DAY
        if self.excluded:
            who, what = self.excluded
            users = users.including(who)
            rows, columns = users.positions(who), data.offered.positions(what)
            applies = columns >= 0
            banned = from_entries(rows[applies], columns[applies], None, (len(users), items))
            blocked = resized(as_ones(blocked), len(users)) + banned
        eligible, caps, boost = self.eligible_among(data.offered), self._caps(data.offered), self.boost_of(data.offered)
        rules = ListRules(min(self.settings.k, items), blocked, eligible, caps, boost, banned)
        is_served = np.append(is_served[:known], np.zeros(len(users) - known, bool))
        return Recipients(users, is_served, rules, self.settings.exclude_seen)
