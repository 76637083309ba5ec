"""A night ranks under the stock and the bans, and under the rules that shape its lists, such as caps and boosts."""

from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Self

import numpy as np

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
from ease_pipeline.core.checksums import digest
from ease_pipeline.core.durations import DAY, parse_duration
from ease_pipeline.core.errors import DataError
from ease_pipeline.core.roles import Changes
from ease_pipeline.core.settings import PublishSettings, Settings
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.data.ids import TEXT, Ids
from ease_pipeline.data.source.catalog import parse_boosts, read_column, require_described
from ease_pipeline.data.source.lookups import Lookup
from ease_pipeline.data.source.spellings import Comparisons
from ease_pipeline.postgres.address import Address
from ease_pipeline.publishing.answers import Answers, answer_digest, one_segment_each, segments_lookup, storable_pairs
from ease_pipeline.registry.versions import Registry
from ease_pipeline.scoring.caps import Caps
from ease_pipeline.scoring.rules import ListRules


@dataclass(frozen=True)
class Unranked:
    """No list holds these items, but a request may name them. They were left out of R, or have a cap or a boost."""

    items: Ids
    groups: Matrix
    boost: ItemValues
    is_left_out: Mask


@dataclass(frozen=True)
class Recipients:
    """These are the rules as they fall on one dataset.

    Attributes:
        is_served: For each user, whether they get a personal list, provided that the scorer knows them.
        rules: What the lists are ranked under.
        excludes_seen: Whether a list leaves out what its user has had.
        unranked: The items that no list holds, but that a request may name.
    """

    is_served: Mask
    rules: ListRules
    excludes_seen: bool
    unranked: Unranked


def memberships(lookup: list[Ids] | None, items: Ids, *, blank_is_a_name: bool = False) -> Matrix:
    """Make a matrix of items × groups, with the groups in the order of their names.

    Args:
        lookup: A query's two columns, which are items and the names of their groups. With None, no item has a group.
        items: The matrix's rows.
        blank_is_a_name: Whether an empty name is a group too.
    """
    if not lookup:
        return empty(len(items), 1)
    listed, names = lookup
    members = items.positions(listed)
    groups = names.take(names.order).positions(names)
    counts = members >= 0
    if not blank_is_a_name:
        counts &= Ids.of(TEXT, [""]).positions(names) < 0
    return as_ones(from_entries(members[counts], groups[counts], None, (len(items), len(names) + 1)))


def boost_of(boosts: list[Ids], items: Ids) -> ItemValues:
    """Give each item its boost, or 1. An item that is listed twice takes the smaller.

    A boost of 0 is a matter of the stock, which may change by day, so it counts as 1 here.
    """
    boost = np.full(len(items) + 1, np.inf, np.float32)
    np.minimum.at(boost, items.positions(boosts[0]), parse_boosts(*boosts))
    return np.where(np.isinf(boost) | (boost == 0), np.float32(1), boost)[:-1]


def caps_of(
    settings: PublishSettings, categories: list[Ids] | None, families: list[Ids] | None, items: Ids
) -> Caps | None:
    """Make the caps on some items from the answers that `Rules` holds, or give None if nothing has a cap."""
    capped = categories if settings.category_cap else None
    if not (capped or families):
        return None
    in_families = memberships(families, items)
    # An item that is listed with two families stays in the first by name.
    in_families = keep_entries(in_families, np.isin(np.arange(in_families.nnz), in_families.indptr))
    in_categories = memberships(capped, items, blank_is_a_name=True)
    return Caps.of(in_categories, settings.category_cap or 0, in_families, settings.family_cap)


def categories_lookup(address: Address, settings: PublishSettings, item_type: str) -> Lookup | None:
    if not settings.categories:
        return None
    types = {"the item": item_type, "its category": TEXT}
    return Lookup(address, settings.categories, "publish.categories", types, settings.allow_row_security)


def shaping_keys(settings: PublishSettings) -> dict[str, object]:
    """Give the keys under [publish] that go into the digest of the rules."""
    # The schema's name shapes no list. Stored digests hold it, so without it every such schema would be refreshed.
    schema = settings.model_dump(include={"schema_name"}, exclude_defaults=True)
    return settings.values_that_change(Changes.LISTS) | schema


@dataclass(frozen=True)
class Rules:
    """These are today's answers to the queries under [publish], with the catalogue's families and boosts.

    Each answer is a list of columns, or None if its query is not set.

    Attributes:
        offered: The stock.
        bans: Users, and the items that they must not get.
        categories: Items, and their categories.
        families: Items, and their families.
        boosts: Items, and their boosts as text.
        digest: A digest of all that shapes the lists.
        offer_digest: A digest of the stock, the bans and the segments.
        segments: Users, and their segments.
    """

    settings: PublishSettings
    offered: Ids | None
    bans: list[Ids] | None
    categories: list[Ids] | None
    families: list[Ids] | None
    boosts: list[Ids] | None
    digest: str
    offer_digest: str
    segments: list[Ids] | None = None

    @classmethod
    def read(cls, address: Address, whole: Settings, registry: Registry, answers: Answers) -> Self:
        """Run the queries that shape the lists.

        Args:
            address: Where the user's SQL runs.
            whole: All of the settings.
            registry: It has the types of ids, and how they compare.
            answers: The stock and the bans, which were read before.
        """
        settings = whole.publish
        of_categories = categories_lookup(address, settings, registry.item_type)
        categories = of_categories.read() if of_categories else None
        families = read_column(address, whole, "family", registry.item_type)
        boosts = read_column(address, whole, "boost", registry.item_type)
        answer_digests = [ids and answer_digest(ids) for ids in (categories, families, boosts)]
        of_segments = segments_lookup(address, whole, registry)
        segments = of_segments.read() if of_segments else None
        return cls(
            settings=settings,
            offered=answers.stock.columns[0] if answers.stock.columns else None,
            bans=answers.bans.columns,
            categories=categories,
            families=families,
            boosts=boosts,
            digest=digest(shaping_keys(settings), registry.comparisons, answer_digests),
            offer_digest=digest(answers.digest, answer_digest(segments)) if segments else answers.digest,
            segments=segments,
        )

    def spelled_as(self, data: Dataset, comparisons: Comparisons, erased: frozenset[str]) -> Self:
        """Spell each id as `data` does."""
        item = partial(comparisons.item.respelled, known=data.offered)

        def with_items_respelled(rule: list[Ids] | None) -> list[Ids] | None:
            return [item(rule[0]), rule[1]] if rule else None

        bans = None
        if self.bans:
            who, what = storable_pairs(self.bans, comparisons, erased)
            bans = [comparisons.user.respelled(who, data.users), item(what)]
        categories = with_items_respelled(self.categories)
        families = with_items_respelled(self.families)
        boosts = with_items_respelled(self.boosts)
        for listed, _ in filter(None, (families, boosts)):
            require_described(listed, data.items)
        offered = None if self.offered is None else item(self.offered)
        segments = None
        if self.segments:
            users, names = one_segment_each(self.segments, comparisons, erased)
            segments = [comparisons.user.respelled(users, data.users), names]
        return replace(
            self, offered=offered, bans=bans, categories=categories, families=families, boosts=boosts, segments=segments
        )

    def eligible_among(self, items: Ids) -> ItemMask:
        """Mark the items that may be recommended, and refuse a stock that leaves none."""
        if self.offered is None:
            return np.ones(len(items), bool)
        eligible = self.offered.positions(items) >= 0
        if not eligible.any():
            raise DataError(
                f"{len(self.offered):,} items are on offer, and none of them has rows in the source or words in "
                "catalog.text, so every list would be empty.\n"
                "Look at publish.eligible_items, at the items that [catalog] lists, and at those whose boost is 0."
            )
        return eligible

    def _caps_with_unranked(self, data: Dataset) -> tuple[Caps | None, Unranked]:
        """Return the caps on the dataset's items, and the further items that a request may name."""
        named = [data.left_out, *(rule[0] for rule in (self.families, self.categories, self.boosts) if rule)]
        items = reduce(Ids.including, filter(None, named), data.offered)
        known = len(data.offered)
        caps = caps_of(self.settings, self.categories, self.families, items)
        groups = caps.groups if caps else empty(len(items), 1)
        is_left_out = data.left_out.positions(items) >= 0 if data.left_out else np.zeros(len(items), bool)
        boost = boost_of(self.boosts, items) if self.boosts else np.ones(len(items), np.float32)
        matters = (is_left_out | (row_sizes(groups) > 0) | (boost != 1)) & ~items.too_long()
        rows = known + np.flatnonzero(matters[known:])
        unranked = Unranked(
            items=items.take(rows), groups=groups[rows], boost=boost[rows], is_left_out=is_left_out[rows]
        )
        if caps:
            caps = replace(caps, groups=groups[:known])
        return caps, unranked

    def recipients(self, data: Dataset) -> Recipients:
        """Turn the rules into arrays over the dataset's users and items."""
        known = len(data.users)
        items = len(data.offered)
        seen = ListRules.unseen(data, k=0, exclude_seen=self.settings.exclude_seen).blocked
        blocked = resized(seen if seen.shape[0] == known else seen[:known], columns=items)
        is_served = row_sizes(data.matrix) > 0
        if self.settings.active_within and data.ages is not None:
            latest = row_minimums(data.matrix, data.ages)
            is_served[is_served] = latest <= parse_duration(self.settings.active_within) / DAY
        if data.interests:
            within = parse_duration(self.settings.active_within) / DAY if self.settings.active_within else np.inf
            is_served |= data.interests.latest() < within
        banned = None
        if self.bans:
            rows = data.users.positions(self.bans[0])
            columns = data.offered.positions(self.bans[1])
            applies = (rows >= 0) & (columns >= 0)
            banned = from_entries(rows[applies], columns[applies], None, (known, items))
            blocked = as_ones(blocked) + banned
        eligible = self.eligible_among(data.offered)
        caps, unranked = self._caps_with_unranked(data)
        rules = ListRules(
            k=min(self.settings.k, items),
            blocked=blocked,
            eligible=eligible,
            caps=caps,
            boost=boost_of(self.boosts, data.offered) if self.boosts else None,
            banned=banned,
            reminders=self.settings.reminders,
        )
        return Recipients(
            is_served=is_served[:known], rules=rules, excludes_seen=self.settings.exclude_seen, unranked=unranked
        )
