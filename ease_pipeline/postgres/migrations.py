"""Creating our schema, and bringing it up to date."""

from typing import TYPE_CHECKING

import psycopg

from ease_pipeline.errors import SchemaError
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.postgres.queries import SQL_FOLDER, identifier

if TYPE_CHECKING:
    from alembic.runtime.migration import MigrationContext

MIGRATIONS = SQL_FOLDER / "migrations"
VERSION_TABLE = "ease_schema_version"
REVISIONS = sorted(path.name[:4] for path in (MIGRATIONS / "versions").glob("*.py"))
NAME_TAKEN = (psycopg.errors.DuplicateTable, psycopg.errors.DuplicateObject, psycopg.errors.DuplicateFunction)


def apply_sql(context: "MigrationContext", name: str) -> None:
    """Run a migration's .sql file, with the id types filled in."""
    assert context.connection is not None
    text = (MIGRATIONS / name).read_text(encoding="utf-8")
    for placeholder, type_name in context.opts["id_types"].items():
        text = text.replace("{{" + placeholder + "}}", type_name)
    Transaction(context.connection).driver.execute(text)


def _upgrade(transaction: Transaction, user_type: str, item_type: str) -> None:
    from alembic import command  # slow to import, and seldom needed
    from alembic.config import Config

    config = Config(attributes={"connection": transaction.connection})
    config.attributes["id_types"] = {"user_id": user_type, "item_id": item_type}
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, "head")


def open_schema(transaction: Transaction, schema: str) -> bool:
    """Whether our tables exist. Those of an older release are migrated."""
    if not transaction.value("has_relation", name=identifier(schema, VERSION_TABLE)):
        return False
    revision = transaction.value("schema_revision")
    if revision not in REVISIONS:
        raise SchemaError(
            f"The schema {schema} is at revision {revision}, which is newer than this ease-pipeline knows "
            f"({REVISIONS[-1]}).\nUpgrade ease-pipeline. Nothing was changed, and readers are not affected."
        )
    if revision != REVISIONS[-1]:
        [installation] = transaction.rows("installation")
        _upgrade(transaction, installation["user_type"], installation["item_type"])
    return True


def create_schema(transaction: Transaction, schema: str, user_type: str, item_type: str) -> None:
    if not transaction.value("has_schema", name=schema):
        transaction.driver.execute(f"CREATE SCHEMA {identifier(schema)}")
    # Another signature would be accepted, and then make callers' calls ambiguous.
    function = transaction.value("function_with_our_name", name=schema)
    conflict = f"function {function} already exists" if function else None
    try:
        if not conflict:
            _upgrade(transaction, user_type, item_type)
    except NAME_TAKEN as error:
        conflict = error.diag.message_primary
    if conflict:
        raise SchemaError(
            f"The schema {schema} holds someone else's object under one of our names: {conflict}.\n"
            "Nothing was changed. Choose another publish.schema."
        )
    transaction.run("record_installation", user_type=user_type, item_type=item_type)
