"""This module finds the types of the catalogue's columns, and writes the SQL that turns their values into jsonb."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self

from ease_pipeline.core.errors import UsageError
from ease_pipeline.core.settings import CatalogSettings
from ease_pipeline.data.source.catalog import describe_catalog
from ease_pipeline.data.source.schema import Category, Column, SourceSchema, pick_column
from ease_pipeline.postgres.queries import literal, query
from ease_pipeline.publishing.attributes.kinds import (
    DAY,
    DIGITS,
    FOREVER,
    LONGEST_TEXT,
    MONTH,
    SETTING,
    AttributeType,
    Kind,
)

KINDS = {
    **dict.fromkeys(("int2", "int4", "int8"), Kind.INTEGER),
    **dict.fromkeys(("numeric", "float4", "float8", "money"), Kind.NUMBER),
    **dict.fromkeys(("timestamp", "timestamptz"), Kind.TIMESTAMP),
    "char": Kind.TEXT,
    "citext": Kind.CASELESS,
    "uuid": Kind.UUID,
    "bool": Kind.BOOLEAN,
    "date": Kind.DATE,
    "time": Kind.TIME,
    "interval": Kind.INTERVAL,
}
KINDS_OF_CATEGORIES = {Category.STRING.value: Kind.TEXT, Category.ENUM.value: Kind.ENUM}
EXTRA_SECONDS_IN_A_YEAR = round(365.25 * DAY) - 12 * MONTH  # Postgres's epoch counts them, but its comparisons do not.


@dataclass(frozen=True)
class AttributeColumn:
    """This is a column that can be copied. `plain_type` is Postgres's short name for the type of its single values."""

    column: Column
    type: AttributeType
    plain_type: str

    def _single(self, value: str, zone: str) -> str:
        kind = self.type.kind
        if kind in (Kind.INTEGER, Kind.BOOLEAN):
            return value
        if kind == Kind.NUMBER:
            # A float's text has all its digits, which a direct cast would cut. NaN and infinity fail the first test.
            exact = f"CAST({value} AS text)" if self.plain_type.startswith("float") else value
            number = f"CAST({exact} AS numeric)"
            short = f"CASE WHEN scale({number}) > {DIGITS} THEN round({number}, {DIGITS}) ELSE {number} END"
            return f"CASE WHEN abs({number}) < 1e{DIGITS} THEN {short} END"
        if kind in (Kind.DATE, Kind.TIMESTAMP):
            local = f"{value} AT TIME ZONE {literal(zone)}" if self.plain_type == "timestamptz" else value
            endless = f"WHEN {value} = 'infinity' THEN {FOREVER} WHEN {value} = '-infinity' THEN -{FOREVER}"
            return f"CASE {endless} ELSE trim_scale(extract(epoch FROM {local})) END"
        if kind == Kind.TIME:
            return f"trim_scale(extract(epoch FROM {value}))"
        if kind == Kind.INTERVAL:
            seconds = f"extract(epoch FROM {value}) - extract(year FROM {value}) * {EXTRA_SECONDS_IN_A_YEAR}"
            return f"CASE WHEN isfinite({value}) THEN trim_scale({seconds}) END"
        text = f"left(CAST({value} AS text), {LONGEST_TEXT})"
        return f"lower({text})" if kind == Kind.CASELESS else text

    def copied(self, value: str, zone: str) -> str:
        """Write the SQL for a value of this column as it is copied. An array loses its NULLs and its dimensions."""
        if not self.type.is_array:
            return self._single(value, zone)
        members = f"ARRAY(SELECT {self._single('member', zone)} FROM unnest({value}) AS member)"
        return f"CASE WHEN {value} IS NOT NULL THEN array_remove({members}, NULL) END"


def _typed(schema: SourceSchema, column: Column) -> AttributeColumn:
    [(name, category, is_array, labels)] = schema.connection.execute(
        query("describe_attribute_type"), [column.type_name]
    )
    kind = KINDS.get(name) or KINDS_OF_CATEGORIES.get(category)
    if kind is None:
        example = f"{column.sql} ->> 'colour'" if name in ("json", "jsonb") else f"CAST({column.sql} AS text)"
        raise UsageError(
            f"The column {column.name} has the type {column.type_name}, which rules cannot use. Select a text, a "
            f"number, a boolean, a date or an array from it in catalog.query, as in {example}, and name that instead."
        )
    return AttributeColumn(column, AttributeType(kind, is_array, tuple(labels)), name)


@dataclass(frozen=True)
class CatalogColumns:
    """This is the catalogue as it is today.

    Attributes:
        relation: What follows FROM.
        item: The column of its ids.
        usable: The columns that were asked for and can be copied, by their names.
        named: The names of those of them that catalog.attributes has.
        faults: Why each other name of catalog.attributes cannot be copied.
    """

    relation: str
    item: Column
    usable: dict[str, AttributeColumn]
    named: list[str]
    faults: dict[str, str]

    @classmethod
    def read(
        cls, schema: SourceSchema, catalog: CatalogSettings, names: Sequence[str], further: Collection[str]
    ) -> Self:
        """Describe the columns of those names, and the `further` ones, which may be missing."""
        relation, columns = describe_catalog(schema, catalog)
        usable = {}
        named = []
        faults = {}
        for name in [*names, *further]:
            try:
                found = _typed(schema, pick_column(columns, name, SETTING))
            except UsageError as error:
                if name in names:
                    faults[name] = " ".join(str(error).splitlines())
                continue
            usable[found.column.name] = found
            if name in names:
                named.append(found.column.name)
        return cls(relation, pick_column(columns, catalog.item or "", "catalog.item"), usable, named, faults)
