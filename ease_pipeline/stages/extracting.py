"""From the source to the dataset."""

import logging
import re
from dataclasses import replace
from functools import partial

import numpy as np

from ease_pipeline.core.errors import DamagedFileError, DataError
from ease_pipeline.data.building import build_dataset, require_something_to_learn
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.data.events import Events
from ease_pipeline.data.ids import LONGEST_ID
from ease_pipeline.data.probe import Probe
from ease_pipeline.data.source.crowds import crowd_among, crowd_warning
from ease_pipeline.data.store.sync import Extraction, synchronize
from ease_pipeline.runs.job import Job

log = logging.getLogger(__name__)


def extract(job: Job, verify: bool = False) -> Extraction:
    store = job.store
    extraction = synchronize(store, job.addresses.source, job.settings.source, job.registry.erased, verify)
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


def _warn_of_crowds(events: Events, probe: Probe, has_where: bool) -> None:
    rows = np.bincount(events.user[events.user >= 0], minlength=len(events.users))
    if (user := crowd_among(rows)) is not None:
        column = re.sub(r'^"([a-z_]+_id)"$', r"\1", probe.user)
        log.warning(
            "%s",
            crowd_warning(column, events.users.take(np.array([user])).texts()[0], rows[user] / len(events), has_where),
        )


def _dataset(job: Job, extraction: Extraction) -> Dataset:
    if not extraction.manifest.segments:
        raise DataError(
            "Every row of the source belongs to an erased user.\nThere is nothing to train on until others come."
        )
    read_events = partial(extraction.read_events, job.store)
    _warn_of_crowds(events := read_events(), extraction.probe, bool(job.settings.source.where))
    return build_dataset(read_events, job.settings.source, job.settings.model, extraction.now, events)


def build(job: Job, extraction: Extraction) -> tuple[Extraction, Dataset]:
    """The extraction is a new one if the local copy was damaged, and the source had to be read again."""
    try:
        data = _dataset(job, extraction)
    except DamagedFileError as damage:
        log.warning("%s Rebuilding the interaction store.", damage)
        job.store.clear()
        again = extract(job)
        extraction = replace(again, rows_read=extraction.rows_read + again.rows_read)
        data = _dataset(job, extraction)
    require_something_to_learn(data)
    log.info(
        "R has %s users, %s items and %s entries.",
        *(f"{n:,}" for n in (data.user_count, len(data.items), data.matrix.nnz)),
    )
    return extraction, data
