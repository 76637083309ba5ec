"""This module reaches our schema without a job, whose imports take longer than a reading of today's events."""

from contextlib import suppress

from ease_pipeline.core.errors import EaseError, describe_failure
from ease_pipeline.core.redaction import without_ids
from ease_pipeline.core.settings import Settings
from ease_pipeline.postgres.address import Addresses
from ease_pipeline.postgres.database import Database


def our_database(settings: Settings) -> Database:
    return Database(Addresses.from_environment(settings.home).ours, settings.publish.schema_name)


def erased_users(settings: Settings) -> frozenset[str]:
    """Give the digests of the users who are erased by now, or none if Postgres does not say."""
    with suppress(EaseError), our_database(settings).transaction() as transaction:
        return frozenset(transaction.run("erased_users").scalars())
    return frozenset()


def hide_erased_ids(error: Exception, settings: Settings, known: frozenset[str]) -> None:
    """Take erased ids out of an error that goes on to the log or the webhook, since Postgres may quote any row.

    An unexpected error would show them in its traceback, so another is raised in its place.

    Args:
        error: The error, which the caller then raises again.
        settings: They name the schema.
        known: The digests of the users who were erased when the work began.
    """
    message = describe_failure(error)
    hidden = without_ids(message, known | erased_users(settings))
    if hidden == message:
        return
    if not isinstance(error, EaseError):
        raise EaseError(hidden) from None
    error.args = (hidden,)
