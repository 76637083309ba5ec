"""This module takes out of the rows what would mislead the model: things that are no products, and a crowd's id."""

from dataclasses import replace

import numpy as np

from ease_pipeline.core.arrays import Mask
from ease_pipeline.data.events import Events
from ease_pipeline.data.ids import TEXT, Ids


def _without_items(events: Events, items: Ids) -> Events:
    is_kept = (items.positions(events.items) < 0)[events.item]
    return events if is_kept.all() else events.subset(is_kept)


def _as_guests(events: Events, crowd: Ids) -> Events:
    """Give each of the crowd's baskets to a guest of its own. As for any guest, a row with no basket is dropped."""
    is_theirs = np.isin(events.user, np.flatnonzero(crowd.positions(events.users) >= 0))
    if events.basket is None:
        return events.subset(~is_theirs)
    baskets, numbers = np.unique(events.basket[is_theirs], return_inverse=True)
    names = Ids.of(TEXT, [f"crowd {basket}" for basket in baskets.tolist()])
    guests = events.guests.including(names)
    user = events.user.copy()
    user[is_theirs] = -1 - guests.positions(names)[numbers]
    return replace(events, guests=guests, user=user).subset(~is_theirs | (events.basket != 0))


def is_own_row(events: Events) -> Mask:
    """Mark the rows whose item has the id of their user."""
    return np.asarray((events.user >= 0) & (events.user == events.users.positions(events.items)[events.item]))


def _declining_themselves(events: Events, selves: Ids) -> Events:
    """Give each item that is a user too one row in which it declines itself, since no list offers what was declined."""
    present = events.items.take(np.flatnonzero(np.bincount(events.item, minlength=len(events.items))))
    selves = present.take(np.flatnonzero(selves.positions(present) >= 0))
    users = events.users.including(selves)
    count = len(selves)
    events = events.subset(~(is_own_row(events) & (selves.positions(events.items) >= 0)[events.item]))
    return replace(
        events,
        users=users,
        user=np.append(events.user, users.positions(selves)),
        item=np.append(events.item, events.items.positions(selves)),
        amount=np.append(np.ones(len(events)) if events.amount is None else events.amount, np.zeros(count)),
        seconds=None if events.seconds is None else np.append(events.seconds, np.full(count, np.nan)),
        written_amount=None,
        basket=None if events.basket is None else np.pad(events.basket, (0, count)),
    )


def without_strays(events: Events) -> Events:
    """Take out what is no product, and break the crowd up. Doing so twice changes nothing."""
    if events.cleaning.non_products:
        events = _without_items(events, events.cleaning.non_products)
    return _as_guests(events, events.cleaning.crowd) if events.cleaning.crowd else events


def cleaned(events: Events) -> Events:
    """Give the rows that R is built from."""
    events = without_strays(events)
    return _declining_themselves(events, events.cleaning.selves) if events.cleaning.selves else events
