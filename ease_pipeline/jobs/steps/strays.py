"""This module decides what is kept out of tonight's R, and words that for the report."""

import logging
import re
from dataclasses import replace
from functools import partial

import numpy as np

from ease_pipeline.core.settings import ModelSettings, Settings
from ease_pipeline.data.building import build_dataset
from ease_pipeline.data.cleaning import is_own_row, without_strays
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.data.events import Cleaning, Events
from ease_pipeline.data.ids import Ids
from ease_pipeline.data.source.crowds import crowd_warning
from ease_pipeline.data.source.references import refer_to_one_table
from ease_pipeline.data.source.spellings import Comparisons
from ease_pipeline.data.store.sync import Extraction
from ease_pipeline.data.strays import crowd_in, items_are_users, non_products
from ease_pipeline.gate.check import Check
from ease_pipeline.postgres.address import Address
from ease_pipeline.publishing.names import item_names
from ease_pipeline.registry.versions import Registry

log = logging.getLogger(__name__)

SAMPLED_ROWS = 500_000


def notice(name: str, detail: str) -> Check:
    return Check(name=name, outcome="passed", value=None, limit=None, detail=detail)


def _crowd(settings: Settings, extraction: Extraction, events: Events) -> tuple[Ids | None, list[Check]]:
    """Find the user id that stands for many people, if there surely is one, and give a notice of it."""
    found = crowd_in(events)
    if not found:
        return None, []
    user, share, is_sure = found
    if user in map(str, settings.model.keep_users):
        return None, []
    if settings.model.plain or not is_sure:
        # The warning shows some SQL, which reads better without needless quotes.
        column = re.sub(r'^"([a-z_]+_id)"$', r"\1", extraction.probe.user)
        log.warning("%s", crowd_warning(column, user, share, bool(settings.source.where)))
        return None, []
    # The id stays out of the record, since it could be a person's after all.
    log.info("The user %s is taken for many people.", user)
    how = "its rows were left out" if events.basket is None else "each of its baskets counts as a guest's"
    detail = (
        f"One user id has {share:.0%} of the rows. It seems to stand for many people, so {how}. "
        "If it is one person, list it in model.keep_users. The log names it."
    )
    return Ids.of(events.users.type_name, [user]), [notice("shared_user", detail)]


def _non_products(source: Address, settings: Settings, registry: Registry, sample: Dataset) -> dict[str, str]:
    """Find the items that are no products, such as postage, each with the reason."""
    registry = replace(registry, item_type=sample.items.type_name)  # A first run has recorded no type yet.
    found = non_products(sample, partial(item_names, source, settings, registry=registry))
    kept = set(map(str, settings.model.keep_items))
    return {item: why for item, why in found.items() if item not in kept}


def _selves(source: Address, settings: Settings, registry: Registry, events: Events) -> Ids:
    """Give the items that are kept from the user of the same id, in a source where users are items too."""
    comparison = Comparisons.from_templates(source, registry.comparisons).user
    is_spared = comparison.erased(events.items, registry.erased)
    if settings.model.plain:  # The row of a user who has themselves must stay as it is.
        is_spared[events.item[is_own_row(events)]] = True
    return events.items.take(np.flatnonzero(~is_spared))


def find_strays(
    source: Address, settings: Settings, registry: Registry, extraction: Extraction, events: Events
) -> tuple[Cleaning, list[Check]]:
    """Return what to clean, and a notice of each thing that is left out. Plain scores are those of all the rows."""
    crowd, notices = _crowd(settings, extraction, events)
    rows = without_strays(replace(events, cleaning=Cleaning(crowd=crowd))).sample(SAMPLED_ROWS)
    sample = build_dataset(lambda: rows, settings.source, ModelSettings(), extraction.now)
    if not sample.matrix.nnz:
        return Cleaning(crowd=crowd), notices
    left_out = {} if settings.model.plain else _non_products(source, settings, registry, sample)
    if left_out:
        reasons = "; ".join(left_out.values())
        detail = f"Left out as no product: {reasons}. To bring one back, list its id in model.keep_items."
        notices.append(notice("non_products", detail))
    selves = None
    if items_are_users(sample) or refer_to_one_table(source, settings.source):
        selves = _selves(source, settings, registry, events)
    return Cleaning(non_products=Ids.of(events.items.type_name, list(left_out)), crowd=crowd, selves=selves), notices
