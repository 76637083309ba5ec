"""This module lists what needs a person's attention, for the top of a report and for the console's overview."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from ease_pipeline.core.settings import Settings
from ease_pipeline.gate.check import Check, failures
from ease_pipeline.gate.records import read_checks
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.registry.versions import Registry, Version
from ease_pipeline.report.troubles import ROLLED_BACK, standing_rollback, standing_warnings

FRESHNESS = "fresh_source"  # Every run repeats this check, also one that makes no version.


class Concern(NamedTuple):
    """A concern is one thing that needs attention.

    Attributes:
        section: The part of a report that says more about it, if any does.
        version: The version whose report that is. None means the report at hand.
    """

    text: str
    section: Literal["checks", "quality", "earnings", "rules", ""] = ""
    version: int | None = None


def doubts_about(version: Version, checks: list[Check]) -> Iterator[Concern]:
    """Yield what speaks against a version, besides the findings of its checks."""
    failed = failures(checks)
    if failed and version.status == "published":
        count = "1 check" if len(failed) == 1 else f"{len(failed)} checks"
        yield Concern(f"Version {version.version} failed {count}, and was promoted all the same.", "checks")
    quality = version.quality
    if quality and quality.difference <= quality.margin:
        how = "worse than" if quality.difference < -quality.margin else "no better than"
        yield Concern(f"The personal lists are {how} trending items, as far as this data can tell.", "quality")


def _findings(checks: list[Check], outdated: set[str]) -> Iterator[Concern]:
    for check in checks:
        if check.outcome in ("failed", "warned") and check.name not in outdated:
            yield Concern(check.finding or check.detail, "checks")


def _standing(transaction: Transaction, registry: Registry, settings: Settings | None) -> Iterator[Concern]:
    """Yield what `ease status` and the webhook tell of too. The live version's own warnings stand with its checks."""
    for warning in standing_warnings(transaction, registry, settings):
        name = warning["name"]
        if name == "last_run":
            [run] = transaction.rows("last_run")
            yield Concern(warning["detail"], "checks" if run["version"] else "", run["version"])
        elif name.startswith("placements."):
            yield Concern(warning["detail"], "rules")
        elif name.startswith("impact."):
            yield Concern(warning["detail"], "earnings")
        elif warning["kind"] != "warning" or name == FRESHNESS:
            yield Concern(warning["detail"])


def _of_today(transaction: Transaction, registry: Registry, settings: Settings | None) -> Iterator[Concern]:
    yield from _standing(transaction, registry, settings)
    if registry.is_held:
        yield Concern(f"A hold keeps new versions from readers. “ease promote {registry.live_number}” ends it.")
    if not transaction.rows("today_switches")[0]["is_on"]:
        yield Concern("Everybody's events of today are out of the lists. “ease events --on” lets them in again.")
    rollback = standing_rollback(transaction, registry)
    if rollback and not rollback.is_mended:
        yield Concern(rollback.sentence)


def concerns(
    transaction: Transaction,
    registry: Registry,
    version: Version | None,
    checks: list[Check],
    *,
    settings: Settings | None = None,
) -> list[Concern]:
    """List a version's own concerns. If it is live, or none is given, add those of the schema as it is now.

    Args:
        checks: The checks of this run, which take the place of the version's stored ones of the same name.
        settings: The settings as they stand in the file, if a mistake in them is to be looked for now.
    """
    is_current = version is None or version.version == registry.live_number
    found: list[Concern] = []
    if version:
        by_name = {check.name: check for check in [*read_checks(transaction, version.version), *checks]}
        outdated = set()
        if is_current:
            outdated.add(FRESHNESS)  # The last run's finding stands among the concerns of today.
        if is_current and not registry.undone:
            outdated.add(ROLLED_BACK)
        found += doubts_about(version, list(by_name.values()))
        found += _findings(list(by_name.values()), outdated)
    if is_current:
        found += _of_today(transaction, registry, settings)
    return list(dict.fromkeys(found))
