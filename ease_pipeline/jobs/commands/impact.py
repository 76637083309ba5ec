"""`ease impact` works out what the lists earned, and what an experiment that is still to come could detect."""

from dataclasses import dataclass, replace

import numpy as np

from ease_pipeline.core.errors import UsageError
from ease_pipeline.core.settings_file import suggestion
from ease_pipeline.data.source.incomplete import HISTORY
from ease_pipeline.data.store.sync import Extraction
from ease_pipeline.impact.experiments import Experiment, read_experiments
from ease_pipeline.impact.obstacles import obstacle
from ease_pipeline.impact.outlook import Outlook, look_ahead
from ease_pipeline.impact.summary import Earnings
from ease_pipeline.impact.takings import Takings
from ease_pipeline.impact.trial import FOUR_WEEKS
from ease_pipeline.jobs.daytime.experiments import apply_experiments
from ease_pipeline.jobs.session.comparisons import with_comparisons
from ease_pipeline.jobs.session.job import Job
from ease_pipeline.jobs.session.runner import Runner
from ease_pipeline.jobs.steps.build import build
from ease_pipeline.jobs.steps.extract import extract
from ease_pipeline.jobs.steps.impact import update_figures
from ease_pipeline.postgres.lock import RULING, take_turn
from ease_pipeline.registry.installation import Installation

SUPPOSED = ""  # This is the name of the experiment that is tried out for a shop that has none.
EQUAL_ARMS = [0.5, 0.5]


@dataclass(frozen=True)
class Impact:
    """This is what `ease impact` found.

    Attributes:
        outlooks: What each experiment without users could detect, by its name.
        remarks: Sentences on the experiments that have changed, and on whatever stood in the way of an outlook.
        refused: A line on each edit of an experiment that was not applied.
    """

    earnings: Earnings
    outlooks: dict[str, Outlook]
    remarks: list[str]
    refused: str

    @property
    def sentences(self) -> list[str]:
        sentences = list(self.remarks)
        for name, outlook in self.outlooks.items():
            if name == SUPPOSED:
                sentences.append(f"Suppose an experiment has two equal arms. {outlook}")
            else:
                sentences.append(f"The experiment {name} has no {outlook.unit}s yet. {outlook}")
        return sentences


def _outlooks(
    installation: Installation, extraction: Extraction, clock: float, coming: list[Experiment]
) -> dict[str, Outlook]:
    """Try out each experiment that is to come. If the shop has none at all, try one with two equal arms."""
    takings = Takings.read(
        installation.store,
        extraction,
        since=clock - FOUR_WEEKS - HISTORY,
        erased=frozenset(),
        shop_zone=installation.settings.schedule.timezone,
    )
    with installation.database.transaction() as transaction:

        def outlook(placements: list[str] | None, shares: list[float], unit: str) -> Outlook:
            return look_ahead(
                transaction, takings, placements=placements, shares=np.array(shares), unit=unit, clock=clock + 1
            )

        if not coming:
            return {SUPPOSED: outlook(None, EQUAL_ARMS, "user")}
        return {found.name: outlook(found.placements, found.shares, found.unit) for found in coming}


def run_impact(job: Job, runner: Runner, name: str | None) -> Impact:
    """Update the figures and read them, for the experiment of that name or else for all."""
    job.registry.require_installed()
    job = with_comparisons(job)
    with job.lock.transaction() as transaction:
        take_turn(transaction, job.database.schema, RULING)
        # Whoever only wants to look may have an old copy of the settings, which must end nothing.
        applied = apply_experiments(transaction, job.as_written, may_remove=False)
        known = read_experiments(transaction)
    refused = "\n".join(f"{key} was not applied. {why}" for key, why in applied.refusals.items())
    if name is not None and name not in known:
        if refused:
            raise UsageError(refused)
        raise UsageError(f"There is no experiment {name!r}.{suggestion(name, known)}\nAdd it as [experiments.NAME].")

    extraction = runner.step("extract", extract, job)
    extraction, data, _ = runner.step("build", build, job, extraction)
    refusal = runner.step("impact", update_figures, job, extraction, data, is_night=False)
    with job.database.transaction() as transaction:
        earnings = Earnings.read(transaction, job.settings, name)
    impact = Impact(earnings=earnings, outlooks={}, remarks=applied.news, refused=refused)
    if refusal:
        return replace(impact, earnings=replace(earnings, trouble=refusal))

    asked_for = known.values() if name is None else [known[name]]
    coming = [found for found in asked_for if found.name not in earnings.verdicts and found.ends_at > job.registry.now]
    if earnings.trouble or data.clock is None or (known and not coming):
        return impact
    if trouble := obstacle(extraction, data.clock - FOUR_WEEKS):
        return replace(impact, remarks=[*applied.news, trouble])
    return replace(impact, outlooks=_outlooks(job, extraction, data.clock, coming))
