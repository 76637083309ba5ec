"""This module keeps what we create closed.

By default Postgres lets everybody call a function, and ALTER DEFAULT PRIVILEGES may give other roles any new object. A
grant that an operator makes afterwards is left alone.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ease_pipeline.postgres.database import Transaction
from ease_pipeline.postgres.objects import (
    FUNCTIONS,
    INTERNAL_FUNCTIONS,
    PUBLIC_FUNCTIONS,
    READERS_FUNCTIONS,
    RELATIONS,
    VIEWS,
    arguments_of,
)
from ease_pipeline.postgres.queries import identifier

log = logging.getLogger(__name__)

Grant = dict[str, Any]  # This is a row of the query `grants`.


def _grants(transaction: Transaction, schema: str) -> list[Grant]:
    return transaction.rows("grants", schema=identifier(schema))


def _revoke(transaction: Transaction, grants: list[Grant]) -> None:
    statements = [
        "REVOKE {privilege} ON {kind} {quoted} FROM {role} CASCADE".format(**grant) for grant in grants if grant["role"]
    ]
    if statements:
        transaction.driver.execute(";".join(statements))


@contextmanager
def closing_new_objects(transaction: Transaction, schema: str) -> Iterator[None]:
    """Whatever the block creates in the schema is left to its owner alone.

    An object is not new if it was only renamed, or was made again under its old name.
    """

    def identities(grant: Grant) -> set[tuple[str, object]]:
        # A public function stays the same one when it gains an argument.
        name = grant["name"] if grant["name"] in PUBLIC_FUNCTIONS else grant["quoted"]
        return {(grant["kind"], name), (grant["kind"], grant["oid"])}

    before: set[tuple[str, object]] = set()
    for grant in _grants(transaction, schema):
        before |= identities(grant)
    yield
    on_new_objects = [grant for grant in _grants(transaction, schema) if before.isdisjoint(identities(grant))]
    _revoke(transaction, on_new_objects)


def _is_ours(grant: Grant, types: dict[str, str]) -> bool:
    """Say whether a grant is on one of our objects, since the schema may hold other people's too."""
    if grant["kind"] == "SCHEMA":
        return False
    if grant["kind"] != "FUNCTION":
        return grant["name"] in RELATIONS
    if grant["name"] in PUBLIC_FUNCTIONS:  # Somebody may have overloaded it.
        return bool(grant["arguments"] == arguments_of(grant["name"], **types))
    return grant["name"] in FUNCTIONS


def _only_reads_lists(grant: Grant) -> bool:
    return grant["name"] in (*VIEWS, *READERS_FUNCTIONS) and grant["privilege"] in ("SELECT", "EXECUTE")


def _shows_lost_grants(grant: Grant, *, is_new_here: bool) -> bool:
    """Say whether everybody may call a function only because our grants are gone, as after `pg_dump --no-acl`."""
    if grant["role"] != "PUBLIC" or grant["kind"] != "FUNCTION":
        return False
    return bool(grant["was_never_set"]) or (is_new_here and grant["name"] in INTERNAL_FUNCTIONS)


def revoke_default_grants(transaction: Transaction, schema: str, is_new_here: bool) -> None:
    """Close our objects again after a restore or an upgrade.

    Where the grants survived, those that only let a role read the lists stay, since an application may rely on them.

    Args:
        is_new_here: Whether the schema has just been restored or upgraded.
    """
    [types] = transaction.rows("id_types")
    defaults = [grant for grant in _grants(transaction, schema) if grant["is_default"] and _is_ours(grant, types)]
    if any(_shows_lost_grants(grant, is_new_here=is_new_here) for grant in defaults):
        unwanted = defaults
    elif is_new_here:
        unwanted = [grant for grant in defaults if not _only_reads_lists(grant)]
    else:
        unwanted = []
    if unwanted:
        _revoke(transaction, unwanted)
        roles = ", ".join(sorted({grant["role"] for grant in unwanted}))
        log.warning("Default privileges had opened our internal objects to %s. That is revoked.", roles)
