"""This module brings the experiments to readers, and holds back the edits that would redefine a running one's arms."""

from collections.abc import Collection, Iterator
from datetime import datetime
from functools import partial
from typing import NamedTuple

from ease_pipeline.core.settings import Settings
from ease_pipeline.impact.definitions import Planner, variant_digest, variants_of
from ease_pipeline.impact.experiments import (
    Experiment,
    has_showings,
    read_experiments,
    record_experiment,
    running_experiments,
)
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.publishing.rule_records import NOT_APPLIED, read_rule_records
from ease_pipeline.registry.installation import Installation
from ease_pipeline.registry.versions import Registry, Version

UNDO = "Undo that edit, or end the experiment first."


class AppliedExperiments(NamedTuple):
    """This is what came of reading the experiments.

    Attributes:
        news: A sentence on each experiment that has changed.
        refusals: Why an edit was not applied, by its key in the settings.
    """

    news: list[str]
    refusals: dict[str, str]


def _was_made_under(version: Version, settings: Settings, name: str) -> bool:
    """Say whether a variant's version was made under the keys that the variant has today."""
    today = settings.of_variant(name)
    values = today.without_sql()
    sql_digests = today.sql_digests()
    for section, keys in settings.variants[name].of_versions().items():
        for key in keys:
            if version.settings[section].get(key) != values[section].get(key):
                return False
            if version.digests.sql.get(f"{section}.{key}") != sql_digests.get(f"{section}.{key}"):
                return False
    return True


def _ready_variants(settings: Settings, registry: Registry) -> Iterator[str]:
    """Yield the variants whose readers get lists that were made under today's keys."""
    for name in settings.variants:
        version = registry.of_variant(name).live
        if version and _was_made_under(version, settings, name):
            yield name


def _news(settings: Settings, new: Experiment, served: set[str], now: datetime) -> str:
    opening = f"The experiment {new.name}"
    if new.is_idle and new.ends_at <= now:
        return f"{opening} was in force on none of its days, so no showing counts. A simulation needs backdated = true."
    if new.is_idle and (missing := sorted(set(new.placement_arms) - served)):
        return (
            f"{opening} waits until `ease rules` has applied the placements that its arms show: {', '.join(missing)}."
        )
    if new.is_idle:
        variants = ", ".join(sorted(variants_of(settings, settings.experiments[new.name])))
        return f"{opening} waits until `ease run` has made the lists of its variants: {variants}."
    if new.starts_at == now:
        return f"{opening} begins now. Earlier showings do not count."
    if new.ends_at == now:
        return f"{opening} ends now, and keeps its results."
    return f"{opening} was updated."


def _under_way(transaction: Transaction) -> list[Experiment]:
    """List the running experiments that readers have met already."""
    return [found for found in running_experiments(transaction).values() if has_showings(transaction, found)]


def held_placements(transaction: Transaction, settings: Settings) -> dict[str, str]:
    """Find the placements whose `list` or `variant` was edited in the middle of an experiment, each with the reason."""
    edited = set()
    for served in transaction.rows("placements"):
        wanted = settings.placements.get(served["name"])
        if wanted and (wanted.list != served["list"] or wanted.variant != served["variant"]):
            edited.add(served["name"])
    if not edited:
        return {}
    held = {}
    for experiment in _under_way(transaction):
        for name in edited & experiment.needed_placements:
            role = "is running there" if name in experiment.placements else "shows it as an arm"
            held[name] = (
                f"The experiment {experiment.name} {role}, and another list or variant would change what its arms "
                f"are.\n{UNDO}"
            )
    return held


def held_variants(transaction: Transaction, settings: Settings) -> dict[str, str]:
    """Find the variants that were edited in the middle of an experiment, each with the reason."""
    if not settings.variants:
        return {}
    today = {name: variant_digest(settings, name) for name in settings.variants}
    held = {}
    for experiment in _under_way(transaction):
        for name, digest in today.items():
            if experiment.digests.get(f"variants.{name}", digest) != digest:
                held[name] = (
                    f"It was edited while the experiment {experiment.name} shows it, which would change what that arm "
                    f"is. So it gets no new lists.\n{UNDO}"
                )
    return held


def _with_applied_rules(transaction: Transaction, settings: Settings, served: set[str]) -> Settings:
    """Give each served placement the where, boost and max_per that readers get, since a refused edit changes no arm."""
    applied = {
        row["placement"]: {"where": row["where_text"], "boost": row["boost_text"], "max_per": row["max_per"]}
        for row in transaction.rows("rules_by_attribute")
    }
    no_rules = {"where": None, "boost": None, "max_per": dict[str, int]()}
    placements = {
        name: placement.model_copy(update=applied.get(name, no_rules)) if name in served else placement
        for name, placement in settings.placements.items()
    }
    return settings.model_copy(update={"placements": placements})


def _with_refused_rules(transaction: Transaction) -> set[str]:
    """Find the placements that readers do not get as they are written. No experiment may begin with one as an arm."""
    refused = [name for name, record in read_rule_records(transaction).items() if NOT_APPLIED in (record.trouble or "")]
    return {name.removeprefix("placements.").rpartition(".")[0] for name in refused if name.startswith("placements.")}


def apply_experiments(
    transaction: Transaction, installation: Installation, *, may_remove: bool = True, coming: Collection[str] = ()
) -> AppliedExperiments:
    """Record the experiments as the settings have them.

    Args:
        transaction: It must have taken the turn of RULING.
        installation: Its settings must be those of the file, whatever a hold keeps back.
        may_remove: Whether to end or drop the experiments that the settings no longer have.
        coming: The placements that the caller will record in the same transaction.
    """
    settings = installation.settings
    recorded = read_experiments(transaction)
    ready = set[str]()
    if settings.variants:
        ready.update(_ready_variants(settings, installation.reloaded_in(transaction).registry))
    now = transaction.value("clock")
    served = {row["name"] for row in transaction.rows("placements")}.union(coming)
    in_force = _with_applied_rules(transaction, settings, served)
    served -= _with_refused_rules(transaction)
    planner = Planner(in_force, recorded, partial(has_showings, transaction), ready, served, now)
    planned, refusals = planner.plan(may_remove)
    news = []
    for name in sorted(recorded.keys() - planned.keys()):
        transaction.run("drop_experiment", name=name)
        news.append(f"The experiment {name} was removed.")
    for name, experiment in planned.items():
        if experiment != recorded.get(name):
            record_experiment(transaction, experiment)
            news.append(_news(settings, experiment, served, now))
    for name in running_experiments(transaction):
        if not may_remove and name not in settings.experiments:
            news.append(f"The experiment {name} is not in these settings. It goes on until `ease rules` or a run.")
    return AppliedExperiments(news, {f"experiments.{name}": why for name, why in refusals.items()})
