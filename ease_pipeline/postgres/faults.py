"""This module turns drivers' errors into ours, which say whether a fault may pass by itself, and what to do."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import adbc_driver_manager
import psycopg
from sqlalchemy.exc import DBAPIError

from ease_pipeline.core.errors import (
    NO_MEMORY,
    DatabaseError,
    DiskFullError,
    EaseError,
    LockWaitError,
    TransientError,
    UsageError,
    describe_failure,
)
from ease_pipeline.core.redaction import without_passwords
from ease_pipeline.postgres.address import Address

# These are SQLSTATE codes. One of two characters stands for its whole class.
DISK_FULL = "53100"
LOCK_STATES = (
    "55P03",  # lock_not_available
    "40P01",  # deadlock_detected
)
PASSING_STATES = (
    "08",  # connection_exception
    "40",  # transaction_rollback
    "53300",  # too_many_connections
    "57P01",  # admin_shutdown
    "57P02",  # crash_shutdown
    "57P03",  # cannot_connect_now
    "57P04",  # database_dropped
)
WRONG_SQL_STATES = (
    "42",  # syntax_error_or_access_rule_violation
    "22",  # data_exception
    "25006",  # read_only_sql_transaction
    "0A",  # feature_not_supported
    "3F",  # invalid_schema_name
)
DRIVER_PREFIX = re.compile(r"^.*?(ERROR|FATAL): +|^\w+: \[libpq\] ", re.DOTALL)
REFUSED_LOGIN = re.compile(
    r"password|does not exist|pg_hba|not permitted|permission denied|certificate|invalid|no such d"
)
FIXES = {
    "25006": "The user's own SQL runs read-only, and the lists need a primary server, not a replica.",
    "25P04": "transaction_timeout did this. Lift it for the role: ALTER ROLE ... SET transaction_timeout = 0.",
    "42501": "Grant that to the role, or connect as another.",
    "57014": "If statement_timeout did this, raise it for the role: ALTER ROLE ... SET statement_timeout = 0.",
}


def _as_sentence(text: str) -> str:
    return text.rstrip(".") + "."


def _message(error: Exception) -> str:
    """Give what Postgres said, without the query and without what a driver has put around it.

    It is one line, because erased ids are looked for from our opening words to the end of their line.
    """
    if isinstance(error, psycopg.Error) and error.diag.message_primary:
        sentence = _as_sentence(error.diag.message_primary)
        hint = error.diag.message_hint
        said = f"{sentence} {hint}" if hint else sentence
        return said.replace("\n", " ")
    text, _, _ = str(error).partition("Query was:")
    first_line, _, _ = DRIVER_PREFIX.sub("", text.strip()).partition("\n")
    return _as_sentence(first_line.strip())


def _hidden_rows(message: str, setting: str | None) -> UsageError:
    fix = "Give the role BYPASSRLS, or read through a view of the table's owner."
    if setting:
        section = "publish" if setting.startswith("publish") else "source"
        fix += f" If the policy is meant, set {section}.allow_row_security = true."
    return UsageError(f"Row-level security would hide rows from {setting or 'our own queries'}: {message}\n{fix}")


def classify(error: Exception, address: Address, setting: str | None = None) -> EaseError:
    """Give our error for a driver's. `setting` is that of `database_errors`."""
    state = getattr(error, "sqlstate", None) or ""
    message = without_passwords(_message(error))
    if not state and NO_MEMORY.search(str(error)):  # The server's own errors have a state.
        return EaseError(describe_failure(MemoryError()))
    if "row-level security" in message:
        return _hidden_rows(message, setting)
    if "conflict with recovery" in message:
        return TransientError(
            f"The replica at {address} cancelled the read: {message}\n"
            "Set hot_standby_feedback = on there, or raise max_standby_streaming_delay."
        )
    if state == DISK_FULL:
        return DiskFullError(f"Postgres at {address} has a full disk: {message}\nFree some space on that server.")
    if state in LOCK_STATES:
        return LockWaitError(f"Postgres at {address} gave up waiting for a lock: {message}\nEnd what holds it.")
    if not state and "connect" in str(error) and REFUSED_LOGIN.search(message):
        return UsageError(f"Postgres at {address} refused the connection: {message}\nCorrect {address.variable}.")
    if not state or state.startswith(PASSING_STATES):
        return TransientError(
            f"The connection to Postgres at {address} failed: {message}\n"
            f"Check that the server is up, and that {address.variable} names it."
        )
    fix = FIXES.get(state, f"Correct {setting} in the settings." if setting else "")
    if setting and state.startswith(WRONG_SQL_STATES):
        return UsageError(f"Postgres refused {setting}: {message}\n{fix}")
    return DatabaseError(f"Postgres at {address} reported: {message}\n{fix}".strip())


@contextmanager
def database_errors(address: Address, setting: str | None = None) -> Iterator[None]:
    """Translate the errors of a block.

    Args:
        setting: The part of ease.toml that the block's SQL came from. None means that the SQL is our own.
    """
    try:
        yield
    except DBAPIError as error:
        cause = error.orig if isinstance(error.orig, Exception) else error
        raise classify(cause, address, setting) from None
    except (psycopg.Error, adbc_driver_manager.Error) as error:
        raise classify(error, address, setting) from None
