"""This module finds signs that a valid rule does not say what its writer meant.

Such a rule is applied all the same, since the catalogue may be about to change.
"""

from ease_pipeline.postgres.database import Transaction
from ease_pipeline.publishing.attributes.expressions import Compiled

MOST_TRIED = 20_000  # A misspelt value is looked for among this many items, and as many are tried beside each page.
TRIED_PAGES = 50
COMPARE = "Compare its values with those of the catalogue, also in their case."


def _misspelling(transaction: Transaction, compiled: Compiled) -> str | None:
    """Find a value that no item has, although some have it in another case or with spaces around it."""
    if not compiled.named_values:
        return None
    names, values = zip(*sorted(compiled.named_values), strict=True)
    rows = transaction.rows("misspelt_value", names=list(names), values=list(values), most=MOST_TRIED)
    for row in rows:
        return f"It names {row['given']!r}, which no item has as its {row['name']}. Did you mean {row['spelling']!r}?"
    return None


def _holds_for_any(transaction: Transaction, query: str, condition: str) -> bool:
    statement = transaction.query(query).format(rule=condition, items=MOST_TRIED, pages=TRIED_PAGES)
    [(holds,)] = transaction.driver.execute(statement)
    return bool(holds)


def doubt_about(transaction: Transaction, key: str, compiled: Compiled, *, tries_pages: bool) -> str | None:
    """Say why a `where` or a `boost` may be a mistake, or give None.

    Args:
        tries_pages: Also try a rule that reads the page. That goes by a sample, so it can doubt a good rule.
    """
    if misspelling := _misspelling(transaction, compiled):
        return misspelling
    passes = compiled.sql if key == "where" else f"{compiled.sql} > 0"
    failure = "It is met by no item" if key == "where" else "It is above 0 for no item"
    if not compiled.reads_page:
        if not _holds_for_any(transaction, "is_met_on_offer", passes):
            return f"{failure} that is on offer. {COMPARE}"
    elif tries_pages and not _holds_for_any(transaction, "is_met_on_a_page", passes):
        return f"{failure} on the pages that were tried. Try it on a product in the console."
    return None
