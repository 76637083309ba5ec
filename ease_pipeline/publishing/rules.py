"""Business rules: which items may be recommended, and to whom."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from ease_pipeline.compute.hashing import pair_keys
from ease_pipeline.compute.matrices import as_ones, from_entries, resized, row_minimums, row_sizes
from ease_pipeline.core.arrays import ItemGroups, ItemMask, Mask
from ease_pipeline.core.checksums import checksum, digest
from ease_pipeline.core.durations import DAY, parse_duration
from ease_pipeline.core.errors import DataError
from ease_pipeline.core.settings import PublishSettings
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.data.ids import TEXT, Ids
from ease_pipeline.data.source.lookups import read_lookup
from ease_pipeline.data.source.spellings import Comparisons
from ease_pipeline.postgres.address import Address
from ease_pipeline.registry.versions import Registry
from ease_pipeline.scoring.rules import ListRules


@dataclass(frozen=True)
class Recipients:
    """The rules as they fall on one dataset. Its users come first, then those known only from an exclusion."""

    users: Ids
    is_served: Mask  # who gets a personal list
    rules: ListRules


@dataclass(frozen=True)
class Rules:
    """The answers to the queries under [publish], as they stand today."""

    settings: PublishSettings
    eligible: list[Ids] | None
    excluded: list[Ids] | None
    categories: list[Ids] | None
    digest: str  # blind to the order of the queries' rows

    @classmethod
    def read(cls, address: Address, settings: PublishSettings, registry: Registry) -> Self:
        def read(key: str, types: dict[str, str]) -> list[Ids] | None:
            sql = getattr(settings, key)
            return read_lookup(address, sql, f"publish.{key}", types, settings.allow_row_security) if sql else None

        lookups = (
            read("eligible_items", {"the item": registry.item_type}),
            read("exclude", {"the user": registry.user_type, "the item": registry.item_type}),
            read("categories", {"the item": registry.item_type, "its category": TEXT}),
        )
        answers = [ids and checksum(np.unique(pair_keys(ids[0].keys, ids[-1].keys)).data) for ids in lookups]
        keys = settings.model_dump(exclude={"reader_role", "allow_row_security"}, exclude_defaults=True)
        return cls(settings, *lookups, digest(keys | registry.comparisons, answers))

    def spelled_as(self, data: Dataset, comparisons: Comparisons, erased: frozenset[str]) -> Self:
        """With each id as `data` spells it, and without the users whom no list may name."""
        item, excluded = partial(comparisons.item.respelled, known=data.offered), None
        if self.excluded:
            who, what = self.excluded
            distinct = who.take(np.unique(who.positions(who)))
            is_wanted = ~comparisons.user.erased(distinct, erased) & ~distinct.too_long()
            kept = np.flatnonzero(is_wanted[distinct.positions(who)])
            excluded = [comparisons.user.respelled(who.take(kept), data.users), item(what.take(kept))]
        eligible = self.eligible and [item(self.eligible[0])]
        categories = self.categories and [item(self.categories[0]), self.categories[1]]
        return replace(self, eligible=eligible, excluded=excluded, categories=categories)

    def eligible_among(self, items: Ids) -> ItemMask:
        if not self.eligible:
            return np.ones(len(items), bool)
        eligible = self.eligible[0].positions(items) >= 0
        if not eligible.any():
            raise DataError(
                f"publish.eligible_items selects {len(self.eligible[0]):,} ids, and none is an item of the model, "
                "so every list would be empty.\nCorrect that query, or fill the table that it reads."
            )
        return eligible

    def _categories_of(self, items: Ids) -> ItemGroups:
        if not self.categories:
            return np.empty(0, np.int32)
        members, names = self.categories
        by_name = names.order()  # an item in several categories counts in the first by name
        members, names = members.take(by_name), names.take(by_name)
        return np.asarray(np.append(names.positions(names), np.int32(-1))[members.positions(items)])

    def recipients(self, data: Dataset) -> Recipients:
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
        k, cap = min(self.settings.k, items), self.settings.category_cap or 0
        rules = ListRules(k, blocked, self.eligible_among(data.offered), self._categories_of(data.offered), cap, banned)
        return Recipients(users, np.append(is_served[:known], np.zeros(len(users) - known, bool)), rules)
