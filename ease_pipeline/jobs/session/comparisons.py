"""This module follows the source when it changes which spellings of an id are equal."""

from contextlib import suppress

from ease_pipeline.core.errors import EaseError, UsageError
from ease_pipeline.data.ids import TEXT
from ease_pipeline.data.source.relation import Relation
from ease_pipeline.data.source.schema import source_schema
from ease_pipeline.data.source.spellings import ID, Comparisons, erased_forms
from ease_pipeline.jobs.session.job import Job
from ease_pipeline.postgres.lock import COUNTING, RULING, take_turn
from ease_pipeline.publishing.comparing import compare_ids_as


def comparing_as(job: Job, comparisons: Comparisons) -> Job:
    """Record which ids the source takes for equal, if that has changed."""
    if comparisons.templates == job.registry.comparisons:
        return job
    if job.command == "dry-run" and job.registry.live:
        raise UsageError(
            "The source would take other spellings for the same id than the live version does. That changes what "
            "readers get, so a dry run cannot try it.\nUse `ease run`, or try it under another publish.schema."
        )
    with job.lock.transaction() as transaction:
        take_turn(transaction, job.database.schema, COUNTING)
        take_turn(transaction, job.database.schema, RULING)
        compare_ids_as(transaction, job.registry, comparisons)
    return job.reloaded()


def _carry_erasures_over(job: Job, relation: Relation) -> None:
    """Erase the new form of each erased id, which can be found while the source still has that user."""
    registry = job.registry
    if not registry.erased or relation.comparisons.user == job.comparisons.user:
        return
    for template in {ID, job.comparisons.user.template or ID}:
        with suppress(EaseError):  # The earlier collation may be gone.
            digests = erased_forms(
                relation.comparisons.user,
                f"SELECT {relation.fields['user_id']} FROM {relation.source}",
                [template],
                registry.erased,
                job.settings.source.allow_row_security,
            )
            with job.lock.transaction() as transaction:
                transaction.run("record_erasures", digests=digests)


def with_comparisons(job: Job) -> Job:
    """Ask the source how it compares ids, before any row is read.

    If the source is out of reach, its last answer stands.
    """
    if TEXT not in (job.registry.user_type, job.registry.item_type):
        return job
    try:
        with source_schema(job.addresses.source, allow_row_security=True) as described:
            relation = Relation.describe(described, job.settings.source)
        job.registry.require_types(relation.id_types["user_id"], relation.id_types["item_id"])
    except EaseError:
        return job
    _carry_erasures_over(job, relation)
    return comparing_as(job, relation.comparisons)
