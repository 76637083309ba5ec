"""This module takes out of the rows what would mislead the model, and gives visitors' rows to their users."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from ease_pipeline.core.arrays import Array, Mask
from ease_pipeline.data.events import Events, Joins
from ease_pipeline.data.ids import BIGINT, TEXT, Ids
from ease_pipeline.data.visitor_keys import is_among, positions_in


def _without_items(events: Events, items: Ids) -> Events:
    is_kept = (items.positions(events.items) < 0)[events.item]
    return events if is_kept.all() else events.subset(is_kept)


def _given_to_guests(events: Events, is_theirs: Mask, names: Ids, numbers: Array) -> Events:
    """Give the marked rows to guests. `numbers` has a position in `names` for each of those rows."""
    guests = events.guests.including(names)
    user = events.user.copy()
    user[is_theirs] = -1 - guests.positions(names)[numbers]
    return replace(events, guests=guests, user=user)


def _by_basket(events: Events, is_theirs: Mask) -> Events:
    """Give each marked basket to a guest of its own. As for any guest, a row with no basket is dropped."""
    if not is_theirs.any():
        return events
    if events.basket is None:
        return events.subset(~is_theirs)
    baskets, numbers = np.unique(events.basket[is_theirs], return_inverse=True)
    if events.guests.type_name == BIGINT:
        names = Ids.of(BIGINT, pa.array(baskets))
    else:
        names = Ids.of(TEXT, [f"crowd {basket}" for basket in baskets.tolist()])
    return _given_to_guests(events, is_theirs, names, numbers).subset(~is_theirs | (events.basket != 0))


def _of_crowd(events: Events) -> Mask:
    crowd = events.cleaning.crowd
    if not crowd:
        return np.zeros(len(events), bool)
    return np.isin(events.user, np.flatnonzero(crowd.positions(events.users) >= 0))


def _joined(events: Events, joins: Joins) -> Events:
    """Give the rows that have a visitor and no user to the visitor's user, or else to a guest with the visitor's key.

    That key leads an erasure to the guest. The result has no visitors, so nothing is joined twice.
    """
    visitor = events.visitor
    assert visitor is not None
    is_open = ((events.user < 0) | _of_crowd(events)) & (visitor != 0)
    is_placeholder = is_open & is_among(visitor, joins.placeholders)
    is_open &= ~is_placeholder
    keys, numbers = np.unique(visitor[is_open], return_inverse=True)
    events = _given_to_guests(events, is_open, Ids.of(events.guests.type_name, pa.array(keys)), numbers)

    users = events.users.including(joins.users)
    owner = np.append(users.positions(joins.users), -1)[positions_in(keys, joins.visitors)][numbers]
    events.user[np.flatnonzero(is_open)[owner >= 0]] = owner[owner >= 0]

    # A placeholder's row that has a guest's id of its own stays with that guest.
    as_guests = events.guests.positions(Ids.of(events.guests.type_name, pa.array(joins.placeholders)))
    is_placeholder &= np.isin(events.user, -1 - as_guests[as_guests >= 0])
    return _by_basket(replace(events, users=users, visitor=None), is_placeholder)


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
        visitor=None if events.visitor is None else np.pad(events.visitor, (0, count)),
    )


def without_strays(events: Events) -> Events:
    """Take out what is no product, join visitors to users, and break the crowd up. Doing so twice changes nothing."""
    if events.cleaning.non_products:
        events = _without_items(events, events.cleaning.non_products)
    if events.cleaning.joins and events.visitor is not None:
        events = _joined(events, events.cleaning.joins)
    return _by_basket(events, _of_crowd(events)) if events.cleaning.crowd else events


def cleaned(events: Events) -> Events:
    """Give the rows that R is built from."""
    events = without_strays(events)
    return _declining_themselves(events, events.cleaning.selves) if events.cleaning.selves else events
