"""This module brings the attributes, and the placements' rules on them, to readers, as part of the step `rules`.

The copy and the rules change in one transaction, so no request meets a rule with types that it was not compiled for.
"""

from collections.abc import Collection
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime

from ease_pipeline.core.broken_settings import PLACEMENT_KEYS
from ease_pipeline.core.errors import EaseError
from ease_pipeline.core.redaction import redacted_message
from ease_pipeline.core.settings import Settings
from ease_pipeline.jobs.daytime.attribute_plans import Plan, Planner, State, asked_rules
from ease_pipeline.jobs.daytime.placement_records import DOUBTED, record_served_placement
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.postgres.lock import RULING, take_turn
from ease_pipeline.publishing.attributes.choosing import Choice
from ease_pipeline.publishing.attributes.doubts import doubt_about
from ease_pipeline.publishing.attributes.installing import install_rules
from ease_pipeline.publishing.attributes.kinds import SETTING
from ease_pipeline.publishing.attributes.records import (
    KEYS,
    RuleKey,
    read_attribute_rules,
    record_attribute_rules,
    record_attribute_types,
    rules_of,
)
from ease_pipeline.publishing.rule_records import NOT_APPLIED, RuleRecord
from ease_pipeline.registry.installation import Installation


@dataclass(frozen=True)
class AttributeChanges:
    """This is what came of applying the attributes and the rules on them.

    Attributes:
        changed: The placements of which a rule is new, edited or gone.
        failed: The placements of which a rule was refused, or is not in force for another reason.
        items: How many items' attributes were written.
    """

    changed: set[str] = field(default_factory=set)
    failed: set[str] = field(default_factory=set)
    items: int = 0


def _write_copy(transaction: Transaction, plan: Plan, state: State) -> RuleRecord:
    """Write the attributes and their types, and return the record of that."""
    record = replace(state.record(SETTING), is_set=bool(plan.choice.types.by_name))
    if plan.choice.types != state.types:
        record_attribute_types(transaction, plan.choice.types)
    if plan.copy and plan.difference:
        is_whole = plan.copy.write(transaction, plan.difference)
        # Without a fingerprint, the next reading looks at every row again.
        fingerprint = plan.difference.fingerprint if is_whole and not plan.difference.trouble else None
        record = replace(record, fingerprint=fingerprint, refused=dict.fromkeys(plan.copy.spoilt, 1.0))
        if len(plan.difference.rows) or (is_whole and len(plan.difference.outdated)):
            record = replace(record, changed_at=state.now)
    elif state.types.by_name and not record.is_set:
        transaction.run("delete_all_attributes")
        record = replace(record, fingerprint=None, refused={}, changed_at=state.now)
    return record


def _write_rules(transaction: Transaction, settings: Settings, choice: Choice, state: State) -> set[str]:
    """Write the rules that differ from those that readers have, and return their placements."""
    keys = choice.rules.keys() | state.rules.keys()
    changed = {key.placement for key in keys if choice.rules.get(key) != state.rules.get(key)}
    for name in sorted(changed):
        record_attribute_rules(transaction, name, rules_of(name, choice.rules))
        if settings.are_sound(*PLACEMENT_KEYS) and name in settings.placements:
            record_served_placement(transaction, settings, name)
    return changed


def _trouble(transaction: Transaction, key: RuleKey, choice: Choice, *, is_new: bool) -> str | None:
    """Say why a rule was refused, or why it may be a mistake, as when a value is misspelt."""
    if key in choice.refusals:
        return f"{NOT_APPLIED} {choice.refusals[key]}"
    compiled = choice.rules[key].compiled
    # A doubt that rests on a sample of pages is raised only once, since nothing could end it for a good rule.
    doubt = compiled and doubt_about(transaction, key.key, compiled, tries_pages=is_new)
    return f"{DOUBTED} {doubt}" if doubt else None


def _rule_records(transaction: Transaction, choice: Choice, state: State) -> list[RuleRecord]:
    records = []
    for key in choice.rules.keys() | choice.refusals.keys():
        is_new = choice.rules.get(key) != state.rules.get(key)
        trouble = _trouble(transaction, key, choice, is_new=is_new)
        record = replace(state.record(key.name), is_set=key in choice.rules, trouble=trouble)
        records.append(replace(record, changed_at=state.now) if is_new else record)
    return records


def _recorded_names(state: State) -> set[str]:
    """Name the records that this module looks after."""
    of_rules = {name for name in state.records if name.startswith("placements.") and name.rpartition(".")[2] in KEYS}
    # A placement's own record has such a name too if the placement is called "boost", but it was never read.
    return {name for name in of_rules if state.records[name].read_at} | ({SETTING} & state.records.keys())


def _write(
    transaction: Transaction, installation: Installation, plan: Plan, state: State, began: datetime
) -> AttributeChanges:
    settings = installation.settings
    of_copy = replace(_write_copy(transaction, plan, state), trouble=plan.trouble)
    changed = _write_rules(transaction, settings, plan.choice, state)
    records = _rule_records(transaction, plan.choice, state)
    if records or of_copy.is_set or of_copy.trouble:
        records.append(of_copy)
    for record in records:
        trouble = record.trouble and redacted_message(record.trouble, installation.registry.erased)
        transaction.run("record_rule", **asdict(replace(record, read_at=began, trouble=trouble)))
    for name in _recorded_names(state) - {record.name for record in records}:
        transaction.run("drop_rule_record", name=name)
    if changed or of_copy.changed_at != state.copied_at:
        install_rules(transaction)
    failed = {key.placement for key in plan.choice.refusals}
    return AttributeChanges(changed, failed, len(plan.difference.rows) if plan.difference else 0)


def apply_attributes(
    installation: Installation, *, unsure: Collection[str] = (), is_forced: bool = False
) -> AttributeChanges:
    """Copy the attributes, and apply the rules on them. A mistake in one holds up nothing else.

    The options are those of `Planner`.
    """
    settings = installation.settings
    with installation.database.transaction() as transaction:
        before = State.read(transaction)
    if not (settings.catalog.attributes or asked_rules(settings, before) or _recorded_names(before)):
        return AttributeChanges()
    planner = Planner(installation, before, unsure, is_forced)
    try:
        changes = _carry_out(installation, planner.with_copy(), before)
    except EaseError as error:
        changes = _carry_out(installation, planner.without_copy(error), before)
    return changes or apply_attributes(installation, unsure=unsure, is_forced=is_forced)


def _carry_out(installation: Installation, plan: Plan, before: State) -> AttributeChanges | None:
    """Write a plan. Give None if an earlier reading has just written, so that the plan no longer fits."""
    with installation.lock.transaction() as transaction:
        take_turn(transaction, installation.database.schema, RULING)
        state = State.read(transaction)
        read_at = state.record(SETTING).read_at
        if read_at and read_at > before.now:  # A later reading has overtaken this one.
            missing = [key for key, rule in plan.choice.rules.items() if rule != state.rules.get(key)]
            return AttributeChanges(failed={key.placement for key in [*plan.choice.refusals, *missing]})
        if state == before:
            return _write(transaction, installation, plan, state, before.now)
    return None


def attribute_records(placements: set[str]) -> list[str]:
    """Name the records that the attributes have, and that the rules of those placements may have."""
    return [SETTING, *(RuleKey(name, key).name for name in placements for key in KEYS)]


def drop_attribute_rules(transaction: Transaction, remaining: set[str]) -> bool:
    """Drop the rules by attribute of all but the remaining placements, and say whether there were any."""
    gone = {key.placement for key in read_attribute_rules(transaction)} - remaining
    if gone:
        transaction.run("drop_rules_by_attribute", names=sorted(gone))
        install_rules(transaction)
    return bool(gone)
