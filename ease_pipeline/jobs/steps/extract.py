"""The step `extract` brings the interaction store up to date with the source, and each kind's stream with its own."""

import logging
from dataclasses import replace

from ease_pipeline.core.durations import DAY
from ease_pipeline.core.errors import DamagedFileError
from ease_pipeline.data.ids import LONGEST_ID
from ease_pipeline.data.store.sync import Extraction, synchronize
from ease_pipeline.data.streams.manifest import StreamManifest
from ease_pipeline.impact.accounts import ledger_start
from ease_pipeline.jobs.steps.kinds import KindReader, has_kinds
from ease_pipeline.postgres.database import Database
from ease_pipeline.registry.installation import Installation

log = logging.getLogger(__name__)


def _ledger_start(database: Database) -> float | None:
    with database.transaction() as transaction:
        return ledger_start(transaction)


def _read_source(installation: Installation, *, verify: bool) -> Extraction:
    """Read the partitions that changed. The store is committed only while this run still holds the lock."""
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


def _refused_days_until(manifests: list[StreamManifest]) -> float | None:
    """Say how far the last refused day has been read. Its later rows are new ones, which nobody has judged.

    Refused rows do not move the clock, so they may be newer than that.
    """
    ends = [
        min((number + 1) * DAY, max(day.newest or 0, manifest.clock))
        for manifest in manifests
        for number, day in manifest.waiting.items()
    ]
    return max(ends, default=None)


def _with_kinds(installation: Installation, extraction: Extraction, *, verify: bool, is_dry_run: bool) -> Extraction:
    """Add the further kinds of event, and keep what the gate has accepted of them."""
    streams = installation.streams
    accepted: list[StreamManifest] = []
    if has_kinds(installation.settings):
        reader = KindReader(
            settings=installation.settings,
            addresses=installation.addresses,
            registry=installation.registry,
            store=installation.store,
            extraction=extraction,
            force=verify,
        )
        extraction, accepted = reader.read()
        extraction = replace(extraction, refused_days_until=_refused_days_until(accepted))
    if not is_dry_run and (accepted or streams.stores()):
        with installation.lock.transaction():
            streams.commit(accepted)
    return extraction


def extract(installation: Installation, *, verify: bool = False, is_dry_run: bool = False) -> Extraction:
    """Read what has changed in the source, and in each further kind of event.

    Args:
        installation: The schema, with its settings and its files.
        verify: Compare every day, even where a shortcut would be trusted, and accept what a kind was warned of.
        is_dry_run: The kinds' new rows serve this run alone, and the next one judges them again.
    """
    extraction = _read_source(installation, verify=verify)
    try:
        return _with_kinds(installation, extraction, verify=verify, is_dry_run=is_dry_run)
    except DamagedFileError as damage:
        log.warning("%s Rebuilding the interaction store.", damage)
        installation.store.clear()
    again = _read_source(installation, verify=verify)
    again = replace(again, rows_read=extraction.rows_read + again.rows_read)
    return _with_kinds(installation, again, verify=verify, is_dry_run=is_dry_run)
