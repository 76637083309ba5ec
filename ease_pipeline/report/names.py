"""Item names, where the settings give a query for them."""

import logging

from ease_pipeline.core.errors import EaseError
from ease_pipeline.core.settings import Settings
from ease_pipeline.data.ids import TEXT, Ids
from ease_pipeline.data.source.lookups import read_lookup
from ease_pipeline.postgres.address import Address

log = logging.getLogger(__name__)


def item_names(source: Address, settings: Settings, items: list[str], item_type: str) -> dict[str, str]:
    """Names are a courtesy, so a query that fails only warns."""
    if not settings.report.item_names or not items:
        return {}
    try:
        types = {"the item": item_type, "its name": TEXT}
        ids, names = read_lookup(source, settings.report.item_names, "report.item_names", types)
    except EaseError as error:
        log.warning("Items are shown without names. %s", error)
        return {}
    found = ids.positions(Ids.of(item_type, items))
    return {item: names.values[at].as_py() for item, at in zip(items, found, strict=True) if at >= 0}
