"""These are all the errors that a user can meet. Each message gives the cause, and then the fix."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from ease_pipeline.core.ulimit import ulimits

NO_MEMORY = re.compile(
    r"can't start new thread|failed to map|allocate memory|out of memory|bad_alloc|launch worker", re.IGNORECASE
)


class EaseError(Exception):
    """This is an expected failure, which is shown as plain lines and without a traceback."""

    exit_status = 1


class UsageError(EaseError):
    """The command, the settings or the environment ask for something that cannot be done."""

    exit_status = 2


class DataError(EaseError):
    """The source's rows cannot be trained on."""


class ModelInputError(EaseError, ValueError):
    """A model class got an argument that it cannot use."""


class TooLargeError(EaseError, MemoryError):
    """The model would not fit in memory. This is raised before anything is allocated."""


class PrecisionError(EaseError, ArithmeticError):
    """Rounding broke a factorisation."""


class DatabaseError(EaseError):
    """Postgres refused something, and would refuse it again."""


class DiskFullError(DatabaseError):
    """The database server has no room left."""


class ReplicationError(EaseError):
    """A new table or column would stop the subscribers of a publication. Nothing was changed."""


class TransientError(EaseError):
    """This fault may pass by itself, as a lost connection may. It is the only kind that is retried."""


class LockWaitError(TransientError):
    """A statement gave up waiting for a lock."""


class SchemaError(EaseError):
    """The publishing schema cannot be used as it is. Nothing in it was changed."""


class OldSchemaError(SchemaError):
    """An earlier release made the schema, and it has not been upgraded."""


class StorageError(EaseError):
    """A file could not be written or read."""


class DamagedFileError(StorageError):
    """A stored file is missing, or is not what was written."""


class FormatError(StorageError):
    """A stored file is whole, but in another release's format."""


class LockLostError(EaseError):
    """The run can no longer be sure that it is the only one."""


class RejectedError(EaseError):
    """The gate kept a version from readers.

    Attributes:
        outcome: The run's result, as `--json` prints it.
    """

    exit_status = 3

    def __init__(self, message: str, outcome: dict[str, object] | None = None) -> None:
        super().__init__(message)
        self.outcome = outcome or {"status": "rejected"}


class BusyError(EaseError):
    """Another run holds the schema's lock."""

    exit_status = 5


def is_out_of_memory(error: BaseException) -> bool:
    """Say whether an error comes from a lack of memory.

    Under a ulimit, starting a thread or loading a library is often what fails first.
    """
    return isinstance(error, MemoryError) or bool(ulimits() and NO_MEMORY.search(str(error)))


def describe_failure(error: BaseException) -> str:
    """Word any error for a person, also one that we did not expect."""
    if isinstance(error, EaseError):
        return str(error)
    if not is_out_of_memory(error):
        return f"{type(error).__name__}: {error}" if isinstance(error, Exception) else "The run was interrupted."
    limits = " and ".join(f"`{name}`" for name in ulimits())
    if limits:
        return f"The command ran out of the memory that is allowed by {limits}.\nRaise that limit."
    return (
        "The machine ran out of memory.\n"
        "Free some, or set source.window to read fewer rows, or model.memory_limit to get a smaller model."
    )


@contextmanager
def storage_errors(place: object) -> Iterator[None]:
    """Turn the failures of a file system or an object store into a StorageError that names that path or URL."""
    try:
        yield
    except EaseError:
        raise
    except OSError as error:
        if is_out_of_memory(error):
            raise
        raise StorageError(
            f"Cannot use {place}: {error.strerror or error}.\n"
            "Free some space there or correct its permissions, or choose another place under [store]."
        ) from error
    except Exception as error:
        if "://" not in str(place):
            raise
        # Each object store's client has errors of its own.
        raise StorageError(f"Cannot use {place}: {error}.\nCheck its address and credentials.") from error
