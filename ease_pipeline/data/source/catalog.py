"""This module reads the table that [catalog] names."""

import logging

import numpy as np

from ease_pipeline.core.arrays import Array
from ease_pipeline.core.errors import DataError
from ease_pipeline.core.settings import CatalogSettings, Settings
from ease_pipeline.data.catalog import Catalog
from ease_pipeline.data.ids import TEXT, Ids
from ease_pipeline.data.source.lookups import Lookup
from ease_pipeline.data.source.schema import Column, SourceSchema, enclosed, pick_column, source_schema
from ease_pipeline.data.source.spellings import Comparison
from ease_pipeline.postgres.address import Address

log = logging.getLogger(__name__)

LARGEST_BOOST = 1_000_000


def describe_catalog(schema: SourceSchema, catalog: CatalogSettings) -> tuple[str, list[Column]]:
    """Return what follows FROM for the catalogue, and its columns."""
    if catalog.table:
        source = schema.find_table(catalog.table, "catalog.table")
        return source, schema.columns(source, "catalog.table")
    source = f"{enclosed(catalog.query or '')} AS catalog"
    return source, schema.columns(source, "catalog.query")


def catalog_query(address: Address, settings: Settings, key: str, names: list[str]) -> str:
    """Write a SELECT of each item's id, and of some columns as text, in which NULL is empty.

    Args:
        address: The database that has the catalogue.
        settings: They name its table or its query.
        key: The key of [catalog] that names the columns, for error messages.
        names: The columns. With none, the SELECT gives one empty text.
    """
    catalog = settings.catalog
    with source_schema(address, allow_row_security=True) as schema:
        source, columns = describe_catalog(schema, catalog)
    wanted = [pick_column(columns, name, f"catalog.{key}") for name in names]
    texts = ", ".join(f"concat({column.sql})" for column in wanted) or "''"
    item = pick_column(columns, catalog.item or "", "catalog.item")
    return f"SELECT {item.sql}, {texts} FROM {source}"


def require_described(listed: Ids, known: Ids) -> int:
    """Count the items with rows that the catalogue lists, and refuse a catalogue that lists none.

    Args:
        listed: The catalogue's items.
        known: The items that have rows.
    """
    described = int((listed.positions(known) >= 0).sum())
    if not described:
        raise DataError(
            f"[catalog] lists {len(listed):,} items, and none of them is in the source, which has ids such as "
            f"{known.take(np.arange(1)).texts()[0]!r}.\nCorrect catalog.item, or fill the table. If each "
            "thing is sold only once, list the sold ones too, and leave them out with publish.eligible_items."
        )
    return described


def column_lookup(address: Address, settings: Settings, key: str, item_type: str) -> Lookup | None:
    """Make the query for each row's id, and one column as text, in which NULL is empty.

    Args:
        address: The database that has the catalogue.
        settings: They name its table or its query.
        key: The key of [catalog] that names the column, such as "family". If it is not set, the result is None.
        item_type: The Postgres type to cast the ids to.
    """
    name = getattr(settings.catalog, key)
    if not name:
        return None
    return Lookup(
        address=address,
        sql=catalog_query(address, settings, key, [name]),
        setting=f"catalog.{key}",
        types={"the item": item_type, f"its {key}": TEXT},
        allow_row_security=settings.source.allow_row_security,
    )


def read_column(address: Address, settings: Settings, key: str, item_type: str) -> list[Ids] | None:
    """Read the answer to `column_lookup`, which takes the same arguments."""
    lookup = column_lookup(address, settings, key, item_type)
    return lookup.read() if lookup else None


def parse_boosts(items: Ids, texts: Ids) -> Array:
    """Turn each item's text into its boost, as float32. An empty text is 1."""
    import pandas as pd  # It is slow to import, and most runs do not need it.

    given = pd.Series(texts.texts(), dtype=object).replace("", "1")
    boosts = np.asarray(pd.to_numeric(given, errors="coerce"), float)
    wrong = np.flatnonzero(~((boosts >= 0) & (boosts <= LARGEST_BOOST)))  # NaN fails both comparisons.
    if len(wrong):
        raise DataError(
            f"catalog.boost is {given[wrong[0]]!r} for the item {items.take(wrong[:1]).texts()[0]!r}, and is no number "
            f"from 0 to {LARGEST_BOOST:,} for {len(wrong):,} item(s) in all.\n"
            "Correct them, or work the column out in catalog.query."
        )
    return boosts.astype(np.float32)


def read_catalog(address: Address, settings: Settings, known: Ids, comparison: Comparison) -> Catalog | None:
    """Read the catalogue's words, leaving out rows with no id.

    Args:
        address: The database that has the catalogue.
        settings: If they have no catalog.text, the result is None.
        known: The items that have rows. The catalogue's ids are spelled as these are.
        comparison: Says which spellings are one item.
    """
    if not settings.catalog.text:
        return None
    sql = catalog_query(address, settings, "text", settings.catalog.text)
    types = {"the item": known.type_name} | {f"text {at + 1}": TEXT for at in range(len(settings.catalog.text))}
    lookup = Lookup(
        address=address,
        sql=sql,
        setting="[catalog]",
        types=types,
        allow_row_security=settings.source.allow_row_security,
    )
    listed, *texts = lookup.read()
    catalog = Catalog.of(comparison.respelled(listed, known), *(column.texts() for column in texts))
    described = require_described(catalog.items, known)
    if len(listed) > len(catalog.items):
        log.warning(
            "[catalog] repeats %s ids. Each has the words of all its rows.", f"{len(listed) - len(catalog.items):,}"
        )
    log.info("[catalog] describes %s of the %s items that have rows.", f"{described:,}", f"{len(known):,}")
    return catalog
