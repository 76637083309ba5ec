"""This module chooses W, the formula and the mix on held-out rows. A choice moves only on evidence."""

import logging
import operator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from ease_pipeline.compute.overlap import in_two_threads, two_threads
from ease_pipeline.core.arrays import UserValues
from ease_pipeline.core.errors import PrecisionError
from ease_pipeline.core.settings import Settings
from ease_pipeline.data.catalog import Catalog
from ease_pipeline.data.cleaning import without_strays
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.evaluation.comparison import Evaluation, compare_models
from ease_pipeline.evaluation.metrics import ndcg, standard_error
from ease_pipeline.evaluation.splits import Fold
from ease_pipeline.scoring.choices import Choices
from ease_pipeline.scoring.features import HALF_LIFE_SHARES, WEIGHTINGS
from ease_pipeline.scoring.scorer import Scorer
from ease_pipeline.scoring.signal import Values, days_of, two_digits
from ease_pipeline.scoring.signals import SIGNALS
from ease_pipeline.scoring.signals.blend import TRENDING_ONLY
from ease_pipeline.scoring.signals.mix import available_links
from ease_pipeline.scoring.signals.variety import Variety
from ease_pipeline.tuning.examples import Examples
from ease_pipeline.tuning.folds import tenths, tomorrows
from ease_pipeline.tuning.learning import learn_mix
from ease_pipeline.tuning.options import POPULARITY_POWERS, Options, words_cost_too_much
from ease_pipeline.tuning.repeats import learn_again
from ease_pipeline.tuning.trials import Trials, judge_lists
from ease_pipeline.tuning.variety import choose_variety
from ease_pipeline.tuning.visits import learn_visit

log = logging.getLogger(__name__)

MOST_ROWS = 30_000_000  # A larger source is sampled, since each fold holds its own R, baskets and habits.
FEWEST_USERS = 50
FEWEST_FOR_MIX = 300
PLENTY_OF_USERS = 1000
# In standard errors of the paired difference: to leave a value that was tuned before, and one that never was.
EVIDENCE, FIRST_EVIDENCE = 1.5, 0.5
# A change that shows a tenth fewer items must gain 1% of NDCG, but none need gain more than 3%.
COVERAGE_PRICE, HIGHEST_PRICE = 0.1, 0.03
REGULARIZATION_STEP = 3.0
MOST_STEPS = 6
NEAR = 0.9  # Plain scores are tried on a W of their own only if they come this near on the weighted one.


@dataclass(frozen=True)
class Tuning:
    choices: Choices
    summary: str
    data_clock: float | None
    trending: Choices  # the best for trending items alone


def _is_better(rival: UserValues, current: UserValues, evidence: float) -> bool:
    """Say whether the rival wins by more than `evidence` standard errors, user by user."""
    return bool((rival - current).mean() > evidence * standard_error(rival - current))


class _Search:
    """This tries choices on some folds, and keeps the best so far."""

    def __init__(self, folds: list[Fold], options: Options, start: Choices, evidence: float, models_kept: int) -> None:
        self.trials, self.best = [Trials(fold, options.settings, models_kept) for fold in folds], start
        self._options, self._evidence, self._results = options, evidence, dict[Choices, UserValues]()
        self._shown = dict[Choices, int]()  # how many items the lists hold
        self.users = sum(len(fold.users) for fold in folds)

    def ndcg(self, choices: Choices) -> UserValues:
        if choices not in self._results:
            for trial in self.trials:
                trial.model(choices)  # Fits take turns, since each may need all cores and all of the memory limit.
            lists = in_two_threads(lambda trial: trial.fold.top_tens(trial.scorer(choices)), self.trials)
            self._results[choices], self._shown[choices] = judge_lists(self.trials, lists)
        return self._results[choices]

    def _net(self, rival: Choices, current: Choices) -> UserValues:
        """Give the rival's NDCG, less a price if it shows fewer items. A gain that small is not worth duller lists."""
        own, other = self.ndcg(rival), self.ndcg(current)
        price = np.clip(COVERAGE_PRICE * np.log(self._shown[current] / self._shown[rival]), 0, HIGHEST_PRICE)
        return np.asarray(own - price * other.mean())

    def _beats(self, rival: Choices, current: Choices, evidence: float) -> bool:
        return _is_better(self._net(rival, current), self.ndcg(current), evidence)

    def consider(self, changes: list[Values], evidence: float | None = None) -> None:
        """Take the strongest of those changes, if it beats the best so far by enough."""
        candidates = [self._options.vary(self.best, change) for change in changes]
        rival = max(candidates, key=lambda choices: self._net(choices, self.best).mean(), default=self.best)
        if self._beats(rival, self.best, self._evidence if evidence is None else evidence):
            self.best = rival

    def _climb_regularization(self) -> None:
        """Step λ up, or else down, for as long as that helps. Then go no further than the last clear gain.

        A larger λ shows fewer items, and a smaller one suits rare items less well.
        """
        tried = [self.best]
        for factor in (REGULARIZATION_STEP, 1 / REGULARIZATION_STEP) if self._options.regularization_is_free else ():
            for _ in range(MOST_STEPS):
                last = tried[-1]
                words = two_digits(last.words * factor**0.5)  # They keep their share of λ.
                step = last.changed({"regularization": two_digits(last.regularization * factor), "words": words})
                try:
                    if not self._beats(step, last, 0.0):
                        break
                except PrecisionError:
                    break
                tried.append(step)
            if len(tried) > 1:
                break
        nearest = next(step for step in tried if not self._beats(tried[-1], step, 1.0))
        self.consider([nearest.of_model])

    def choose_model(self) -> None:
        self._climb_regularization()
        before = self.best
        for changes in self._options.weightings(before):
            with suppress(PrecisionError):
                self.consider(changes, max(self._evidence, 1.0))
        if self.best.ridge_growth:
            self.consider([{"popularity_power": power} for power in POPULARITY_POWERS])
        if self.best != before:
            self._climb_regularization()

    def choose_formula(self) -> None:
        # A signal must earn its place: with many users by a clear gain, with few by doing no harm.
        benefit_of_doubt = FIRST_EVIDENCE if self.users >= PLENTY_OF_USERS else 0.0
        for _ in range(2):
            for signal in SIGNALS:
                self.consider(signal.candidates(self._options.data))
            for signal in reversed(SIGNALS):
                if not self._beats(self.best, off := self._options.vary(self.best, signal.off), benefit_of_doubt):
                    self.best = off

    def trending(self, candidates: list[Choices]) -> Choices:
        """Find the candidate whose half-life suits trending items alone best."""
        folds = [trial.fold for trial in self.trials]

        def judged(choices: Choices, fold: Fold) -> UserValues:
            return ndcg(fold.top_tens(Scorer.trending(fold.past, choices)), fold.truth)

        results = {choices: np.concatenate(in_two_threads(partial(judged, choices), folds)) for choices in candidates}
        return max(results, key=lambda choices: results[choices].mean())

    def learn_mix(self, pace: float, with_repeats: bool) -> Choices:
        """Learn the mix from all slices.

        It is judged on each half of them as the other half taught it, so that it cannot flatter itself.
        """
        for fold in self.trials:
            fold.forget_scores()  # The examples need that memory.
        examples = in_two_threads(
            lambda trial: Examples.of(trial.fold, trial.scorer(self.best), pace, with_repeats), self.trials
        )
        names = [*WEIGHTINGS, *available_links(self.trials[0].fold.past)]
        whole, *halves = (
            self.best.changed({"mix": learn_mix(parts, names, pace)})
            for parts in (examples, examples[1::2], examples[::2])
        )
        self._results[whole] = np.concatenate(
            in_two_threads(lambda at: self.trials[at].ndcg(halves[at % 2]), range(len(self.trials)))
        )
        return whole


def _form(choices: Choices) -> str:
    if choices.mix:
        return "a learned mix"
    if choices.blend >= TRENDING_ONLY:
        return "trending items"
    if choices.trend or choices.blend or choices.recency_half_life or choices.model_extra:
        return "the tuned formula"
    return "plain scores" if choices.of_model == choices.plain().of_model else "a weighted W with no signal"


def simplest_of_the_best(results: dict[Choices, UserValues], previous: Choices | None) -> Choices:
    """Choose among forms that come simplest first.

    The one in force has the benefit of the doubt, so that the choice does not flap.
    """
    (winner, *rivals), in_force = results, previous and _form(previous)
    for rival in rivals:
        evidence = -1.0 if _form(rival) == in_force else 1.0 if _form(winner) == in_force else FIRST_EVIDENCE
        winner = rival if _is_better(results[rival], results[winner], evidence) else winner
    return winner


def tune(
    data: Dataset,
    settings: Settings,
    now: float,
    previous: Choices | None = None,
    catalog: Catalog | None = None,
    given: Values | None = None,
) -> Tuning:
    """Choose all values.

    The search starts from `previous`, since an unchanged W lets the next nights update the inverse.
    """
    options = Options(settings, data, words_cost_too_much(settings.model, data), given or {})
    safe = options.safe()
    if not options.anything_is_free:
        return Tuning(safe, "Every choice is fixed.", data.clock, safe)
    if options.keeps_words_out:
        log.info("The catalogue's words stay out of R, because they would take too much time or memory to fit.")
    evidence, events = (
        EVIDENCE if previous else FIRST_EVIDENCE,
        without_strays(data.events()).sample(MOST_ROWS).by_user(),
    )
    search = _Search(
        tenths(events, settings, now, catalog),
        options,
        options.vary(safe, (previous or safe).of_model),
        evidence,
        models_kept=2,
    )
    if search.users < FEWEST_USERS:
        summary = f"Safe defaults: {search.users} users can be judged, and tuning needs {FEWEST_USERS}."
        return Tuning(safe, summary, data.clock, safe)
    search.choose_model()
    has_formula = previous and _form(previous.changed({"mix": None})) == "the tuned formula"
    start = search.best = options.vary(
        previous if previous and has_formula else safe, search.best.of_model, {"mix": None}, Variety.off
    )
    folds = [] if settings.model.plain else tomorrows(events, settings, now, catalog)
    if in_slices := sum(len(fold.users) for fold in folds) >= FEWEST_USERS:
        search = _Search(folds, options, start, evidence, models_kept=1)
    elif any(trial.fold.is_local for trial in search.trials):
        whole = [trial.fold for trial in search.trials if not trial.fold.is_local]
        search = _Search(whole, options, start, evidence, models_kept=2) if whole else search
    search.choose_formula()

    formula, nothing = search.best, reduce(operator.or_, (signal.off for signal in SIGNALS))
    trending = search.trending(
        [formula.changed({"trend_half_life": days_of(data, share)}) for share in HALF_LIFE_SHARES]
    )
    candidates = [options.vary(trending, nothing, {"blend": TRENDING_ONLY}), formula]
    if search.ndcg(options.vary(formula, nothing)).mean() >= NEAR * search.ndcg(formula).mean():
        candidates.insert(1, options.vary(formula.plain()))
    in_two_threads(lambda fold: fold.past.habits, folds)  # Both threads below need them.
    with two_threads() as pool:
        again = pool.submit(learn_again, folds)
        may_mix = "mix" not in options.fixed and in_slices and len(folds) > 1 and search.users >= FEWEST_FOR_MIX
        if may_mix and data.timeline:
            candidates.append(search.learn_mix(two_digits(data.timeline.pace), not settings.publish.exclude_seen))
        coefficients = again.result()
    best = simplest_of_the_best({candidate: search.ndcg(candidate) for candidate in candidates}, previous)
    summary = f"Chose {_form(best)}, on {search.users:,} users in {len(search.trials)} held-out stretches."
    log.debug("%s", {_form(candidate): round(float(search.ndcg(candidate).mean()), 4) for candidate in candidates})
    if options.variety_is_free:
        variety = choose_variety(search.trials, best, settings.publish.variety, previous.variety if previous else None)
        best = best.changed({"variety": variety})
    visit = safe.visit and learn_visit(search.trials, best, settings.publish.min_shared_users)
    return Tuning(best.changed({"again": coefficients, "visit": visit}), summary, data.clock, trending)


def evaluate(
    data: Dataset, settings: Settings, now: float, catalog: Catalog | None = None, in_slices: bool = False
) -> Evaluation:
    """Measure every model side by side, tuned on the rows that come before the held-out ones."""

    def choose(past: Dataset) -> tuple[Choices, Choices]:
        tuning = tune(past, settings, now, None, catalog)
        return tuning.choices, tuning.trending

    return compare_models(data, settings, now, catalog, in_slices, choose)
