"""The step `validate` judges a version as it was stored and written, just before readers would get it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from ease_pipeline.core.edits import edits_between
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.gate.check import Check, Measure, failures
from ease_pipeline.gate.excuses import Excuses
from ease_pipeline.gate.lists import measure_tables
from ease_pipeline.gate.records import Verdict, checks_of, judge_for, read_history
from ease_pipeline.gate.screening import Screening
from ease_pipeline.gate.usefulness import measure_quality, measure_use
from ease_pipeline.gate.weights import check_diagonal
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.publishing.reading import Published, offered_boosts
from ease_pipeline.publishing.upload import FinalRows
from ease_pipeline.registry.installation import Installation
from ease_pipeline.registry.rollbacks import what_stays
from ease_pipeline.registry.versions import Version
from ease_pipeline.scoring.scorer import Scorer


def _rollbacks(
    transaction: Transaction, installation: Installation, version: Version, data: Dataset | None
) -> Iterator[Measure]:
    """Make a rollback last. Under a hold, which keeps a night from readers anyway, this only warns."""
    registry = installation.registry
    findings = {
        undone.version: what_stays(installation, undone, version, data, partial(offered_boosts, transaction))
        for undone in registry.kept
        if undone.version in registry.undone
    }
    # A rollback over several versions does not say which was at fault, so mending any of them ends it.
    is_mended = None in findings.values()
    for number, finding in findings.items():
        if finding and not is_mended:
            yield Measure(
                "rolled_back_data", True, finding, subject=str(number), earlier=(), only_warns=registry.is_held
            )
    yield Measure("rolled_back_data", False, "Nothing that was rolled back would come back.", earlier=())


def validate(
    installation: Installation, version: Version, scorer: Scorer, rows: FinalRows, screening: Screening
) -> Verdict:
    """Give the verdict on a whole night, with the measures of its data.

    Args:
        installation: The schema, with the settings that the version was made under.
        version: The new version. Its artifact is stored, and all but its final rows are written.
        scorer: What made its lists.
        rows: Its final rows, which are not written yet.
        screening: What the step `screen` found.
    """
    then = screening.baseline
    depth = installation.settings.publish.k
    if then:
        depth = min(depth, then.settings["publish"]["k"])
    is_trained = version.trained_as == version.version
    measures = list(screening.measures)
    # The final rows are written only for this look, and nobody else can see them.
    with installation.lock.transaction() as transaction, transaction.driver.transaction(force_rollback=True):
        rows.write(transaction)
        now = Published.read(transaction, version.version, scorer.data, depth)
        measures += _rollbacks(transaction, installation, version, scorer.data if is_trained else None)
        if then:
            saved = installation.saved_sql
            edits = edits_between(saved.settings_of(then), saved.settings_of(version))
            excuses = Excuses.of(edits, version, then, is_first_tuning=screening.is_first_tuning)
            if is_trained and not excuses.changes_model:
                measures += measure_quality(version, then, screening.left)
            if then.is_kept:
                before = Published.read(transaction, then.version, scorer.data, depth)
                is_retuned = version.choices.of_night != then.choices.of_night
                measures += measure_tables(before, now, excuses, screening, is_retuned=is_retuned)
    measures.append(measure_use(version, scorer.data, now))
    stored = installation.artifacts.open(version).read_model(over=scorer.model) if is_trained else scorer.model
    diagonal = check_diagonal(stored, now)
    changes = {"beyond": screening.judge.beyond(measures)}
    if is_trained:
        figures = {found.key: found.value / found.nights for found in measures if found.earlier is None}
        changes["figures"] = screening.profile.figures | figures
    checks = [diagonal, *screening.judge.checks(measures)]
    return Verdict(checks, screening.profile.model_copy(update=changes), has_lists=not failures([diagonal]))


def validate_refresh(installation: Installation, version: Version, scorer: Scorer, rows: FinalRows) -> Verdict:
    """Judge a refresh. Its data and its model were judged when it was trained, so those checks are carried over."""
    history = read_history(installation)
    live, profile = history[0]
    baseline = live if profile.users >= installation.settings.gate.min_users else None
    screening = Screening(profile=profile, judge=judge_for(installation, history), measures=[], baseline=baseline)
    verdict = validate(installation, version, scorer, rows, screening)
    own = {check.name for check in verdict.checks}
    return verdict.including(_promoted(check) for check in checks_of(installation, live) if check.name not in own)


def _promoted(check: Check) -> Check:
    """Turn a failure of the live version into a warning, since somebody has accepted it."""
    if check.outcome != "failed":
        return check
    return replace(check, outcome="warned", detail=f"{check.detail} This was promoted.")
