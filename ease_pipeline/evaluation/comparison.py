"""This module measures every model on the last tenth of the rows. Nothing of that tenth reaches tuning."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from ease_pipeline.core.errors import DataError, UsageError
from ease_pipeline.core.settings import ModelSettings, Settings
from ease_pipeline.data.catalog import Catalog
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.data.events import Events
from ease_pipeline.data.signs import Signs
from ease_pipeline.evaluation.fitting import fit_options
from ease_pipeline.evaluation.metrics import AgainstTrending, Measured, measure_together
from ease_pipeline.evaluation.splits import PARTS, Split, make_fold, share_with_signs, slices, split_rows
from ease_pipeline.models.kinds import KINDS
from ease_pipeline.scoring.choices import Choices
from ease_pipeline.scoring.scorer import Scorer
from ease_pipeline.scoring.weighting import fitted_rows

MOST_USERS = 20_000  # At most this many users are judged in each held-out stretch.
SLICES = 5
SLICE_SHARE = 0.02  # Each slice holds this share of the rows.
TRENDING = "trending"
NO_REMINDERS = "-no-reminders"  # The configured model is also measured under its name with this ending.


@dataclass(frozen=True)
class Evaluation:
    """This is how all models did on the same held-out rows.

    Attributes:
        users: How many users were judged. One who is in several slices counts once for each.
        cutoff: The time of the first held-out row, in seconds since 1970. It is None if rows were picked at random.
        slices: How many held-out stretches had somebody to judge.
        choices: The values that were tuned on the rows before those.
        models: The measures, by the name of the model.
        verdict: A sentence that sets the configured model against trending items.
    """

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
        model = None
        plain_name = name
        if name == settings.kind and not settings.plain:
            model = kind.fit(fitted_rows(past, choices), fit_options(settings, choices)).model
            yield name, Scorer.fit(model, past, choices)
            plain_name = f"{name}-plain"
            if choices.of_model != choices.plain().of_model:
                model = None  # The plain scores need another W, and this one is freed before that is fitted.
        if model is None:
            model = kind.fit(past.training, fit_options(settings, choices.plain())).model
        yield plain_name, Scorer(model, past, choices)
    yield TRENDING, Scorer.trending(past, trending)


def _held_out(events: Events, signs: Signs | None, *, in_slices: bool) -> list[Split]:
    """Hold out a tenth of the rows, or fewer if the signs do not reach back so far.

    Slices go oldest first, so that tuning, which runs on the first alone, sees none of the held-out rows.
    """
    share = share_with_signs(events, signs)
    if in_slices:
        return slices(events, SLICES, min(SLICE_SHARE, share / SLICES))[::-1]
    if share < 1 / PARTS:
        return slices(events, 1, share)
    return [split_rows(events)]


def compare_models(
    data: Dataset,
    settings: Settings,
    now: float,
    catalog: Catalog | None,
    *,
    in_slices: bool,
    choose: Callable[[Dataset], tuple[Choices, Choices]],
) -> Evaluation:
    """Measure the models.

    Args:
        data: All rows, of which the newest are held out.
        settings: These name the model that is measured with its signals too.
        now: The time of the run, in seconds since 1970.
        catalog: The items' words, or None.
        in_slices: Whether to hold out several short slices in turn, and not the last tenth at once.
        choose: A function that tunes on the rows before the held-out ones. It returns the choices for the lists, and
            those for trending items alone.
    """
    events = data.events()
    if in_slices and not data.timeline:
        raise UsageError("Slices need times.\nSet source.time, or leave out --slices.")
    splits = _held_out(events, data.signs, in_slices=in_slices)
    parts = defaultdict(list)
    chosen = None
    for split in splits:
        fold = make_fold(events, split, settings, now, MOST_USERS, catalog, data.signs)
        if fold is None:
            continue
        if chosen is None:
            chosen = choose(fold.past)
        shares = np.pad(fold.past.item_shares, (0, len(fold.past.offered) - len(fold.past.items)))
        for name, scorer in _scorers(fold.past, settings.model, *chosen):
            parts[name].append((fold.top_tens(scorer), fold.truth, shares))
            if name == settings.model.kind and data.interests and not settings.model.plain:
                parts[name + NO_REMINDERS].append((fold.without_reminders().top_tens(scorer), fold.truth, shares))
            del scorer  # Its model is freed before the next one is fitted.
    if chosen is None:
        raise DataError(
            "There is too little data to evaluate: no known user has a known, new item in the held-out tenth.\n"
            "Try again with more rows."
        )
    models = {name: measure_together(folds) for name, folds in parts.items()}
    own = models[settings.model.kind].ndcg_by_user
    trending = models[TRENDING].ndcg_by_user
    unreminded = models.get(settings.model.kind + NO_REMINDERS)
    choices, _ = chosen
    return Evaluation(
        users=len(own),
        cutoff=splits[0].cutoff,
        slices=len(parts[TRENDING]),
        choices=choices,
        models=models,
        verdict=str(AgainstTrending.of(own, trending, unreminded.ndcg_by_user if unreminded else None)),
    )
