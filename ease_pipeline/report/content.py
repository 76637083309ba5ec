"""What a report says."""

from dataclasses import dataclass
from typing import Any

from ease_pipeline.core.settings import Settings
from ease_pipeline.gate.check import Check
from ease_pipeline.postgres.address import Address
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.registry.versions import Registry, Version
from ease_pipeline.report.names import item_names
from ease_pipeline.report.opening import Opening, opening
from ease_pipeline.report.readers import Readers
from ease_pipeline.report.shelves import Shelves

VERSIONS_SHOWN = 60
URGENCY = ("failed", "warned", "passed", "skipped")


@dataclass(frozen=True)
class Report:
    schema: str
    status: str
    opening: Opening
    waiting: str  # on edits of the settings that a hold keeps back
    version: Version
    shelves: Shelves
    names: dict[str, str]  # of the shelves' items
    forecast: str | None  # how the version's choices did on held-out slices, in words
    live_metrics: list[dict[str, Any]]
    history: list[Version]
    checks: list[Check]  # the most urgent first


def read_report(
    transaction: Transaction,
    source: Address,
    settings: Settings,
    registry: Registry,
    status: str,
    version: Version,
    checks: list[Check],
    waiting: str = "",
) -> Report:
    shelves = Shelves.read(transaction, registry, version)
    tuned = transaction.value("tuning_of", choices=version.choices.model_dump(mode="json")) or ""
    return Report(
        schema=registry.schema,
        status=status,
        opening=opening(status, version, checks, Readers.read(transaction, registry)),
        waiting=waiting,
        version=version,
        shelves=shelves,
        names={item: item for item in shelves.items} | item_names(source, settings, shelves.items, registry),
        forecast="".join(tuned.partition("Personal lists")[1:]) or None,
        live_metrics=transaction.rows("live_metric_series", count=VERSIONS_SHOWN)[::-1],
        history=[each for each in registry.versions if each.trained_as == each.version][-VERSIONS_SHOWN:],
        checks=sorted(checks, key=lambda check: URGENCY.index(check.outcome)),
    )
