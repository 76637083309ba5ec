"""This module puts the steps of a night, a refresh and a tuning in order.

The command and the Prefect UI both come here.
"""

import logging
from dataclasses import replace
from functools import partial
from operator import attrgetter

from ease_pipeline.core.errors import EaseError, UsageError
from ease_pipeline.core.settings import Settings
from ease_pipeline.gate.judge import settings_fault
from ease_pipeline.gate.screening import screen
from ease_pipeline.jobs.daytime.rules import Mode, apply_rules
from ease_pipeline.jobs.night.making import make_version, refresh_if_due, retention_of
from ease_pipeline.jobs.night.variants import refresh_variants, train_variants
from ease_pipeline.jobs.session.comparisons import with_comparisons
from ease_pipeline.jobs.session.hold import lost_sql
from ease_pipeline.jobs.session.job import Job
from ease_pipeline.jobs.session.outcomes import RulesOutcome, RunOutcome, TuningOutcome
from ease_pipeline.jobs.session.runner import Runner
from ease_pipeline.jobs.steps.build import build_with_people
from ease_pipeline.jobs.steps.extract import extract
from ease_pipeline.jobs.steps.impact import has_impact_to_count, nightly_impact, record_failed_impact
from ease_pipeline.jobs.steps.measure import measure
from ease_pipeline.jobs.steps.mending import end_mended_rollback
from ease_pipeline.jobs.steps.prepare import Inputs, prepare
from ease_pipeline.jobs.steps.report import Ending, report
from ease_pipeline.jobs.steps.tidy import has_room_to_free, make_room
from ease_pipeline.jobs.steps.tune import adopt_tuning, refuse_bad_data, search
from ease_pipeline.jobs.steps.visitors import has_visitors, record_failed_visitors, write_visitors
from ease_pipeline.jobs.today.troubles import Troubles

log = logging.getLogger(__name__)


def _require_sound_settings(settings: Settings) -> None:
    if fault := settings_fault(settings):
        raise UsageError(fault)


def _make_room(job: Job, runner: Runner) -> Job:
    retention = retention_of(job)
    if not has_room_to_free(job.database, job.registry, retention):
        return job
    return job.with_registry(runner.step("tidy", make_room, job, retention))


def _look_after_reader(job: Job) -> None:
    """Tell of a reader of today's events that has died. This comes first, since the night takes the unread rows."""
    if not job.registry.live or job.command.is_dry_run:
        return
    try:
        look = Troubles(job.written_settings).look_for_lag()
    except Exception as error:  # This must cost no night.
        log.warning("The lag of today's events could not be measured (%s).", type(error).__name__)
        return
    if look.trouble:
        log.warning("%s", look.trouble)


def _apply_rules(job: Job, runner: Runner, *, only_judge: bool) -> tuple[Job, RulesOutcome | None]:
    """Bring today's stock and bans to readers, before anything else can go wrong.

    With `only_judge` they are not written, unless there is no live version that readers could get. Before the schema
    exists there is no outcome, and the step `prepare` applies them.
    """
    if not job.registry.is_installed:
        _require_sound_settings(job.settings)
        return job, None
    mode = Mode(needs_answers=True, dry_run=only_judge and job.registry.live is not None)
    job = with_comparisons(job, is_dry_run=job.command.is_dry_run)
    ruling = runner.judge(partial(apply_rules, job.as_written, mode), attrgetter("checks"), "rules")
    if ruling.summary:
        log.info("%s", ruling.summary)
    _require_sound_settings(job.settings)
    return job, ruling


def _gather(job: Job, runner: Runner, ruling: RulesOutcome | None, *, verify: bool) -> tuple[Job, Inputs]:
    """Read tonight's rows, catalogue and rules."""
    extraction = runner.step("extract", extract, job, verify=verify, is_dry_run=job.command.is_dry_run)
    runner.rows_read = extraction.rows_read
    built = runner.step("build", build_with_people, job, extraction, is_dry_run=job.command.is_dry_run)
    runner.rows_read = built.extraction.rows_read  # A damaged interaction store makes `build` read the source again.
    answers = ruling.answers if ruling else None
    registry, inputs = runner.step(
        "prepare", prepare, job, built.extraction, built.data, answers, is_dry_run=job.command.is_dry_run
    )
    return job.with_registry(registry), replace(inputs, notices=built.notices, people=built.people)


def _look_at_rollback(job: Job, runner: Runner, ending: Ending, inputs: Inputs | None) -> Job:
    """End a rollback that is mended. A new model does so when it is published, but a mended source may need none."""
    is_live_current = ending.status in ("unchanged", "published")
    if not job.registry.undone or not is_live_current or job.waiting:
        return job
    return job.with_registry(runner.step("mend", end_mended_rollback, job, inputs.digests if inputs else None))


def _write_visitors(job: Job, runner: Runner, inputs: Inputs, *, is_rejected: bool) -> None:
    """Bring visitors' events and links to requests. A failure here costs no night, since the lists are published."""
    try:
        if inputs.people or has_visitors(job.database):
            runner.step("visitors", write_visitors, job, inputs, is_rejected=is_rejected)
    except Exception as error:
        record_failed_visitors(job, error)


def _count_impact(job: Job, runner: Runner, inputs: Inputs, *, is_rejected: bool) -> None:
    """Update what the lists earned. A failure here costs no night, since readers have their lists already."""
    if not has_impact_to_count(job.database):
        return
    try:
        runner.step(
            "impact", nightly_impact, job, job.as_written, inputs.extraction, inputs.data, is_rejected=is_rejected
        )
    except EaseError as error:
        record_failed_impact(job.lock, error, job.registry.erased)


def _conclude(job: Job, runner: Runner, ending: Ending, inputs: Inputs | None = None) -> RunOutcome:
    """End the run with its report."""
    outcome, content = runner.step("report", report, job, job.run_line(runner), ending, inputs, job.waiting)
    outcome = runner.finish(replace(outcome, seconds=runner.cost.seconds))  # These include the report's own time.
    runner.engine.show(content)
    return outcome


def run_night(job: Job, runner: Runner, *, force: bool = False) -> RunOutcome:
    """Take the steps of a night, or of a dry run if the job's command is one.

    With `force`, the whole source is compared and the model is fitted from nothing, even if nothing has changed.
    """
    job = _make_room(job, runner)
    job, ruling = _apply_rules(job, runner, only_judge=job.command.is_dry_run)
    _look_after_reader(job)
    if ruling and ruling.status == "rejected":
        return _conclude(job, runner, Ending("rejected", job.registry.require_live(), ruling.checks))
    if lost := lost_sql(job.settings):  # A hold cannot ignore these edits, so nothing is trained.
        cause = f"The held version had other SQL for {', '.join(lost)}, which is no longer known"
        job = replace(job, waiting=f"{job.waiting} {cause}, so nothing is trained meanwhile.")
        return _conclude(job, runner, Ending("unchanged", job.registry.require_live(), []))
    job, inputs = _gather(job, runner, ruling, verify=force)
    job, ending = make_version(job, runner, inputs, force=force)
    if not job.command.is_dry_run:
        job = _look_at_rollback(job, runner, ending, inputs)
        job = train_variants(job, runner, ending, inputs, force=force)
        _write_visitors(job, runner, inputs, is_rejected=ending.status == "rejected")
        _count_impact(job, runner, inputs, is_rejected=ending.status == "rejected")
    return _conclude(job, runner, ending, inputs)


def run_refresh(job: Job, runner: Runner) -> RunOutcome:
    """Rank again with the live model under today's rules, without reading the source's rows."""
    job.registry.require_live()
    job = _make_room(job, runner)
    job, ruling = _apply_rules(job, runner, only_judge=False)
    assert ruling is not None
    if ruling.status == "rejected":
        return _conclude(job, runner, Ending("rejected", job.registry.require_live(), ruling.checks))
    job, ending = refresh_if_due(job, runner, ruling.answers)
    job = _look_at_rollback(job, runner, ending, None)
    job = refresh_variants(job, runner, ending, ruling.answers)
    return _conclude(job, runner, ending)


def run_tuning(job: Job, runner: Runner) -> TuningOutcome:
    """Tune now. The values take effect with the next training."""
    job, ruling = _apply_rules(job, runner, only_judge=True)
    job, inputs = _gather(job, runner, ruling, verify=False)
    screening = runner.step("screen", screen, job, inputs.extraction, inputs.data)
    refuse_bad_data(job.registry, inputs, screening.checks)
    del screening  # Tuning needs the memory.
    tuning = runner.step("tune", search, job.settings, inputs)
    quality = runner.step("measure", measure, job.settings, inputs, tuning.choices)
    return runner.finish(adopt_tuning(job.lock, job.settings, tuning, quality, job.run_line(runner)))
