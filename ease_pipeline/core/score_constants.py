"""A night and a request must agree on these values, so the SQL functions are given them from here."""

# An item is named as a reason only if it gives this share of the score.
MATERIAL = 0.1

# Each item of a visit adds this many of its similar items, and as many of those that are bought with it.
VISIT_DEPTH = 50

# A long visit takes fewer from each of its items, so that it adds no more than this many of each kind.
VISIT_ENTRIES = 600

# For a known user, the gains of a visit's similar items and of those bought with them are scaled to this share of
# their best score.
KNOWN_SHARE = 0.1

# In a cart's list, the most popular item gains this much, where a typical item's best partner gains 1.
CART_POPULAR_GAIN = 0.03
# An item that is bought with fewer than so many others borrows from what is bought with so many of its similar items.
# Each of those counts up to this share.
CART_FEW_PARTNERS = 10
CART_LENDERS = 3
CART_LENDER_SHARE = 0.2
# A substitute's score is multiplied by share / (share + doubt). The share is its score among what is bought with the
# cart's items, plus the least share. So it is held back unless the baskets show that people take both.
CART_LEAST_SHARE = 0.01
CART_DOUBT = 0.08  # This is the doubt about an item of the cart's own category, and the largest that there is.

# A request scores from so many items of a history, and reads so many weights in all. The light effort does while the
# night's list can fill the page.
FULL_ITEMS = 30
FULL_WEIGHTS = 2000
LIGHT_ITEMS = 6
LIGHT_WEIGHTS = 400

# So many of the asker's latest items lead to today's pairs, and each counts this share of the one after it.
LATEST_ORIGINS = 4
STEP_BACK = 0.4
# A visit begins after a pause of so many seconds.
VISIT_PAUSE = 1800
# The trend lists this many items for people in a visit, and as many for those who are just arriving.
TRENDING_ITEMS = 50
# The trend, and an item's pairs, are divided by their total plus so many people. Thin evidence then counts little.
TREND_DOUBT = 20
PAIR_DOUBT = 5
# Today's terms end after so many seconds without a new event.
LONGEST_SILENCE = 2 * 86_400

# This many of the items that somebody has viewed or saved count in their scores.
STRONGEST_INTERESTS = 20


def visit_depth(items: int) -> int:
    """Give how many entries of each of its two lists an item adds, in a visit of that many items."""
    return min(VISIT_DEPTH, VISIT_ENTRIES // items)
