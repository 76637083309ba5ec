"""This module works out which attributes and rules on them readers are to get. It writes nothing."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from typing import Self

from ease_pipeline.core.broken_settings import PLACEMENT_KEYS, STOCK_KEYS
from ease_pipeline.core.errors import EaseError
from ease_pipeline.core.settings import Settings
from ease_pipeline.core.zones import for_postgres
from ease_pipeline.data.source.schema import source_schema
from ease_pipeline.data.source.snapshot import Snapshot, snapshot
from ease_pipeline.jobs.daytime.placement_records import REMOVAL_WAITS
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.publishing.answers import STOCK
from ease_pipeline.publishing.attributes.choosing import Choice, Chooser
from ease_pipeline.publishing.attributes.columns import CatalogColumns
from ease_pipeline.publishing.attributes.copying import AttributeCopy
from ease_pipeline.publishing.attributes.expressions import Compiled, try_out
from ease_pipeline.publishing.attributes.kinds import SETTING, AttributeTypes
from ease_pipeline.publishing.attributes.records import (
    KEYS,
    AttributeRule,
    RuleKey,
    Written,
    read_attribute_rules,
    read_attribute_types,
)
from ease_pipeline.publishing.attributes.screening import MOST_EMPTIED, find_spoilt
from ease_pipeline.publishing.catalog_copy import Difference
from ease_pipeline.publishing.rule_records import NOT_APPLIED, RuleRecord, read_rule_records
from ease_pipeline.registry.installation import Installation


@dataclass(frozen=True)
class State:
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
class Plan:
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


def asked_rules(settings: Settings, state: State) -> dict[RuleKey, Written]:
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
        f"{name} {finding}, so items keep the values that were last copied. "
        "Mend the catalogue, or accept the change with `ease rules --force`."
        for name, finding in copy.spoilt.items()
    ]
    if needed := ", ".join(name for name in copy.frozen if name not in copy.spoilt):
        sentences.append(f"A rule still needs {needed} as before, so items keep the values that were last copied.")
    return sentences


@dataclass(frozen=True)
class Planner:
    """A planner makes the plan for one reading.

    Attributes:
        state: What readers had when the reading began.
        unsure: The placements of which a query that keeps items out has failed.
        is_forced: Whether to copy an attribute even if a broken import seems to have spoilt it.
    """

    installation: Installation
    state: State
    unsure: Collection[str]
    is_forced: bool

    def _choose(self, offered: AttributeTypes) -> Choice:
        """Choose the rules for those types. A placement loses none while another of its rules is refused."""
        kept = self.state.rules
        chooser = Chooser(kept, self.state.types, partial(_check, self.installation))
        asked = asked_rules(self.installation.settings, self.state)
        choice = chooser.choose(asked, offered)
        unsure = {*self.unsure, *(key.placement for key in choice.refusals)}
        staying = {key: kept[key].written for key in kept if key not in asked and key.placement in unsure}
        if not staying:
            return choice
        choice = chooser.choose(asked | staying, offered)
        return replace(choice, refusals=choice.refusals | dict.fromkeys(staying, REMOVAL_WAITS))

    def _spoilt(self, source: Snapshot, copy: AttributeCopy, choice: Choice) -> dict[str, str]:
        """Screen the attributes that are copied already, and that a rule reads."""
        guarded = {name for rule in choice.rules.values() for name in rule.attributes} & self.state.types.by_name.keys()
        columns = {name: column for name, column in copy.catalog.usable.items() if name in guarded}
        return find_spoilt(source, copy.catalog.relation, self.installation.database, columns, copy.types.zone)

    def _with_changes(self, catalog: CatalogColumns, offered: AttributeTypes) -> Plan:
        """Find how the catalogue has changed. An attribute that rules read stays as it is if it has been spoilt."""
        installation = self.installation
        choice = self._choose(offered)
        copy = AttributeCopy.of(installation, catalog, choice.types)
        if not choice.types.by_name:
            return Plan(choice, copy=copy)
        record = self.state.record(SETTING)
        allow_row_security = installation.settings.source.allow_row_security
        with snapshot(installation.addresses.source, allow_row_security, SETTING) as source:
            # The fingerprint leaves out what is frozen, so it cannot show that a spoilt attribute is mended.
            if record.fingerprint and not record.refused and copy.has_fingerprint(source, record.fingerprint):
                return Plan(choice, copy=copy)
            difference = None if record.refused else copy.difference(source)
            # Most readings change few items, and need no closer look.
            may_be_spoilt = not difference or len(difference.outdated) > MOST_EMPTIED * difference.copied
            if may_be_spoilt and not self.is_forced and (spoilt := self._spoilt(source, copy, choice)):
                # A broken import may also have given the column another type.
                old_types = {name: self.state.types.by_name[name] for name in spoilt if name in offered.by_name}
                choice = self._choose(replace(offered, by_name={**offered.by_name, **old_types}))
                copy = AttributeCopy.of(installation, catalog, choice.types, spoilt)
                difference = None
            return Plan(choice, copy=copy, difference=difference or copy.difference(source))

    def with_copy(self) -> Plan:
        """Read the catalogue, and choose the rules for the types that its columns have today."""
        settings = self.installation.settings
        settings.require(*STOCK_KEYS)
        types = self.state.types
        zone = for_postgres(settings.schedule.timezone) if settings.are_sound("schedule.timezone") else types.zone
        if not settings.catalog.item:
            return Plan(self._choose(types if settings.fault else AttributeTypes(zone=zone)))
        names = settings.catalog.attributes or (list(types.by_name) if settings.fault else [])
        with source_schema(self.installation.addresses.source, allow_row_security=True, setting=SETTING) as schema:
            catalog = CatalogColumns.read(schema, settings.catalog, names, further=types.by_name)
        offered = AttributeTypes({name: catalog.usable[name].type for name in catalog.named}, zone, catalog.faults)
        plan = self._with_changes(catalog, offered)
        causes = [*catalog.faults.values(), *(_frozen_sentences(plan.copy) if plan.copy else [])]
        troubles = [f"is not all copied. {' '.join(causes)}"] if causes else []
        if plan.difference and plan.difference.trouble:
            troubles.append(plan.difference.trouble)
        return replace(plan, trouble=" It also ".join(troubles) or None)

    def without_copy(self, error: EaseError) -> Plan:
        """Choose the rules for the copy as it is, since that error keeps it from following the catalogue."""
        settings = self.installation.settings
        # The message on a fault may quote a value, so it is not stored.
        cause = "Its settings need correcting." if str(error) == settings.fault else str(error)
        faults = dict.fromkeys(settings.catalog.attributes, f"{SETTING} could not be copied. Mend that first.")
        return Plan(self._choose(replace(self.state.types, faults=faults)), f"{NOT_APPLIED} {cause}")
