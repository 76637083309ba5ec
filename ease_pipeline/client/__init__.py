"""This package calls the SQL functions, for the console and the look-up commands.

It needs only an address and the name of a schema, and no settings, registry or store:

    with Client(address, "ease") as client, client.reading() as lists:
        entries = lists.recommend(lists.user_id("42"), k=5)
"""

from ease_pipeline.client.client import Client, NotInstalledError
from ease_pipeline.client.lists import Lists, WrongIdError
from ease_pipeline.client.records import (
    Account,
    Entry,
    ItemId,
    PlacedEntry,
    Placement,
    Published,
    ScorePart,
    Standing,
    UserId,
)

__all__ = [
    "Account",
    "Client",
    "Entry",
    "ItemId",
    "Lists",
    "NotInstalledError",
    "PlacedEntry",
    "Placement",
    "Published",
    "ScorePart",
    "Standing",
    "UserId",
    "WrongIdError",
]
