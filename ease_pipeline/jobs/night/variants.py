"""Each variant gets a version after the main settings have, from the same rows and under the same rules.

Variants wait whenever the live version does, so that none is ever fresher. One that fails stops nothing else.
"""

import logging
from collections.abc import Callable
from dataclasses import replace

from ease_pipeline.core.errors import describe_failure
from ease_pipeline.core.redaction import redacted_message
from ease_pipeline.gate.check import failures
from ease_pipeline.jobs.daytime.experiments import held_variants
from ease_pipeline.jobs.night.making import Ending, make_version, refresh_if_due
from ease_pipeline.jobs.session.job import Job
from ease_pipeline.jobs.session.runner import Runner
from ease_pipeline.jobs.steps.build import build
from ease_pipeline.jobs.steps.prepare import Inputs, inputs_for
from ease_pipeline.publishing.answers import Answers

log = logging.getLogger(__name__)

STILL_SHOWN = "It is still shown, but gets no new lists, since the settings no longer have it. Put it back."
OF_DATASET = {"plain", "min_user_items", "min_item_users", "keep_items", "keep_users", "max_user_weight"}


def _rejection(ending: Ending) -> str | None:
    if ending.status != "rejected":
        return None
    number, found = ending.version.version, " ".join(check.detail for check in failures(ending.checks))
    way_out = f" If this is as it should be, `ease promote {number}` accepts it." if ending.version.has_lists else ""
    return f"Its version {number} was rejected. {found}{way_out}"


def _for_each(job: Job, runner: Runner, names: list[str], work: Callable[[Job], Ending]) -> Job:
    with job.database.transaction() as transaction:
        held = held_variants(transaction, job.written_settings)
    for name in names:
        settings, registry = job.settings.of_variant(name), job.registry.of_variant(name)
        runner.prefix = f"{name}: "
        try:
            variant = replace(job, settings=settings, registry=registry, main=job.registry.live)
            trouble = held.get(name) or _rejection(work(variant))
        except Exception as error:  # The live version is published already, and the other variants are still to come.
            trouble = redacted_message(describe_failure(error), registry.erased)
        finally:
            runner.prefix = ""
        if trouble:
            log.warning("The variant %s is stale. %s", name, trouble)
        with job.lock.transaction() as transaction:
            transaction.run("record_variant", name=name, trouble=trouble)
            job = job.reloaded_in(transaction)
    return job


def train_variants(main: Ending, runner: Runner, inputs: Inputs, force: bool) -> Job:
    job, live = main.job, main.job.registry.live
    with job.lock.transaction() as transaction:
        transaction.run("forget_variant_troubles", names=list(job.settings.variants))
        for name in set(transaction.run("variants_shown").scalars()) - job.settings.variants.keys():
            transaction.run("record_variant", name=name, trouble=STILL_SHOWN)
    if main.status not in ("published", "unchanged") or not live or live.digests.inputs != inputs.digests.inputs:
        return job

    def train(variant: Job) -> Ending:
        extraction, data = inputs.extraction, inputs.data
        if OF_DATASET & job.settings.variants[variant.registry.variant].model.keys():
            extraction, data, _ = runner.step("build", build, variant, extraction)
            data = data.described_by(inputs.catalog)
        own = runner.step("prepare", inputs_for, variant, extraction, data, inputs.catalog, inputs.answers)
        return make_version(variant, runner, own, force, dry_run=False)

    return _for_each(job, runner, list(job.settings.variants), train)


def refresh_variants(main: Ending, runner: Runner, answers: Answers) -> Job:
    """Refresh the variants too. One that is stale, or has no version yet, waits for the night."""
    job = main.job
    with job.database.transaction() as transaction:
        troubled = {row["name"] for row in transaction.rows("standing_warnings")}
    served = [name for name in job.settings.variants if job.registry.variants_live.get(name)]
    names = [name for name in served if main.status != "rejected" and f"variants.{name}" not in troubled]
    return _for_each(job, runner, names, lambda variant: refresh_if_due(variant, runner, answers))
