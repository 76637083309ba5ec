"""This module takes people out of the log, the ledger and the experiments. The query delete_log_of erases users."""

from collections.abc import Collection

from ease_pipeline.postgres.database import Transaction

# Each table of the log has a column that numbers its rows, and one in log_progress for the last that has been counted.
NUMBERED_TABLES = (("showing_records", "showing", "counted"), ("event_records", "event_number", "counted_event"))


def visitors_in_log(transaction: Transaction, *, users: list[str], comparable: list[str]) -> list[int]:
    """List the keys of the visitors that the log or the ledger has seen with some users.

    Args:
        transaction: It must not have erased the users from the log yet.
        users: Their ids, in every known spelling.
        comparable: Their ids in the comparable form.
    """
    return list(transaction.run("visitors_in_log", users=users, comparable=comparable).scalars())


def erase_visitors_from_log(transaction: Transaction, keys: Collection[int]) -> None:
    """Delete those visitors' own rows, and take them off the rows that have a user.

    Args:
        transaction: It must have taken the turn of COUNTING, and must record the visitors as erased.
        keys: The visitors, as visitor_key gives them.
    """
    if keys:
        transaction.run("delete_log_of_visitors", keys=list(keys))


def unname_late_rows(transaction: Transaction) -> None:
    """Take erased ids out of the showings and the events that were being written during their erasure."""
    for table, number, counted in NUMBERED_TABLES:
        for name in ("unname_erased_users", "unname_erased_visitors"):
            statement = transaction.query(name).format(table=transaction.named(table), number=number, counted=counted)
            transaction.driver.execute(statement)
