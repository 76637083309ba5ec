"""These limits bound what one request can cost. The SQL functions are given them from here."""

LONGEST_VISITOR = 1000  # A visitor's id has at most this many bytes.
MOST_PLACEMENTS = 50  # A page has at most this many placements.
LATEST_EVENTS = 300  # This many of a visitor's events of each kind count, so that views cannot crowd out a cart.
