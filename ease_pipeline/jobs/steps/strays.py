"""This module decides what is kept out of tonight's R, and words that for the report."""

import logging
import re
from dataclasses import replace
from functools import partial

import numpy as np

from ease_pipeline.core.settings import ModelSettings
from ease_pipeline.data.building import build_dataset
from ease_pipeline.data.cleaning import is_own_row, without_strays
from ease_pipeline.data.events import Cleaning, Events
from ease_pipeline.data.ids import Ids
from ease_pipeline.data.source.crowds import crowd_warning
from ease_pipeline.data.source.references import refer_to_one_table
from ease_pipeline.data.store.sync import Extraction
from ease_pipeline.data.strays import crowd_in, items_are_users, non_products
from ease_pipeline.gate.check import Check
from ease_pipeline.jobs.session.job import Job
from ease_pipeline.publishing.names import item_names

log = logging.getLogger(__name__)

SAMPLED_ROWS = 500_000


def _crowd(job: Job, extraction: Extraction, events: Events) -> tuple[Ids | None, list[Check]]:
    model, found = job.settings.model, crowd_in(events)
    if not found or found[0] in map(str, model.keep_users):
        return None, []
    user, share, is_sure = found
    if model.plain or not is_sure:
        column = re.sub(r'^"([a-z_]+_id)"$', r"\1", extraction.probe.user)
        log.warning("%s", crowd_warning(column, user, share, bool(job.settings.source.where)))
        return None, []
    # The id stays out of the record, since it could be a person's after all.
    log.info("The user %s is taken for many people.", user)
    how = "its rows were left out" if events.basket is None else "each of its baskets counts as a guest's"
    detail = (
        f"One user id has {share:.0%} of the rows. It seems to stand for many people, so {how}. "
        "If it is one person, list it in model.keep_users. The log names it."
    )
    return Ids.of(events.users.type_name, [user]), [Check("shared_user", "passed", None, None, detail)]


def find_strays(job: Job, extraction: Extraction, events: Events) -> tuple[Cleaning, list[Check]]:
    """Return what to clean, and a notice of each thing that is left out. Plain scores are those of all the rows."""
    settings, (crowd, notices) = job.settings, _crowd(job, extraction, events)
    rows = without_strays(replace(events, cleaning=Cleaning(crowd=crowd))).sample(SAMPLED_ROWS)
    sample, found, selves = build_dataset(lambda: rows, settings.source, ModelSettings(), extraction.now), {}, None
    if not sample.matrix.nnz:
        return Cleaning(crowd=crowd), notices
    if not settings.model.plain:
        registry = replace(job.registry, item_type=events.items.type_name)  # A first run has recorded no type yet.
        found = non_products(sample, partial(item_names, job.addresses.source, settings, registry=registry))
        found = {item: why for item, why in found.items() if item not in map(str, settings.model.keep_items)}
    if found:
        detail = (
            f"Left out as no product: {'; '.join(found.values())}. To bring one back, list its id in model.keep_items."
        )
        notices.append(Check("non_products", "passed", None, None, detail))
    if items_are_users(sample) or refer_to_one_table(job.addresses.source, settings.source):
        is_spared = job.comparisons.user.erased(events.items, job.registry.erased)
        if settings.model.plain:  # The row of a user who has themselves must stay as it is.
            is_spared[events.item[is_own_row(events)]] = True
        selves = events.items.take(np.flatnonzero(~is_spared))
    return Cleaning(Ids.of(events.items.type_name, list(found)), crowd, selves), notices
