"""This module measures every model on the last tenth of the rows. Nothing of that tenth reaches tuning."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ease_pipeline.core.errors import DataError, UsageError
from ease_pipeline.core.settings import ModelSettings, Settings
from ease_pipeline.data.catalog import Catalog
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.evaluation.fitting import fit_options
from ease_pipeline.evaluation.metrics import AgainstTrending, Measured, measure_together
from ease_pipeline.evaluation.splits import make_fold, slices, split_rows
from ease_pipeline.models.kinds import KINDS
from ease_pipeline.scoring.choices import Choices
from ease_pipeline.scoring.scorer import Scorer
from ease_pipeline.scoring.weighting import fitted_rows

MOST_USERS = 20_000
SLICES, SLICE_SHARE = 5, 0.02
TRENDING = "trending"


@dataclass(frozen=True)
class Evaluation:
    users: int
    cutoff: float | None
    slices: int
    choices: Choices
    models: dict[str, Measured]
    verdict: str


def _scorers(
    past: Dataset, settings: ModelSettings, choices: Choices, trending: Choices
) -> Iterator[tuple[str, Scorer]]:
    """Yield every kind of model, one at a time to save memory.

    The configured kind comes with and without its signals.
    """
    for name, kind in KINDS.items():
        has_signals, model = name == settings.kind and not settings.plain, None
        if has_signals:
            model = kind.fit(fitted_rows(past, choices), fit_options(settings, choices)).model
            yield name, Scorer.fit(model, past, choices)
            model = model if choices.of_model == choices.plain().of_model else None
        model = model or kind.fit(past.training, fit_options(settings, choices.plain())).model
        yield f"{name}-plain" if has_signals else name, Scorer(model, past, choices)
    yield TRENDING, Scorer.trending(past, trending)


def compare_models(
    data: Dataset,
    settings: Settings,
    now: float,
    catalog: Catalog | None,
    in_slices: bool,
    choose: Callable[[Dataset], tuple[Choices, Choices]],
) -> Evaluation:
    """Measure the models.

    `choose` tunes on the rows before the held-out ones, for the lists and for trending items alone.
    """
    events = data.events()
    if in_slices and not data.timeline:
        raise UsageError("Slices need times.\nSet source.time, or leave out --slices.")
    splits = slices(events, SLICES, SLICE_SHARE)[::-1] if in_slices else [split_rows(events)]
    parts, chosen = defaultdict(list), None
    for fold in filter(None, (make_fold(events, split, settings, now, MOST_USERS, catalog) for split in splits)):
        chosen = chosen or choose(fold.past)
        for name, scorer in _scorers(fold.past, settings.model, *chosen):
            parts[name].append((fold.top_tens(scorer), fold.truth, fold.past.item_shares))
            del scorer
    if chosen is None:
        raise DataError(
            "There is too little data to evaluate: no known user has a known, new item in the held-out tenth.\n"
            "Try again with more rows."
        )
    models = {name: measure_together(folds) for name, folds in parts.items()}
    own, trending = (models[name].ndcg_by_user for name in (settings.model.kind, TRENDING))
    return Evaluation(
        len(own), splits[0].cutoff, len(parts[TRENDING]), chosen[0], models, str(AgainstTrending.of(own, trending))
    )
