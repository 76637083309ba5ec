"""A stream is the rows that one kind of event gets from one origin. This module puts each origin into SQL."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

from ease_pipeline.core.checksums import digest
from ease_pipeline.core.durations import parse_duration
from ease_pipeline.core.errors import DataError
from ease_pipeline.core.event_settings import KEYS_OF_A_TABLE, MOST_KINDS, EventSettings
from ease_pipeline.core.settings import SourceSettings
from ease_pipeline.data.probe import Probe
from ease_pipeline.data.source.id_types import converted_id, id_type, wire_expression
from ease_pipeline.data.source.relation import Relation, event_text, visitor_key
from ease_pipeline.data.source.schema import SourceSchema, enclosed, from_item, pick_column, source_schema
from ease_pipeline.data.source.snapshot import Snapshot, snapshot
from ease_pipeline.data.source.times import TimeColumn
from ease_pipeline.data.streams.time_limit import TimeLimit
from ease_pipeline.postgres.address import Address
from ease_pipeline.postgres.queries import identifier, literal

ID_FIELDS = {"user_id": "user", "item_id": "item"}  # each field's key in the settings
STREAM_FIELDS = (*ID_FIELDS, "visitor", "seconds")
KEYS_OF_ROWS = {"table", "query", *KEYS_OF_A_TABLE}
# A tracker's table that somebody has locked must not hold the night up.
LIMIT_LOCK_WAIT = "SELECT set_config('lock_timeout', '3s', true)"


@dataclass(frozen=True)
class Table:
    """This is where a stream's rows are.

    Attributes:
        address: The database.
        section: The section of the settings that errors blame, such as "events.view".
        allow_row_security: Whether a policy may hide rows. Otherwise that is an error.
        time_limit: What all of its queries may take together. None lets them take any time.
    """

    address: Address
    section: str
    allow_row_security: bool
    time_limit: TimeLimit | None

    def _timed(self) -> AbstractContextManager[None]:
        return self.time_limit.running(self.section) if self.time_limit else nullcontext()

    def limit_next_query(self, run: Callable[[str], object]) -> None:
        """Give a connection's next query the time that is left. `run` runs a statement on that connection."""
        if self.time_limit:
            run(self.time_limit.statement())

    @contextmanager
    def schema(self) -> Iterator[SourceSchema]:
        with self._timed(), source_schema(self.address, self.allow_row_security, f"[{self.section}]") as schema:
            schema.run(LIMIT_LOCK_WAIT)
            self.limit_next_query(schema.run)
            yield schema

    @contextmanager
    def snapshot(self) -> Iterator[Snapshot]:
        with self._timed(), snapshot(self.address, self.allow_row_security, f"[{self.section}]") as rows:
            rows.values(LIMIT_LOCK_WAIT)
            self.limit_next_query(rows.values)
            yield rows


@dataclass(frozen=True, eq=False)
class Stream:
    """This says how to read one stream.

    Attributes:
        kind: The name of the kind that its rows belong to.
        origin: A "table" of the kind's own, the "log" that log_event writes, or the "source" itself.
        table: Where the rows are.
        identity: A digest of the settings and the database that decide which rows it has.
        keep: How far back from the clock its rows count, in seconds.
        describe: Checks the settings against the table's columns, and writes the SQL.
    """

    kind: str
    origin: Literal["table", "log", "source"]
    table: Table
    identity: str
    keep: float
    describe: Callable[[SourceSchema], Relation]


def _like(source: Relation, /, **changes: Any) -> Relation:
    """Make a stream's relation from the source's, whose types and spellings of ids it shares."""
    id_types = {name: source.id_types[name] for name in ID_FIELDS}
    shared = replace(source, id_types=id_types, event=None, event_names=[], currency=None, other_kinds=None)
    return replace(shared, **changes)


def describe_table(schema: SourceSchema, *, section: str, settings: EventSettings, source: Relation) -> Relation:
    """Check a section against its table's columns, and write the SQL that gives its rows with the source's id types."""
    rows = from_item(schema, settings, section)
    columns = schema.columns(rows, f"{section}.table" if settings.table else f"{section}.query")
    condition = enclosed(settings.where) if settings.where else "true"
    schema.run(f"SELECT FROM {rows} WHERE {condition} LIMIT 0", f"{section}.where")

    fields = {"user_id": wire_expression("NULL", source.id_types["user_id"])}
    picked = {}
    tallies = {}
    for field, key in ID_FIELDS.items():
        if name := getattr(settings, key):
            setting = f"{section}.{key}"
            column = pick_column(columns, name, setting)
            picked[key] = column.sql
            fields[field] = converted_id(column, source.id_types[field], setting)
            if id_type(column, setting) != source.id_types[field]:
                tallies[f"given_{key}"] = f"CAST({column.sql} AS text) <> ''"
                tallies[f"fitting_{key}"] = f"{fields[field]} IS NOT NULL"
    if settings.visitor:
        picked["visitor"] = pick_column(columns, settings.visitor, f"{section}.visitor").sql
        fields["visitor"] = visitor_key(picked["visitor"])
    time = TimeColumn.pick(
        schema, rows, columns, settings.time, setting=f"{section}.time", unit=settings.time_unit, zone=settings.timezone
    )
    assert time is not None
    fields["seconds"] = time.seconds
    probe = Probe(
        source=rows if settings.table else f"(your {section}.query) AS source",
        user=picked.get("visitor") or picked["user"],
        item=picked["item"],
        date=time.date,
        value=None,
        event=None,
    )
    return _like(
        source,
        source=rows,
        condition=condition,
        fields=fields,
        time=time,
        updated_at=time,
        probe=probe,
        tallies=tallies,
    )


def of_table(kind: str, settings: EventSettings, table: Table, source: Relation) -> Stream:
    """Give the stream of a section that names a table or a query."""
    return Stream(
        kind=kind,
        origin="table",
        table=table,
        identity=digest(settings.model_dump(include=KEYS_OF_ROWS, exclude_defaults=True), str(table.address)),
        keep=parse_duration(settings.keep),
        describe=partial(describe_table, section=table.section, settings=settings, source=source),
    )


def section_of_log(schema: str, kinds: list[str]) -> EventSettings:
    """Describe what log_event has written under those names, in that schema of ours, as if it were a user's table."""
    return EventSettings(
        table=identifier(schema, "event_records"),
        user="user_id",
        visitor="visitor",
        item="item_id",
        time="happened_at",
        where=" OR ".join(f"kind = {literal(kind)}" for kind in kinds),
    )


def of_log(kind: str, keep: str, table: Table, schema: str, source: Relation) -> Stream:
    """Give the stream of what log_event has written under that name, in that schema of ours."""
    settings = section_of_log(schema, [kind]).model_copy(update={"keep": keep})
    return replace(of_table(kind, settings, table, source), origin="log")


def other_kinds(source: Relation, settings: SourceSettings, now: float) -> Relation:
    """Give the relation of all the signs of interest among the source's rows."""
    assert source.time is not None
    condition = source.other_kinds
    if settings.window:
        condition = f"{condition} AND {source.time.compare('>=', now - parse_duration(settings.window))}"
    fields = {name: sql for name, sql in source.fields.items() if name in STREAM_FIELDS}
    return _like(source, condition=condition, fields=fields, event=source.event)


def find_kinds(table: Table, signs: Relation, since: float, known: set[str]) -> set[str]:
    """Name the kinds that the source's signs have from that time on. Refuse too many, with the `known` ones."""
    assert signs.event is not None
    kind = event_text(signs.event)
    with table.snapshot() as rows:
        found = rows.values(f"SELECT DISTINCT {kind} {signs.rows(since)} AND {kind} <> '' LIMIT {MOST_KINDS + 1}")
    if len(known.union(found)) > MOST_KINDS:
        raise DataError(
            f"{signs.event.name} has too many values: there may be at most {MOST_KINDS} kinds of event in all.\n"
            "Correct source.event, or leave out the kinds that say nothing of an item with source.where."
        )
    return set(found)


def of_source(kind: str, keep: str, table: Table, signs: Relation, settings: SourceSettings) -> Stream:
    """Give the stream of one value of source.event. `signs` is what `other_kinds` gives."""
    assert signs.event is not None
    relation = replace(
        signs, condition=f"{signs.condition} AND {event_text(signs.event)} = {literal(kind)}", event=None
    )
    keys = settings.model_dump(include={*KEYS_OF_ROWS, "event", "positive", "window"}, exclude_defaults=True)
    return Stream(
        kind=kind,
        origin="source",
        table=table,
        identity=digest(keys, str(table.address)),
        keep=parse_duration(keep),
        describe=lambda _: relation,
    )
