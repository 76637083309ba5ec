"""This module makes the stored rules by attribute hold for requests."""

from ease_pipeline.postgres.database import Transaction


def install_rules(transaction: Transaction) -> None:
    """Call this at the end of a transaction that has changed attribute_rules or item_attributes.

    It surveys the items under each rule, and writes the rules into the functions that run them. That blocks no reader.
    The work is done in sql/functions/rules/, so that defining the functions at an upgrade can do it too.
    """
    transaction.run("install_rules")
