"""This module puts the parts of a score into words, for `ease explain` and the console."""

from dataclasses import replace

from ease_pipeline.client import Account
from ease_pipeline.core.durations import format_moment
from ease_pipeline.report.standing import in_words

# The braces stand for the item that a part comes from.
ORIGINS = {
    "history": "{}",
    "follows": "it often follows {}",
    "words": "it has the words of {}",
    "new": "it is new, and has the words of {}",
    "again": "the user has had it before",
    "interest": "{}, which the user has viewed or saved",
    "viewed": "the user has viewed or saved it",
    "viewed_together": "the same people view {}",
    "night": "the night's score for them",
    "estimate": "a request has only an estimate of the night's score, which is off by this",
    "fade": "the night's score counts differently beside what they have just done",
    "own": "{}, from their latest events or the given items",
    "own_interest": "their latest events of this very item",
    "trending": "it is trending now",
    "next": "people go on to it from {}",
    "list": "its score in this kind of list, which today's terms do not move",
    "placement_boost": "this placement's boost, {}",
}
TAKEN = {"seen": "had or saw", "declined": "returned or disliked"}


def origin_in_words(source: str, label: str | None) -> str:
    """Say where a part of a score comes from.

    Args:
        source: The part's source.
        label: What to call the item or the rule that it comes from, if there is one.
    """
    if source in ORIGINS and (label or "{}" not in ORIGINS[source]):
        return ORIGINS[source].format(label)
    return label or f"its {source}"


def part_in_figures(part: float, decimals: int) -> str:
    """Write a part with its sign, and with an exponent if all of its decimals would be 0."""
    is_tiny = 0 < abs(part) < 10**-decimals
    return f"{part:+.1e}" if is_tiny else f"{part + 0.0:+.{decimals}f}"  # Adding 0 takes the sign from -0.


def _is_mostly_trend(account: Account) -> bool:
    trend = sum(part.part or 0 for part in account.parts if part.source == "trending")
    score = sum(part.part or 0 for part in account.parts)
    return trend > 0 and trend > score / 2


def shown_source(account: Account) -> str | None:
    """Give the source of an item's entry, or `trending` if it is popular mostly for today's trend."""
    source = account.standing.source
    return "trending" if source == "popular" and _is_mostly_trend(account) else source


def account_in_words(account: Account, other: str | None) -> str:
    """Say where an item stands, and whether it has left the list since the night.

    Args:
        other: The name of the item `account.standing.other`.
    """
    standing = replace(account.standing, source=shown_source(account))
    sentence = in_words(standing, other)
    rule = standing.rule
    if account.taken_at and rule in TAKEN:
        return f"{sentence} They {TAKEN[rule]} it since the night, on {format_moment(account.taken_at.timestamp())}."
    return sentence
