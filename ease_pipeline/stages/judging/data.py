"""Gathering the evidence on tonight's data."""

import logging
import secrets
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from ease_pipeline.compute.lanes import lanes
from ease_pipeline.core.errors import DatabaseError, DataError, StorageError, UsageError
from ease_pipeline.data.building import build_dataset
from ease_pipeline.data.store.segments import InteractionStore
from ease_pipeline.data.store.sync import synchronize
from ease_pipeline.gate.evidence import Evidence
from ease_pipeline.gate.history import Accepted, History
from ease_pipeline.gate.screening import Screening, screen_data
from ease_pipeline.registry.history import read_history
from ease_pipeline.runs.job import Job
from ease_pipeline.stages.preparing import Inputs, gate_digest

log = logging.getLogger(__name__)


def _erased_shares(job: Job) -> dict[str, float]:
    """An erasure took the users out of the live artifact, so what that has lost is what they had."""
    live = job.registry.live
    if live and live.predates_erasure:
        with suppress(StorageError):
            left = job.artifacts.open(live).read_data()
            return {"pairs": 1 - left.matrix.nnz / live.interactions, "items": float(np.mean(left.item_users == 0))}
    return {}


def history_of(job: Job, is_refresh: bool = False) -> History:
    with job.database.transaction() as transaction:
        history = read_history(transaction, job.registry, job.settings, gate_digest(job), is_refresh)
    return history if is_refresh else replace(history, erased=_erased_shares(job))


def _read_as_before(job: Job, live: Accepted | None) -> Evidence | None:
    """Into memory, so that a killed run leaves no second copy of the rows behind."""
    assert live is not None
    store, settings = InteractionStore(f"memory://{secrets.token_hex(8)}"), live.settings
    source = settings.source.model_copy(update={"allow_row_security": job.settings.source.allow_row_security})
    log.info("The settings that define the data were edited. Reading the source under the earlier ones too.")
    try:
        extraction = synchronize(store, job.addresses.source, source, job.registry.erased)
        if not extraction.manifest.segments:
            return None
        data = build_dataset(partial(extraction.read_events, store), settings.source, settings.model, extraction.now)
        return Evidence.of(data, extraction, settings, live)
    except (UsageError, DataError, DatabaseError) as error:
        log.info("They no longer work, so the data is compared as it is. %s", str(error).partition("\n")[0])
        return None
    finally:
        store.clear()


def screen(job: Job, inputs: Inputs, meanwhile: Callable[[], object] | None = None) -> Screening:
    """The evidence keeps one core busy, and `meanwhile` gets the others."""
    history = history_of(job)
    with lanes() as pool:
        beside = pool.submit(meanwhile or (lambda: None))
        tonight = Evidence.of(inputs.data, inputs.extraction, job.settings, history.live)
        beside.result()
    return screen_data(tonight, history, job.settings, partial(_read_as_before, job, history.live))
