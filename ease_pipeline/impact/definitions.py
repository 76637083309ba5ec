"""This module decides what the settings may do to the record of experiments.

No edit reaches into the past. An experiment begins no earlier than it is applied, ends no earlier than that is applied,
and keeps its arms once they have been shown.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta

from ease_pipeline.core.checksums import digest
from ease_pipeline.core.errors import UsageError
from ease_pipeline.core.hidden_settings import sql_in
from ease_pipeline.core.placement_settings import KEYS_WITH_COLUMNS, ExperimentSettings, PlacementSettings
from ease_pipeline.core.references import placement_arms
from ease_pipeline.core.roles import OF_VERSIONS, Changes
from ease_pipeline.core.settings import Settings
from ease_pipeline.core.zones import local_day, midnight
from ease_pipeline.impact.experiments import NO_END, Experiment

FIRST_DAY = date(1970, 1, 1)  # No showing is older.
START_ANEW = "Undo that edit. To try something else, end this experiment, and start one under a new name."
SHARE_DIGITS = 12  # Shares are rounded, so that 1 : 2 and 10 : 20 are the same arms.


def variant_digest(settings: Settings, name: str) -> str:
    """Digest those of a variant's own keys that change its lists."""
    keys = {}
    for section in settings.variants[name].of_versions().values():
        keys.update(section)
    return digest(keys)


def _placements_of(settings: Settings, given: ExperimentSettings) -> set[str]:
    """Name the placements whose lists an experiment's arms show."""
    return (settings.placements.keys() & given.placements).union(placement_arms(settings, given))


def variants_of(settings: Settings, given: ExperimentSettings) -> set[str]:
    """Name the variants whose lists an experiment's arms show."""
    placed = {settings.placements[name].variant for name in _placements_of(settings, given)}
    return {name for name in settings.variants if name in given.arms or name in placed}


def _digests(settings: Settings, given: ExperimentSettings) -> dict[str, str]:
    """Digest each section that shapes the lists of an experiment's arms, so that an edit of it can be noted."""
    digests = {
        "model": digest(settings.model.meaning()),
        "publish": digest(settings.publish.values_that_change(OF_VERSIONS)),
    }
    for name in _placements_of(settings, given):
        placement = settings.placements[name]
        every_key = placement.values_that_change(Changes.EXPERIMENT_LISTS, with_defaults=True)
        # Any other key counts only once it is set, so that a release which adds one is not taken for an edit.
        counted = KEYS_WITH_COLUMNS | placement.further_keys().keys()
        digests[f"placements.{name}"] = digest({key: value for key, value in every_key.items() if key in counted})
    if placement_arms(settings, given):
        # A placement's queries otherwise hold for all arms alike. Here they may be the very thing that is tested.
        for name in _placements_of(settings, given):
            queries = sql_in(PlacementSettings, settings.placements[name].model_dump())
            digests[f"placements.{name}"] = digest(digests[f"placements.{name}"], queries)
    for name in variants_of(settings, given):
        digests[f"variants.{name}"] = variant_digest(settings, name)
    return digests


@dataclass(frozen=True)
class Planner:
    """A planner works out how the record of experiments should follow the settings.

    Attributes:
        recorded: The experiments as Postgres has them, by name.
        has_showings: Says whether anybody has been shown a list in an experiment.
        ready_variants: The variants that have lists under today's settings.
        served: The placements that readers can ask for, and get as they are written.
        now: The database's clock.
    """

    settings: Settings
    recorded: dict[str, Experiment]
    has_showings: Callable[[Experiment], bool]
    ready_variants: Collection[str]
    served: Collection[str]
    now: datetime

    def _declared(self, name: str) -> Experiment:
        """Give an experiment as it would be if it were applied for the first time now."""
        given = self.settings.experiments[name]
        zone = self.settings.schedule.timezone
        has_end = given.ends is not None and given.ends < NO_END.date()
        ends_at = midnight(given.ends + timedelta(days=1), zone) if given.ends and has_end else NO_END
        starts_at = midnight(max(given.starts, FIRST_DAY), zone)
        shown_placements = placement_arms(self.settings, given)
        if not given.backdated:
            has_variants = variants_of(self.settings, given).issubset(self.ready_variants)
            is_ready = has_variants and set(shown_placements).issubset(self.served)
            starts_at = min(max(starts_at, self.now), ends_at) if is_ready else ends_at
        return Experiment(
            name=name,
            placements=sorted(set(given.placements)),
            arms=list(given.arms),
            shares=[round(share / sum(given.arms.values()), SHARE_DIGITS) for share in given.arms.values()],
            first_day=given.starts,
            last_day=given.ends if has_end else None,
            starts_at=starts_at,
            ends_at=ends_at,
            is_backdated=given.backdated,
            digests=_digests(self.settings, given),
            unit=given.unit,
            placement_arms=shown_placements,
        )

    def _redefinition(self, old: Experiment, new: Experiment) -> str | None:
        """Say why an edit would make it another experiment, if it would."""
        reaches_back = new.is_backdated and not old.is_backdated and new.starts_at < old.starts_at
        if old.placements != new.placements or old.first_day != new.first_day or reaches_back:
            return (
                "It has had showings, so its placements and its start must stay, or other users would count.\n"
                + START_ANEW
            )
        as_variants = self.settings.variants.keys() & old.placement_arms
        as_placements = set(new.placement_arms) - set(old.placement_arms)
        if old.ends_at > self.now and (changed := as_variants | as_placements):
            was = "placement" if min(changed) in as_variants else "variant"
            return f"It has had showings, so its arm {min(changed)} must stay the {was} of that name.\n{START_ANEW}"
        if old.ends_at <= self.now and old.last_day != new.last_day:
            return (
                "It has ended, and its arms have not been shown since, so its end must stay.\n"
                f"Set ends = {old.last_day}, or remove it from the settings. To go on, start one under a new name."
            )
        return None

    def _with_edits_noted(self, old: Experiment, digests: dict[str, str]) -> Experiment:
        """Note each section that was edited. A variant keeps its digest, since its edit is not applied."""
        kept = {key: value for key, value in old.digests.items() if key.startswith("variants.")}
        today = local_day(self.now, self.settings.schedule.timezone)
        compared = sorted((digests.keys() & old.digests.keys()) - kept.keys())
        edited = [key for key in compared if old.digests[key] != digests[key]]
        edits = dict.fromkeys([*old.edits, *(f"[{key}] was edited on {today}" for key in edited)])
        return replace(old, digests=digests | kept, edits=list(edits))

    def _edited(self, old: Experiment | None, new: Experiment) -> Experiment:
        """Give what becomes of a recorded experiment under today's settings, or refuse them with the reason."""
        if old is None or not old.has_begun(self.now):
            return new
        if old.arms != new.arms or old.shares != new.shares:
            was = ", ".join(f"{arm} = {100 * share:.4g}" for arm, share in zip(old.arms, old.shares, strict=True))
            raise UsageError(
                f"It has started, so its arms must stay {was}: other shares would move users from arm to arm, and mix "
                f"their results.\n{START_ANEW}"
            )
        if old.unit != new.unit:
            raise UsageError(
                f'It has started, so its unit must stay "{old.unit}": another would move people from arm to arm, and '
                f"mix their results.\n{START_ANEW}"
            )
        # The instants are left out, since they depend on the zone, and on when it is applied.
        same = replace(new, starts_at=old.starts_at, ends_at=old.ends_at, edits=old.edits, is_final=old.is_final)
        if same == old or (old.ends_at <= self.now and replace(same, digests=old.digests) == old):
            return old
        # Showings may be logged late, so it starts anew only if it has become another experiment.
        redefinition = self._redefinition(old, new)
        variants = (key for key in old.digests if key.startswith("variants."))
        has_other_variant = any(old.digests[key] != new.digests.get(key) for key in variants)
        if (redefinition or has_other_variant) and not self.has_showings(old):
            return new
        if redefinition:
            raise UsageError(redefinition)
        if old.ends_at <= self.now:
            return old
        ends_at = old.ends_at
        if old.last_day != new.last_day:
            ends_at = new.ends_at if old.is_backdated else max(new.ends_at, self.now)
        kept = replace(old, last_day=new.last_day, ends_at=ends_at)
        return self._with_edits_noted(kept, new.digests) if ends_at > self.now else kept

    def _removed(self, old: Experiment) -> Experiment | None:
        """End an experiment that the settings no longer have. One without showings leaves no trace."""
        if old.ends_at <= self.now and not old.is_idle:
            return old
        if not self.has_showings(old):
            return None
        return replace(old, ends_at=self.now, last_day=local_day(self.now, self.settings.schedule.timezone))

    def _attempt(self, removed: Collection[str]) -> tuple[dict[str, Experiment], dict[str, str]]:
        """Plan as if those experiments were removed, and return the plan with the refusals."""
        planned = dict(self.recorded)
        refusals = {}
        for name in removed:
            if ended := self._removed(planned.pop(name)):
                planned[name] = ended
        # The earlier one goes first, so that its new end makes room for the next.
        for name in sorted(self.settings.experiments, key=lambda name: self.settings.experiments[name].starts):
            try:
                new = self._edited(self.recorded.get(name), self._declared(name))
                _refuse_overlap(new, planned)
                planned[name] = new
            except UsageError as error:
                refusals[name] = str(error)
        return planned, refusals

    def _has_successor(self, old: Experiment) -> bool:
        """Say whether the settings have a later experiment in its place, which no old copy or typing error has."""
        declared = map(self._declared, self.settings.experiments)
        return any(new.first_day > old.first_day and old.shared_placements(new) for new in declared)

    def plan(self, may_remove: bool) -> tuple[dict[str, Experiment], dict[str, str]]:
        """Return the experiments as they should be recorded, and why any was refused.

        An experiment that makes way for a refused one goes on, so that a refusal really changes nothing. Without
        `may_remove`, only one that has a successor is removed.
        """
        missing = self.recorded.keys() - self.settings.experiments.keys()
        removed = {name for name in missing if may_remove or self._has_successor(self.recorded[name])}
        planned, refusals = self._attempt(removed)
        successors = [self._declared(name) for name in refusals]
        staying = {name for name in removed if any(map(self.recorded[name].shared_placements, successors))}
        if not staying:
            return planned, refusals
        planned, further = self._attempt(removed - staying)
        return planned, further | refusals


def _refuse_overlap(new: Experiment, others: dict[str, Experiment]) -> None:
    for other in others.values():
        if other.name != new.name and other.overlaps(new):
            until = f", until {other.ends_at:%Y-%m-%d %H:%M} UTC" if other.ends_at < NO_END else ""
            raise UsageError(
                f"The experiment {other.name} has the placement {other.shared_placements(new)[0]} at the same time"
                f"{until}, and a list can follow only one arm.\nLet this one start after that one has ended."
            )
