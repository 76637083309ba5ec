"""The step `build` turns the rows of the interaction store into the dataset."""

import logging
from dataclasses import replace
from functools import partial

from ease_pipeline.core.errors import DamagedFileError, DataError
from ease_pipeline.data.building import build_dataset, require_something_to_learn
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.data.store.sync import Extraction
from ease_pipeline.gate.check import Check
from ease_pipeline.jobs.steps.extract import extract
from ease_pipeline.jobs.steps.strays import find_strays
from ease_pipeline.registry.installation import Installation

log = logging.getLogger(__name__)


def _dataset(installation: Installation, extraction: Extraction) -> tuple[Dataset, list[Check]]:
    if not extraction.manifest.segments:
        raise DataError(
            "Every row of the source belongs to an erased user.\nThere is nothing to train on until others come."
        )
    settings = installation.settings
    events = extraction.read_events(installation.store)
    cleaning, notices = find_strays(installation.addresses.source, settings, installation.registry, extraction, events)
    read_again = partial(extraction.read_events, installation.store, cleaning)
    data = build_dataset(
        read_again, settings.source, settings.model, extraction.now, replace(events, cleaning=cleaning)
    )
    return data, notices


def build(installation: Installation, extraction: Extraction) -> tuple[Extraction, Dataset, list[Check]]:
    """Build the dataset, and give a notice of what was left out of it.

    If the interaction store turns out to be damaged, read the source again and return that extraction instead.
    """
    try:
        data, notices = _dataset(installation, extraction)
    except DamagedFileError as damage:
        log.warning("%s Rebuilding the interaction store.", damage)
        installation.store.clear()
        again = extract(installation)
        extraction = replace(again, rows_read=extraction.rows_read + again.rows_read)
        data, notices = _dataset(installation, extraction)
    require_something_to_learn(data)
    log.info(
        "R has %s users, %s items and %s entries.",
        f"{data.user_count:,}",
        f"{len(data.items):,}",
        f"{data.matrix.nnz:,}",
    )
    return extraction, data, notices
