"""This module looks up the names of items, where the settings give a query for them."""

import logging

from ease_pipeline.core.errors import EaseError
from ease_pipeline.core.settings import Settings
from ease_pipeline.data.ids import TEXT, Ids
from ease_pipeline.data.source.catalog import catalog_query
from ease_pipeline.data.source.lookups import Lookup
from ease_pipeline.data.source.spellings import Comparison
from ease_pipeline.postgres.address import Address
from ease_pipeline.registry.versions import Registry

log = logging.getLogger(__name__)


def item_names(source: Address, settings: Settings, items: list[str], registry: Registry) -> dict[str, str]:
    """Look up those items' names. Nothing depends on them, so a query that fails only warns."""
    if not (settings.report.item_names or settings.catalog.name) or not items:
        return {}
    wanted, comparison = Ids.of(registry.item_type, items), Comparison(source, registry.comparisons.get("item"))
    try:
        types = {"the item": registry.item_type, "its name": TEXT}
        setting = "report.item_names" if settings.report.item_names else "catalog.name"
        sql = settings.report.item_names or catalog_query(source, settings, "name", [settings.catalog.name or ""])
        ids, names = Lookup(source, sql, setting, types, allow_row_security=True).read()
        found = comparison.comparable(ids).positions(comparison.comparable(wanted))
    except EaseError as error:
        log.warning("Items are shown without names. %s", error)
        return {}
    return {item: names.values[at].as_py() for item, at in zip(items, found, strict=True) if at >= 0}
