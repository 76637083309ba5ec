"""An origin is a place that today's rows come from. This module lists the origins, and puts each into SQL."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from ease_pipeline.core.durations import parse_duration
from ease_pipeline.core.event_settings import EventSettings
from ease_pipeline.core.settings import Settings, SourceSettings
from ease_pipeline.data.people.declined import DECLINED
from ease_pipeline.data.people.links import GOAL
from ease_pipeline.data.probe import Probe
from ease_pipeline.data.source.relation import Relation, event_text
from ease_pipeline.data.source.schema import SourceSchema
from ease_pipeline.data.source.spellings import Comparisons
from ease_pipeline.data.streams.origins import STREAM_FIELDS, describe_table, section_of_log
from ease_pipeline.postgres.address import Address, Addresses
from ease_pipeline.postgres.queries import literal

SOURCE = "source"
OTHER_KINDS = "source.event"  # This names the signs of interest among the source's rows.
LOG = "log_event"
SEEN = "(seen)"  # A row that only counts as seen has this kind in today_events, and the SQL functions name it too.
LONGEST_KIND = 64  # This is in bytes. A kind must fit into an entry of an index, beside the longest id.


@dataclass(frozen=True, eq=False)
class Origin:
    """This says how to read one origin.

    Attributes:
        name: SOURCE, OTHER_KINDS, LOG, or a section such as "events.view".
        section: The section of the settings that errors blame.
        address: The database.
        keep: How far back from the clock its rows count, in seconds.
        describe: Checks the settings against the table's columns, and writes the SQL. Its fields include "kind".
    """

    name: str
    section: str
    address: Address
    keep: float
    describe: Callable[[SourceSchema], Relation]

    @property
    def is_goal(self) -> bool:
        return self.name == SOURCE


def _describe_source(schema: SourceSchema, settings: SourceSettings) -> Relation:
    """Describe the source, and let both of its conditions obey source.window."""
    relation = Relation.describe(schema, settings)
    if not settings.window:
        return relation
    is_recent = f"{relation.fields['seconds']} >= date_part('epoch', now()) - {parse_duration(settings.window)}"
    other_kinds = relation.other_kinds and f"{relation.other_kinds} AND {is_recent}"
    return replace(relation, condition=f"{relation.condition} AND {is_recent}", other_kinds=other_kinds)


def _describe_goal(schema: SourceSchema, *, settings: SourceSettings) -> Relation:
    """Describe the goal's rows, with the returns, the dislikes and the rows that only count as seen."""
    relation = _describe_source(schema, settings)
    amount = relation.fields.get("amount", "1")
    revenue = relation.fields.get("revenue", "0")
    kind = f"""CASE
        WHEN {amount} <= 0 OR {revenue} < 0 THEN {literal(DECLINED)}
        WHEN {amount} IS NULL THEN {literal(SEEN)}
        ELSE {literal(GOAL)}
    END"""
    return replace(relation, fields=relation.fields | {"kind": kind})


def _describe_other_kinds(schema: SourceSchema, *, settings: SourceSettings) -> Relation:
    """Describe the source's signs of interest. A row without a kind is no event, but it may be a login."""
    relation = _describe_source(schema, settings)
    assert relation.event is not None
    assert relation.other_kinds is not None
    kind = event_text(relation.event)
    fields = {name: sql for name, sql in relation.fields.items() if name in STREAM_FIELDS}
    has_kind = f"octet_length({kind}) BETWEEN 1 AND {LONGEST_KIND}"
    fields["item_id"] = f"CASE WHEN {has_kind} THEN {fields['item_id']} END"
    fields["kind"] = f"CASE WHEN {has_kind} THEN {kind} ELSE '' END"
    return replace(relation, condition=relation.other_kinds, fields=fields)


def _describe_events(
    schema: SourceSchema, *, section: str, settings: EventSettings, kind: str, source: Relation
) -> Relation:
    """Describe a table of events. `kind` is the SQL for a row's kind."""
    relation = describe_table(schema, section=section, settings=settings, source=source)
    return replace(relation, fields=relation.fields | {"kind": kind})


def _like_source(id_types: dict[str, str], comparisons: Comparisons) -> Relation:
    """Give what a table of events takes from the source, so that it can be read while the source cannot."""
    return Relation(
        source="",
        condition="true",
        id_types=id_types,
        fields={},
        time=None,
        updated_at=None,
        event=None,
        event_names=[],
        probe=Probe(source="", user="", item="", date=None, value=None, event=None),
        comparisons=comparisons,
        currency=None,
    )


def origins_of(
    settings: Settings, addresses: Addresses, id_types: dict[str, str], comparisons: Comparisons
) -> list[Origin]:
    """List the origins that have times.

    Args:
        settings: They name the source and the kinds of event.
        addresses: The source's database, and ours.
        id_types: The types that user_id and item_id are published in.
        comparisons: Which spellings of an id are equal.
    """
    source = settings.source
    origins = []
    in_source = partial(Origin, section=SOURCE, address=addresses.source)
    if source.time:
        origins.append(in_source(name=SOURCE, keep=float("inf"), describe=partial(_describe_goal, settings=source)))
    if source.time and source.event and source.has_other_kinds:
        of_signs = partial(_describe_other_kinds, settings=source)
        origins.append(in_source(name=OTHER_KINDS, keep=settings.longest_keep, describe=of_signs))

    of_events = partial(_describe_events, source=_like_source(id_types, comparisons))
    for kind, table in settings.events.items():
        if not table.is_logged:
            name = f"events.{kind}"
            of_table = partial(of_events, section=name, settings=table, kind=literal(kind))
            keep = parse_duration(table.keep)
            origins.append(Origin(name=name, section=name, address=addresses.source, keep=keep, describe=of_table))
    if logged := sorted(kind for kind, table in settings.events.items() if table.is_logged):
        log = section_of_log(settings.publish.schema_name, logged)
        of_log = partial(of_events, section="events", settings=log, kind="kind")
        keep = max(parse_duration(settings.keep_of(kind)) for kind in logged)
        origins.append(Origin(name=LOG, section="events", address=addresses.ours, keep=keep, describe=of_log))
    return origins
