"""Takings are the source's purchases and refunds as they are tonight. The ledger is brought up to date from them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from ease_pipeline.compute.hashing import pair_keys, scrambled
from ease_pipeline.core.arrays import Array, EventValues, Keys, Mask, Positions
from ease_pipeline.core.durations import DAY
from ease_pipeline.data.events import Events
from ease_pipeline.data.ids import Ids
from ease_pipeline.data.source.spellings import Comparison
from ease_pipeline.data.source.times import day_of
from ease_pipeline.data.store.segments import InteractionStore
from ease_pipeline.data.store.sync import Extraction
from ease_pipeline.data.streams.kept import NO_VISITOR

NO_ID = -1
QUARTER_HOUR = 900
AT_MIDNIGHT = 0.99  # Times are really dates if this share of them is a midnight.


def positions_among(known: Ids, column: pa.ChunkedArray) -> tuple[Ids, Positions]:
    """Return the known ids with the column's new ones, and the position of each of its values. NULL gets NO_ID."""
    encoded = Ids.of(known.type_name, column).values.dictionary_encode()
    distinct = Ids(known.type_name, encoded.dictionary)
    known = known.including(distinct)
    positions = np.append(known.positions(distinct), np.int32(NO_ID))
    return known, positions[encoded.indices.fill_null(NO_ID).to_numpy()]


def _with_incomplete_rows(events: Events, table: pa.Table) -> Events:
    users, user = positions_among(events.users, table["user_id"])
    items, item = positions_among(events.items, table["item_id"])
    added: dict[str, Array] = {"user": user, "item": item}
    for name in {"seconds", "amount", "basket", "revenue", "visitor"}.intersection(table.column_names):
        added[name] = table[name].to_numpy()
    if events.amount is not None:  # Refunds give an amount to the rows of a source that has none.
        added.setdefault("amount", np.ones(len(table)))
    columns: dict[str, Array] = {name: np.append(getattr(events, name), values) for name, values in added.items()}
    return replace(events, users=users, items=items, written_amount=None, **columns)  # type: ignore[arg-type]


def _comparable(ids: Ids, positions: Positions, comparison: Comparison) -> tuple[Ids, Positions]:
    """Give all spellings of an id one position, under the form in which our tables hold it."""
    if not comparison.template:
        return ids, positions
    forms = comparison.comparable(ids)
    return forms, np.append(forms.positions(forms), np.int32(NO_ID))[positions]


@dataclass(frozen=True, eq=False)
class Takings:
    """These are the rows that count as taken or as refunded. A refund is a row whose revenue is negative.

    Attributes:
        user: Each row's position in `users`, or NO_ID.
        item: Each row's position in `items`, or NO_ID.
        seconds: Each row's time, since 1970.
        revenue: What each row earned. It is 0 throughout if the source has none.
        basket: A hash of each row's basket, or 0 if it has none.
        visitor: The key of each row's visitor, or NO_VISITOR. It is None if the source has no visitors.
        zone: The zone in which a row's time may be a midnight that stands for a date.
        fresh_since: Earlier rows were not compared with the source tonight.
    """

    users: Ids
    items: Ids
    user: Positions
    item: Positions
    seconds: EventValues
    revenue: EventValues
    basket: Array
    has_revenue: bool
    visitor: Array | None = None
    zone: str = "UTC"
    fresh_since: float = 0.0

    @classmethod
    def of(cls, events: Events, since: float, until: float) -> Self:
        """Keep the rows between two times that count as taken or as refunded."""
        assert events.seconds is not None
        revenue = np.zeros(len(events)) if events.revenue is None else np.nan_to_num(events.revenue, posinf=0, neginf=0)
        is_taken = np.ones(len(events), bool) if events.amount is None else events.amount > 0
        kept = np.flatnonzero((is_taken | (revenue < 0)) & (events.seconds >= since) & (events.seconds < until))
        return cls(
            users=events.users,
            items=events.items,
            user=np.maximum(events.user[kept], NO_ID),
            item=events.item[kept],
            seconds=events.seconds[kept],
            revenue=revenue[kept] + 0.0,  # This turns a negative zero into the ordinary one.
            basket=np.zeros(len(kept), np.int64) if events.basket is None else events.basket[kept],
            has_revenue=events.revenue is not None,
            visitor=None if events.visitor is None else events.visitor[kept],
        )

    @classmethod
    def read(
        cls, store: InteractionStore, extraction: Extraction, *, since: float, erased: frozenset[str], shop_zone: str
    ) -> Self:
        """Read the rows from that time on. Only the files that hold such rows are opened."""
        manifest = extraction.manifest
        comparisons = extraction.comparisons
        recent = [segment for segment in manifest.segments if max(segment.partitions) >= since // DAY]
        manifest = manifest.model_copy(update={"segments": recent or manifest.segments[:1]})
        events = store.read_events(manifest, with_revenue=True)
        if extraction.incomplete and extraction.incomplete.table:
            events = _with_incomplete_rows(events, extraction.incomplete.table)
        if erased:
            is_erased = np.append(comparisons.user.erased(events.users, erased), False)
            events = events.subset(~is_erased[np.maximum(events.user, NO_ID)])
        found = cls.of(events, since, extraction.now + DAY)
        users, user = _comparable(found.users, found.user, comparisons.user)
        items, item = _comparable(found.items, found.item, comparisons.item)
        found = replace(found, users=users, items=items, user=user, item=item)
        if extraction.method == "append" and extraction.incomplete:
            found = replace(found, fresh_since=extraction.incomplete.since)
        if extraction.time and extraction.time.zone:
            return replace(found, zone=extraction.time.zone)
        # Instants may be the midnights of the shop's dates.
        return found if found.are_dates else replace(found, zone=shop_zone)

    def without_visitors(self, erased: list[int]) -> Self:
        """Drop the guests' rows of erased visitors, and take those visitors off the rows that have a user."""
        if self.visitor is None or not erased:
            return self
        is_theirs = np.isin(self.visitor, erased)
        is_kept = ~is_theirs | (self.user != NO_ID)
        return replace(
            self,
            user=self.user[is_kept],
            item=self.item[is_kept],
            seconds=self.seconds[is_kept],
            revenue=self.revenue[is_kept],
            basket=self.basket[is_kept],
            visitor=np.where(is_theirs, NO_VISITOR, self.visitor)[is_kept],
        )

    @cached_property
    def guest(self) -> Array:
        """Give the visitor of each row that has no user, and NO_VISITOR for the others."""
        if self.visitor is None:
            return np.full(len(self.user), NO_VISITOR, np.int64)
        return np.where(self.user == NO_ID, self.visitor, NO_VISITOR)

    @cached_property
    def days(self) -> Positions:
        return day_of(self.seconds)

    def _local(self, seconds: Array) -> pd.DatetimeIndex:
        return pd.to_datetime(seconds, unit="s", utc=True).tz_convert(self.zone)

    @cached_property
    def are_dates(self) -> bool:
        """Say whether the rows tell only their day, whatever the type of their column."""
        if np.count_nonzero(self.seconds % QUARTER_HOUR == 0) <= AT_MIDNIGHT * len(self.seconds):
            return False
        moments, counts = np.unique(self.seconds, return_counts=True)
        is_midnight = self._local(moments).date != self._local(moments - 1).date
        return bool(counts[is_midnight].sum() > AT_MIDNIGHT * len(self.seconds))

    def fingerprints(self, is_wanted: Mask) -> dict[int, int]:
        """Give the sum of the hashes of each day's rows."""
        users = np.append(self.users.keys, np.uint64(0))[self.user[is_wanted]]
        items = np.append(self.items.keys, np.uint64(0))[self.item[is_wanted]]
        hashes: Keys = pair_keys(users, items)
        for values in (self.seconds, self.revenue, self.basket, self.visitor):
            if values is not None:
                hashes = scrambled(hashes + values[is_wanted].view(np.uint64))
        sums = pd.Series(hashes.view(np.int64)).groupby(self.days[is_wanted]).sum()
        return dict(zip(sums.index.tolist(), sums.tolist(), strict=True))

    def totals(self, users: Positions, start: Array | float, stop: float) -> dict[str, Array]:
        """Add up each metric for some users between two times. `start` may be one time for each of them.

        A refund counts at its own time here, so nothing after `stop` has any effect.
        """
        starts = np.full(len(self.users) + 1, np.inf)
        starts[users] = start
        starts[NO_ID] = np.inf
        rows = np.flatnonzero((self.seconds >= np.min(start, initial=stop)) & (self.seconds < stop))
        rows = rows[(self.seconds[rows] >= starts[self.user[rows]]) & (self.item[rows] != NO_ID)]
        values = {"revenue": self.revenue[rows], "rows": self.revenue[rows] >= 0}
        return {
            metric: np.maximum(np.bincount(self.user[rows], weights, len(starts)), 0.0)[users]
            for metric, weights in values.items()
        }
