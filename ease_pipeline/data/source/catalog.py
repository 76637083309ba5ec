"""This module reads the table that [catalog] names."""

import logging

import numpy as np

from ease_pipeline.core.arrays import Array
from ease_pipeline.core.errors import DataError
from ease_pipeline.core.settings import Settings
from ease_pipeline.data.catalog import Catalog
from ease_pipeline.data.ids import TEXT, Ids
from ease_pipeline.data.source.lookups import Lookup
from ease_pipeline.data.source.schema import enclosed, pick_column, source_schema
from ease_pipeline.data.source.spellings import Comparison
from ease_pipeline.postgres.address import Address

log = logging.getLogger(__name__)

LARGEST_BOOST = 1_000_000


def catalog_query(address: Address, settings: Settings, key: str, names: list[str]) -> str:
    """Write a SELECT of each item's id, and of those columns as text, in which NULL is empty."""
    catalog = settings.catalog
    with source_schema(address, allow_row_security=True) as schema:
        source = (
            schema.find_table(catalog.table, "catalog.table")
            if catalog.table
            else f"{enclosed(catalog.query or '')} AS catalog"
        )
        columns = schema.columns(source, "catalog.table" if catalog.table else "catalog.query")
    texts = ", ".join(f"concat({pick_column(columns, name, f'catalog.{key}').sql})" for name in names) or "''"
    return f"SELECT {pick_column(columns, catalog.item or '', 'catalog.item').sql}, {texts} FROM {source}"


def require_described(listed: Ids, known: Ids) -> int:
    """Count the items with rows that the catalogue lists, and refuse a catalogue that lists none."""
    if not (described := int((listed.positions(known) >= 0).sum())):
        raise DataError(
            f"[catalog] lists {len(listed):,} items, and none of them is in the source, which has ids such as "
            f"{known.take(np.arange(1)).texts()[0]!r}.\nCorrect catalog.item, or fill the table. If each "
            "thing is sold only once, list the sold ones too, and leave them out with publish.eligible_items."
        )
    return described


def read_column(address: Address, settings: Settings, key: str, item_type: str) -> list[Ids] | None:
    """Read each row's id, and as text the column that the key names. NULL becomes the empty text."""
    if not (name := getattr(settings.catalog, key)):
        return None
    sql, types = catalog_query(address, settings, key, [name]), {"the item": item_type, f"its {key}": TEXT}
    return Lookup(address, sql, f"catalog.{key}", types, settings.source.allow_row_security).read()


def parse_boosts(items: Ids, texts: Ids) -> Array:
    import pandas as pd  # It is slow to import, and most runs do not need it.

    given = pd.Series(texts.texts(), dtype=object).replace("", "1")
    boosts = np.asarray(pd.to_numeric(given, errors="coerce"), float)
    if len(wrong := np.flatnonzero(~((boosts >= 0) & (boosts <= LARGEST_BOOST)))):
        raise DataError(
            f"catalog.boost is {given[wrong[0]]!r} for the item {items.take(wrong[:1]).texts()[0]!r}, and is no number "
            f"from 0 to {LARGEST_BOOST:,} for {len(wrong):,} item(s) in all.\n"
            "Correct them, or work the column out in catalog.query."
        )
    return boosts.astype(np.float32)


def read_catalog(address: Address, settings: Settings, known: Ids, comparison: Comparison) -> Catalog | None:
    """Read the catalogue's words, leaving out rows with no id. `known` holds the items that have rows."""
    if not settings.catalog.text:
        return None
    sql = catalog_query(address, settings, "text", settings.catalog.text)
    types = {"the item": known.type_name} | {f"text {at + 1}": TEXT for at in range(len(settings.catalog.text))}
    listed, *texts = Lookup(address, sql, "[catalog]", types, settings.source.allow_row_security).read()
    catalog = Catalog.of(comparison.respelled(listed, known), *(column.texts() for column in texts))
    described = require_described(catalog.items, known)
    if len(listed) > len(catalog.items):
        log.warning(
            "[catalog] repeats %s ids. Each has the words of all its rows.", f"{len(listed) - len(catalog.items):,}"
        )
    log.info("[catalog] describes %s of the %s items that have rows.", f"{described:,}", f"{len(known):,}")
    return catalog
