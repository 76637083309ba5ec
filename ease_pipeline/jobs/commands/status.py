"""The commands `status`, `versions` and `report` describe versions."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any, TypeAlias

from ease_pipeline.core.durations import format_duration
from ease_pipeline.core.settings import Settings
from ease_pipeline.gate.records import read_checks
from ease_pipeline.jobs.session.job import inspecting
from ease_pipeline.jobs.today.standing import Standing
from ease_pipeline.jobs.today.troubles import BEHIND, PREFIX, Look, Troubles
from ease_pipeline.postgres.address import Addresses
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.report.attention import doubts_about
from ease_pipeline.report.content import read_report
from ease_pipeline.report.page import save_page
from ease_pipeline.report.readers import Readers
from ease_pipeline.report.troubles import standing_rollback, standing_warnings, still_true

TIME_TO_RUN = timedelta(hours=3)  # A scheduled run is overdue this long after it should have started.
WARNING_KEYS = ("name", "outcome", "value", "limit", "detail")

NextTick: TypeAlias = Callable[[datetime], datetime]  # It gives the first time after that at which the schedule fires.


def _moment(moment: datetime | None) -> str | None:
    return moment.astimezone(UTC).isoformat(timespec="seconds") if moment else None


def _summaries(transaction: Transaction, version: int | None = None) -> list[dict[str, Any]]:
    return list(transaction.run("version_summaries", version=version).scalars())


def list_versions(settings: Settings) -> list[dict[str, Any]]:
    with inspecting(settings) as (transaction, registry):
        return _summaries(transaction) if registry.is_installed else []


def is_stale(confirmed: datetime, now: datetime, max_age: float | None, next_tick: NextTick) -> bool:
    """Say whether a run is overdue.

    Args:
        confirmed: When the live version was last found to be current.
        max_age: How many seconds may pass after that. With None, the schedule decides.
    """
    if max_age is not None:
        return now - confirmed > timedelta(seconds=max_age)
    return next_tick(confirmed) + TIME_TO_RUN < now


def _warnings(rows: list[dict[str, Any]], look: Look) -> list[dict[str, Any]]:
    """Give the standing warnings with the documented keys of `--json`."""
    if look.trouble:  # What an earlier command noted of the lag gives way.
        rows = [row for row in rows if row["name"] != BEHIND]
        rows.append({"name": BEHIND, "outcome": "warned", "detail": look.trouble, "kind": "alert"})
    return [{key: row.get(key) for key in WARNING_KEYS} | {"needs_attention": row["kind"] != "warning"} for row in rows]


def _rule_status(rule: dict[str, Any]) -> dict[str, Any]:
    return {"read_at": _moment(rule["read_at"]), "changed_at": _moment(rule["changed_at"]), "trouble": rule["trouble"]}


def _today(standing: Standing, troubles: list[dict[str, Any]], look: Look) -> dict[str, Any]:
    """Say which of today's events count, and how far behind their reading is. That is None if nobody reads them."""
    waits = [lag.waited for lag in look.lags.values() if lag.was_read and not lag.doubt]
    # Nobody can see the unread rows of an origin that is lost, so the time since then stands in.
    waits += [row["seconds"] for row in troubles if row["name"] != BEHIND and not row["has_passed"]]
    unmeasured = {name: lag for name, lag in look.lags.items() if lag.was_read and lag.doubt}
    doubts = [
        f"[{name}] is read every {format_duration(lag.interval)} at best, and its lag is not measured. {lag.doubt}"
        for name, lag in unmeasured.items()
    ]
    return standing.as_json() | {
        "behind_seconds": max(waits, default=None),
        "unmeasured": list(unmeasured),
        "detail": "\n".join([*doubts, *standing.sentences]),
    }


def read_status(settings: Settings, max_age: float | None, next_tick: NextTick) -> dict[str, Any]:
    """Give what `ease status --json` prints. `max_age` is in seconds, and None lets the schedule say what is stale."""
    runs = []
    doubts = []
    rules = []
    confirmed = None
    summary = None
    today = None
    troubles = []
    with inspecting(settings) as (transaction, registry):
        if registry.is_installed:
            today = Standing.read(transaction, registry.live)
            troubles = transaction.rows("today_troubles")
            runs = transaction.rows("last_run")
            rules = transaction.rows("rule_records")
        standing = standing_warnings(transaction, registry, settings)
        rollback = standing_rollback(transaction, registry)
        readers = Readers.read(transaction, registry)
        live = registry.live
        if live:
            doubts = [doubt.text for doubt in doubts_about(live, read_checks(transaction, live.version))]
            confirmed = max(transaction.value("last_confirmation") or live.trained_at, live.trained_at)
            [summary] = _summaries(transaction, live.version)

    look = Troubles(settings).look_for_lag() if live else Look()
    if settings.schedule.events_every == "off":
        standing = [row for row in standing if not row["name"].startswith(PREFIX)]
        troubles = []
    now = registry.now
    warnings = _warnings(standing, look)
    is_overdue = confirmed is None or is_stale(confirmed, now, max_age, next_tick)
    if is_overdue or any(warning["name"] == "fresh_source" for warning in warnings):
        status = "stale"
    elif any(warning["needs_attention"] for warning in warnings):
        status = "attention"
    else:
        status = "fresh"
    last_run = None
    if runs:
        last_run = runs[0] | {"finished_at": runs[0]["finished_at"].isoformat(timespec="seconds")}
        last_run["detail"] = still_true(last_run["detail"], registry.live_number)
    return {
        "status": status,
        "schema": registry.schema,
        "version": registry.live_number,
        "live": summary,
        "age_seconds": (now - live.trained_at).total_seconds() if live else None,
        "confirmed_at": _moment(confirmed),
        "readers": readers.sentence,
        "doubts": doubts,
        "held": registry.is_held,
        "rolled_back": registry.undone,
        "rollback": rollback.sentence if rollback else None,
        "rules": {rule["name"]: _rule_status(rule) for rule in rules},
        "today": _today(today, troubles, look) if today else None,
        "warnings": warnings,
        "last_run": last_run,
        "next_run": next_tick(now).isoformat(timespec="seconds"),
    }


def write_report(settings: Settings, number: int | None) -> tuple[int, str]:
    """Write a kept version's page again, or the live one's, and return the version's number and where the page is."""
    with inspecting(settings) as (transaction, registry):
        if number is None:
            version = registry.require_live()
        else:
            kept = {version.version: version for version in registry.kept}  # One without lists has a page too.
            version = kept.get(number) or registry.require_kept(number)
        source = Addresses.from_environment(settings.home).source
        checks = read_checks(transaction, version.version)
        content = read_report(transaction, source, settings, registry, version.status, version, checks)
    return version.version, save_page(content, settings.reports_place(registry.identity), "version", version.version)
