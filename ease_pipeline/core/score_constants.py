"""A night and a request must agree on these values, so the SQL functions are given them from here."""

# An item is named as a reason only if it gives this share of the score.
MATERIAL = 0.1

# Each item of a visit adds this many of its similar items, and as many of those that are bought with it.
VISIT_DEPTH = 50

# A long visit takes fewer from each of its items, so that it adds no more than this many of each kind.
VISIT_ENTRIES = 600

# This many of the items that somebody has viewed or saved count in their scores.
STRONGEST_INTERESTS = 20


def visit_depth(items: int) -> int:
    """Give how many entries of each of its two lists an item adds, in a visit of that many items."""
    return min(VISIT_DEPTH, VISIT_ENTRIES // items)
