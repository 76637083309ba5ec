"""The commands `status`, `versions` and `report` describe versions."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any, TypeAlias

from ease_pipeline.core.settings import Settings
from ease_pipeline.gate.judge import settings_fault
from ease_pipeline.gate.records import read_checks
from ease_pipeline.jobs.session.job import inspecting
from ease_pipeline.postgres.address import Addresses
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.publishing.rule_records import SETTINGS
from ease_pipeline.report.content import read_report
from ease_pipeline.report.page import save_page

TIME_TO_RUN = timedelta(hours=3)
NextTick: TypeAlias = Callable[[datetime], datetime]


def _moment(moment: datetime | None) -> str | None:
    return moment.astimezone(UTC).isoformat(timespec="seconds") if moment else None


def _summaries(transaction: Transaction, version: int | None = None) -> list[dict[str, Any]]:
    return list(transaction.run("version_summaries", version=version).scalars())


def list_versions(settings: Settings) -> list[dict[str, Any]]:
    with inspecting(settings) as (transaction, registry):
        return _summaries(transaction) if registry.is_installed else []


def is_stale(confirmed: datetime, now: datetime, max_age: float | None, next_tick: NextTick) -> bool:
    """Say whether a run is overdue, by `max_age` if it is given and else by the schedule."""
    return (
        now - confirmed > timedelta(seconds=max_age)
        if max_age is not None
        else next_tick(confirmed) + TIME_TO_RUN < now
    )


def read_status(settings: Settings, max_age: float | None, next_tick: NextTick) -> dict[str, Any]:
    with inspecting(settings) as (transaction, registry):
        live, now = registry.live, registry.now
        runs = transaction.rows("last_run") if registry.is_installed else []
        confirmed = transaction.value("last_confirmation") if live else None
        warnings = transaction.rows("standing_warnings") if registry.is_installed else []
        rules = transaction.rows("rule_records") if registry.is_installed else []
        summary = live and _summaries(transaction, live.version)[0]
    if live:
        confirmed = max(confirmed or live.trained_at, live.trained_at)
    stale = confirmed is None or is_stale(confirmed, now, max_age, next_tick)
    stale |= any(warning["name"] == "fresh_source" for warning in warnings)
    # The file is at hand, so what an earlier command noted of it gives way.
    warnings = [warning for warning in warnings if warning["name"] != SETTINGS]
    if fault := settings_fault(settings):
        warnings.append(
            {"name": SETTINGS, "outcome": "warned", "value": None, "limit": None, "detail": fault, "kind": "trouble"}
        )
    for warning in warnings:
        warning["needs_attention"] = warning.pop("kind") != "warning"
    needs_attention = any(warning["needs_attention"] for warning in warnings)
    return {
        "status": "stale" if stale else "attention" if needs_attention else "fresh",
        "schema": registry.schema,
        "version": registry.live_number,
        "live": summary,
        "age_seconds": live and (now - live.trained_at).total_seconds(),
        "confirmed_at": _moment(confirmed),
        "held": registry.is_held,
        "rolled_back": registry.undone,
        "rules": {
            rule["name"]: {key: _moment(rule[key]) for key in ("read_at", "changed_at")} | {"trouble": rule["trouble"]}
            for rule in rules
        },
        "warnings": warnings,
        "last_run": runs[0] | {"finished_at": runs[0]["finished_at"].isoformat(timespec="seconds")} if runs else None,
        "next_run": next_tick(now).isoformat(timespec="seconds"),
    }


def write_report(settings: Settings, number: int | None) -> tuple[int, str]:
    """Write a kept version's page again, and return the version's number and where the page is."""
    with inspecting(settings) as (transaction, registry):
        kept = {version.version: version for version in registry.kept}
        version = registry.require_live() if number is None else kept.get(number) or registry.require_kept(number)
        source, checks = Addresses.from_environment(settings.home).source, read_checks(transaction, version.version)
        content = read_report(transaction, source, settings, registry, version.status, version, checks)
    return version.version, save_page(content, settings.reports_place(registry.identity), "version", version.version)
