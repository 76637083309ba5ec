"""Postgres keeps the types of the copied attributes, and each placement's last good rules by attribute."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import NamedTuple, TypeAlias

from ease_pipeline.postgres.database import Transaction
from ease_pipeline.publishing.attributes.expressions import Compiled
from ease_pipeline.publishing.attributes.kinds import AttributeType, AttributeTypes, Kind

KEYS = ("where", "boost", "max_per")

Written: TypeAlias = str | dict[str, int]  # a key's value in the settings


class RuleKey(NamedTuple):
    placement: str
    key: str

    @property
    def name(self) -> str:
        """Give the key's full name in the settings, under which its readings are recorded."""
        return f"placements.{self.placement}.{self.key}"


@dataclass(frozen=True)
class AttributeRule:
    """This is one `where`, `boost` or `max_per` that readers get.

    Attributes:
        sql: It is None for a `max_per`.
        attributes: The names that it reads. They are known only once it has been compiled, and are not stored.
        compiled: All that compiling a `where` or a `boost` has found. It is not stored either.
    """

    written: Written
    sql: str | None = None
    reads_page: bool = False
    attributes: frozenset[str] = field(default=frozenset(), compare=False)
    compiled: Compiled | None = field(default=None, compare=False)


def read_attribute_types(transaction: Transaction) -> AttributeTypes:
    [row] = transaction.rows("copied_types")
    by_name = {
        name: AttributeType(Kind(found["kind"]), found["is_array"], tuple(found["labels"]))
        for name, found in sorted(row["types"].items())
    }
    return AttributeTypes(by_name, row["timezone"])


def record_attribute_types(transaction: Transaction, types: AttributeTypes) -> None:
    by_name = {name: asdict(found) for name, found in types.by_name.items()}
    transaction.run("record_copied_types", types=by_name, timezone=types.zone)


def read_attribute_rules(transaction: Transaction) -> dict[RuleKey, AttributeRule]:
    rules = {}
    for row in transaction.rows("rules_by_attribute"):
        for key in ("where", "boost"):
            if row[f"{key}_text"] is not None:
                rule = AttributeRule(row[f"{key}_text"], row[f"{key}_sql"], row[f"{key}_reads_page"])
                rules[RuleKey(row["placement"], key)] = rule
        if row["max_per"]:
            rules[RuleKey(row["placement"], "max_per")] = AttributeRule(row["max_per"])
    return rules


def rules_of(placement: str, rules: Mapping[RuleKey, AttributeRule]) -> dict[str, AttributeRule]:
    """Pick one placement's rules, under their keys."""
    return {key: rule for (owner, key), rule in rules.items() if owner == placement}


def record_attribute_rules(transaction: Transaction, placement: str, rules: Mapping[str, AttributeRule]) -> None:
    """Make those a placement's only rules by attribute."""
    if not rules:
        transaction.run("drop_rules_by_attribute", names=[placement])
        return
    values: dict[str, object] = {"max_per": rules["max_per"].written if "max_per" in rules else {}}
    for key in ("where", "boost"):
        rule = rules.get(key)
        values[f"{key}_text"] = rule and rule.written
        values[f"{key}_sql"] = rule and rule.sql
        values[f"{key}_reads_page"] = bool(rule and rule.reads_page)
    transaction.run("record_rules_by_attribute", placement=placement, **values)
