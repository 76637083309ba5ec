"""Who may read the lists."""

import logging

from ease_pipeline.core.errors import UsageError
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.postgres.migrations import FUNCTIONS, INTERNAL_FUNCTIONS
from ease_pipeline.postgres.queries import identifier, query

log = logging.getLogger(__name__)


def require_role(transaction: Transaction, role: str | None) -> None:
    if role and not transaction.value("has_role", name=role):
        raise UsageError(f"publish.reader_role names {role}, which does not exist.\nCREATE ROLE {identifier(role)};")


def grant_reader(transaction: Transaction, schema: str, role: str | None) -> None:
    if role:
        transaction.driver.execute(query("grant_reader").format(schema=identifier(schema), role=identifier(role)))


def close_functions(transaction: Transaction, schema: str, is_new_copy: bool) -> None:
    """A restore with --no-acl lets everybody call them. A grant to PUBLIC that somebody made on purpose stays."""
    found = transaction.rows("open_functions", name=schema, functions=FUNCTIONS)
    if any(each["is_default"] or (is_new_copy and each["name"] in INTERNAL_FUNCTIONS) for each in found):
        transaction.driver.execute(
            f"REVOKE ALL ON FUNCTION {', '.join(each['signature'] for each in found)} FROM PUBLIC"
        )
        log.warning("Everybody could call our functions, as after a restore without grants. That is revoked.")
