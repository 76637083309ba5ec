"""This module finds the ids that stand for many people. Such a visitor, or such a user, must join nothing."""

import numpy as np

from ease_pipeline.core.arrays import Array, Positions
from ease_pipeline.core.request_limits import NAMES_OF_NOBODY
from ease_pipeline.data.ids import Ids
from ease_pipeline.data.people.links import Links
from ease_pipeline.data.source.crowds import LEAST_SHARE, crowd_among
from ease_pipeline.data.source.relation import visitor_key
from ease_pipeline.data.source.schema import source_schema
from ease_pipeline.data.strays import PLACEHOLDER
from ease_pipeline.data.streams.kept import NO_VISITOR, DayRows
from ease_pipeline.data.visitor_keys import numbered
from ease_pipeline.postgres.address import Address

FEWEST_BROWSERS = 10  # A user with an id such as 0 or "guest" is a crowd from this many visitors on.
CROWD_SHARE = 0.25  # Under any other id, a crowd has this share of all links.


def keys_of_nobody(address: Address) -> Array:
    """Give the keys of the visitors whose ids only say that there is no id."""
    with source_schema(address) as source:
        keys = source.connection.execute(f"SELECT {visitor_key('id')} FROM unnest(%s::text[]) AS id", [NAMES_OF_NOBODY])
        return np.array([key for (key,) in keys], np.int64)


def crowds_in(links: Links, users: Ids) -> Positions:
    """Find the users who have been seen with far more visitors than a person has browsers.

    Args:
        links: Tonight's links, with those that have lasted.
        users: The id of each user's number.
    """
    browsers = np.bincount(links.user, minlength=len(users))
    candidates = np.flatnonzero(browsers >= FEWEST_BROWSERS)
    names = users.take(candidates).texts()
    crowds = {int(user) for user, name in zip(candidates, names, strict=True) if PLACEHOLDER.fullmatch(name)}
    largest = crowd_among(browsers)
    if largest is not None and browsers[largest] >= CROWD_SHARE * len(links.user):
        crowds.add(largest)
    return np.array(sorted(crowds), np.int64)


def till_in(goal: DayRows) -> Array:
    """Find the visitor who has far too many of the source's rows without a user, if there is one."""
    numbers, visitors = numbered(goal.visitor[(goal.user < 0) & (goal.visitor != NO_VISITOR)])
    rows = np.bincount(numbers)
    till = crowd_among(rows)
    if till is None or rows[till] < LEAST_SHARE * len(goal.user):
        return visitors[:0]
    return visitors[till : till + 1]
