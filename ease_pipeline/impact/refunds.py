"""This module finds the purchases that each refund takes back. docs/experiments.md gives the rule."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from ease_pipeline.core.arrays import Array, Mask, Positions

EXCESS = 1.25  # A refund may be this much larger than what it takes back, since it can include postage.
SAME_AMOUNT = 1e-6
NO_PURCHASE = np.iinfo(np.int64).min


class Settlement(NamedTuple):
    """Each array has a value for every row."""

    refunded: Array  # of a purchase, in time to count
    purchase_at: Array  # the time of the newest purchase that a refund takes back, or NO_PURCHASE


def _in_order_of_fit(amount: float, left: Array, times: Array) -> list[Positions]:
    """List the groups of purchases that a refund is taken from, one group after the other. The times are sorted."""
    is_same = np.isclose(left, amount, rtol=SAME_AMOUNT, atol=0)
    if is_same.any():
        return [np.flatnonzero(is_same)[-1:]]
    starts = np.unique(times, return_index=True)[1]
    totals = np.add.reduceat(left, starts)[::-1]
    orders: list[Positions] = list(reversed(np.split(np.arange(len(left)), starts[1:])))
    is_whole_order = np.isclose(totals, amount, rtol=SAME_AMOUNT, atol=0)
    is_large_enough = totals * EXCESS >= amount
    for fits in (is_whole_order, is_large_enough):
        if fits.any():
            return [orders.pop(int(fits.argmax())), *orders]
    # If even all of them are too small, it belongs to a purchase that we do not know.
    return orders if totals.sum() * EXCESS >= amount else []


def _parts(amount: float, left: Array, times: Array) -> Iterator[tuple[Positions, Array]]:
    """Yield purchases, and what the refund takes from each. The lines of one order lose equal shares."""
    rest = amount
    for group in _in_order_of_fit(amount, left, times):
        share = min(rest / left[group].sum(), 1.0)
        parts = left[group] if share > 1 - SAME_AMOUNT else left[group] * share
        yield group, parts
        rest -= parts.sum()
        if rest <= SAME_AMOUNT * amount:
            return


def _candidates(own: dict[str, Array], refund: int, is_product: Mask, closed_until: int) -> Mask:
    """Mark those of one user's rows that a refund of theirs may take back."""
    item = own["item"][refund]
    is_candidate = (own["revenue"] > 0) & (own["at"] <= own["at"][refund])
    # The purchase may since have left the source. Its refund must not move on to a newer one then.
    if NO_PURCHASE < own["purchase_at"][refund] < closed_until:
        is_candidate &= own["at"] <= own["purchase_at"][refund]
    # Nor must it move on to a purchase that a merge of accounts has brought.
    elif own["purchase_at"][refund] != NO_PURCHASE:
        is_same_account = own["counted_user"] == own["counted_user"][refund]
        is_candidate &= is_same_account | (own["at"] <= own["purchase_at"][refund])
    is_same_item = is_candidate & (own["item"] == item)
    if is_product[item] or (item >= 0 and is_same_item.any()):
        is_candidate = is_same_item
    is_same_basket = is_candidate & (own["basket"] == own["basket"][refund]) & (own["basket"] != 0)
    return np.asarray(is_same_basket if is_same_basket.any() else is_candidate)


def settle(rows: pd.DataFrame, *, is_product: Mask, deadline: int, closed_until: int) -> Settlement:
    """Take each refund from its user's earlier purchases, the oldest refund first.

    Args:
        rows: The columns user, counted_user, item, at, revenue and basket, and the purchase_at that an earlier call
            gave. All times here are in one unit.
        is_product: For each item, whether it is a thing for sale, and not an id that stands for refunds.
        deadline: A refund that comes more than this after its purchase uses that up, and does not count.
        closed_until: Purchases before this time may have left the source, so their refunds stay where they are.
    """
    columns = {name: rows[name].to_numpy() for name in rows.columns}
    users = rows.user.to_numpy()
    order = np.lexsort((columns["revenue"], columns["item"], columns["at"], users))
    settlement = Settlement(np.zeros(len(rows)), np.full(len(rows), NO_PURCHASE))
    for places in np.split(order, np.flatnonzero(np.diff(users[order])) + 1):
        own = {name: column[places] for name, column in columns.items()}
        left = np.maximum(own["revenue"], 0)
        for refund in np.flatnonzero(own["revenue"] < 0).tolist():
            if own["purchase_at"][refund] < closed_until:
                settlement.purchase_at[places[refund]] = own["purchase_at"][refund]
            candidates = np.flatnonzero(_candidates(own, refund, is_product, closed_until) & (left > 0))
            if not len(candidates):
                continue
            for group, parts in _parts(-own["revenue"][refund], left[candidates], own["at"][candidates]):
                purchases = candidates[group]
                bought_at = own["at"][purchases[0]]
                left[purchases] -= parts
                settlement.purchase_at[places[refund]] = max(settlement.purchase_at[places[refund]], bought_at)
                if own["at"][refund] - bought_at <= deadline:
                    settlement.refunded[places[purchases]] += parts
    return settlement
