"""This module gathers what a report says, so that both templates show the same facts."""

from dataclasses import dataclass

from ease_pipeline.core.settings import Settings
from ease_pipeline.gate.check import Check
from ease_pipeline.impact.summary import Earnings
from ease_pipeline.postgres.address import Address
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.publishing.names import Labels, Naming
from ease_pipeline.registry.versions import Registry, Version
from ease_pipeline.report.attention import Concern, concerns
from ease_pipeline.report.examples import Examples
from ease_pipeline.report.history import History
from ease_pipeline.report.opening import Opening, opening
from ease_pipeline.report.readers import Readers

URGENCY = ("failed", "warned", "passed", "skipped")


@dataclass(frozen=True)
class Report:
    schema: str
    status: str
    opening: Opening
    waiting: str  # on edits of the settings that a hold keeps back
    version: Version
    examples: Examples
    concerns: list[Concern]
    labels: Labels  # of the examples' items
    history: History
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
    unchanged: str = "",
) -> Report:
    examples, found = Examples.read(transaction, registry, version), concerns(transaction, registry, version, checks)
    return Report(
        schema=registry.schema,
        status=status,
        opening=opening(status, version, checks, Readers.read(transaction, registry), len(found), unchanged),
        concerns=found,
        waiting=waiting,
        version=version,
        examples=examples,
        labels=Naming(source, settings, registry).labels(examples.items),
        history=History.read(transaction, registry),
        checks=sorted(checks, key=lambda check: URGENCY.index(check.outcome)),
        earnings=Earnings.read(transaction, settings),
    )
