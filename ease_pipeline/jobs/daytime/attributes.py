"""This module brings the attributes, and the placements' rules on them, to readers, as part of the step `rules`.

The copy and the rules change in one transaction, so no request meets a rule with types that it was not compiled for.
"""

from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from functools import partial
from typing import Self

from ease_pipeline.core.broken_settings import PLACEMENT_KEYS, STOCK_KEYS
from ease_pipeline.core.errors import EaseError
from ease_pipeline.core.redaction import redacted_message
from ease_pipeline.core.settings import Settings
from ease_pipeline.core.zones import for_postgres
from ease_pipeline.data.source.schema import source_schema
from ease_pipeline.data.source.snapshot import snapshot
from ease_pipeline.jobs.daytime.placement_records import DOUBTED, NOT_APPLIED, record_served_placement
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.postgres.lock import RULING, take_turn
from ease_pipeline.publishing.answers import STOCK
from ease_pipeline.publishing.attributes.choosing import Choice, Chooser
from ease_pipeline.publishing.attributes.columns import CatalogColumns
from ease_pipeline.publishing.attributes.copying import AttributeCopy, Difference
from ease_pipeline.publishing.attributes.doubts import doubt_about
from ease_pipeline.publishing.attributes.expressions import Compiled, try_out
from ease_pipeline.publishing.attributes.installing import install_rules
from ease_pipeline.publishing.attributes.kinds import SETTING, AttributeTypes
from ease_pipeline.publishing.attributes.records import (
    KEYS,
    AttributeRule,
    RuleKey,
    Written,
    read_attribute_rules,
    read_attribute_types,
    record_attribute_rules,
    record_attribute_types,
    rules_of,
)
from ease_pipeline.publishing.rule_records import RuleRecord, read_rule_records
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


@dataclass(frozen=True)
class _State:
    """This is what readers have. Two states are equal unless somebody has written in between."""

    types: AttributeTypes
    rules: dict[RuleKey, AttributeRule]
    copied_at: datetime | None
    records: dict[str, RuleRecord] = field(compare=False)

    @classmethod
    def read(cls, transaction: Transaction) -> Self:
        records = read_rule_records(transaction)
        copied_at = records[SETTING].changed_at if SETTING in records else None
        return cls(read_attribute_types(transaction), read_attribute_rules(transaction), copied_at, records)

    @property
    def now(self) -> datetime:
        return self.records[STOCK].now  # Every record has the database's clock, and the stock always has a record.

    def record(self, name: str) -> RuleRecord:
        return self.records.get(name) or RuleRecord(name, now=self.now)


@dataclass(frozen=True)
class _Plan:
    """This is what is to be written. Without a `difference`, the copy stays as it is."""

    choice: Choice
    trouble: str | None = None
    copy: AttributeCopy | None = None
    difference: Difference | None = None


def _written(settings: Settings) -> dict[RuleKey, Written]:
    return {
        RuleKey(name, key): written
        for name, placement in settings.placements.items()
        for key in KEYS
        if (written := getattr(placement, key))
    }


def _asked(settings: Settings, state: _State) -> dict[RuleKey, Written]:
    """Give each rule that is to exist.

    A placement that the settings have lost keeps its rules until it is dropped. While the file has a mistake, no rule
    is lifted, since the mistake may have swallowed its key.
    """
    kept = {key: rule.written for key, rule in state.rules.items()}
    if not settings.are_sound(*PLACEMENT_KEYS):
        return kept
    staying = {key: kept[key] for key in kept if settings.fault or key.placement not in settings.placements}
    return staying | _written(settings)


def _check(installation: Installation, compiled: Compiled) -> None:
    with installation.database.transaction() as transaction:
        try_out(transaction, compiled)


def _frozen_sentences(copy: AttributeCopy) -> list[str]:
    sentences = [
        f"{name} would become NULL, 0 or empty for {share:.0%} of the items, so they keep the values that were last "
        "copied. Mend the catalogue, or accept the change with `ease rules --force`."
        for name, share in copy.emptied.items()
    ]
    if needed := ", ".join(name for name in copy.frozen if name not in copy.emptied):
        sentences.append(f"A rule still needs {needed} as before, so items keep the values that were last copied.")
    return sentences


def _read_changes(
    copy: AttributeCopy, record: RuleRecord, guarded: set[str]
) -> tuple[AttributeCopy, Difference | None]:
    """Find how the catalogue has changed, and give the copy with those guarded attributes frozen that it has lost."""
    installation = copy.installation
    with snapshot(installation.addresses.source, installation.settings.source.allow_row_security, SETTING) as source:
        # The fingerprint leaves out what is frozen, so it cannot show that an emptied attribute is back.
        if record.fingerprint and not record.refused and copy.has_fingerprint(source, record.fingerprint):
            return copy, None
        copy = replace(copy, emptied=copy.find_emptied(source, guarded))
        return copy, copy.difference(source)


def _plan_with_copy(installation: Installation, state: _State, chooser: Chooser, *, is_forced: bool) -> _Plan:
    """Read the catalogue, and choose the rules for the types that its columns have today."""
    settings = installation.settings
    settings.require(*STOCK_KEYS)
    asked = _asked(settings, state)
    zone = for_postgres(settings.schedule.timezone) if settings.are_sound("schedule.timezone") else state.types.zone
    if not settings.catalog.item:
        return _Plan(chooser.choose(asked, state.types if settings.fault else AttributeTypes(zone=zone)))
    names = settings.catalog.attributes or (list(state.types.by_name) if settings.fault else [])
    with source_schema(installation.addresses.source, allow_row_security=True, setting=SETTING) as schema:
        catalog = CatalogColumns.read(schema, settings.catalog, names, further=state.types.by_name)
    offered = AttributeTypes({name: catalog.usable[name].type for name in catalog.named}, zone, catalog.faults)
    choice = chooser.choose(asked, offered)
    copy = AttributeCopy(installation, catalog, choice.types)
    # Only rules can suffer from lost values, and old values are of no use under a new type.
    read = {name for rule in choice.rules.values() for name in rule.attributes}
    guarded = {name for name in read if choice.types.by_name[name] == state.types.by_name.get(name)}
    difference = None
    if choice.types.by_name:
        copy, difference = _read_changes(copy, state.record(SETTING), set() if is_forced else guarded)
    causes = [*catalog.faults.values(), *_frozen_sentences(copy)]
    troubles = [f"is not all copied. {' '.join(causes)}"] if causes else []
    if difference and difference.trouble:
        troubles.append(difference.trouble)
    return _Plan(choice, " It also ".join(troubles) or None, copy, difference)


def _plan_without_copy(installation: Installation, state: _State, chooser: Chooser, error: EaseError) -> _Plan:
    """Choose the rules for the copy as it is, since that error keeps it from following the catalogue."""
    settings = installation.settings
    # The message on a fault may quote a value, so it is not stored.
    cause = "Its settings need correcting." if str(error) == settings.fault else str(error)
    faults = dict.fromkeys(settings.catalog.attributes, f"{SETTING} could not be copied. Mend that first.")
    choice = chooser.choose(_asked(settings, state), replace(state.types, faults=faults))
    return _Plan(choice, f"{NOT_APPLIED} {cause}")


def _write_copy(transaction: Transaction, plan: _Plan, state: _State) -> RuleRecord:
    """Write the attributes and their types, and return the record of that."""
    record = replace(state.record(SETTING), is_set=bool(plan.choice.types.by_name))
    if plan.choice.types != state.types:
        record_attribute_types(transaction, plan.choice.types)
    if plan.copy and plan.difference:
        is_whole = plan.copy.write(transaction, plan.difference)
        # Without a fingerprint, the next reading looks at every row again.
        fingerprint = plan.difference.fingerprint if is_whole and not plan.difference.trouble else None
        record = replace(record, fingerprint=fingerprint, refused=dict(plan.copy.emptied))
        if len(plan.difference.rows) or (is_whole and len(plan.difference.outdated)):
            record = replace(record, changed_at=state.now)
    elif state.types.by_name and not record.is_set:
        transaction.run("delete_all_attributes")
        record = replace(record, fingerprint=None, refused={}, changed_at=state.now)
    return record


def _write_rules(transaction: Transaction, settings: Settings, choice: Choice, state: _State) -> set[str]:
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


def _rule_records(transaction: Transaction, choice: Choice, state: _State) -> list[RuleRecord]:
    records = []
    for key in choice.rules.keys() | choice.refusals.keys():
        is_new = choice.rules.get(key) != state.rules.get(key)
        trouble = _trouble(transaction, key, choice, is_new=is_new)
        record = replace(state.record(key.name), is_set=key in choice.rules, trouble=trouble)
        records.append(replace(record, changed_at=state.now) if is_new else record)
    return records


def _recorded_names(state: _State) -> set[str]:
    """Name the records that this module looks after."""
    of_rules = {name for name in state.records if name.startswith("placements.") and name.rpartition(".")[2] in KEYS}
    # A placement's own record has such a name too if the placement is called "boost", but it was never read.
    return {name for name in of_rules if state.records[name].read_at} | ({SETTING} & state.records.keys())


def _write(
    transaction: Transaction, installation: Installation, plan: _Plan, state: _State, began: datetime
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


def apply_attributes(installation: Installation, *, is_forced: bool = False) -> AttributeChanges:
    """Copy the attributes, and apply the rules on them. A mistake in one holds up nothing else.

    Args:
        is_forced: Copy an attribute even if it has become blank for most items.
    """
    settings = installation.settings
    with installation.database.transaction() as transaction:
        before = _State.read(transaction)
    if not (settings.catalog.attributes or _asked(settings, before) or _recorded_names(before)):
        return AttributeChanges()
    chooser = Chooser(before.rules, before.types, partial(_check, installation))
    try:
        changes = _carry_out(installation, _plan_with_copy(installation, before, chooser, is_forced=is_forced), before)
    except EaseError as error:
        changes = _carry_out(installation, _plan_without_copy(installation, before, chooser, error), before)
    return changes or apply_attributes(installation, is_forced=is_forced)


def _carry_out(installation: Installation, plan: _Plan, before: _State) -> AttributeChanges | None:
    """Write a plan. Give None if an earlier reading has just written, so that the plan no longer fits."""
    with installation.lock.transaction() as transaction:
        take_turn(transaction, installation.database.schema, RULING)
        state = _State.read(transaction)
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
