"""Business rules: which items may be recommended, and to whom."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ease_pipeline.errors import DataError
from ease_pipeline.files import checksum, digest
from ease_pipeline.interactions.matrix import Interactions
from ease_pipeline.models.hashing import pair_keys
from ease_pipeline.models.matrices import Array, Matrix, as_ones, empty, from_entries, row_minimums, row_sizes, stacked
from ease_pipeline.models.ranking import Ranking
from ease_pipeline.postgres.address import Address
from ease_pipeline.settings import PublishSettings
from ease_pipeline.source.ids import TEXT, Ids
from ease_pipeline.source.lookups import read_lookup
from ease_pipeline.units import DAY, parse_duration


@dataclass(frozen=True)
class Audience:
    """The rules as they fall on one R. Its users come first, then those known only from an exclusion."""

    users: Ids
    blocked: Matrix
    is_served: Array  # who gets a personal list


@dataclass(frozen=True)
class Rules:
    """The answers to the queries under [publish], as they stand today."""

    settings: PublishSettings
    eligible: list[Ids] | None
    excluded: list[Ids] | None
    categories: list[Ids] | None

    @classmethod
    def read(cls, address: Address, settings: PublishSettings, user_type: str, item_type: str) -> Self:
        def read(key: str, types: dict[str, str]) -> list[Ids] | None:
            sql = getattr(settings, key)
            return read_lookup(address, sql, f"publish.{key}", types) if sql else None

        return cls(
            settings,
            read("eligible_items", {"the item": item_type}),
            read("exclude", {"the user": user_type, "the item": item_type}),
            read("categories", {"the item": item_type, "its category": TEXT}),
        )

    @property
    def digest(self) -> str:
        """Blind to the order of the queries' rows."""
        lookups = (self.eligible, self.excluded, self.categories)
        answers = [ids and checksum(np.unique(pair_keys(ids[0].keys, ids[-1].keys)).data) for ids in lookups]
        return digest(self.settings.model_dump(exclude={"reader_role"}, exclude_defaults=True), answers)

    def ranking(self, items: Ids) -> Ranking:
        ranking = Ranking.plain(len(items), min(self.settings.k, len(items)))
        if self.eligible:
            ranking = replace(ranking, eligible=self.eligible[0].positions(items) >= 0)
            if not ranking.eligible.any():
                raise DataError(
                    f"publish.eligible_items selects {len(self.eligible[0]):,} ids, and none is an item of the model, "
                    "so every list would be empty.\nCorrect that query, or fill the table that it reads."
                )
        if self.categories and self.settings.category_cap:
            members, names = self.categories
            by_name = names.order()  # an item in several categories counts in the first by name
            members, names = members.take(by_name), names.take(by_name)
            categories = np.append(names.positions(names), np.int32(-1))[members.positions(items)]
            ranking = replace(ranking, categories=categories, category_cap=self.settings.category_cap)
        return ranking

    def audience(self, data: Interactions, erased: frozenset[str]) -> Audience:
        users, known, items = data.users, len(data.users), len(data.items)
        seen = data.seen if self.settings.exclude_seen else empty(known, items)
        blocked = seen if seen.shape[0] == known else seen[:known]
        is_served = row_sizes(data.matrix) > 0
        if self.settings.active_within and data.ages is not None:
            latest = row_minimums(data.matrix, data.ages)
            is_served[is_served] = latest <= parse_duration(self.settings.active_within) / DAY
        if self.excluded:
            who, what = self.excluded
            strangers = who.take(np.flatnonzero(users.positions(who) < 0))
            users = users.including(strangers.take(np.flatnonzero(~strangers.erased(erased))))
            rows, columns = users.positions(who), data.items.positions(what)
            applies = (rows >= 0) & (columns >= 0)
            blocked = stacked([as_ones(blocked), empty(len(users) - known, items)])
            blocked += from_entries(rows[applies], columns[applies], None, blocked.shape)
        return Audience(users, blocked, np.append(is_served[:known], np.zeros(len(users) - known, bool)))
