"""This module learns whom the log's visitors have logged in as."""

from ease_pipeline.impact.log import NewShowings
from ease_pipeline.postgres.database import Transaction

MOST_BROWSERS = 100  # An id that the ledger and the new rows have with more visitors may be no person's.
MANY_LINKS = 1000  # After so many new links the planner needs new statistics.


def learn_links(transaction: Transaction, new: NewShowings) -> list[int]:
    """Note the new links, have the open days that they touch counted again, and return the entries that they touch."""
    if not transaction.rows("has_shown_visitors"):
        return []
    newest = transaction.value("newest_link")
    learned = transaction.run("learn_links", most_browsers=MOST_BROWSERS, **new.ranges).rowcount
    if not learned:
        return []
    if learned >= MANY_LINKS:
        transaction.run("analyze_visitors")
    transaction.run("recount_linked_days", link=newest)
    return list(transaction.run("entries_of_new_links", link=newest).scalars())
