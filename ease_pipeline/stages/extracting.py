"""From the source to R."""

import logging
from dataclasses import replace

import pyarrow as pa

from ease_pipeline.errors import DamagedFileError, DataError
from ease_pipeline.interactions.events import Events
from ease_pipeline.interactions.matrix import Interactions, build_interactions, require_something_to_learn
from ease_pipeline.interactions.sync import synchronize
from ease_pipeline.postgres.migrations import create_schema
from ease_pipeline.publishing.rules import Rules
from ease_pipeline.publishing.switch import require_role
from ease_pipeline.stages.job import Job

log = logging.getLogger(__name__)


def extract(job: Job, verify: bool = False) -> None:
    """Does nothing if the job has its extraction already."""
    if job.extraction:
        return
    extraction = synchronize(job.store, job.addresses.source, job.settings.source, job.registry.erased, verify)
    types = extraction.manifest.id_types
    if job.registry.installation:
        job.registry.require_types(types["user_id"], types["item_id"])
    with job.lock.transaction():
        job.store.commit(extraction.manifest)
    pa.default_memory_pool().release_unused()
    log.info("Read %s rows (%s).", f"{extraction.rows_read:,}", extraction.method)
    if extraction.rows_skipped:
        log.warning("Left out %s rows that have a NULL user or item.", f"{extraction.rows_skipped:,}")
    job.extraction = extraction


def read_events(job: Job) -> Events:
    if not job.extracted.manifest.segments:
        raise DataError(
            "Every row of the source belongs to an erased user.\nThere is nothing to train on until others come."
        )
    try:
        return job.store.read_events(job.extracted.manifest)
    except DamagedFileError as damage:
        log.warning("%s Rebuilding the interaction store.", damage)
    job.store.clear()
    rows_read, job.extraction = job.extracted.rows_read, None
    extract(job)
    job.extraction = replace(job.extracted, rows_read=rows_read + job.extracted.rows_read)
    return job.store.read_events(job.extracted.manifest)


def build(job: Job) -> Interactions:
    data = build_interactions(read_events(job), job.settings.source, job.settings.model, job.extracted.now)
    pa.default_memory_pool().release_unused()
    require_something_to_learn(data)
    log.info(
        "R has %s users, %s items and %s entries.",
        *(f"{n:,}" for n in (data.user_count, len(data.items), data.matrix.nnz)),
    )
    return data


def read_rules(job: Job, user_type: str, item_type: str) -> Rules:
    with job.database.transaction() as transaction:
        require_role(transaction, job.settings.publish.reader_role)
    return Rules.read(job.addresses.source, job.settings.publish, user_type, item_type)


def install(job: Job, data: Interactions) -> None:
    """Only once the source has made sense, since the schema takes on its id types for good."""
    if not job.registry.installation:
        with job.lock.transaction() as transaction:
            create_schema(transaction, job.database.schema, data.users.type_name, data.items.type_name)
        job.reload()


def prepare(job: Job, data: Interactions) -> Rules:
    rules = read_rules(job, data.users.type_name, data.items.type_name)
    rules.ranking(data.items)  # a rule that leaves nothing fails here, not after training
    install(job, data)
    return rules
