"""This module gathers what a report says, so that both templates show the same facts."""

from dataclasses import dataclass

from ease_pipeline.core.settings import Settings
from ease_pipeline.gate.check import Check
from ease_pipeline.impact.summary import Earnings
from ease_pipeline.postgres.address import Address
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.publishing.names import Labels, NameSource, Naming
from ease_pipeline.registry.versions import Registry, Version
from ease_pipeline.report.attention import Concern, concerns
from ease_pipeline.report.examples import Examples
from ease_pipeline.report.history import History
from ease_pipeline.report.opening import Opening, opening
from ease_pipeline.report.readers import Readers

URGENCY = ("failed", "warned", "passed", "skipped")


@dataclass(frozen=True)
class Report:
    """A report describes one version, and the run that made it or left it live.

    Attributes:
        status: How the run ended: `published`, `rejected`, `withheld` or `unchanged`.
        waiting: A sentence on the edits of the settings that a hold keeps back, or a blank.
        labels: The names and pictures of the examples' items.
        checks: The gate's checks, the most urgent first.
    """

    schema: str
    status: str
    opening: Opening
    waiting: str
    version: Version
    examples: Examples
    concerns: list[Concern]
    labels: Labels
    history: History
    checks: list[Check]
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
    *,
    naming: Naming | None = None,
) -> Report:
    """Gather a version's report.

    Args:
        source: The database that has the items' names.
        status: How the run ended: `published`, `rejected`, `withheld` or `unchanged`.
        checks: The checks of this run, which take the place of the version's stored ones of the same name.
        waiting: A sentence on the edits of the settings that a hold keeps back.
        unchanged: A sentence on why no version was made, if that is the status.
        naming: It looks up the items' names. Without it, that takes a new connection to `source`.
    """
    naming = naming or Naming(NameSource(source, settings), registry)
    examples = Examples.read(transaction, registry, version)
    found = concerns(transaction, registry, version, checks)
    readers = Readers.read(transaction, registry)
    return Report(
        schema=registry.schema,
        status=status,
        opening=opening(status, version, checks, readers, concerns=len(found), unchanged=unchanged),
        concerns=found,
        waiting=waiting,
        version=version,
        examples=examples,
        labels=naming.labels(examples.items),
        history=History.read(transaction, registry),
        checks=sorted(checks, key=lambda check: URGENCY.index(check.outcome)),
        earnings=Earnings.read(transaction, settings),
    )
