"""A rehearsal takes the first steps of a night on a few random rows, so that their kernels are ready.

In a new installation that compiles them, and later it loads them. The command does so while it waits for Prefect.
"""

from collections.abc import Callable, Iterator

import numpy as np

from ease_pipeline.compute.topk.lists import Ranking, best_columns
from ease_pipeline.core.settings import ModelSettings, Settings
from ease_pipeline.data.building import build_dataset
from ease_pipeline.data.events import Events
from ease_pipeline.data.ids import BIGINT, TEXT, Ids
from ease_pipeline.models.ease.checked_fit import fit_checked

IDS = 20  # of users, and of items
ROWS = 200


def _steps(settings: Settings) -> Iterator[object]:
    """Yield after each piece of work, so that the rehearsal can stop there."""
    users, items = np.random.default_rng(0).integers(IDS, size=(2, ROWS), dtype=np.int32)
    ids = Ids.of(BIGINT, list(range(IDS)))
    events = Events(
        users=ids,
        guests=Ids.of(TEXT, []),
        items=ids,
        user=users,
        item=items,
        seconds=np.arange(float(ROWS)),
        amount=None,
    )
    data = build_dataset(lambda: events, settings.source, ModelSettings(), now=ROWS)
    yield data
    yield data.habits
    model = fit_checked(data.matrix, 1.0, np.float32)[0]
    yield model
    scores = model.scores(data.matrix)
    yield scores
    ranking = Ranking.plain(IDS, 1)
    yield best_columns(scores, data.matrix, ranking)
    yield model.rank(data.matrix, data.matrix, ranking)
    yield data.followers


def rehearse(settings: Settings, is_over: Callable[[], bool]) -> None:
    """Take one step after another, until the wait is over."""
    if is_over():
        return
    for _ in _steps(settings):
        if is_over():
            return
