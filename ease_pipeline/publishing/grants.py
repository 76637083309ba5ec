"""This module lets publish.reader_role read the lists."""

from ease_pipeline.core.errors import UsageError
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.postgres.queries import identifier, query


def require_role(transaction: Transaction, role: str | None) -> None:
    if role and not transaction.value("has_role", name=role):
        raise UsageError(f"publish.reader_role names {role}, which does not exist.\nCREATE ROLE {identifier(role)};")


def grant_reader(transaction: Transaction, schema: str, role: str | None) -> None:
    if role:
        transaction.driver.execute(query("grant_reader").format(schema=identifier(schema), role=identifier(role)))
