"""This module finds the erasures of other schemas in this database that publish the same users."""

from ease_pipeline.core.redaction import text_digest
from ease_pipeline.core.settings import SourceSettings
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.postgres.queries import identifier, query


def erasures_by_schema(transaction: Transaction, source: SourceSettings) -> dict[str, frozenset[str]]:
    """Give, for each schema that has published this source's users, the digests of those whom it erased."""
    rows = {"user": source.user, "table": source.table, "query": source.query and text_digest(source.query)}
    found = {}
    for schema in transaction.run("installed_schemas").scalars().all():
        statement = query("erasures_of_source").format(schema=identifier(schema).replace("%", "%%"))
        for (digests,) in transaction.driver.execute(statement, rows):
            found[schema] = frozenset(digests)
    return found
