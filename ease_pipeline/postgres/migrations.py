"""This module creates our schema, and brings it up to date."""

import logging
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn, TypeAlias

import psycopg

from ease_pipeline.core.durations import format_duration
from ease_pipeline.core.errors import LockWaitError, OldSchemaError, ReplicationError, SchemaError
from ease_pipeline.core.files import Folder
from ease_pipeline.core.settings import Settings
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.postgres.lock import MIGRATING, RunLock, lock_key, take_turn
from ease_pipeline.postgres.objects import INTERNAL_FUNCTIONS, PUBLIC_FUNCTIONS, arguments_of
from ease_pipeline.postgres.privileges import closing_new_objects
from ease_pipeline.postgres.qualifying import SAFE_PATH, qualified
from ease_pipeline.postgres.queries import SQL_FOLDER, identifier
from ease_pipeline.postgres.replication import SubscriberChange, published_columns, subscriber_change

if TYPE_CHECKING:
    from alembic.runtime.migration import MigrationContext

log = logging.getLogger(__name__)

LOCK_WAIT_MILLISECONDS = 100
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS, PATIENCE_SECONDS = 0.25, 5.0, 600
MIGRATIONS = SQL_FOLDER / "migrations"
DEFINITIONS = ("functions/internal", "functions/placements", "functions", "views")  # They are applied in this order.
VERSION_TABLE = "ease_schema_version"
REVISIONS = sorted(path.name[:4] for path in (MIGRATIONS / "versions").glob("*.py"))
# An upgrade commits after this revision has filled new tables, so that readers wait only for the short step in which
# the views and functions turn to them.
FILLED = "0004"
NAME_TAKEN = (psycopg.errors.DuplicateTable, psycopg.errors.DuplicateObject, psycopg.errors.DuplicateFunction)

Conversion: TypeAlias = Callable[[Transaction, str], None]  # It is told the revision that the schema had just before.


def _filled(path: Path, id_types: dict[str, str]) -> str:
    """Read a file of SQL, and fill in the id types."""
    text = path.read_text(encoding="utf-8")
    for placeholder, type_name in id_types.items():
        text = text.replace("{{" + placeholder + "}}", type_name)
        text = text.replace("{{" + placeholder + "_collation}}", ' COLLATE "default"' if type_name == "text" else "")
    return text


def _define(transaction: Transaction, path: Path, id_types: dict[str, str]) -> None:
    """Define the views or functions of a file, with the placeholders that sql/README.md describes."""

    def full_name(comment: re.Match[str]) -> str:
        name = comment[1]
        if name in PUBLIC_FUNCTIONS:
            name += f"({arguments_of(name, id_types['user_id'], id_types['item_id'])})"
        return f"COMMENT ON FUNCTION {transaction.named(name)}"

    text = re.sub(r"COMMENT ON FUNCTION (\w+)", full_name, qualified(_filled(path, id_types), transaction.schema))
    if "{{comparable " in text:
        body = transaction.value("comparable_user_body").removeprefix("RETURN ")
        text = re.sub(r"\{\{comparable (\S+)\}\}", lambda match: re.sub(r"\bid\b", match[1], body, count=1), text)
    transaction.driver.execute(text)


@contextmanager
def _inside_schema(transaction: Transaction) -> Iterator[None]:
    """Put our schema on the search path, as migrations need it, unless that could run somebody else's code."""
    if planted := transaction.value(
        "stand_in_for_built_in", schema=identifier(transaction.schema), names=INTERNAL_FUNCTIONS
    ):
        raise SchemaError(
            f"Another role owns {planted}, which could be called in place of one that we rely on, with our rights. "
            "Nothing was changed.\nRename it, or move it to another schema."
        )
    transaction.run("set_search_path", path=f"{identifier(transaction.schema)}, pg_temp")
    yield
    transaction.run("set_search_path", path=SAFE_PATH)


def define_view(transaction: Transaction, name: str, item_type: str) -> None:
    _define(transaction, SQL_FOLDER / "views" / f"{name}.sql", {"item_id": item_type})


def apply_sql(context: "MigrationContext", name: str) -> None:
    """Run one of a migration's .sql files."""
    assert context.connection is not None
    Transaction(context.connection, context.opts["schema"]).driver.execute(
        _filled(MIGRATIONS / name, context.opts["id_types"])
    )


def claim_names(context: "MigrationContext", names: list[str]) -> None:
    """Make sure that nobody else has the names of a revision's new views and functions.

    They are defined with CREATE OR REPLACE, which would overwrite such an object, or add an ambiguous overload.
    """
    assert context.connection is not None
    if taken := Transaction(context.connection, context.opts["schema"]).run("taken_names", names=names).scalars().all():
        raise psycopg.errors.DuplicateObject(f"{', '.join(taken)} already exists")


def _upgrade(transaction: Transaction, target: str, user_type: str, item_type: str) -> None:
    """Migrate the tables up to a revision, and then define every function and view as it is today."""
    from alembic import command  # It is slow to import, and seldom needed.
    from alembic.config import Config

    id_types = {"user_id": user_type, "item_id": item_type}
    config = Config(
        attributes={"connection": transaction.connection, "id_types": id_types, "schema": transaction.schema}
    )
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    with _inside_schema(transaction):
        command.upgrade(config, target)
    for folder in DEFINITIONS if target == REVISIONS[-1] else ():
        for path in sorted((SQL_FOLDER / folder).glob("*.sql")):
            _define(transaction, path, id_types)


def _revision(transaction: Transaction, schema: str) -> str | None:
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


def is_installed(transaction: Transaction, schema: str) -> bool:
    """Say whether our tables exist, and refuse an older release's. No migration runs until this transaction ends."""
    transaction.run("hold_off_migrations", class_id=MIGRATING, key=lock_key(schema))
    revision = _revision(transaction, schema)
    if revision not in (None, REVISIONS[-1]):
        raise OldSchemaError(
            f"The schema {schema} was made by an earlier release, and this command only reads it.\n"
            "Run `ease upgrade`, as `ease run` and `ease serve` do by themselves. Readers are not affected."
        )
    return revision is not None


def _refuse_to_stop_subscribers(change: SubscriberChange, settings: Settings, consent: str) -> NoReturn:
    file = f"subscribers-{settings.folder_name}.sql"
    Folder(str(settings.home)).write(file, [f"{change.sql}\n".encode()])
    raise ReplicationError(
        f"The schema {settings.publish.schema_name} needs new tables or columns, and {change.publications} would send "
        "them to subscribers that lack them. That would stop all replication to those, so nothing was changed.\n"
        "Either keep our schema in another database: name that in EASE_DATABASE_URL, and this one in EASE_SOURCE_URL.\n"
        f"Or run {settings.home / file} on every subscriber, then set allow_replication = {consent} under [publish]."
    )


@contextmanager
def _changing_schema(
    transaction: Transaction, settings: Settings, types: dict[str, str], allowed_before: bool = False
) -> Iterator[None]:
    """Guard a block of DDL. An `allow_replication = true` from an earlier change does not vouch for this one."""
    schema, allowed = settings.publish.schema_name, settings.publish.allow_replication
    before = published_columns(transaction.driver, schema)
    with closing_new_objects(transaction, schema):
        yield
    after = published_columns(transaction.driver, schema)
    is_allowed = allowed == REVISIONS[-1] or (allowed is True and not allowed_before)
    if is_allowed or not subscriber_change(before, after):
        return
    # The consent will hold for the upgrade's later steps too, so the subscribers must be ready for those. The refusal
    # takes all of this back.
    _upgrade(transaction, REVISIONS[-1], **types)
    every_step = sorted([*after, *published_columns(transaction.driver, schema)], key=attrgetter("table"))
    if change := subscriber_change(before, every_step):
        _refuse_to_stop_subscribers(change, settings, f'"{REVISIONS[-1]}"' if allowed_before else "true")


def _take_step(lock: RunLock, settings: Settings, convert: Conversion) -> bool:
    """Migrate as far as one transaction may go, and return whether the schema is up to date."""
    schema = lock.database.schema
    with lock.transaction() as transaction:
        if (revision := _revision(transaction, schema)) is None or revision == REVISIONS[-1]:
            return True
        target = FILLED if revision < FILLED else REVISIONS[-1]
        transaction.run("limit_lock_waits", milliseconds=str(LOCK_WAIT_MILLISECONDS))
        take_turn(transaction, schema, MIGRATING)
        [types] = transaction.rows("id_types")
        try:
            with _changing_schema(transaction, settings, types, bool(transaction.value("allowed_replication_before"))):
                _upgrade(transaction, target, **types)
        except NAME_TAKEN as error:
            raise SchemaError(
                f"The schema {schema} holds someone else's object under a name that this release needs: "
                f"{error.diag.message_primary or error}.\nRename it, and run this again. Nothing was changed."
            ) from None
        if target < REVISIONS[-1]:
            return False
        convert(transaction, revision)
    log.info("Migrated the schema %s to revision %s.", schema, target)
    return True


def migrate(lock: RunLock, settings: Settings, convert: Conversion) -> None:
    """Bring an older release's schema up to date, and `convert` its rows with the last step.

    Readers queue behind a statement that waits for a table, so it waits only for a moment, and then starts again.
    """
    deadline, pause = time.monotonic() + PATIENCE_SECONDS, FIRST_PAUSE_SECONDS
    while True:
        try:
            if _take_step(lock, settings, convert):
                return
            continue
        except LockWaitError:
            with lock.database.transaction() as transaction:
                holders = ", ".join(map(str, transaction.run("table_holders", name=lock.database.schema).scalars()))
        cause = (
            f"The schema {lock.database.schema} needs a migration, but open transactions use it (pid {holders or '?'})."
        )
        if time.monotonic() > deadline:
            raise SchemaError(f"{cause}\nEnd them, and run this again. Readers are not affected.")
        if pause == FIRST_PAUSE_SECONDS:
            log.warning("%s Trying again for up to %s.", cause, format_duration(PATIENCE_SECONDS))
        time.sleep(pause)
        pause = min(2 * pause, LONGEST_PAUSE_SECONDS)


def drop_old_tables(transaction: Transaction, user_type: str, item_type: str) -> None:
    """Drop what the first revisions made and today's views and functions no longer use."""
    with _inside_schema(transaction):
        transaction.driver.execute(
            _filled(MIGRATIONS / "0006_old_tables.sql", {"user_id": user_type, "item_id": item_type})
        )


def create_schema(transaction: Transaction, settings: Settings, user_type: str, item_type: str) -> None:
    schema = settings.publish.schema_name
    types = {"user_type": user_type, "item_type": item_type}
    try:
        with _changing_schema(transaction, settings, types):
            if not transaction.value("has_schema", name=schema):
                transaction.driver.execute(f"CREATE SCHEMA {identifier(schema)}")
            _upgrade(transaction, REVISIONS[-1], **types)
            drop_old_tables(transaction, **types)
    except NAME_TAKEN as error:
        raise SchemaError(
            f"The schema {schema} holds someone else's object under one of our names: "
            f"{error.diag.message_primary or error}.\nNothing was changed. Choose another publish.schema."
        ) from None
