"""The step `build` turns the rows of the interaction store into the dataset."""

import logging
import re
from dataclasses import replace
from functools import partial

import numpy as np

from ease_pipeline.core.errors import DamagedFileError, DataError
from ease_pipeline.data.building import build_dataset, require_something_to_learn
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.data.events import Events
from ease_pipeline.data.probe import Probe
from ease_pipeline.data.source.crowds import crowd_among, crowd_warning
from ease_pipeline.data.store.sync import Extraction
from ease_pipeline.jobs.extract import extract
from ease_pipeline.jobs.job import Job

log = logging.getLogger(__name__)


def _warn_of_crowds(events: Events, probe: Probe, has_where: bool) -> None:
    """Warn if one user id has so many rows that it probably stands for many people, such as all guests."""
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
    """Build the dataset.

    If the interaction store turns out to be damaged, read the source again and return that extraction instead.
    """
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
