"""Reading [catalog]."""

import logging

import numpy as np

from ease_pipeline.core.errors import DataError
from ease_pipeline.core.settings import Settings
from ease_pipeline.data.catalog import Catalog
from ease_pipeline.data.ids import TEXT, Ids
from ease_pipeline.data.source.lookups import read_lookup
from ease_pipeline.data.source.schema import enclosed, pick_column, source_schema
from ease_pipeline.data.source.spellings import Comparison
from ease_pipeline.postgres.address import Address

log = logging.getLogger(__name__)


def catalog_query(address: Address, settings: Settings, key: str, names: list[str]) -> str:
    """A SELECT of each item's id, and of those columns as one text."""
    catalog = settings.catalog
    with source_schema(address, allow_row_security=True) as schema:
        source = (
            schema.find_table(catalog.table, "catalog.table")
            if catalog.table
            else f"{enclosed(catalog.query or '')} AS catalog"
        )
        columns = schema.columns(source, "catalog.table" if catalog.table else "catalog.query")
    texts = ", ".join(pick_column(columns, name, f"catalog.{key}").sql for name in names)
    return (
        f"SELECT {pick_column(columns, catalog.item or '', 'catalog.item').sql}, concat_ws(' ', {texts}) FROM {source}"
    )


def read_catalog(address: Address, settings: Settings, known: Ids, comparison: Comparison) -> Catalog | None:
    """Rows with no id are left out. `known` holds the items that have rows."""
    if not settings.catalog.text:
        return None
    sql, types = (
        catalog_query(address, settings, "text", settings.catalog.text),
        {"the item": known.type_name, "its text": TEXT},
    )
    listed, texts = read_lookup(address, sql, "[catalog]", types, settings.source.allow_row_security)
    catalog = Catalog.of(comparison.respelled(listed, known), texts.texts())
    if not (described := int((catalog.items.positions(known) >= 0).sum())):
        raise DataError(
            f"[catalog] lists {len(catalog.items):,} items, and none of them is in the source, which has ids such as "
            f"{known.take(np.arange(1)).texts()[0]!r}.\nCorrect catalog.item, or fill the table."
        )
    if len(listed) > len(catalog.items):
        log.warning(
            "[catalog] repeats %s ids. Each has the words of all its rows.", f"{len(listed) - len(catalog.items):,}"
        )
    log.info("[catalog] describes %s of the %s items that have rows.", f"{described:,}", f"{len(known):,}")
    return catalog
