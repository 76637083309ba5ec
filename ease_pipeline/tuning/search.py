"""Choosing λ and the signals' values on held-out rows. A choice moves only on evidence."""

from dataclasses import dataclass

import numpy as np

from ease_pipeline.core.arrays import UserValues
from ease_pipeline.core.errors import PrecisionError
from ease_pipeline.core.settings import Settings
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.data.events import Events
from ease_pipeline.evaluation.comparison import Evaluation, compare_models
from ease_pipeline.evaluation.metrics import standard_error
from ease_pipeline.evaluation.splits import Fold, Split, make_fold, split_rows
from ease_pipeline.scoring.choices import Choices
from ease_pipeline.scoring.signal import two_digits
from ease_pipeline.scoring.signals import SIGNALS
from ease_pipeline.tuning.options import Options
from ease_pipeline.tuning.trials import Trials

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
    data_clock: float | None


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


class _Search:
    def __init__(self, trials: list[Trials], start: Choices) -> None:
        self._trials, self._results, self.best = trials, dict[Choices, UserValues](), start

    def ndcg(self, choices: Choices) -> UserValues:
        if choices not in self._results:
            self._results[choices] = np.concatenate([fold.ndcg(choices) for fold in self._trials])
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
                step = options.vary(last, {"regularization": two_digits(last.regularization * factor)})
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


def tune(data: Dataset, settings: Settings, now: float, previous: Choices | None = None) -> Tuning:
    """Starts from `previous`, since an unchanged λ lets the next nights update the inverse."""
    options = Options(settings.model, data)
    if not options.anything_is_free:
        return Tuning(options.safe(), "Every choice is pinned.", data.clock)
    folds = _folds(data.events(), settings, now)
    users = sum(len(fold.users) for fold in folds)
    if users < FEWEST_USERS:
        summary = f"Safe defaults: {users} users can be judged, and tuning needs {FEWEST_USERS}."
        return Tuning(options.safe(), summary, data.clock)
    search = _Search([Trials(fold, settings.model) for fold in folds], options.vary(previous or options.safe()))
    # A signal must earn its place: with many users by a clear gain, with few by doing no harm.
    benefit_of_doubt = EVIDENCE if users >= PLENTY_OF_USERS else 0.0
    for _ in range(2):
        if options.regularization_is_free:
            search.climb_regularization(options)
        for signal in SIGNALS:
            search.consider([options.vary(search.best, values) for values in signal.candidates(data)])
        for signal in reversed(SIGNALS):
            search.consider([options.vary(search.best, signal.off)], evidence=-benefit_of_doubt)
    search.consider([options.vary(search.best.plain())], evidence=0)
    tuned, plain = search.ndcg(search.best).mean(), search.ndcg(search.best.plain()).mean()
    summary = f"NDCG@10 {tuned:.3f}, against {plain:.3f} for plain scores, on {users:,} users in {len(folds)} splits."
    return Tuning(search.best, summary, data.clock)


def evaluate(events: Events, settings: Settings, now: float) -> Evaluation:
    """Every model side by side, tuned on the rows that come before the held-out ones."""
    return compare_models(events, settings, now, lambda past: tune(past, settings, now).choices)
