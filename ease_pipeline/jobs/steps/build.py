"""The step `build` turns the rows of the interaction store into the dataset."""

import logging
from dataclasses import dataclass, replace
from functools import partial

from ease_pipeline.core.errors import DamagedFileError, DataError
from ease_pipeline.data.building import build_dataset, require_something_to_learn
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.data.ids import Ids
from ease_pipeline.data.people.finding import People
from ease_pipeline.data.store.sync import Extraction
from ease_pipeline.gate.check import Check
from ease_pipeline.jobs.steps.extract import extract
from ease_pipeline.jobs.steps.people import notices_of, people_in
from ease_pipeline.jobs.steps.strays import find_strays
from ease_pipeline.registry.installation import Installation

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Built:
    """This is what the step has made.

    Attributes:
        extraction: What it was made from. It is a new one if the interaction store turned out to be damaged.
        data: The dataset.
        people: Whose the rows are. None if the settings name neither visitors nor further kinds of event.
        notices: What was left out of the dataset.
    """

    extraction: Extraction
    data: Dataset
    people: People | None
    notices: list[Check]


def _built(installation: Installation, extraction: Extraction, people: People | None) -> Built:
    if not extraction.manifest.segments:
        raise DataError(
            "Every row of the source belongs to an erased user.\nThere is nothing to train on until others come."
        )
    settings = installation.settings
    events = extraction.read_events(installation.store)
    cleaning, notices = find_strays(installation.addresses.source, settings, installation.registry, extraction, events)
    people = people or people_in(installation, extraction, replace(events, cleaning=cleaning))
    if people:
        cleaning = replace(cleaning, joins=people.joins)
        notices += notices_of(people.left_out)
    read_again = partial(extraction.read_events, installation.store, cleaning)
    data = build_dataset(
        read_again,
        settings.source,
        settings.model,
        extraction.now,
        replace(events, cleaning=cleaning),
        signs=people.signs if people else None,
    )
    crowds = Ids.of(events.users.type_name, people.left_out.crowds if people else [])
    data = replace(
        data,
        crowds=crowds.including(cleaning.crowd) if cleaning.crowd else crowds,
        placeholders=people.joins.placeholders if people else None,
    )
    return Built(extraction=extraction, data=data, people=people, notices=notices)


def build_with_people(
    installation: Installation, extraction: Extraction, people: People | None = None, *, is_dry_run: bool = False
) -> Built:
    """Build the dataset. If the interaction store turns out to be damaged, read the source again.

    Args:
        installation: It has the settings and the store.
        extraction: Tonight's rows.
        people: Whose those rows are, if an earlier build has worked that out.
        is_dry_run: Whether the run is a trial, so that reading again accepts no new events.
    """
    try:
        built = _built(installation, extraction, people)
    except DamagedFileError as damage:
        log.warning("%s Rebuilding the interaction store.", damage)
        installation.store.clear()
        again = extract(installation, is_dry_run=is_dry_run)
        extraction = replace(again, rows_read=extraction.rows_read + again.rows_read)
        built = _built(installation, extraction, people=None)
    data = built.data
    require_something_to_learn(data)
    log.info(
        "R has %s users, %s items and %s entries.",
        f"{data.user_count:,}",
        f"{len(data.items):,}",
        f"{data.matrix.nnz:,}",
    )
    return built


def build(installation: Installation, extraction: Extraction) -> tuple[Extraction, Dataset, list[Check]]:
    """Build the dataset for a command that writes nothing about visitors."""
    built = build_with_people(installation, extraction)
    return built.extraction, built.data, built.notices
