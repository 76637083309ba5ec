"""Choosing λ, recency, trend and blend on held-out rows. A choice moves only on evidence."""

from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np

from ease_pipeline.errors import PrecisionError
from ease_pipeline.interactions.events import Events
from ease_pipeline.interactions.matrix import Interactions
from ease_pipeline.models.adjustments import Choices, blend_bias, recent_users, trend_factors
from ease_pipeline.models.matrices import Array, row_sizes
from ease_pipeline.models.ranking import Model, best_columns
from ease_pipeline.settings import ModelSettings, Settings
from ease_pipeline.validation.choices import EXTRAS_OFF, Options, rounded
from ease_pipeline.validation.fitting import fit_kind, weighted_history
from ease_pipeline.validation.metrics import CUTOFF, hits_in, ndcg, standard_error
from ease_pipeline.validation.splits import Fold, Split, make_fold, split_rows

MOST_ITEMS = 5000
USERS_IN_FOLD = 2000
FEWEST_USERS = 50
PLENTY_OF_USERS = 1000
ENOUGH_USERS = {2: 4000, 3: 300, 4: 300, 5: 0}  # by the number of cutoffs so far
EVIDENCE = 1.5  # standard errors of the paired difference
REGULARIZATION_STEP = 3.0
MOST_STEPS = 6


@dataclass(frozen=True)
class Tuning:
    choices: Choices
    summary: str


def _most_popular(events: Events, split: Split) -> Split:
    """On a big catalogue, search among the items that fill most lists, judged by the rows before the cutoff."""
    if len(events.items) <= MOST_ITEMS:
        return split
    item = events.item[split.before]
    share = np.bincount(item, minlength=len(events.items)) / max(len(item), 1)
    if split.cutoff is not None and events.seconds is not None:
        seconds = events.seconds[split.before]
        lately = item[seconds >= np.nanquantile(seconds, 0.9)]
        share += np.bincount(lately, minlength=len(share)) / len(lately)
    order = events.items.order()
    chosen = np.zeros(len(share), bool)
    chosen[order[np.argsort(-share[order], kind="stable")[:MOST_ITEMS]]] = True
    return Split(split.before & chosen[events.item], split.after & chosen[events.item], split.cutoff)


class _Judge:
    """NDCG on one fold, for any choices. It keeps what the next few trials can reuse."""

    def __init__(self, fold: Fold, settings: ModelSettings) -> None:
        self._fold, self._settings = fold, settings
        self._model = lru_cache(3)(self._fit)
        self._scores = lru_cache(2)(self._score)
        self._recent = cache(lambda half_life: recent_users(fold.past.matrix, fold.past.ages, half_life))

    def _fit(self, regularization: float) -> Model:
        return fit_kind(self._settings.kind, self._fold.past.training, regularization, self._settings)

    def _score(self, regularization: float, half_life: float | None) -> Array:
        return self._model(regularization).scores(weighted_history(self._fold.past, self._fold.users, half_life))

    def ndcg(self, choices: Choices) -> Array:
        fold, recent = self._fold, self._recent(choices.trend_half_life)
        scores = self._scores(choices.regularization, choices.recency_half_life)
        scale, bias = trend_factors(recent, fold.past.item_users, choices.trend), np.zeros(len(recent), np.float32)
        if choices.blend:
            bias = blend_bias(recent, best_columns(scores, fold.blocked, 1, scale, bias).scores, choices.blend)
        items = best_columns(scores, fold.blocked, CUTOFF, scale, bias).items
        return ndcg(hits_in(items, fold.truth), row_sizes(fold.truth))

    def close(self) -> None:
        """The caches refer back to this object, which would keep their matrices until a garbage collection."""
        del self._model, self._scores


class _Search:
    def __init__(self, judges: list[_Judge], start: Choices) -> None:
        self._judges, self._results, self.best = judges, dict[Choices, Array](), start

    def ndcg(self, choices: Choices) -> Array:
        if choices not in self._results:
            self._results[choices] = np.concatenate([judge.ndcg(choices) for judge in self._judges])
        return self._results[choices]

    def consider(self, candidates: list[Choices], evidence: float = EVIDENCE) -> None:
        current = self.ndcg(self.best)
        rival = max(candidates, key=lambda choices: self.ndcg(choices).mean())
        gain = self.ndcg(rival) - current
        if gain.mean() > evidence * standard_error(gain):
            self.best = rival

    def climb_regularization(self, options: Options) -> None:
        tried = [self.best]
        for factor in (REGULARIZATION_STEP, 1 / REGULARIZATION_STEP):
            last = self.best
            for _ in range(MOST_STEPS):
                step = options.vary(last, regularization=rounded(last.regularization * factor))
                try:
                    if self.ndcg(last).mean() >= self.ndcg(step).mean():
                        break
                except PrecisionError:
                    break
                tried.append(last := step)
        self.consider(tried)


def _folds(events: Events, settings: Settings, now: float) -> list[Fold]:
    folds: list[Fold] = []
    for step in range(max(ENOUGH_USERS)):
        split = _most_popular(events, split_rows(events, step, seed=1))
        if fold := make_fold(events, split, settings, now, USERS_IN_FOLD):
            folds.append(fold)
        if sum(len(fold.users) for fold in folds) >= ENOUGH_USERS.get(step + 1, np.inf):
            break
    return folds


def tune(events: Events, data: Interactions, settings: Settings, now: float, previous: Choices | None = None) -> Tuning:
    """Starts from `previous`, since an unchanged λ lets the next nights update the inverse."""
    options = Options(settings.model, data)
    if not options.anything_is_free:
        return Tuning(options.safe(), "Every choice is pinned.")
    folds = _folds(events, settings, now)
    users = sum(len(fold.users) for fold in folds)
    if users < FEWEST_USERS:
        return Tuning(options.safe(), f"Safe defaults: {users} users can be judged, and tuning needs {FEWEST_USERS}.")
    judges = [_Judge(fold, settings.model) for fold in folds]
    search = _Search(judges, options.vary(previous or options.safe()))
    # An extra must earn its place: with many users by a clear gain, with few by doing no harm.
    benefit_of_doubt = EVIDENCE if users >= PLENTY_OF_USERS else 0.0
    for _ in range(2):
        if options.regularization_is_free:
            search.climb_regularization(options)
        for candidates in (options.trends, options.recencies, options.blends):
            search.consider(candidates(search.best))
        for change in EXTRAS_OFF:
            search.consider([options.vary(search.best, **change)], evidence=-benefit_of_doubt)
    search.consider([options.vary(search.best.plain())], evidence=0)
    tuned, plain = search.ndcg(search.best).mean(), search.ndcg(search.best.plain()).mean()
    for judge in judges:
        judge.close()
    summary = f"NDCG@10 {tuned:.3f}, against {plain:.3f} for plain scores, on {users:,} users in {len(folds)} splits."
    return Tuning(search.best, summary)
