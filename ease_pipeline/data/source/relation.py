"""This module writes the SQL that turns the user's table into rows of user, item, time and amount, grouped in
partitions.
"""

from dataclasses import dataclass
from functools import partial
from typing import Self

from ease_pipeline.core.arrays import Array
from ease_pipeline.core.durations import DAY
from ease_pipeline.core.errors import UsageError
from ease_pipeline.core.settings import SourceSettings
from ease_pipeline.data.ids import BIGINT, LONGEST_ID
from ease_pipeline.data.probe import Probe
from ease_pipeline.data.source.currencies import currency_column
from ease_pipeline.data.source.id_types import INTEGER_TYPES, id_type, wire_expression
from ease_pipeline.data.source.schema import Column, SourceSchema, enclosed, pick_column
from ease_pipeline.data.source.spellings import Comparison, Comparisons
from ease_pipeline.data.source.times import TimeColumn
from ease_pipeline.postgres.queries import literal

USER_PARTITIONS = 65_536  # There are many, so that a changed user takes few others with them.
USER_FIELDS = ("user_id", "guest_id")


def _number(column: Column) -> str:
    through = {"boolean": "integer", "money": "numeric"}.get(column.type_name, "float8")
    return f"CAST(CAST({column.sql} AS {through}) AS float8)"


def _amount(settings: SourceSettings, columns: list[Column]) -> str | None:
    """Write the SQL for what a row adds to R.

    NULL means that it only counts as seen. So does 0, but that can also mark the pair as declined.
    """
    factors = []
    if settings.value:
        value = pick_column(columns, settings.value, "source.value")
        if value.category not in "NB":
            raise UsageError(
                f"source.value names {value.name}, whose type {value.type_name} is no number.\n"
                "Choose a number column, cast it in source.query, or weigh its names with source.event."
            )
        factors.append(_number(value))
    if settings.event:
        cases = " ".join(f"WHEN {literal(name)} THEN {weight!r}::float8" for name, weight in settings.weights.items())
        factors.append(f"CASE CAST({pick_column(columns, settings.event, 'source.event').sql} AS text) {cases} END")
    amount = " * ".join(factors)
    if settings.positive:
        return f"CASE WHEN {enclosed(settings.positive)} THEN {amount or '1::float8'} ELSE 0 END"
    return amount or None


@dataclass(frozen=True)
class Relation:
    source: str  # what follows FROM
    condition: str
    id_types: dict[str, str]  # for user_id, item_id and perhaps guest_id
    fields: dict[str, str]  # the SQL for each column that crosses the wire
    time: TimeColumn | None
    updated_at: TimeColumn | None
    event: Column | None
    event_names: list[str]  # those that have a weight
    probe: Probe
    comparisons: Comparisons
    currency: Column | None  # It is looked for only if there is revenue whose currency is in doubt.

    @classmethod
    def describe(cls, schema: SourceSchema, settings: SourceSettings) -> Self:
        source = schema.find_table(settings.table) if settings.table else f"{enclosed(settings.query or '')} AS source"
        columns = schema.columns(source, "source.table" if settings.table else "source.query")
        for setting, condition in (("source.where", settings.where), ("source.positive", settings.positive)):
            if condition:
                schema.run(f"SELECT FROM {source} WHERE {enclosed(condition)} LIMIT 0", setting)
        id_types, fields, comparisons = {}, {}, {}
        for field, key in (("user_id", "user"), ("item_id", "item"), ("guest_id", "anonymous_user")):
            if name := getattr(settings, key):
                column = pick_column(columns, name, f"source.{key}")
                id_types[field] = id_type(column, f"source.{key}")
                fields[field] = wire_expression(column.sql, id_types[field])
                comparisons[key] = Comparison.of(schema, source, column)
        if "guest_id" in fields:
            guest = comparisons["anonymous_user"].sql(
                fields["guest_id"]
            )  # It is never published, so any spelling will do.
            fields["guest_id"] = f"CASE WHEN {fields['user_id']} IS NULL THEN {guest} END"
        pick_time = partial(TimeColumn.pick, schema, source, columns, zone=settings.timezone)
        if time := pick_time(settings.time, setting="source.time", unit=settings.time_unit):
            fields["seconds"] = time.seconds
        if settings.basket:  # Only equality matters, so a hash will do. 0 stands for no basket.
            basket = pick_column(columns, settings.basket, "source.basket")
            as_text = f'hashtextextended(CAST({basket.sql} AS text) COLLATE "C", 0)'
            # Postgres folds a bigint's halves together before it hashes them, so the upper one is the seed too.
            as_integer = f"hashint8extended({basket.sql}, CAST({basket.sql} AS bigint) >> 32)"
            hashed = as_integer if basket.type_name in INTEGER_TYPES else as_text
            fields["basket"] = f"coalesce({hashed}, 0)"
        if amount := _amount(settings, columns):
            fields["amount"] = amount
        if settings.revenue:
            revenue = pick_column(columns, settings.revenue, "source.revenue")
            if revenue.category != "N":
                raise UsageError(
                    f"source.revenue names {revenue.name}, whose type {revenue.type_name} is no number.\n"
                    "Choose a number column, or work it out in source.query."
                )
            fields["revenue"] = f"coalesce({_number(revenue)}, 0)"
        updated_at = pick_time(settings.updated_at, setting="source.updated_at", unit="auto") or time
        event = pick_column(columns, settings.event, "source.event") if settings.event else None
        condition = enclosed(settings.where) if settings.where else "true"
        user, item = (pick_column(columns, name, "[source]").sql for name in (settings.user, settings.item))
        value = pick_column(columns, settings.value, "source.value") if settings.value else event
        probe = Probe(
            source if settings.table else "(your source.query) AS source",
            user,
            item,
            time.date if time else None,
            value.sql if value else None,
            event.sql if event else None,
        )
        return cls(
            source,
            condition,
            id_types,
            fields,
            time,
            updated_at,
            event,
            list(settings.weights),
            probe,
            Comparisons(comparisons["user"], comparisons["item"]),
            currency_column(columns) if settings.revenue and not settings.one_currency else None,
        )

    def too_long(self, fields: dict[str, str]) -> str:
        texts = [fields[name] for name in ("user_id", "item_id") if self.id_types[name] not in (BIGINT, "uuid")]
        return f"(({' OR '.join(f'octet_length({sql}) > {LONGEST_ID}' for sql in texts) or 'false'}) IS TRUE)"

    def usable(self, fields: dict[str, str]) -> str:
        """Write the condition that a row has a user and an item.

        `fields` gives the SQL for each field: ours, or the names of a subquery's columns.
        """
        has_user = " OR ".join(f"{fields[name]} IS NOT NULL" for name in USER_FIELDS if name in fields)
        return f"({has_user}) AND {fields['item_id']} IS NOT NULL AND NOT {self.too_long(fields)}"

    def partition(self, fields: dict[str, str]) -> str:
        """Write the SQL for a row's partition, which is its day, or without a time column a hash of its user."""
        if self.time:
            return f"CAST(floor({fields['seconds']} / {DAY}) AS integer)"
        hashes = [
            f"hashint8({sql})" if self.id_types[name] == BIGINT else f'hashtext({sql} COLLATE "C")'
            for name, sql in fields.items()
            if name in USER_FIELDS
        ]
        return f"(coalesce({', '.join(hashes)}, 0) & {USER_PARTITIONS - 1})"

    def rows(self, since: float | None, partitions: Array | None = None) -> str:
        """Write FROM and WHERE for the rows inside the window and, if they are given, in these partitions."""
        conditions = [self.condition]
        if self.time and since is not None:
            conditions.append(self.time.compare(">=", since))
        if partitions is not None:
            conditions.append(f"{self.partition(self.fields)} = ANY('{{{','.join(map(str, partitions))}}}'::integer[])")
            if self.time and len(partitions):
                conditions.append(self.time.around(partitions))
        return f"FROM {self.source} WHERE {' AND '.join(conditions)}"

    def _select(self, since: float | None, partitions: Array | None, condition: str) -> str:
        fields = self.fields if self.time else self.fields | {"partition": self.partition(self.fields)}
        listed = ", ".join(f'{sql} AS "{name}"' for name, sql in fields.items())
        return f"SELECT {listed} {self.rows(since, partitions)} AND {condition}"

    def select(self, since: float | None, partitions: Array | None) -> str:
        return self._select(since, partitions, self.usable(self.fields))

    def select_incomplete(self, since: float | None, partitions: Array, guests_since: float) -> str:
        """Write a SELECT of the rows that lack a user or an item. Those without a user begin at `guests_since`."""
        assert self.time is not None
        conditions = [
            f"NOT ({self.usable(self.fields)})",
            f"NOT {self.too_long(self.fields)}",
            f"({self.fields['user_id']} IS NOT NULL OR {self.time.compare('>=', guests_since)})",
        ]
        return self._select(since, partitions, " AND ".join(conditions))
