"""This module looks up the names and pictures of items. Only the wanted rows are read, however large the catalogue."""

import logging
import re
from collections.abc import Iterable
from dataclasses import dataclass

from ease_pipeline.core.errors import EaseError
from ease_pipeline.core.settings import Settings
from ease_pipeline.data.ids import BIGINT, TEXT, Ids
from ease_pipeline.data.source.catalog import catalog_query
from ease_pipeline.data.source.id_types import INTEGER_TYPES, wire_expression
from ease_pipeline.data.source.schema import SourceSchema, enclosed, source_schema
from ease_pipeline.data.source.spellings import Comparison
from ease_pipeline.postgres.address import Address
from ease_pipeline.postgres.queries import literal
from ease_pipeline.registry.versions import Registry

log = logging.getLogger(__name__)

MOST_WORDS, SEARCHED_ROWS = 8, 500


@dataclass(frozen=True)
class Label:
    id: str
    name: str = ""
    image: str = ""
    remark: str = ""  # why it has no name

    @property
    def title(self) -> str:
        return self.name or f"Item {self.id}{self.remark and f' ({self.remark})'}"


class Labels(dict[str, Label]):
    def __missing__(self, item: str) -> Label:
        return Label(item)


@dataclass(frozen=True)
class Naming:
    source: Address
    settings: Settings
    registry: Registry

    @property
    def has_names(self) -> bool:
        return bool(self.settings.report.item_names or self.settings.catalog.name)

    def _query(self, key: str) -> tuple[str, str]:
        """Return a SELECT of each item with its name or its image, and the setting that it comes from."""
        if key == "name" and self.settings.report.item_names:
            return self.settings.report.item_names, "report.item_names"
        column = getattr(self.settings.catalog, key)
        return catalog_query(self.source, self.settings, key, [column]), f"catalog.{key}"

    def _select(self, schema: SourceSchema, key: str, condition: str) -> list[tuple[str, str]]:
        """Read the rows that pass a condition, in which `{id}` is the id in its published type."""
        (sql, setting), item_type = self._query(key), self.registry.item_type
        rows = f"{enclosed(sql)} AS named (id, value)"
        # A cast of an integer column would keep its index from being used.
        is_whole = item_type == BIGINT and schema.columns(rows, setting)[0].type_name in INTEGER_TYPES
        condition = condition.replace("{id}", "id" if is_whole else f"CAST(id AS {item_type})", 1)
        listed = f"CAST({wire_expression('id', item_type)} AS text), btrim(concat(value))"
        return schema.run(f"SELECT {listed} FROM {rows} WHERE {condition}", setting).fetchall()

    def _values(self, schema: SourceSchema, key: str, items: list[str]) -> dict[str, str]:
        comparison, kind = Comparison(self.source, self.registry.comparisons.get("item")), self.registry.item_type
        wanted = comparison.comparable(Ids.of(kind, items))
        ids = f"CAST(ARRAY[{', '.join(map(literal, wanted.texts()))}] AS {kind}[])"
        rows = self._select(schema, key, f"{comparison.sql('{id}')} = ANY ({ids})")
        found = comparison.comparable(Ids.of(kind, [item for item, _ in rows])).positions(wanted)
        return {item: rows[at][1] for item, at in zip(items, found, strict=True) if at >= 0}

    def labels(self, wanted: Iterable[str | None]) -> Labels:
        """Nothing depends on a name, so a query that fails only warns."""
        items = sorted({item for item in wanted if item is not None})
        if not items or not (self.has_names or self.settings.catalog.image):
            return Labels()
        try:
            with source_schema(self.source, allow_row_security=True) as schema:
                names = self._values(schema, "name", items) if self.has_names else {}
                images = self._values(schema, "image", items) if self.settings.catalog.image else {}
        except EaseError as error:
            log.warning("Items are shown without names. %s", error)
            return Labels()
        found = Labels()
        for item in items:
            image = images[item] if re.match(r"(?i)https?://|data:image/", images.get(item, "")) else ""
            remark = "no name" if item in names else "not in the catalogue" if self.has_names else ""
            found[item] = Label(item, names.get(item, ""), image, remark)
        return found

    def search(self, text: str) -> list[str]:
        """Find the items whose names hold all those words. Those that start with them come first."""
        if not self.has_names or not (words := text.split()[:MOST_WORDS]):
            return []
        patterns = [literal("%" + re.sub(r"[\\%_]", r"\\\g<0>", word) + "%") for word in words]
        holds_all = " AND ".join(f"CAST(value AS {TEXT}) ILIKE {pattern}" for pattern in patterns)
        with source_schema(self.source, allow_row_security=True) as schema:
            rows = self._select(schema, "name", f"{{id}} IS NOT NULL AND {holds_all} LIMIT {SEARCHED_ROWS}")
        rows.sort(key=lambda row: (not row[1].casefold().startswith(words[0].casefold()), len(row[1]), row[1]))
        return list(dict.fromkeys(item for item, _ in rows))


def item_names(source: Address, settings: Settings, items: list[str], registry: Registry) -> dict[str, str]:
    return {item: label.name for item, label in Naming(source, settings, registry).labels(items).items() if label.name}
