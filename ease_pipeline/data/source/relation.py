"""This module writes the SQL that turns the user's table into rows of user, item, time and amount, in partitions."""

from dataclasses import dataclass, field, replace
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
from ease_pipeline.data.source.schema import Category, Column, SourceSchema, enclosed, from_item, pick_column
from ease_pipeline.data.source.spellings import Comparison, Comparisons
from ease_pipeline.data.source.times import TimeColumn
from ease_pipeline.postgres.queries import literal

USER_PARTITIONS = 65_536  # There are many, so that a changed user takes few others with them.
USER_FIELDS = ("user_id", "guest_id")
SHORT_TYPES = (BIGINT, "uuid")  # No id of these types is too long.
ID_SETTINGS = {"user_id": "user", "item_id": "item", "guest_id": "anonymous_user"}  # each field's key in [source]


def _number(column: Column) -> str:
    """Write the SQL for a column as float8. Postgres has no direct cast to that from boolean or money."""
    through = {"boolean": "integer", "money": "numeric"}.get(column.type_name, "float8")
    return f"CAST(CAST({column.sql} AS {through}) AS float8)"


def _amount(settings: SourceSettings, columns: list[Column]) -> str | None:
    """Write the SQL for what a row adds to R.

    NULL means that it only counts as seen. So does 0, but that can also mark the pair as declined.
    """
    factors = []
    if settings.value:
        value = pick_column(columns, settings.value, "source.value")
        if value.category not in (Category.NUMBER, Category.BOOLEAN):
            raise UsageError(
                f"source.value names {value.name}, whose type {value.type_name} is no number.\n"
                "Choose a number column, cast it in source.query, or weigh its names with source.event."
            )
        factors.append(_number(value))
    if settings.event:
        weights = settings.own_weights
        cases = " ".join(f"WHEN {literal(name)} THEN {weight!r}::float8" for name, weight in weights.items())
        event = pick_column(columns, settings.event, "source.event")
        factors.append(f"CASE CAST({event.sql} AS text) {cases} END")
    amount = " * ".join(factors)
    if settings.positive:
        return f"CASE WHEN {enclosed(settings.positive)} THEN {amount or '1::float8'} ELSE 0 END"
    return amount or None


def _basket(column: Column) -> str:
    """Write the SQL for a row's basket. Only equality matters, so a hash will do, and 0 stands for no basket."""
    if column.type_name in INTEGER_TYPES:
        # Postgres folds a bigint's halves together before it hashes them, so the upper one is the seed too.
        hashed = f"hashint8extended({column.sql}, CAST({column.sql} AS bigint) >> 32)"
    else:
        hashed = f'hashtextextended(CAST({column.sql} AS text) COLLATE "C", 0)'
    return f"coalesce({hashed}, 0)"


def visitor_key(sql: str) -> str:
    """Write the SQL for a visitor's key, with 0 for none.

    It repeats the body of our SQL function of this name, which the source's database need not have.
    """
    return f"""coalesce(hashtextextended(nullif(CAST({sql} AS text) COLLATE "C", ''), 0), 0)"""


def has_both(fields: dict[str, str]) -> str:
    """Write the condition that a row has a user and a visitor. `fields` gives the SQL for each."""
    return f"({fields['user_id']} IS NOT NULL AND {fields['visitor']} <> 0)"


def _revenue(column: Column) -> str:
    if column.category != Category.NUMBER:
        raise UsageError(
            f"source.revenue names {column.name}, whose type {column.type_name} is no number.\n"
            "Choose a number column, or work it out in source.query."
        )
    return f"coalesce({_number(column)}, 0)"


def event_text(column: Column) -> str:
    """Write the SQL for a row's kind of event."""
    return f"CAST({column.sql} AS text)"


def _of_other_kinds(settings: SourceSettings, event: Column, revenue: str | None) -> str:
    """Write the condition that a row is neither the goal's nor against its item. It is never NULL."""
    kind = event_text(event)
    if settings.names_goal:
        conditions = [f"({kind} IN ({', '.join(map(literal, settings.own_weights))})) IS NOT TRUE"]
    else:
        signs = sorted(settings.weights.keys() - settings.own_weights.keys())
        conditions = [f"({kind} IN ({', '.join(map(literal, signs))})) IS TRUE"]
    if settings.positive:
        conditions.append(f"{enclosed(settings.positive)} IS NOT FALSE")
    if revenue:
        conditions.append(f"{revenue} >= 0")
    return f"({' AND '.join(conditions)})"


@dataclass(frozen=True)
class Relation:
    """A relation is the source as [source] describes it, checked against the database and put into SQL.

    Attributes:
        source: What follows FROM.
        condition: The SQL that picks the rows: those that pass source.where, less the signs of interest.
        id_types: The Postgres types of user_id, item_id and, if there are guests, guest_id.
        fields: The SQL for each column that is read, under its name. The order is part of the fingerprints.
        time: The column of source.time, if there is one.
        updated_at: The column that shows when a row changed. Without source.updated_at it is `time`.
        event: The column of source.event, if there is one.
        event_names: The events among those rows that have a weight.
        probe: Writes queries for a person to paste.
        comparisons: Which spellings of an id are equal.
        currency: The column that names each row's currency. It is looked for only if there is revenue whose currency
            is in doubt.
        other_kinds: The SQL that picks the signs of interest in place of `condition`. None if there can be none.
        tallies: Conditions whose rows the fingerprints count too, under these names.
        keeps_logins: Whether a row with a user and a visitor is usable without an item.
    """

    source: str
    condition: str
    id_types: dict[str, str]
    fields: dict[str, str]
    time: TimeColumn | None
    updated_at: TimeColumn | None
    event: Column | None
    event_names: list[str]
    probe: Probe
    comparisons: Comparisons
    currency: Column | None
    other_kinds: str | None = None
    tallies: dict[str, str] = field(default_factory=dict)
    keeps_logins: bool = False

    @classmethod
    def describe(cls, schema: SourceSchema, settings: SourceSettings) -> Self:
        """Check the settings against the source's columns, and write the SQL for each field."""
        source = from_item(schema, settings)
        columns = schema.columns(source, "source.table" if settings.table else "source.query")
        for setting, condition in (("source.where", settings.where), ("source.positive", settings.positive)):
            if condition:
                schema.run(f"SELECT FROM {source} WHERE {enclosed(condition)} LIMIT 0", setting)

        id_types = {}
        fields = {}
        comparisons = {}
        for role, key in ID_SETTINGS.items():
            if name := getattr(settings, key):
                column = pick_column(columns, name, f"source.{key}")
                id_types[role] = id_type(column, f"source.{key}")
                fields[role] = wire_expression(column.sql, id_types[role])
                comparisons[key] = Comparison.of(schema, source, column)
        if "guest_id" in fields:
            # A guest's id is never published, so its comparable form will do.
            guest = comparisons["anonymous_user"].sql(fields["guest_id"])
            fields["guest_id"] = f"CASE WHEN {fields['user_id']} IS NULL THEN {guest} END"
        if settings.visitor:
            fields["visitor"] = visitor_key(pick_column(columns, settings.visitor, "source.visitor").sql)

        pick_time = partial(TimeColumn.pick, schema, source, columns, zone=settings.timezone)
        time = pick_time(settings.time, setting="source.time", unit=settings.time_unit)
        if time:
            fields["seconds"] = time.seconds
        if settings.basket:
            fields["basket"] = _basket(pick_column(columns, settings.basket, "source.basket"))
        if amount := _amount(settings, columns):
            fields["amount"] = amount
        if settings.revenue:
            fields["revenue"] = _revenue(pick_column(columns, settings.revenue, "source.revenue"))
        updated_at = pick_time(settings.updated_at, setting="source.updated_at", unit="auto") or time

        event = pick_column(columns, settings.event, "source.event") if settings.event else None
        value = pick_column(columns, settings.value, "source.value") if settings.value else event
        probe = Probe(
            source=source if settings.table else "(your source.query) AS source",
            user=pick_column(columns, settings.user, "[source]").sql,
            item=pick_column(columns, settings.item, "[source]").sql,
            date=time.date if time else None,
            value=value.sql if value else None,
            event=event.sql if event else None,
        )
        condition = enclosed(settings.where) if settings.where else "true"
        other_kinds = None
        if event and settings.has_other_kinds:
            is_other = _of_other_kinds(settings, event, fields.get("revenue"))
            other_kinds = f"{condition} AND {is_other}"
            condition += f" AND NOT {is_other}"
        return cls(
            source=source,
            condition=condition,
            id_types=id_types,
            fields=fields,
            time=time,
            updated_at=updated_at,
            event=event,
            event_names=list(settings.own_weights),
            probe=probe,
            comparisons=Comparisons(user=comparisons["user"], item=comparisons["item"]),
            currency=currency_column(columns) if settings.revenue and not settings.one_currency else None,
            other_kinds=other_kinds,
        )

    def with_logins(self) -> Self:
        """Keep every row that links a visitor to a user. An item whose id is too long then counts as NULL."""
        item = self.fields["item_id"]
        if self.id_types["item_id"] not in SHORT_TYPES:
            item = f"CASE WHEN octet_length({item}) <= {LONGEST_ID} THEN {item} END"
        return replace(self, fields=self.fields | {"item_id": item}, keeps_logins=True)

    def too_long(self, fields: dict[str, str]) -> str:
        """Write the condition that a row has an id which Postgres could not index. `fields` is as for `usable`."""
        texts = [fields[name] for name in ("user_id", "item_id") if self.id_types[name] not in SHORT_TYPES]
        condition = " OR ".join(f"octet_length({sql}) > {LONGEST_ID}" for sql in texts) or "false"
        return f"(({condition}) IS TRUE)"

    def usable(self, fields: dict[str, str]) -> str:
        """Write the condition that a row has an item, and a user, a guest's id or a visitor.

        `fields` gives the SQL for each field: ours, or the names of a subquery's columns.
        """
        people = [f"{fields[name]} IS NOT NULL" for name in USER_FIELDS if name in fields]
        if "visitor" in fields:
            people.append(f"{fields['visitor']} <> 0")
        has_item = f"{fields['item_id']} IS NOT NULL"
        if self.keeps_logins:
            has_item = f"({has_item} OR {has_both(fields)})"
        return f"({' OR '.join(people)}) AND {has_item} AND NOT {self.too_long(fields)}"

    def partition(self, fields: dict[str, str]) -> str:
        """Write the SQL for a row's partition, which is its day, or without a time column a hash of its user."""
        if self.time:
            return f"CAST(floor({fields['seconds']} / {DAY}) AS integer)"
        hashes = [
            f"hashint8({sql})" if self.id_types[name] == BIGINT else f'hashtext({sql} COLLATE "C")'
            for name, sql in fields.items()
            if name in USER_FIELDS
        ]
        if "visitor" in fields:
            hashes.append(f"hashint8({fields['visitor']})")
        return f"(coalesce({', '.join(hashes)}, 0) & {USER_PARTITIONS - 1})"

    def rows(self, since: float | None, partitions: Array | None = None) -> str:
        """Write FROM and WHERE for some of the rows.

        Args:
            since: The start of the window, in seconds since 1970. None if there is no window.
            partitions: The sorted partitions to keep. None stands for all.
        """
        conditions = [self.condition]
        if self.time and since is not None:
            conditions.append(self.time.compare(">=", since))
        if partitions is not None:
            listed = "{" + ",".join(map(str, partitions)) + "}"
            conditions.append(f"{self.partition(self.fields)} = ANY('{listed}'::integer[])")
            if self.time and len(partitions):
                conditions.append(self.time.around(partitions))
        return f"FROM {self.source} WHERE {' AND '.join(conditions)}"

    def _select(self, since: float | None, partitions: Array | None, condition: str) -> str:
        fields = self.fields if self.time else self.fields | {"partition": self.partition(self.fields)}
        listed = ", ".join(f'{sql} AS "{name}"' for name, sql in fields.items())
        return f"SELECT {listed} {self.rows(since, partitions)} AND {condition}"

    def select(self, since: float | None, partitions: Array | None) -> str:
        """Write a SELECT of the rows that have a user and an item. The arguments are those of `rows`."""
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
