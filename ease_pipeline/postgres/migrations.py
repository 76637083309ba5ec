"""This module creates our schema, and brings it up to date."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn, TypeAlias, TypeVar

import psycopg

from ease_pipeline.core.durations import format_duration
from ease_pipeline.core.errors import LockWaitError, ReplicationError, SchemaError
from ease_pipeline.core.files import Folder
from ease_pipeline.core.settings import Settings
from ease_pipeline.postgres import definitions
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.postgres.definitions import IdTypes, define_all
from ease_pipeline.postgres.lock import MIGRATING, RunLock, take_turn
from ease_pipeline.postgres.objects import INTERNAL_FUNCTIONS, SCHEMA_FILE
from ease_pipeline.postgres.privileges import closing_new_objects
from ease_pipeline.postgres.qualifying import SAFE_PATH
from ease_pipeline.postgres.queries import identifier
from ease_pipeline.postgres.replication import SubscriberChange, published_columns, subscriber_change
from ease_pipeline.postgres.revisions import MIGRATIONS, REVISIONS, is_up_to_date, revision_of

if TYPE_CHECKING:
    from alembic.runtime.migration import MigrationContext

log = logging.getLogger(__name__)

LOCK_WAIT_MILLISECONDS = 100
FIRST_PAUSE_SECONDS = 0.25
LONGEST_PAUSE_SECONDS = 5.0
PATIENCE_SECONDS = 600
# An upgrade commits after this revision has filled new tables, so that readers wait only for the short step in which
# the views and functions turn to them.
FILLED = "0004"
NAME_TAKEN = (psycopg.errors.DuplicateTable, psycopg.errors.DuplicateObject, psycopg.errors.DuplicateFunction)

Result = TypeVar("Result")
Conversion: TypeAlias = Callable[[Transaction, str], None]  # It is told the revision that the schema had just before.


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


def run_file(transaction: Transaction, path: Path, types: IdTypes) -> None:
    """Run a file of DDL, whose names have no schema."""
    with _inside_schema(transaction):
        transaction.driver.execute(types.filled_in(path.read_text(encoding="utf-8")))


def _transaction_of(context: "MigrationContext") -> Transaction:
    assert context.connection is not None
    return Transaction(context.connection, context.opts["schema"])


def apply_sql(context: "MigrationContext", name: str) -> None:
    """Run one of a migration's .sql files."""
    text = (MIGRATIONS / name).read_text(encoding="utf-8")
    _transaction_of(context).driver.execute(context.opts["id_types"].filled_in(text))


def claim_names(context: "MigrationContext", names: list[str]) -> None:
    """Claim the names of a revision's new views and functions. From revision 0009 on, `define_all` does that."""
    definitions.claim_names(_transaction_of(context), names)


def replay_migrations(transaction: Transaction, target: str, types: IdTypes) -> None:
    """Migrate the tables up to a revision. At the newest, also define every view and function as it is today."""
    from alembic import command  # It is slow to import, and seldom needed.
    from alembic.config import Config

    config = Config(attributes={"connection": transaction.connection, "id_types": types, "schema": transaction.schema})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    with _inside_schema(transaction):
        command.upgrade(config, target)
    if target == REVISIONS[-1]:
        define_all(transaction, types)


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
    transaction: Transaction, settings: Settings, types: IdTypes, *, allowed_before: bool = False
) -> Iterator[None]:
    """Guard a block of DDL.

    Args:
        allowed_before: `allow_replication = true` was set for an earlier change, so it does not vouch for this one.
    """
    schema = settings.publish.schema_name
    before = published_columns(transaction.driver, schema)
    with closing_new_objects(transaction, schema):
        yield
    after = published_columns(transaction.driver, schema)

    allowed = settings.publish.allow_replication
    is_allowed = allowed == REVISIONS[-1] or (allowed is True and not allowed_before)
    if is_allowed or not subscriber_change(before, after):
        return
    # The consent will hold for the upgrade's later steps too, so the subscribers must be ready for those. The refusal
    # takes all of this back.
    replay_migrations(transaction, REVISIONS[-1], types)
    every_step = sorted([*after, *published_columns(transaction.driver, schema)], key=attrgetter("table"))
    if change := subscriber_change(before, every_step):
        consent = f'"{REVISIONS[-1]}"' if allowed_before else "true"
        _refuse_to_stop_subscribers(change, settings, consent)


def _take_step(transaction: Transaction, settings: Settings, convert: Conversion) -> bool:
    """Migrate as far as one transaction may go, and return whether the schema is up to date."""
    schema = transaction.schema
    revision = revision_of(transaction, schema)
    if revision is None or is_up_to_date(transaction, revision):
        return True
    target = FILLED if revision < FILLED else REVISIONS[-1]
    take_turn(transaction, schema, MIGRATING)
    types = IdTypes(**transaction.rows("id_types")[0])
    allowed_before = bool(transaction.value("allowed_replication_before"))
    try:
        with _changing_schema(transaction, settings, types, allowed_before=allowed_before):
            replay_migrations(transaction, target, types)
    except NAME_TAKEN as error:
        raise SchemaError(
            f"The schema {schema} holds someone else's object under a name that this release needs: "
            f"{error.diag.message_primary or error}.\nRename it, and run this again. Nothing was changed."
        ) from None
    if target < REVISIONS[-1]:
        return False
    convert(transaction, revision)
    if revision == target:
        log.info("Defined the views and functions of the schema %s again.", schema)
    else:
        log.info("Migrated the schema %s to revision %s.", schema, target)
    return True


def between_readers(lock: RunLock, change: Callable[[Transaction], Result]) -> Result:
    """Make a change to the tables in a transaction of its own, at a moment when no reader holds them.

    Readers queue behind a statement that waits for a table, so it waits only for a moment, and then starts again.
    """
    schema = lock.database.schema
    deadline = time.monotonic() + PATIENCE_SECONDS
    pause = FIRST_PAUSE_SECONDS
    while True:
        try:
            with lock.transaction() as transaction:
                transaction.run("limit_lock_waits", milliseconds=str(LOCK_WAIT_MILLISECONDS))
                return change(transaction)
        except LockWaitError:
            with lock.database.transaction() as transaction:
                holders = ", ".join(map(str, transaction.run("table_holders", name=schema).scalars()))
        users = f"open transactions use it (pid {holders})" if holders else "it is in use all the time"
        cause = f"The schema {schema} needs a migration, but {users}."
        if time.monotonic() > deadline:
            raise SchemaError(f"{cause}\nEnd them, and run this again. Readers are not affected.")
        if pause == FIRST_PAUSE_SECONDS:
            log.warning("%s Trying again for up to %s.", cause, format_duration(PATIENCE_SECONDS))
        time.sleep(pause)
        pause = min(2 * pause, LONGEST_PAUSE_SECONDS)


def migrate(lock: RunLock, settings: Settings, convert: Conversion) -> None:
    """Bring an older release's schema up to date, and `convert` its rows with the last step."""
    is_done = False
    while not is_done:
        is_done = between_readers(lock, partial(_take_step, settings=settings, convert=convert))


def create_schema(transaction: Transaction, settings: Settings, user_type: str, item_type: str) -> None:
    """Create today's tables, views and functions, for ids of these Postgres types."""
    schema = settings.publish.schema_name
    types = IdTypes(user_type=user_type, item_type=item_type)
    try:
        with _changing_schema(transaction, settings, types):
            if not transaction.value("has_schema", name=schema):
                transaction.driver.execute(f"CREATE SCHEMA {identifier(schema)}")
            run_file(transaction, SCHEMA_FILE, types)
            transaction.run("record_revision", revision=REVISIONS[-1])
            define_all(transaction, types)
    except NAME_TAKEN as error:
        raise SchemaError(
            f"The schema {schema} holds someone else's object under one of our names: "
            f"{error.diag.message_primary or error}.\nNothing was changed. Choose another publish.schema."
        ) from None
