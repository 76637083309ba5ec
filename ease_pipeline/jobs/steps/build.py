"""The step `build` turns the rows of the interaction store into the dataset."""

import logging
from dataclasses import replace
from functools import partial

from ease_pipeline.core.errors import DamagedFileError, DataError
from ease_pipeline.data.building import build_dataset, require_something_to_learn
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.data.store.sync import Extraction
from ease_pipeline.gate.check import Check
from ease_pipeline.jobs.session.job import Job
from ease_pipeline.jobs.steps.extract import extract
from ease_pipeline.jobs.steps.strays import find_strays

log = logging.getLogger(__name__)


def _dataset(job: Job, extraction: Extraction) -> tuple[Dataset, list[Check]]:
    if not extraction.manifest.segments:
        raise DataError(
            "Every row of the source belongs to an erased user.\nThere is nothing to train on until others come."
        )
    events = extraction.read_events(job.store)
    cleaning, notices = find_strays(job, extraction, events)
    read_events, source = partial(extraction.read_events, job.store, cleaning), job.settings.source
    data = build_dataset(read_events, source, job.settings.model, extraction.now, replace(events, cleaning=cleaning))
    return data, notices


def build(job: Job, extraction: Extraction) -> tuple[Extraction, Dataset, list[Check]]:
    """Build the dataset, and give a notice of what was left out of it.

    If the interaction store turns out to be damaged, read the source again and return that extraction instead.
    """
    try:
        data, notices = _dataset(job, extraction)
    except DamagedFileError as damage:
        log.warning("%s Rebuilding the interaction store.", damage)
        job.store.clear()
        again = extract(job)
        extraction = replace(again, rows_read=extraction.rows_read + again.rows_read)
        data, notices = _dataset(job, extraction)
    require_something_to_learn(data)
    log.info(
        "R has %s users, %s items and %s entries.",
        *(f"{n:,}" for n in (data.user_count, len(data.items), data.matrix.nnz)),
    )
    return extraction, data, notices
