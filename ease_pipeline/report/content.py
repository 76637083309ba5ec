"""What a report says."""

from dataclasses import dataclass
from typing import Any

from ease_pipeline.core.settings import Settings
from ease_pipeline.gate.check import Check
from ease_pipeline.postgres.address import Address
from ease_pipeline.postgres.database import Database
from ease_pipeline.registry.versions import Registry, Version
from ease_pipeline.report.names import item_names

VERSIONS_SHOWN = 60
URGENCY = ("failed", "warned", "passed", "skipped")


@dataclass(frozen=True)
class Report:
    schema: str
    status: str
    headline: str
    version: Version
    checks: list[Check]  # the most urgent first
    history: list[Version]
    forecast: str | None  # how the version's choices did on held-out slices, in words
    live_metrics: list[dict[str, Any]]
    popular: list[tuple[str, list[str]]]  # each with its similar items


def read_report(
    database: Database,
    source: Address,
    settings: Settings,
    registry: Registry,
    status: str,
    headline: str,
    version: Version,
    checks: list[Check],
) -> Report:
    with database.transaction() as transaction:
        rows = transaction.rows("popular_with_similar", version=version.version)
        forecast = transaction.value("tuning_of", choices=version.choices.model_dump(mode="json"))
        series = transaction.rows("live_metric_series")[-VERSIONS_SHOWN:]
    items = [item for row in rows for item in (row["item_id"], *row["similar"])]
    names = {item: item for item in items} | item_names(source, settings, items, registry)
    popular = [(names[row["item_id"]], [names[item] for item in row["similar"]]) for row in rows]
    history = [each for each in registry.versions if each.trained_as == each.version][-VERSIONS_SHOWN:]
    ordered = sorted(checks, key=lambda check: URGENCY.index(check.outcome))
    return Report(registry.schema, status, headline, version, ordered, history, forecast, series, popular)
