"""Takings are the source's rows as credit and experiments count them: what known users took, and what that earned."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from ease_pipeline.compute.hashing import pair_keys, scrambled
from ease_pipeline.core.arrays import EventValues, Keys, Mask, Positions
from ease_pipeline.core.durations import DAY
from ease_pipeline.data.events import Events
from ease_pipeline.data.ids import Ids
from ease_pipeline.data.source.times import day_of
from ease_pipeline.data.store.segments import InteractionStore
from ease_pipeline.data.store.sync import Extraction


def _purchase_times(events: Events, seconds: EventValues, is_purchase: Mask, is_refund: Mask) -> EventValues:
    """Give each refund the time of the user's last purchase of that item up to then, or NaN if there is none."""
    pairs = events.user.astype(np.int64) * len(events.items) + events.item
    is_purchase = is_purchase & np.isin(pairs, pairs[is_refund])
    refunds = pd.DataFrame({"pair": pairs[is_refund], "at": seconds[is_refund]}).reset_index().sort_values("at")
    purchases = pd.DataFrame({"pair": pairs[is_purchase], "at": seconds[is_purchase], "bought": seconds[is_purchase]})
    found = pd.merge_asof(refunds, purchases.sort_values("at"), on="at", by="pair")
    return np.asarray(found.sort_values("index").bought.to_numpy())


@dataclass(frozen=True, eq=False)
class Takings:
    """A refund has the time of the purchase that it takes back, so it corrects whatever counted that."""

    users: Ids
    items: Ids
    user: Positions
    item: Positions
    seconds: EventValues
    revenue: EventValues | None
    is_refund: Mask

    @classmethod
    def of(cls, events: Events, since: float) -> Self:
        assert events.seconds is not None
        events = events.subset((events.user >= 0) & (events.seconds >= since))
        assert events.seconds is not None
        seconds, is_refund = events.seconds, np.zeros(len(events), bool)
        counts = np.ones(len(events), bool) if events.amount is None else events.amount > 0
        revenue = None if events.revenue is None else np.nan_to_num(events.revenue, posinf=0, neginf=0)
        if revenue is not None and (is_refund := revenue < 0).any():
            counts &= ~is_refund
            is_paid = counts & (revenue > 0)
            seconds[is_refund] = _purchase_times(events, seconds, is_paid, is_refund)
        kept = np.flatnonzero((counts | is_refund) & ~np.isnan(seconds))
        rows = events.user[kept], events.item[kept], seconds[kept], None if revenue is None else revenue[kept]
        return cls(events.users, events.items, *rows, is_refund[kept])

    @classmethod
    def read(cls, store: InteractionStore, extraction: Extraction, since: float) -> Self:
        """Read the rows from that time on. Only the files that hold such rows are opened."""
        manifest = extraction.manifest
        recent = [segment for segment in manifest.segments if max(segment.partitions) >= since // DAY]
        events = store.read_events(manifest.model_copy(update={"segments": recent or manifest.segments[:1]}), True)
        return cls.of(events.merged(extraction.groups.get("user"), extraction.groups.get("item")), since)

    @cached_property
    def days(self) -> Positions:
        return day_of(self.seconds)

    @cached_property
    def fingerprints(self) -> dict[int, int]:
        """Give the sum of the hashes of each day's rows."""
        hashes: Keys = pair_keys(self.users.keys[self.user], self.items.keys[self.item])
        for values in (self.seconds, self.revenue):
            hashes = hashes if values is None else scrambled(hashes + values.astype(float).view(np.uint64))
        sums = pd.Series(hashes.view(np.int64)).groupby(self.days).sum()
        return dict(zip(sums.index.tolist(), sums.tolist(), strict=True))

    def totals(self, start: EventValues | float, stop: float) -> dict[str, EventValues]:
        """Add up each metric for every user, between two times. `start` may be one time for each user."""
        is_inside = (self.seconds >= (start[self.user] if isinstance(start, np.ndarray) else start)) & (
            self.seconds < stop
        )
        values = {"revenue": self.revenue, "rows": (~self.is_refund).astype(float)}
        return {
            metric: np.bincount(self.user[is_inside], weights[is_inside], len(self.users)).astype(float)
            for metric, weights in values.items()
            if weights is not None
        }
