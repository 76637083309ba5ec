"""These cheap queries look for signs that the settings do not fit the table."""

import logging
from dataclasses import replace

from ease_pipeline.core.errors import DataError
from ease_pipeline.core.settings import SourceSettings
from ease_pipeline.core.settings_file import suggestion
from ease_pipeline.data.source.relation import Relation, event_text
from ease_pipeline.data.source.schema import SourceSchema, enclosed
from ease_pipeline.data.source.snapshot import Snapshot
from ease_pipeline.postgres.queries import literal

log = logging.getLogger(__name__)

EVENTS_SHOWN = 12


def check_event_names(snapshot: Snapshot, relation: Relation, settings: SourceSettings, since: float | None) -> None:
    """Warn of each named event of the source's own that no row has, and refuse the settings if no row is the goal's.

    Only the rows from `since` on are looked at, or all if that is None.
    """
    if relation.event is None:
        return
    event = event_text(relation.event)
    every_kind = replace(relation, condition=enclosed(settings.where) if settings.where else "true")
    rows = every_kind.rows(since)
    unused = [
        name
        for name in settings.own_weights
        if not snapshot.values(f"SELECT 1 {rows} AND {event} = {literal(name)} LIMIT 1")
    ]
    if not unused:
        return
    present = snapshot.values(f"SELECT {event} {rows} GROUP BY 1 ORDER BY count(*) DESC LIMIT {EVENTS_SHOWN}")
    if not present:
        return
    if settings.has_other_kinds and set(settings.goal_kinds) <= set(unused):
        origin = "source.goal names" if settings.names_goal else "The goal is what has the largest weight, which is"
        raise DataError(
            f"No row is the goal's. {origin} {', '.join(map(repr, settings.goal_kinds))}, "
            f"but {relation.event.name} holds {', '.join(map(repr, present))}.\n"
            "Set source.goal to the kinds that you want more of, spelled as the source has them."
        )
    if len(unused) == len(settings.own_weights):
        raise DataError(
            f"No value of {relation.event.name} has a weight. [source.weights] names {', '.join(map(repr, unused))}, "
            f"but the source holds {', '.join(map(repr, present))}.\n"
            "Spell the keys of [source.weights] as the source does."
        )
    for name in unused:
        setting = "source.goal" if name in settings.goal else "[source.weights]"
        log.warning("No row has the event %r of %s.%s", name, setting, suggestion(name, filter(None, present)))


def check_settings(schema: SourceSchema, relation: Relation, settings: SourceSettings, now: float) -> None:
    """Warn of settings that have no effect, or that lack the index which would make them fast."""
    if settings.aggregate == "sum" and not (settings.value or settings.event):
        log.warning(
            'source.aggregate = "sum" has no effect: without source.value or source.event, R is 0 or 1. '
            'To count rows, select `1 AS n` in source.query and set value = "n".'
        )
    if settings.sync != "append":
        return
    for time in {relation.time, relation.updated_at}:
        if time and not schema.uses_index(f"SELECT FROM {relation.source} WHERE {time.compare('>=', now)}"):
            log.warning(
                'sync = "append" has no index on %s to use, so each run scans the whole source. Create one.',
                time.column.name,
            )
