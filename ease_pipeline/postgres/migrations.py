"""Creating our schema, and bringing it up to date."""

import logging
import time
from typing import TYPE_CHECKING

import psycopg

from ease_pipeline.core.durations import format_duration
from ease_pipeline.core.errors import LockWaitError, SchemaError
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.postgres.lock import MIGRATING, RunLock, lock_key
from ease_pipeline.postgres.queries import SQL_FOLDER, identifier

if TYPE_CHECKING:
    from alembic.runtime.migration import MigrationContext

log = logging.getLogger(__name__)

LOCK_WAIT_MILLISECONDS = 100
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS, PATIENCE_SECONDS = 0.25, 5.0, 600
MIGRATIONS = SQL_FOLDER / "migrations"
VERSION_TABLE = "ease_schema_version"
REVISIONS = sorted(path.name[:4] for path in (MIGRATIONS / "versions").glob("*.py"))
READERS_FUNCTIONS = ["recommend", "recommend_for_items", "recommend_now", "rank_items", "recommend_again", "audience"]
INTERNAL_FUNCTIONS = [
    "readable_version",
    "popular_fill",
    "comparable_user",
    "comparable_item",
    "comparable_items",
    "marked",
    "place_of",
    "given_items",
    "scoring_of",
    "item_numbers",
    "within_caps",
    "live_scores",
    "listed_scores",
]
FUNCTIONS = READERS_FUNCTIONS + INTERNAL_FUNCTIONS
NAME_TAKEN = (psycopg.errors.DuplicateTable, psycopg.errors.DuplicateObject, psycopg.errors.DuplicateFunction)


def apply_sql(context: "MigrationContext", name: str) -> None:
    """Run a migration's .sql file, with the id types filled in."""
    assert context.connection is not None
    text = (MIGRATIONS / name).read_text(encoding="utf-8")
    for placeholder, type_name in context.opts["id_types"].items():
        text = text.replace("{{" + placeholder + "}}", type_name)
        text = text.replace("{{" + placeholder + "_collation}}", ' COLLATE "default"' * (type_name == "text"))
    Transaction(context.connection).driver.execute(text)


def _upgrade(transaction: Transaction, user_type: str, item_type: str) -> None:
    from alembic import command  # slow to import, and seldom needed
    from alembic.config import Config

    config = Config(attributes={"connection": transaction.connection})
    config.attributes["id_types"] = {"user_id": user_type, "item_id": item_type}
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, "head")


def _revision(transaction: Transaction, schema: str) -> str | None:
    if not transaction.value("has_relation", name=identifier(schema, VERSION_TABLE)):
        return None
    revision: str | None = transaction.value("schema_revision")
    if revision is None:
        raise SchemaError(
            f"The schema {schema} has our tables without their rows, as a dump with --schema-only leaves it.\n"
            "Drop that schema, and run again."
        )
    if revision not in REVISIONS:
        raise SchemaError(
            f"The schema {schema} is at revision {revision}, which is newer than this ease-pipeline knows "
            f"({REVISIONS[-1]}).\nUpgrade ease-pipeline. Nothing was changed, and readers are not affected."
        )
    return revision


def is_installed(transaction: Transaction, schema: str) -> bool:
    """Whether our tables exist. No migration runs until this transaction ends."""
    transaction.run("hold_off_migrations", class_id=MIGRATING, key=lock_key(schema))
    return _revision(transaction, schema) is not None


def _migrate_once(lock: RunLock) -> None:
    with lock.transaction() as transaction:
        if _revision(transaction, lock.database.schema) not in (None, REVISIONS[-1]):
            transaction.run("limit_lock_waits", milliseconds=str(LOCK_WAIT_MILLISECONDS))
            transaction.run("wait_for_lock", class_id=MIGRATING, key=lock.key)
            [installation] = transaction.rows("installation")
            try:
                _upgrade(transaction, installation["user_type"], installation["item_type"])
            except NAME_TAKEN as error:
                raise SchemaError(
                    f"The schema {lock.database.schema} holds someone else's object under a name that this release "
                    f"needs: {error.diag.message_primary}.\nRename it, and run this again. Nothing was changed."
                ) from None
            log.info("Migrating the schema %s to revision %s.", lock.database.schema, REVISIONS[-1])


def migrate(lock: RunLock) -> None:
    """Bring an older release's schema up to date, in one transaction.

    Readers queue behind a statement that waits for a table, so it waits only for a moment, and then starts again.
    """
    deadline, pause = time.monotonic() + PATIENCE_SECONDS, FIRST_PAUSE_SECONDS
    while True:
        try:
            return _migrate_once(lock)
        except LockWaitError:
            with lock.database.transaction() as transaction:
                holders = ", ".join(map(str, transaction.run("table_holders", name=lock.database.schema).scalars()))
        cause = (
            f"The schema {lock.database.schema} needs a migration, but open transactions use it (pid {holders or '?'})."
        )
        if time.monotonic() > deadline:
            raise SchemaError(
                f"{cause}\nEnd them, and run this again. Nothing was changed, and readers are not affected."
            )
        if pause == FIRST_PAUSE_SECONDS:
            log.warning("%s Trying again for up to %s.", cause, format_duration(PATIENCE_SECONDS))
        time.sleep(pause)
        pause = min(2 * pause, LONGEST_PAUSE_SECONDS)


def create_schema(transaction: Transaction, schema: str, user_type: str, item_type: str) -> None:
    if not transaction.value("has_schema", name=schema):
        transaction.driver.execute(f"CREATE SCHEMA {identifier(schema)}")
    # Another signature would be accepted, and then make callers' calls ambiguous.
    function = transaction.value("function_with_our_name", name=schema, functions=FUNCTIONS)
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
