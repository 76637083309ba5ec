"""This module gathers what a report says, so that both templates show the same facts."""

from dataclasses import dataclass
from typing import Any

from ease_pipeline.core.settings import Settings
from ease_pipeline.gate.check import Check
from ease_pipeline.impact.summary import Earnings
from ease_pipeline.postgres.address import Address
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.publishing.names import item_names
from ease_pipeline.registry.versions import Registry, Version
from ease_pipeline.report.examples import Examples
from ease_pipeline.report.opening import Opening, opening
from ease_pipeline.report.readers import Readers

VERSIONS_SHOWN = 60
URGENCY = ("failed", "warned", "passed", "skipped")


@dataclass(frozen=True)
class Report:
    schema: str
    status: str
    opening: Opening
    waiting: str  # on edits of the settings that a hold keeps back
    version: Version
    examples: Examples
    names: dict[str, str]  # of the examples' items
    live_metrics: list[dict[str, Any]]
    history: list[Version]
    checks: list[Check]  # the most urgent first
    earnings: Earnings

    @property
    def title(self) -> str:
        if self.status == "rejected" and self.version.status != "rejected":
            return "Stock or bans refused"
        return f"Version {self.version.version}: {self.status}"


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
    examples = Examples.read(transaction, registry, version)
    return Report(
        schema=registry.schema,
        status=status,
        opening=opening(status, version, checks, Readers.read(transaction, registry)),
        waiting=waiting,
        version=version,
        examples=examples,
        names={item: item for item in examples.items} | item_names(source, settings, examples.items, registry),
        live_metrics=transaction.rows("live_metric_series", count=VERSIONS_SHOWN)[::-1],
        history=[record for record in registry.versions if record.trained_as == record.version][-VERSIONS_SHOWN:],
        checks=sorted(checks, key=lambda check: URGENCY.index(check.outcome)),
        earnings=Earnings.read(transaction, settings),
    )
