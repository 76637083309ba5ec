"""These pages show the versions over time, and each one's report."""

from ease_pipeline.console.look import Look, NotFoundError, Page
from ease_pipeline.gate.records import read_checks
from ease_pipeline.registry.versions import Version
from ease_pipeline.report.content import read_report
from ease_pipeline.report.history import History
from ease_pipeline.report.readers import Readers


def ways_to_live(look: Look) -> dict[int, str]:
    """Give the flow that would make each kept version live."""
    return {version.version: way for version, way in Readers.read(look.transaction, look.registry).others}


def _causes(look: Look, shown: list[Version]) -> dict[int, str]:
    """Say why each version that failed a check did so, and why each withheld one was kept back."""
    causes = {}
    for version in shown:
        if version.status == "withheld":
            why = (
                "it was a dry run"
                if version.is_dry_run
                else "a hold, or somebody's choice during its run, kept it back"
            )
            causes[version.version] = f"It passed its checks, but {why}."
    for row in look.transaction.rows("first_failures", versions=[version.version for version in shown]):
        count = f" It failed {row['failures']} checks in all." if row["failures"] > 1 else ""
        causes[row["version"]] = row["finding"] + count
    return causes


def versions(look: Look) -> Page:
    registry = look.registry
    shown = [version for version in reversed(registry.every_version) if version.is_kept or not version.variant]
    values = {
        "registry": registry,
        "history": History.read(look.transaction, registry),
        "versions": shown,
        "causes": _causes(look, shown),
        "comparable": [version for version in reversed(registry.every_kept) if version.has_lists],
        "ways": ways_to_live(look),
    }
    return Page("versions", values)


def report(look: Look) -> Page:
    registry = look.registry
    number = look.number("version")
    version = next((kept for kept in registry.kept if kept.version == number), None)
    if not version:
        raise NotFoundError("Only a version that is kept has a report here. Those of earlier runs are in the store.")
    content = read_report(
        look.transaction,
        look.site.addresses.source,
        look.site.settings,
        registry,
        status=version.status,
        version=version,
        checks=read_checks(look.transaction, version.version),
        naming=look.naming,
    )
    return Page("report_page", {"registry": registry, "report": content, "ways": ways_to_live(look)})
