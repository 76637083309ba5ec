"""This module reads what stands at this moment, so that `ease status`, the console and a report say the same."""

import re
from typing import Any, NamedTuple

from ease_pipeline.core.settings import Settings
from ease_pipeline.gate.judge import settings_fault
from ease_pipeline.gate.records import read_checks
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.publishing.rule_records import SETTINGS
from ease_pipeline.registry.versions import Registry

ROLLED_BACK = "rolled_back_data"  # This check finds what a rolled-back version brought.
READERS_THEN = re.compile(r" (?:Readers keep version (?P<number>\d+)|No version is live)\.")


class Rollback(NamedTuple):
    """This is a rollback that still stands. It is mended if the last run found nothing of it left."""

    sentence: str
    is_mended: bool


def still_true(detail: str, live_number: int | None) -> str:
    """Take out of a run's account what it said of readers, if they have got another version since."""

    def kept(said: re.Match[str]) -> str:
        number = int(said["number"]) if said["number"] else None
        return said[0] if number == live_number else ""

    return READERS_THEN.sub(kept, detail)


def standing_warnings(
    transaction: Transaction, registry: Registry, settings: Settings | None = None
) -> list[dict[str, Any]]:
    """Give the rows of the query of that name, as they hold now.

    Args:
        settings: The settings as they stand in the file. What an earlier command noted of them then gives way.
    """
    rows = transaction.rows("standing_warnings") if registry.is_installed else []
    rows = [row | {"detail": still_true(row["detail"], registry.live_number)} for row in rows]
    if settings is None:
        return rows
    rows = [row for row in rows if row["name"] != SETTINGS]
    if fault := settings_fault(settings):
        rows.append({"name": SETTINGS, "outcome": "warned", "detail": fault, "kind": "trouble"})
    return rows


def _is_found_mended(transaction: Transaction) -> bool:
    """Say whether the last run since the rollback judged a new model, and found that it brings nothing back."""
    number = transaction.value("judged_since_rollback")
    checks = read_checks(transaction, number) if number else []
    return any(check.name == ROLLED_BACK and check.outcome == "passed" for check in checks)


def standing_rollback(transaction: Transaction, registry: Registry) -> Rollback | None:
    if not registry.undone:
        return None
    *others, last = map(str, registry.undone)
    opening = f"Versions {', '.join(others)} and {last} were" if others else f"Version {last} was"
    if _is_found_mended(transaction):
        sentence = f"{opening} rolled back. The last run found none of that left, but its version was not published."
        return Rollback(sentence, is_mended=True)
    sentence = f"{opening} rolled back. That lasts until a run finds the cause mended, or somebody promotes a version."
    return Rollback(sentence, is_mended=False)
