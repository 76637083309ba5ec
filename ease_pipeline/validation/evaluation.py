"""Every model side by side on the last tenth of the rows. Nothing of that tenth reaches a model or its tuning."""

from dataclasses import dataclass

from ease_pipeline.errors import DataError
from ease_pipeline.interactions.events import Events
from ease_pipeline.models.adjustments import Choices, recent_users
from ease_pipeline.models.baselines import ItemCounts
from ease_pipeline.models.ranking import Model
from ease_pipeline.settings import Settings
from ease_pipeline.validation.fitting import KINDS, Scorer, fit_kind
from ease_pipeline.validation.metrics import CUTOFF, Measured, measure
from ease_pipeline.validation.splits import make_fold, split_rows
from ease_pipeline.validation.tuning import tune

MOST_USERS = 20_000


@dataclass(frozen=True)
class Evaluation:
    users: int
    cutoff: float | None
    choices: Choices
    models: dict[str, Measured]


def evaluate(events: Events, settings: Settings, now: float) -> Evaluation:
    split = split_rows(events)
    fold = make_fold(events, split, settings, now, MOST_USERS)
    if fold is None:
        raise DataError(
            "There is too little data to evaluate: no known user has a known, new item in the held-out tenth.\n"
            "Try again with more rows."
        )
    past, models = fold.past, {}
    choices = tune(events.subset(split.before), past, settings, now).choices

    def judge(name: str, model: Model, used: Choices) -> None:
        scorer = Scorer.of(model, past, used)
        items = model.rank(scorer.history(fold.users), fold.blocked, scorer.ranking(CUTOFF)).items
        models[name] = measure(items, fold.truth, past.item_users / len(past.row_keys))

    for kind in KINDS:
        model = fit_kind(kind, past.training, choices.regularization, settings.model)
        if kind == settings.model.kind and not settings.model.plain:
            judge(kind, model, choices)
            judge(f"{kind}-plain", model, choices.plain())
        else:
            judge(kind, model, choices.plain())
        del model
    if past.timeline:
        recent = recent_users(past.matrix, past.ages, choices.trend_half_life)
        judge("trending", ItemCounts(recent.astype("float32")), choices.plain())
    return Evaluation(len(fold.users), split.cutoff, choices, models)
