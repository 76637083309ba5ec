"""A kept version's page, written again."""

from ease_pipeline.core.settings import Settings
from ease_pipeline.postgres.address import Addresses
from ease_pipeline.registry.versions import read_checks
from ease_pipeline.report.content import read_report
from ease_pipeline.report.page import save_page
from ease_pipeline.runs.job import inspecting


def write_report(settings: Settings, number: int | None) -> tuple[int, str]:
    """Returns the version's number, and where its page is."""
    with inspecting(settings) as (transaction, registry):
        kept = {version.version: version for version in registry.kept}
        version = registry.require_live() if number is None else kept.get(number) or registry.require_kept(number)
        source, checks = Addresses.from_environment(settings.home).source, read_checks(transaction, version.version)
        content = read_report(transaction, source, settings, registry, version.status, version, checks)
    return version.version, save_page(content, settings.reports_place(registry.identity), "version", version.version)
