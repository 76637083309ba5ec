"""Erasures that a new schema takes over from others in its database."""

import json
import logging

from ease_pipeline.core.settings import SourceSettings
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.postgres.queries import identifier, query

log = logging.getLogger(__name__)


def erased_elsewhere(transaction: Transaction, source: SourceSettings) -> frozenset[str]:
    """Digests of the users who were erased from a schema with the same source."""
    rows, erased = json.dumps(source.model_dump(include={"table", "query"}, exclude_none=True)), set[str]()
    for schema in transaction.run("other_installations").scalars().all():
        statement = query("erasures_of_source").format(schema=identifier(schema).replace("%", "%%"))
        if found := {digest for (digest,) in transaction.driver.execute(statement, [rows, source.user])}:
            log.info("The schema %s has the same source, so the users that it erased stay out of this one.", schema)
            erased |= found
    return frozenset(erased)
