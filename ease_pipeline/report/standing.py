"""This module says in a sentence where an item stands in a list, or which rule keeps it out."""

from ease_pipeline.client import Standing

RULES = {
    "external": "the user is in the arm external, for which the application makes the list",
    "stock": "it is not on offer. See publish.eligible_items, [catalog] and its boost",
    "ban": "publish.exclude bans it for this user",
    "page": "it is one of the items that were given",
    "among": "it is not among the items that the page allows",
    "declined": "the user has returned or disliked it",
    "not_had": "the user has never had it",
    "not_viewed": "they have not viewed or saved it lately, or they have had it",
    "seen": "the user has had it already",
    "eligible_items": "the placement's eligible_items does not select it, for this segment or for all",
    "never_together": "never_together keeps it from {other}",
    "where": "it does not meet the placement's where: {text}",
    "boost": "the placement's boost gives it 0: {text}",
    "max_per": "the list has as many with the same value as the placement's max_per allows: {text}",
    "rest": "it has been shown here often enough, and rests until {until:%Y-%m-%d %H:%M} UTC",
    "unknown": "the version has neither rows nor words for it, and today's events do not bring it into this list",
    "left_out": "it was not on offer when the version was made, or is no product, or has too few users",
    "family_cap": "the list or its page has enough of its family already",
    "category_cap": "the list has enough of its category already",
    "new_item_cap": "the list has enough items that nobody has had yet",
    "reminder_cap": "the list has as many reminders as publish.reminders allows",
    "night_cap": (
        "this list is taken from the night's longer one, which has enough of its category or family, or of reminders"
    ),
    "slot_taken": "another campaign has its slot",
    "picks_full": "it is picked for this page, but campaigns and earlier picks take every slot",
}
UNSUITED = "beside {other}, it does not meet the placement's where: {text}"
# Any other rule is named after the key of the placement that sets it.
OTHER_RULE = "the placement's {rule} keeps it out"
SOURCES = {
    "campaign": ", as a campaign",
    "new": ", as a new arrival",
    "pick": ", as a pick",
    "explore": ", because it is being tried out",
    "popular": ", for its popularity",
    "trending": ", because it is trending now",
    "reminder": ", as a reminder of what they viewed or saved",
    "viewed": ", because the same people view both",
}


def in_words(standing: Standing, other: str | None) -> str:
    """Put a standing into a sentence.

    Args:
        other: The name of the item `standing.other`. Without a name, the sentence gives its id.
    """
    if standing.rule:
        words = RULES.get(standing.rule, OTHER_RULE)
        if standing.rule == "where" and standing.other:
            words = UNSUITED
        reason = words.format(
            rule=standing.rule,
            other=other or f"the item {standing.other}",
            until=standing.until,
            text=standing.rule_text,
        )
        return f"It is not shown, because {reason}."
    if standing.source:
        place = "shown" if standing.k else "in their list"
        return f"It is {place} at rank {standing.rank}{SOURCES.get(standing.source, '')}."
    if standing.rank:
        return f"It is not shown, because it comes at rank {standing.rank} and there are {standing.k} slots."
    return "It is not shown, because too little speaks for it. No rule keeps it out."
