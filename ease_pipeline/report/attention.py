"""This module lists what needs a person's attention, for the top of a report and for the console's overview."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from ease_pipeline.gate.check import Check, failures
from ease_pipeline.gate.records import read_checks
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.registry.versions import Registry, Version


class Concern(NamedTuple):
    text: str
    section: Literal["checks", "quality", "earnings", "rules", ""] = ""  # where there is more on it
    version: int | None = None  # whose report has that section, if not this one's


def _of_version(version: Version, checks: list[Check]) -> Iterator[Concern]:
    if version.status == "published" and (failed := failures(checks)):
        count = f"{len(failed)} check{'s' if failed[1:] else ''}"
        yield Concern(f"Version {version.version} failed {count}, and was promoted all the same.", "checks")
    yield from (
        Concern(check.finding or check.detail, "checks") for check in checks if check.outcome in ("failed", "warned")
    )
    if (quality := version.quality) and quality.difference <= quality.margin:
        how = "worse than" if -quality.difference > quality.margin else "no better than"
        yield Concern(f"The personal lists are {how} trending items, as far as this data can tell.", "quality")


def _standing(transaction: Transaction) -> Iterator[Concern]:
    """Yield what `ease status` and the webhook tell of too. The live version's own warnings stand with its checks."""
    for warning in transaction.rows("standing_warnings"):
        name = warning["name"]
        if name == "last_run":
            [run] = transaction.rows("last_run")
            yield Concern(warning["detail"], "checks" if run["version"] else "", run["version"])
        elif name.startswith("placements."):
            yield Concern(warning["detail"], "rules")
        elif name.startswith("impact."):
            yield Concern(warning["detail"], "earnings")
        elif warning["kind"] != "warning" or name == "fresh_source":
            yield Concern(warning["detail"])


def _of_today(transaction: Transaction, registry: Registry) -> Iterator[Concern]:
    yield from _standing(transaction)
    if registry.is_held:
        yield Concern(f"A hold keeps new versions from readers. “ease promote {registry.live_number}” ends it.")
    if undone := ", ".join(map(str, registry.undone)):
        yield Concern(
            f"Version {undone} was rolled back, and nothing that it brought is published until that is mended."
        )


def concerns(
    transaction: Transaction, registry: Registry, version: Version | None, checks: list[Check]
) -> list[Concern]:
    """List a version's own concerns. If it is live, or none is given, add those of the schema as it is now."""
    found, is_current = list[Concern](), version is None or version.version == registry.live_number
    if version:
        stored = {check.name: check for check in read_checks(transaction, version.version)}
        if is_current:
            stored.pop("fresh_source", None)  # The last run's finding has taken its place.
        own = [check for check in checks if not (is_current and check.name == "fresh_source")]
        found += _of_version(version, list((stored | {check.name: check for check in own}).values()))
    return list(dict.fromkeys([*found, *(_of_today(transaction, registry) if is_current else ())]))
