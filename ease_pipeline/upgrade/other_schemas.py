"""This module finds the erasures of other schemas in this database that publish the same users."""

from collections.abc import Collection
from typing import Any

from ease_pipeline.core.redaction import HIDDEN, text_digest
from ease_pipeline.core.settings import SourceSettings
from ease_pipeline.data.source.schema import name_parts
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.postgres.qualifying import qualified, schema_name
from ease_pipeline.postgres.queries import query


def _has_same_settings(source: SourceSettings, user: str, table: str | None, query_digest: str | None) -> bool:
    """Compare with what a version recorded. What cannot be told apart is the same, which errs on the erased's side."""
    if user.strip('"').lower() != source.user.strip('"').lower():
        return False
    if source.query:
        return query_digest in (text_digest(source.query), text_digest(HIDDEN))
    recorded = [part.lower() for part in name_parts(table or "")]
    ours = [part.lower() for part in name_parts(source.table or "")]
    shorter = min(len(recorded), len(ours))  # Only one of the two names may have its schema.
    return recorded[-shorter:] == ours[-shorter:]


def erasures_by_schema(
    transaction: Transaction, source: SourceSettings, marks: Collection[str]
) -> dict[str, frozenset[str]]:
    """Give, for each schema that has published this source's users, the digests of those whom it erased."""
    found = {}
    for schema in transaction.run("installed_schemas").scalars().all():
        statement = query("erasures_and_sources").format(schema=schema_name(schema))
        row: Any = transaction.driver.execute(statement).fetchone()
        digests, its_marks, sources = row
        if set(marks).intersection(its_marks) or any(_has_same_settings(source, *recorded) for recorded in sources):
            found[schema] = frozenset(digests)
    return found


def erased_visitors_of(transaction: Transaction, schema: str) -> frozenset[int]:
    """Give the keys of the visitors that another schema has erased."""
    if not transaction.value("has_erased_visitors", schema=schema):
        return frozenset()
    return frozenset(key for (key,) in transaction.driver.execute(qualified(query("erased_visitors"), schema)))
