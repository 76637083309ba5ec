"""The step `extract` brings the interaction store up to date with the source."""

import logging

from ease_pipeline.data.ids import LONGEST_ID
from ease_pipeline.data.store.sync import Extraction, synchronize
from ease_pipeline.impact.accounts import ledger_start
from ease_pipeline.postgres.database import Database
from ease_pipeline.registry.installation import Installation

log = logging.getLogger(__name__)


def _ledger_start(database: Database) -> float | None:
    with database.transaction() as transaction:
        return ledger_start(transaction)


def extract(installation: Installation, *, verify: bool = False) -> Extraction:
    """Read the partitions that changed. The store is committed only while this run still holds the lock.

    With `verify`, every partition is compared with the source, even if source.sync would trust a shortcut.
    """
    registry = installation.registry
    store = installation.store
    start = _ledger_start(installation.database) if registry.is_installed else None
    extraction = synchronize(
        store,
        installation.addresses.source,
        installation.settings.source,
        registry.erased,
        verify=verify,
        ledger_start=start,
        erased_visitors=registry.erased_visitors,
    )
    if registry.is_installed:
        types = extraction.manifest.id_types
        registry.require_types(types["user_id"], types["item_id"])
    with installation.lock.transaction():
        store.commit(extraction.manifest)
    log.info("Read %s rows (%s).", f"{extraction.rows_read:,}", extraction.method)
    if nulls := extraction.rows_skipped - extraction.rows_too_long:
        log.warning("Left out %s rows that have a NULL user or item.", f"{nulls:,}")
    if extraction.rows_too_long:
        log.warning(
            "Left out %s rows that have an id of over %s bytes.", f"{extraction.rows_too_long:,}", f"{LONGEST_ID:,}"
        )
    return extraction
