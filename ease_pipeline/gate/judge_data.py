"""The step `screen` gathers the evidence on tonight's data, and has it judged."""

import logging
import secrets
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from ease_pipeline.compute.overlap import two_threads
from ease_pipeline.core.errors import DatabaseError, DataError, StorageError, UsageError
from ease_pipeline.data.building import build_dataset
from ease_pipeline.data.store.segments import InteractionStore
from ease_pipeline.data.store.sync import synchronize
from ease_pipeline.gate.candidate import Candidate
from ease_pipeline.gate.checks.rollback import check_rollback
from ease_pipeline.gate.evidence import Evidence
from ease_pipeline.gate.history import Accepted, History
from ease_pipeline.gate.records import read_history
from ease_pipeline.gate.screening import Screening, screen_data
from ease_pipeline.registry.installation import Installation

log = logging.getLogger(__name__)


def _erased_shares(installation: Installation) -> dict[str, float]:
    """Measure what erased users had in the live R.

    An erasure took them out of its artifact, so it is what that has lost.
    """
    live = installation.registry.live
    if live and live.predates_erasure:
        with suppress(StorageError):
            left = installation.artifacts.open(live).read_data()
            return {"pairs": 1 - left.matrix.nnz / live.interactions, "items": float(np.mean(left.item_users == 0))}
    return {}


def history_of(installation: Installation, is_refresh: bool = False) -> History:
    with installation.database.transaction() as transaction:
        history = read_history(transaction, installation, is_refresh)
    return history if is_refresh else replace(history, erased=_erased_shares(installation))


def _read_as_before(installation: Installation, live: Accepted | None) -> Evidence | None:
    """Read the source under the live version's settings.

    The rows go into memory, so that a killed run leaves no second copy behind.
    """
    assert live is not None
    store, settings = InteractionStore(f"memory://{secrets.token_hex(8)}"), live.settings
    source = settings.source.model_copy(update={"allow_row_security": installation.settings.source.allow_row_security})
    log.info("The settings that define the data were edited. Reading the source under the earlier ones too.")
    try:
        extraction = synchronize(store, installation.addresses.source, source, installation.registry.erased)
        if not extraction.manifest.segments:
            return None
        data = build_dataset(partial(extraction.read_events, store), settings.source, settings.model, extraction.now)
        return Evidence.of(data, extraction, settings, live)
    except (UsageError, DataError, DatabaseError) as error:
        log.info("They no longer work, so the data is compared as it is. %s", str(error).partition("\n")[0])
        return None
    finally:
        store.clear()


def screen(
    installation: Installation, candidate: Candidate, meanwhile: Callable[[], object] | None = None
) -> Screening:
    """Judge tonight's data. Gathering the evidence keeps only one core busy, so `meanwhile` runs beside it."""
    history = history_of(installation)
    with two_threads() as pool:
        beside = pool.submit(meanwhile or (lambda: None))
        tonight = Evidence.of(candidate.data, candidate.extraction, installation.settings, history.live)
        beside.result()
    found = screen_data(tonight, history, installation.settings, partial(_read_as_before, installation, history.live))
    return replace(found, checks=[*found.checks, check_rollback(installation, candidate.rules, candidate.data)])
