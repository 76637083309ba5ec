"""This module turns drivers' errors into ours, which say whether a fault may pass by itself and what to do about the
rest.
"""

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

LOCK_STATES = ("55P03", "40P01")
PASSING_STATES = ("08", "40", "53300", "57P01", "57P02", "57P03", "57P04")
REFUSED_LOGIN = re.compile(
    r"password|does not exist|pg_hba|not permitted|permission denied|certificate|invalid|no such d"
)
FIXES = {
    "25006": "The user's own SQL runs read-only, and the lists need a primary server, not a replica.",
    "25P04": "transaction_timeout did this. Lift it for the role: ALTER ROLE ... SET transaction_timeout = 0.",
    "42501": "Grant that to the role, or connect as another.",
    "57014": "If statement_timeout did this, raise it for the role: ALTER ROLE ... SET statement_timeout = 0.",
}


def _message(error: Exception) -> str:
    if isinstance(error, psycopg.Error) and error.diag.message_primary:
        return " ".join(filter(None, [error.diag.message_primary.rstrip(".") + ".", error.diag.message_hint]))
    text = str(error).partition("Query was:")[0]
    text = re.sub(r"^.*?(ERROR|FATAL): +|^\w+: \[libpq\] ", "", text.strip(), flags=re.DOTALL)
    return text.partition("\n")[0].strip().rstrip(".") + "."


def _classify(error: Exception, address: Address, setting: str | None) -> EaseError:
    state, message = getattr(error, "sqlstate", None) or "", without_passwords(_message(error))
    if not state and NO_MEMORY.search(str(error)):  # The server's own errors have a state.
        return EaseError(describe_failure(MemoryError()))
    if "row-level security" in message:
        section = "publish" if setting and setting.startswith("publish") else "source"
        meant = f" If the policy is meant, set {section}.allow_row_security = true." if setting else ""
        return UsageError(
            f"Row-level security would hide rows from {setting or 'our own queries'}: {message}\n"
            f"Give the role BYPASSRLS, or read through a view of the table's owner.{meant}"
        )
    if "conflict with recovery" in message:
        return TransientError(
            f"The replica at {address} cancelled the read: {message}\n"
            "Set hot_standby_feedback = on there, or raise max_standby_streaming_delay."
        )
    if state == "53100":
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
    if setting and state.startswith(("42", "22", "25006", "0A", "3F")):
        return UsageError(f"Postgres refused {setting}: {message}\n{fix}")
    return DatabaseError(f"Postgres at {address} reported: {message}\n{fix}".strip())


@contextmanager
def database_errors(address: Address, setting: str | None = None) -> Iterator[None]:
    """Translate the errors of a block. `setting` names the part of ease.toml that its SQL came from."""
    try:
        yield
    except DBAPIError as error:
        raise _classify(error.orig if isinstance(error.orig, Exception) else error, address, setting) from None
    except (psycopg.Error, adbc_driver_manager.Error) as error:
        raise _classify(error, address, setting) from None
