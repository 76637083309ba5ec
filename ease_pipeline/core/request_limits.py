"""These limits bound what a request costs, and whom it takes for a person. SQL is given them from here."""

LONGEST_VISITOR = 1000  # A visitor's id has at most this many bytes.
MOST_PLACEMENTS = 50  # A page has at most this many placements.
LATEST_EVENTS = 300  # This many of a person's events of each kind count, so that views cannot crowd out a cart.
MOST_ACCOUNTS = 10  # A household has no more. A visitor that has is a till, or a tracker's default.
MOST_NEW_BROWSERS = 10  # A user id that has had more visitors since the night stands for many people.
MOST_SEARCHED = 50_000  # A placement's boost and max_per are tried on at most this many items at once.
MOST_CONTENDERS = 2000  # At most this many of those are scored.

# Trackers write these where they have no id.
_NAMES = (
    "undefined", "null", "none", "nil", "nan", "false", "unknown", "anonymous", "guest", "deleted", "n/a", "(not set)",
    "NaN", "[object Object]", "0", "-1", "-", " ", "00000000-0000-0000-0000-000000000000",
)  # fmt: skip
NAMES_OF_NOBODY = sorted({spelling for name in _NAMES for spelling in (name, name.upper(), name.title())})

# These are the values of the placeholders in the SQL.
REQUEST_VALUES: dict[str, object] = {
    "latest_events": LATEST_EVENTS,
    "longest_visitor": LONGEST_VISITOR,
    "most_placements": MOST_PLACEMENTS,
    "most_accounts": MOST_ACCOUNTS,
    "most_new_browsers": MOST_NEW_BROWSERS,
    "most_searched": MOST_SEARCHED,
    "most_contenders": MOST_CONTENDERS,
    "names_of_nobody": str(NAMES_OF_NOBODY),
}
