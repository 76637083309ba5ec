"""Every model side by side on the last tenth of the rows. Nothing of that tenth reaches a model or its tuning."""

from collections.abc import Callable
from dataclasses import dataclass

from ease_pipeline.core.errors import DataError
from ease_pipeline.core.settings import Settings
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.data.events import Events
from ease_pipeline.evaluation.fitting import fit_options
from ease_pipeline.evaluation.metrics import Measured, measure
from ease_pipeline.evaluation.splits import make_fold, split_rows
from ease_pipeline.models.kinds import KINDS
from ease_pipeline.scoring.choices import Choices
from ease_pipeline.scoring.scorer import Scorer

MOST_USERS = 20_000


@dataclass(frozen=True)
class Evaluation:
    users: int
    cutoff: float | None
    choices: Choices
    models: dict[str, Measured]


def compare_models(events: Events, settings: Settings, now: float, choose: Callable[[Dataset], Choices]) -> Evaluation:
    """`choose` tunes on the rows before the held-out ones."""
    split = split_rows(events)
    fold = make_fold(events, split, settings, now, MOST_USERS)
    if fold is None:
        raise DataError(
            "There is too little data to evaluate: no known user has a known, new item in the held-out tenth.\n"
            "Try again with more rows."
        )
    past, models = fold.past, {}
    choices = choose(past)

    def judge(name: str, scorer: Scorer) -> None:
        models[name] = measure(fold.top_tens(scorer), fold.truth, past.item_shares)

    for name, kind in KINDS.items():
        model = kind.fit(past.training, fit_options(settings.model, choices.regularization)).model
        has_signals = name == settings.model.kind and not settings.model.plain
        if has_signals:
            judge(name, Scorer.fit(model, past, choices))
        judge(f"{name}-plain" if has_signals else name, Scorer(model, past, choices))
        del model
    if past.timeline:
        judge("trending", Scorer.trending(past, choices))
    return Evaluation(len(fold.users), split.cutoff, choices, models)
