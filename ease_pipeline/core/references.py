"""Sections such as placements, variants and experiments name each other. This module finds what does not fit."""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import combinations

from ease_pipeline.core.durations import parse_duration
from ease_pipeline.core.event_settings import MOST_KINDS
from ease_pipeline.core.list_kinds import PLACEMENT_KINDS
from ease_pipeline.core.placement_settings import BUILT_IN_ARMS, ExperimentSettings
from ease_pipeline.core.roles import OF_VERSIONS, fields_by_key, keys_that_change
from ease_pipeline.core.settings import PublishSettings, Settings

SAME_FOR_ALL_VARIANTS = fields_by_key(PublishSettings).keys() - keys_that_change(PublishSettings, OF_VERSIONS)


def placement_arms(settings: Settings, experiment: ExperimentSettings) -> list[str]:
    """Name the arms that show another placement. A built-in arm or a variant of the same name goes first."""
    taken = {*BUILT_IN_ARMS, *settings.variants}
    return [arm for arm in experiment.arms if arm in settings.placements and arm not in taken]


def _of_arms(settings: Settings, name: str, experiment: ExperimentSettings) -> Iterator[str]:
    for arm in sorted(experiment.arms.keys() - {*BUILT_IN_ARMS, *settings.variants, *settings.placements}):
        yield f"experiments.{name}.arms: {arm} is not live, popular, external or the name of a variant or a placement"
    searches = {key for key, placement in settings.placements.items() if PLACEMENT_KINDS[placement.list].needs_among}
    for arm in sorted(searches.intersection(placement_arms(settings, experiment))):
        for placement in sorted((settings.placements.keys() & experiment.placements) - searches):
            yield (
                f"experiments.{name}.arms: {arm} orders search results, which the callers of {placement} need not "
                "pass; choose a placement with another list"
            )


def _of_experiments(settings: Settings) -> Iterator[str]:
    for name, experiment in settings.experiments.items():
        if not settings.source.time:
            yield f"experiments.{name}: it needs a time column; set source.time"
        if experiment.ends and experiment.ends < datetime.now(UTC).date():
            continue  # What a finished experiment named may be gone.
        for placement in sorted(set(experiment.placements) - settings.placements.keys()):
            yield f"experiments.{name}.placements: there is no [placements.{placement}]"
        yield from _of_arms(settings, name, experiment)
    for (name, one), (other_name, other) in combinations(settings.experiments.items(), 2):
        shared = sorted(set(one.placements) & set(other.placements))
        if shared and one.overlaps(other):
            yield (
                f"experiments.{name} and experiments.{other_name} would run on the placement {shared[0]} at once, "
                "and a list can follow only one arm; let one start on a day after the other ends"
            )


def _of_events(settings: Settings) -> Iterator[str]:
    for name in sorted(settings.events.keys() & settings.source.own_weights.keys()):
        yield f"events.{name}: that kind is among the source's own rows, so it is no sign of interest; rename it"
    if len(settings.events) > MOST_KINDS:
        yield f"events.NAME: there may be at most {MOST_KINDS} kinds; join some of them in one query"


def complaints(settings: Settings) -> Iterator[str]:
    """Yield a line for each fault, which begins with the key that has it."""
    for name, placement in settings.placements.items():
        if placement.rest_for and parse_duration(placement.rest_for) > parse_duration(settings.impact.keep):
            yield f"placements.{name}.rest_for: it is longer than the log is kept; raise impact.keep"
        if placement.variant and placement.variant not in settings.variants:
            yield f"placements.{name}.variant: there is no [variants.{placement.variant}]"
    for name, variant in settings.variants.items():
        if name in BUILT_IN_ARMS:
            yield f"variants.{name}: that name is taken by an arm; choose another"
        for key in sorted(variant.publish.keys() & SAME_FOR_ALL_VARIANTS):
            yield f"variants.{name}.publish.{key}: it holds for all variants alike; set it under [publish]"
    if settings.api.fields and not settings.catalog.item:
        yield "catalog.item: api.fields names columns of the catalogue; set it, and catalog.table"
    yield from _of_events(settings)
    yield from _of_experiments(settings)
