"""Postgres keeps a record of how each rule was last read and applied."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import TypeAlias

from ease_pipeline.postgres.database import Transaction

SETTINGS = "ease.toml"  # A record of this name says that the file has a fault.
PURGE = "`ease forget --purge`"  # One of this name says that older versions are still to be expired.
VISITORS = "The step `visitors`"  # One of this name says that the step has failed.
LABELS = "The API's copy of the catalogue"  # One of this name says how that copy stands.
NOT_APPLIED = "was not applied, so readers keep what they had."  # The trouble of a refused rule begins with this.

Figures: TypeAlias = dict[str, dict[str, float]]  # for each measure, the largest value that was accepted on each day


@dataclass(frozen=True)
class RuleRecord:
    """This is a row of rule_records, whose comments describe the fields, with the database's clock."""

    name: str
    now: datetime
    fingerprint: str | None = None
    is_set: bool = False
    read_at: datetime | None = None
    changed_at: datetime | None = None
    trouble: str | None = None
    figures: Figures = field(default_factory=dict)
    refused: dict[str, float] = field(default_factory=dict)
    asked: dict[str, str] = field(default_factory=dict)


def read_rule_records(transaction: Transaction) -> dict[str, RuleRecord]:
    return {row["name"]: RuleRecord(**row) for row in transaction.rows("rule_records")}
