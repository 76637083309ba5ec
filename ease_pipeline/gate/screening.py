"""The step `screen` judges the data, before anything learns from it."""

import logging
import secrets
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import numpy as np

from ease_pipeline.core.durations import DAY
from ease_pipeline.core.errors import DatabaseError, DataError, UsageError
from ease_pipeline.core.settings import EVERY_KIND, GateSettings
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.data.store.segments import InteractionStore
from ease_pipeline.data.store.sync import Extraction, synchronize
from ease_pipeline.gate.check import Check, Measure, failures
from ease_pipeline.gate.judge import Judge
from ease_pipeline.gate.new_rows import measure_new_rows
from ease_pipeline.gate.past import LATE_DAYS, Comparison
from ease_pipeline.gate.profile import CLOCK, DESCRIBED, UNDATED, Profile
from ease_pipeline.gate.records import judge_for, read_history
from ease_pipeline.gate.source import SourceRows, describe
from ease_pipeline.registry.installation import Installation
from ease_pipeline.registry.versions import Version

log = logging.getLogger(__name__)

HALF_LIVES_IN_HISTORY = 50  # Where no half-life was tuned, demand is taken to halve this often over the source's span.


@dataclass(frozen=True, eq=False)
class Screening:
    """This is what the gate has found in tonight's data.

    Attributes:
        profile: What will be remembered of the data.
        baseline: The accepted version that tonight's rows continue, or else the live one. None means that nothing
            is compared, as on a first night.
        left: The share of the baseline's rows that have aged out or were erased, or whose histories have changed
            because visitors join other users. The lists and the model's score may change as much.
        renewed: The share of the present demand that has come since the baseline.
        is_first_tuning: Whether no tuned values were in force for these settings.
    """

    profile: Profile
    judge: Judge
    measures: list[Measure]
    baseline: Version | None = None
    left: float = 0.0
    renewed: float = 0.0
    is_first_tuning: bool = False

    @cached_property
    def checks(self) -> list[Check]:
        return self.judge.checks(self.measures)


def _states(history: list[tuple[Version, Profile]]) -> Iterator[tuple[Version, Profile, Profile]]:
    """Yield each version that the source may continue, with its profile and the oldest of its unbroken line.

    Those are the live one, the one before it, and the last before each break. Going further back along a line would
    hide whatever had happened to the days in between.
    """
    by_model = {version.trained_as: profile for version, profile in history}
    followed = {profile.follows for _, profile in history[1:]}
    for version, profile in history:
        oldest = profile
        while oldest.follows in by_model:
            oldest = by_model[oldest.follows]
        if version.trained_as not in followed:
            yield version, profile, oldest


def _read_as_before(installation: Installation, live: Version) -> SourceRows | None:
    """Read the source under the live version's settings, into memory so that a killed run leaves no second copy."""
    store = InteractionStore(f"memory://{secrets.token_hex(8)}")
    registry = installation.registry
    today = installation.settings.source
    source = installation.saved_sql.settings_of(live).source
    source = source.model_copy(update={"allow_row_security": today.allow_row_security})
    log.info("The settings that define the data were edited. Reading the source under the earlier ones too.")
    try:
        extraction = synchronize(
            store, installation.addresses.source, source, registry.erased, erased_visitors=registry.erased_visitors
        )
        return SourceRows(extraction.read_events(store), extraction.now) if extraction.manifest.segments else None
    except (UsageError, DataError, DatabaseError) as error:
        log.info("They no longer work, so the data is compared as it is. %s", str(error).partition("\n")[0])
        return None
    finally:
        store.clear()


def _renewed(rows: SourceRows, version: Version, then: Profile) -> float:
    """Give the share of the present demand that has come since. On a news site, a few hours bring most of it."""
    if then.last_day == UNDATED or not len(rows.dates) or rows.events.seconds is None:
        return max(1 - then.rows / len(rows.events), 0)
    span = then.last_day - then.first_day + 1
    half_life = version.choices.trend_half_life or span / HALF_LIVES_IN_HISTORY
    # Each earlier day counts as a whole, at its noon. From the version's last day on, each row counts at its own time.
    is_old = rows.dates < then.last_day
    late = rows.events.seconds[(rows.days >= then.last_day) & (rows.days <= rows.dates[-1])] / DAY
    days = np.append(rows.dates[is_old] + 0.5, late)
    demand = np.append(rows.sizes[is_old], np.ones(len(late))) * np.exp2((days - days.max()) / half_life)
    is_new = days > then.figures[CLOCK] / DAY if CLOCK in then.figures else days >= then.last_day + 1
    return float(demand[is_new].sum() / demand.sum())


def _lost_words(then: Profile, now: Profile) -> Iterator[Measure]:
    before = then.figures.get(DESCRIBED)
    if before and DESCRIBED in now.figures:
        lost = 1 - now.figures[DESCRIBED] / before
        yield Measure("lost_words", lost, f"{max(lost, 0):.0%} of the products have lost their words.", earlier=())


def screen(installation: Installation, extraction: Extraction, data: Dataset) -> Screening:
    """Compare tonight's rows with the accepted versions', and each new day with the days before it."""
    settings = installation.settings
    history = read_history(installation)
    rows = SourceRows(data.events(), extraction.now)
    judge = judge_for(installation, history)
    profile, pairs = describe(rows, data, settings)

    def compared(source: SourceRows, version: Version, then: Profile, oldest: Profile) -> Screening:
        past = Comparison(rows=source, then=then, oldest=oldest, probe=extraction.probe)
        measures = past.measures(profile, pairs)
        # Wider limits or a promotion may let a break through, so it is found by the default limits.
        by_default = Judge(GateSettings(), names=lambda _: {})
        is_break = source is not rows or failures(by_default.checks(measures))
        linked = profile.model_copy(update={"follows": None if is_break else version.trained_as})
        if version is not history[0][0]:
            finding = f"The shop's history was put back to that of version {version.version}."
            measures.append(Measure("past_rows", True, finding, subject="put back", earlier=(), only_warns=True))
        return Screening(
            profile=linked,
            judge=judge,
            measures=measures,
            baseline=version,
            left=min(past.left(then) + past.rejoined(pairs), 1),
            renewed=_renewed(rows, version, then),
        )

    def continued(source: SourceRows) -> Screening:
        """Compare with the first version that those rows continue, or with the live one if they continue none."""
        attempts = (compared(source, *state) for state in _states(history))
        with_live = next(attempts)
        for attempt in chain([with_live], attempts):
            if not failures(attempt.checks):
                return attempt
        return with_live

    found = Screening(profile=profile, judge=judge, measures=[])
    last_day = profile.last_day
    lost_words: list[Measure] = []
    if history:
        live, live_profile = history[0]
        if live_profile.users >= settings.gate.min_users:
            found = continued(rows)
            # What differs may be an edit's doing alone. It is, if the source passes when it is read as it was before.
            if failures(found.checks) and live_profile.settings != profile.settings:
                before = _read_as_before(installation, live)
                if before:
                    found = continued(before)
        accepted = next(then for version, then in history if version is (found.baseline or live))
        if accepted.last_day != UNDATED:
            last_day = accepted.last_day
        lost_words += _lost_words(live_profile, profile)
        if settings.source.has_other_kinds and live.settings["source"].get("goal") == [EVERY_KIND]:
            # The live lists were made from every kind, which may be fifty times the rows, so they are no measure.
            found = replace(found, baseline=None)
    new = measure_new_rows(rows, last_day - LATE_DAYS, extraction, sums_rows=settings.source.aggregate == "sum")
    return replace(found, measures=[*found.measures, *new, *lost_words])
