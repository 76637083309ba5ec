"""This module records a placement's own settings, where requests find them."""

from ease_pipeline.core.durations import parse_duration
from ease_pipeline.core.settings import Settings
from ease_pipeline.core.zones import for_postgres
from ease_pipeline.jobs.daytime.experiments import held_placements
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.publishing.attributes.records import KEYS, read_attribute_rules, rules_of

DOUBTED = "was applied, but may be a mistake."
REMOVAL_WAITS = "Its removal waits until the placement's other rules have passed, since one may be meant to replace it."


def placement_key(placement: str) -> str:
    """Give a placement's key in the settings, under which its troubles are recorded."""
    return f"placements.{placement}"


def record_placement(transaction: Transaction, settings: Settings, name: str, *, is_held: bool) -> bool:
    """Record a placement as the settings have it, and say whether that changed it.

    One that `is_held` by a running experiment keeps its list and its variant. Its rules by attribute are those that
    readers get, which are the last good ones.
    """
    placement = settings.placements[name]
    values = placement.model_dump(include={"list", "k", "rest_after", "explore", "variant"})
    if is_held:
        [recorded] = [row for row in transaction.rows("placements") if row["name"] == name]
        values["list"] = recorded["list"]
        values["variant"] = recorded["variant"]
    further_keys = {key: value for key, value in placement.further_keys().items() if key not in KEYS}
    further_keys |= {key: rule.written for key, rule in rules_of(name, read_attribute_rules(transaction)).items()}
    has_changed = transaction.value(
        "record_placement",
        name=name,
        stock=f"{placement_key(name)}.eligible_items",
        rest_for=parse_duration(placement.rest_for) if placement.rest_for else None,
        given_order=placement.order_weight,
        further_keys=further_keys,
        timezone=for_postgres(settings.schedule.timezone),
        **values,
    )
    return bool(has_changed)


def record_served_placement(transaction: Transaction, settings: Settings, name: str) -> None:
    """Record a placement in the transaction that changes one of its rules. A new one waits for all of them."""
    if any(row["name"] == name for row in transaction.rows("placements")):
        record_placement(transaction, settings, name, is_held=name in held_placements(transaction, settings))
