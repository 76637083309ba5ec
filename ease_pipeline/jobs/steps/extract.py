"""The step `extract` brings the interaction store up to date with the source."""

import logging

from ease_pipeline.data.ids import LONGEST_ID
from ease_pipeline.data.store.sync import Extraction, synchronize
from ease_pipeline.impact.accounts import ledger_start
from ease_pipeline.jobs.session.job import Job

log = logging.getLogger(__name__)


def _ledger_start(job: Job) -> float | None:
    if not job.registry.is_installed:
        return None
    with job.database.transaction() as transaction:
        return ledger_start(transaction)


def extract(job: Job, verify: bool = False) -> Extraction:
    """Read the partitions that changed. The store is committed only while this run still holds the lock."""
    store = job.store
    extraction = synchronize(
        store, job.addresses.source, job.settings.source, job.registry.erased, verify, _ledger_start(job)
    )
    types = extraction.manifest.id_types
    if job.registry.is_installed:
        job.registry.require_types(types["user_id"], types["item_id"])
    with job.lock.transaction():
        store.commit(extraction.manifest)
    log.info("Read %s rows (%s).", f"{extraction.rows_read:,}", extraction.method)
    if nulls := extraction.rows_skipped - extraction.rows_too_long:
        log.warning("Left out %s rows that have a NULL user or item.", f"{nulls:,}")
    if extraction.rows_too_long:
        log.warning(
            "Left out %s rows that have an id of over %s bytes.", f"{extraction.rows_too_long:,}", f"{LONGEST_ID:,}"
        )
    return extraction
