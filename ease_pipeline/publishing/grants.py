"""This module lets publish.reader_role read the lists."""

from ease_pipeline.core.errors import UsageError
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.postgres.objects import READERS_FUNCTIONS, READERS_VIEWS, arguments_of
from ease_pipeline.postgres.queries import identifier, query


def require_role(transaction: Transaction, role: str | None) -> None:
    if role and not transaction.value("has_role", name=role):
        raise UsageError(f"publish.reader_role names {role}, which does not exist.\nCREATE ROLE {identifier(role)};")


def grant_reader(transaction: Transaction, schema: str, role: str | None) -> None:
    if not role:
        return
    [types] = transaction.rows("id_types")
    views = ", ".join(map(transaction.named, READERS_VIEWS))
    functions = ", ".join(f"{transaction.named(name)}({arguments_of(name, **types)})" for name in READERS_FUNCTIONS)
    names = {"schema": identifier(schema), "role": identifier(role), "views": views, "functions": functions}
    transaction.driver.execute(query("grant_reader").format(**names))
