"""The step `tune` searches for better values when that is due. This module also says which values are in force."""

import gc
import logging
from datetime import datetime

from ease_pipeline.core.durations import parse_duration
from ease_pipeline.core.errors import RejectedError
from ease_pipeline.core.settings import Settings
from ease_pipeline.evaluation.metrics import AgainstTrending
from ease_pipeline.gate.check import Check, failures
from ease_pipeline.jobs.session.outcomes import TuningOutcome
from ease_pipeline.jobs.session.run_history import RunLine
from ease_pipeline.jobs.session.variant import Variant, shared_model
from ease_pipeline.jobs.steps.prepare import Inputs, tuning_digest
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.postgres.lock import RunLock
from ease_pipeline.registry.versions import Registry
from ease_pipeline.scoring.choices import Choices
from ease_pipeline.tuning.options import Options, words_cost_too_much
from ease_pipeline.tuning.search import Tuning, tune

log = logging.getLogger(__name__)

EARLY = 0.98  # A run that starts a little sooner than last week's must not put tuning off by a day.


def _borrowed_choices(settings: Settings, variant: Variant | None) -> Choices | None:
    """Give the live version's values, if this is a variant that differs in nothing that tuning looks at."""
    if variant and tuning_digest(settings) == tuning_digest(variant.main_settings):
        return variant.follows.choices
    return None


def _given_model(variant: Variant | None) -> dict[str, object]:
    """Give the values that a variant cannot choose, because it uses the live version's W."""
    shared = shared_model(variant)
    return shared.choices.of_model if shared else {}


def choices_in_force(settings: Settings, inputs: Inputs, variant: Variant | None) -> Choices:
    """Give the values to train with unless tonight tunes: those of the latest tuning, or else safe ones."""
    if borrowed := _borrowed_choices(settings, variant):
        return borrowed
    own = inputs.tuning.choices if inputs.tuning else Options(settings, inputs.data).safe()
    return own.changed(_given_model(variant))


def _kinds(choices: Choices) -> set[str]:
    """Name the kinds of event for which the choices have values."""
    return set(choices.interest.kinds) if choices.interest else set()


def tuning_is_due(settings: Settings, inputs: Inputs, variant: Variant | None, now: datetime) -> bool:
    """Say whether model.tune_every has passed since the last tuning, by the wall clock or by the data's own."""
    options = Options(settings, inputs.data)
    if _borrowed_choices(settings, variant) or not options.anything_is_free:
        return False
    stored = inputs.tuning
    if stored is None or (stored.choices.words and words_cost_too_much(settings.model, inputs.data)):
        return True
    if _kinds(options.safe()) - _kinds(stored.choices):  # A kind of event has got its first rows.
        return True
    clock = inputs.data.clock
    age_by_data = clock - stored.data_clock if clock and stored.data_clock else 0.0
    age = max((now - stored.created_at).total_seconds(), age_by_data)
    return age >= EARLY * parse_duration(settings.model.tune_every)


def search(settings: Settings, inputs: Inputs, variant: Variant | None = None) -> Tuning:
    """Tune on tonight's rows, starting from the latest tuning's values."""
    earlier = inputs.tuning.choices if inputs.tuning else None
    result = tune(inputs.data, settings, inputs.extraction.now, earlier, inputs.catalog, _given_model(variant))
    gc.collect()  # The optimiser's reference cycles would keep the folds in memory while W is trained.
    log.info("Tuned: %s. %s", result.choices, result.summary)
    return result


def record_tuning(
    transaction: Transaction,
    settings: Settings,
    result: Tuning,
    *,
    variant: Variant | None = None,
    version: int | None = None,
) -> None:
    """Store a tuning. One that was made for a `version` comes into force only once that version is published."""
    transaction.run(
        "record_tuning",
        settings=tuning_digest(settings, shares_model=shared_model(variant) is not None),
        version=version,
        clock=result.data_clock,
        choices=result.choices.model_dump_json(),
        detail=result.summary,
    )


def refuse_bad_data(registry: Registry, inputs: Inputs, checks: list[Check]) -> None:
    """Stop a tuning on data that fails the gate. Outside a night no verdict follows, so nothing else would stop it."""
    reasons = [check.detail for check in failures(checks)]
    same = [version for version in registry.versions if version.digests.data == inputs.digests.data]
    if same and same[-1].status == "rejected":
        reasons.append(f"This is the data of version {same[-1].version}, which was rejected.")
    if reasons:
        raise RejectedError("\n".join(["Nothing was tuned, because the data does not pass the gate.", *reasons]))


def adopt_tuning(
    lock: RunLock, settings: Settings, result: Tuning, quality: AgainstTrending | None, line: RunLine
) -> TuningOutcome:
    """Put a tuning in force that was made outside a night, and record that in the run history."""
    detail = f"{result.summary} {quality or ''}".strip()
    with lock.transaction() as transaction:
        record_tuning(transaction, settings, result)
        line.record(transaction, status="done", detail=detail)
    return TuningOutcome(result.choices, f"{result.choices}. {detail}")
