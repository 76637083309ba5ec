"""This module says which index a large table needs, so that its new rows count within seconds."""

import time
from dataclasses import replace
from typing import Any

from ease_pipeline.core.event_settings import EventSettings
from ease_pipeline.data.source.relation import Relation
from ease_pipeline.data.source.schema import SourceSchema
from ease_pipeline.data.streams.origins import describe_table
from ease_pipeline.data.today.advice import index_advice
from ease_pipeline.data.today.rows import OriginRows


def index_notes(schema: SourceSchema, source: Relation, events: dict[str, dict[str, Any]]) -> list[str]:
    """Give the advice that a reader would. `events` has the keys of each [events.NAME]."""
    relations = {"source": source} if source.time else {}
    for name, keys in events.items():
        settings = EventSettings.model_validate(keys)
        if not settings.is_logged:
            section = f"events.{name}"
            relations[section] = describe_table(schema, section=section, settings=settings, source=source)
    notes = []
    for section, relation in relations.items():
        rows = OriginRows(relation=replace(relation, fields=relation.fields | {"kind": "''"}), vagueness=0.0)
        notes.append(index_advice(schema, rows, section, time.time()))
    return list(filter(None, notes))
