"""This module finds out whether a schema is ours, and whether it is today's."""

from ease_pipeline.core.errors import OldSchemaError, SchemaError
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.postgres.definitions import has_todays_definitions
from ease_pipeline.postgres.lock import MIGRATING, lock_key
from ease_pipeline.postgres.queries import SQL_FOLDER, identifier

MIGRATIONS = SQL_FOLDER / "migrations"
VERSION_TABLE = "ease_schema_version"
REVISIONS = sorted(path.name[:4] for path in (MIGRATIONS / "versions").glob("*.py"))


def revision_of(transaction: Transaction, schema: str) -> str | None:
    """Give the schema's revision, or None if it has none of our tables. A later release's is refused."""
    if not transaction.value("has_relation", name=identifier(schema, VERSION_TABLE)):
        return None
    revision: str | None = transaction.value("schema_revision")
    if revision is None:
        raise SchemaError(
            f"The schema {schema} has our tables without their rows, as a dump with --schema-only leaves it.\n"
            "Restore those rows too. Or choose another publish.schema, or drop this one if it holds nothing but ours."
        )
    if revision not in REVISIONS:
        raise SchemaError(
            f"The schema {schema} is at revision {revision}, which is newer than this ease-pipeline knows "
            f"({REVISIONS[-1]}).\nUpgrade ease-pipeline. Nothing was changed, and readers are not affected."
        )
    return revision


def is_up_to_date(transaction: Transaction, revision: str) -> bool:
    return revision == REVISIONS[-1] and has_todays_definitions(transaction)


def is_installed(transaction: Transaction, schema: str) -> bool:
    """Say whether our tables exist, and refuse an older release's. No migration runs until this transaction ends."""
    transaction.run("hold_off_migrations", class_id=MIGRATING, key=lock_key(schema))
    revision = revision_of(transaction, schema)
    if revision is None:
        return False
    if not is_up_to_date(transaction, revision):
        cause = "was made by an earlier release"
        if revision == REVISIONS[-1]:
            cause = "has other views or functions than this ease-pipeline"
        raise OldSchemaError(
            f"The schema {schema} {cause}, and this command only reads it.\n"
            "Run `ease upgrade`, as `ease run` and `ease serve` do by themselves. Readers are not affected."
        )
    return True
