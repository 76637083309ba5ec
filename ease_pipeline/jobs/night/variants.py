"""Each variant gets a version after the main settings have, from the same rows and under the same rules.

Variants wait whenever the live version does, so that none is ever fresher. One that fails stops nothing else.
"""

import logging
from collections.abc import Callable
from dataclasses import replace

from ease_pipeline.core.errors import describe_failure
from ease_pipeline.core.redaction import redacted_message
from ease_pipeline.core.roles import Changes, keys_that_change
from ease_pipeline.core.settings import ModelSettings
from ease_pipeline.gate.check import failures
from ease_pipeline.jobs.daytime.experiments import held_variants
from ease_pipeline.jobs.night.making import make_version, refresh_if_due
from ease_pipeline.jobs.session.job import Job
from ease_pipeline.jobs.session.runner import Runner
from ease_pipeline.jobs.session.variant import Variant
from ease_pipeline.jobs.steps.build import build_with_people
from ease_pipeline.jobs.steps.prepare import Inputs, inputs_for
from ease_pipeline.jobs.steps.report import Ending
from ease_pipeline.publishing.answers import Answers

log = logging.getLogger(__name__)

STILL_SHOWN = "It is still shown, but gets no new lists, since the settings no longer have it. Put it back."


def _rejection(ending: Ending) -> str | None:
    if ending.status != "rejected":
        return None
    number = ending.version.version
    found = " ".join(check.detail for check in failures(ending.checks))
    way_out = f" If this is as it should be, `ease promote {number}` accepts it." if ending.version.has_lists else ""
    return f"Its version {number} was rejected. {found}{way_out}"


def _job_of_variant(job: Job, name: str) -> Job:
    return replace(
        job,
        settings=job.settings.of_variant(name),
        registry=job.registry.of_variant(name),
        variant=Variant(name=name, follows=job.registry.require_live(), main_settings=job.written_settings),
    )


def _for_each(job: Job, runner: Runner, names: list[str], work: Callable[[Job], tuple[Job, Ending]]) -> Job:
    """Do the work for each of those variants, and record whether it is up to date or why not."""
    with job.database.transaction() as transaction:
        held = held_variants(transaction, job.written_settings)
    for name in names:
        trouble = held.get(name)
        runner.prefix = f"{name}: "
        try:
            if not trouble:
                _, ending = work(_job_of_variant(job, name))
                trouble = _rejection(ending)
        except Exception as error:  # The live version is published already, and the other variants are still to come.
            trouble = redacted_message(describe_failure(error), job.registry.erased)
        finally:
            runner.prefix = ""
        if trouble:
            log.warning("The variant %s is stale. %s", name, trouble)
        with job.lock.transaction() as transaction:
            transaction.run("record_variant", name=name, trouble=trouble)
            job = job.reloaded_in(transaction)
    return job


def train_variants(job: Job, runner: Runner, main: Ending, inputs: Inputs, *, force: bool) -> Job:
    """Give each variant a version, if the live one has tonight's inputs. `main` is how the main settings fared."""
    variants = job.settings.variants
    with job.lock.transaction() as transaction:
        transaction.run("forget_variant_troubles", names=list(variants))
        shown = set(transaction.run("variants_shown").scalars())
        for name in shown - variants.keys():
            transaction.run("record_variant", name=name, trouble=STILL_SHOWN)
    live = job.registry.live
    if main.status not in ("published", "unchanged") or not live or live.digests.inputs != inputs.digests.inputs:
        return job

    def train(own: Job) -> tuple[Job, Ending]:
        extraction = inputs.extraction
        data = inputs.data
        if keys_that_change(ModelSettings, Changes.DATASET) & variants[own.registry.variant].model.keys():
            built = runner.step("build", build_with_people, own, extraction, inputs.people)
            extraction = built.extraction
            data = built.data.described_by(inputs.catalog)
        own_inputs = runner.step(
            "prepare", inputs_for, own, extraction, data, inputs.catalog, inputs.answers, own.variant
        )
        return make_version(own, runner, own_inputs, force=force)

    return _for_each(job, runner, list(variants), train)


def refresh_variants(job: Job, runner: Runner, main: Ending, answers: Answers) -> Job:
    """Refresh the variants too. One that is stale, or has no version yet, waits for the night."""
    if main.status == "rejected":
        return job
    with job.database.transaction() as transaction:
        troubled = {row["name"] for row in transaction.rows("standing_warnings")}
    served = [name for name in job.settings.variants if job.registry.variants_live.get(name)]
    names = [name for name in served if f"variants.{name}" not in troubled]
    return _for_each(job, runner, names, lambda own: refresh_if_due(own, runner, answers))
