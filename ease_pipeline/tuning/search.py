"""This module chooses W, the formula and the mix on held-out rows. A choice moves only on evidence."""

import logging
import operator
from dataclasses import dataclass
from functools import reduce

import numpy as np

from ease_pipeline.compute.overlap import in_two_threads, two_threads
from ease_pipeline.core.arrays import UserValues
from ease_pipeline.core.progress import show_progress
from ease_pipeline.core.settings import Settings
from ease_pipeline.data.catalog import Catalog
from ease_pipeline.data.cleaning import without_strays
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.evaluation.comparison import Evaluation, compare_models
from ease_pipeline.evaluation.metrics import ndcg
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
from ease_pipeline.tuning.folds import enough_rows, tenths, tomorrows
from ease_pipeline.tuning.learning import learn_mixes
from ease_pipeline.tuning.options import Options, words_cost_too_much
from ease_pipeline.tuning.race import Race, is_better
from ease_pipeline.tuning.repeats import learn_again
from ease_pipeline.tuning.trials import Trials
from ease_pipeline.tuning.variety import choose_variety
from ease_pipeline.tuning.visits import learn_visit
from ease_pipeline.tuning.weights import choose_weights

log = logging.getLogger(__name__)

FEWEST_USERS = 50
FEWEST_FOR_MIX = 300
PLENTY_OF_USERS = 1000
# In standard errors of the paired difference: to leave a value that was tuned before, and one that never was.
EVIDENCE, FIRST_EVIDENCE = 1.5, 0.5
NEAR = 0.9  # Plain scores are tried on a W of their own only if they come this near on the weighted one.
PHASES = (
    "holding rows out",
    "choosing λ and the weighting of W",
    "choosing the formula",
    "learning the mix",
    "choosing variety",
    "learning from visits",
)


@dataclass(frozen=True)
class Tuning:
    choices: Choices
    summary: str
    data_clock: float | None
    trending: Choices  # the best for trending items alone


def _choose_formula(race: Race) -> None:
    # A signal must earn its place: with many users by a clear gain, with few by doing no harm.
    benefit_of_doubt = FIRST_EVIDENCE if race.users >= PLENTY_OF_USERS else 0.0
    for _ in range(2):
        for signal in SIGNALS:
            race.consider(signal.candidates(race.options.data))
        for signal in reversed(SIGNALS):
            if not race.beats(race.best, off := race.options.vary(race.best, signal.off), benefit_of_doubt):
                race.best = off


def _best_trending(folds: list[Fold], candidates: list[Choices]) -> Choices:
    """Find the candidate whose half-life suits trending items alone best."""

    def judged(fold: Fold) -> list[float]:
        return [ndcg(fold.top_tens(Scorer.trending(fold.past, choices)), fold.truth).sum() for choices in candidates]

    return candidates[int(np.sum(in_two_threads(judged, folds), axis=0).argmax())]


def _learn_mix(race: Race, pace: float, with_repeats: bool) -> tuple[Choices, UserValues]:
    """Learn the mix from all slices, and return it with each user's NDCG.

    It is judged on each half of them as the other half taught it, so that it cannot flatter itself.
    """

    def examples_of(trial: Trials) -> Examples:
        scorer = trial.scorer(race.best)
        trial.forget_scores()  # The examples need that memory.
        return Examples.of(trial.fold, scorer, pace, with_repeats)

    names, examples = (
        [*WEIGHTINGS, *available_links(race.trials[0].fold.past)],
        in_two_threads(examples_of, race.trials),
    )
    whole, *halves = (
        race.best.changed({"mix": mix}) for mix in learn_mixes(examples[1::2], examples[::2], names, pace)
    )
    judged = in_two_threads(lambda at: race.trials[at].ndcg(halves[at % 2]), range(len(race.trials)))
    return whole, np.concatenate(judged)


def _show(phase: str) -> None:
    show_progress(PHASES.index(phase), len(PHASES), phase)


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
        winner = rival if is_better(results[rival], results[winner], evidence) else winner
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
    _show("holding rows out")
    evidence = EVIDENCE if previous else FIRST_EVIDENCE
    events = enough_rows(without_strays(data.events())).by_user()
    start = options.vary(safe, (previous or safe).of_model)
    race = Race(tenths(events, settings, now, catalog), options, start, evidence, models_kept=2)
    if race.users < FEWEST_USERS:
        summary = f"Safe defaults: {race.users} users can be judged, and tuning needs {FEWEST_USERS}."
        return Tuning(safe, summary, data.clock, safe)
    _show("choosing λ and the weighting of W")
    choose_weights(race)

    _show("choosing the formula")
    has_formula = previous and _form(previous.changed({"mix": None})) == "the tuned formula"
    start = race.best = options.vary(
        previous if previous and has_formula else safe, race.best.of_model, {"mix": None}, Variety.off
    )
    folds = [] if settings.model.plain else tomorrows(events, settings, now, catalog)
    if in_slices := sum(len(fold.users) for fold in folds) >= FEWEST_USERS:
        race = Race(folds, options, start, evidence, models_kept=1)
    elif any(trial.fold.is_local for trial in race.trials):
        whole = [trial.fold for trial in race.trials if not trial.fold.is_local]
        race = Race(whole, options, start, evidence, models_kept=2) if whole else race
    _choose_formula(race)
    formula, nothing = race.best, reduce(operator.or_, (signal.off for signal in SIGNALS))
    half_lives = [formula.changed({"trend_half_life": days_of(data, share)}) for share in HALF_LIFE_SHARES]
    trending = _best_trending([trial.fold for trial in race.trials], half_lives)
    candidates = [options.vary(trending, nothing, {"blend": TRENDING_ONLY}), formula]
    if race.ndcg(options.vary(formula, nothing)).mean() >= NEAR * race.ndcg(formula).mean():
        candidates.insert(1, options.vary(formula.plain()))
    results = {candidate: race.ndcg(candidate) for candidate in candidates}

    _show("learning the mix")
    in_two_threads(lambda fold: fold.past.habits, folds)  # Both threads below need them.
    with two_threads() as pool:
        again = pool.submit(learn_again, folds)
        may_mix = "mix" not in options.fixed and in_slices and len(folds) > 1 and race.users >= FEWEST_FOR_MIX
        if may_mix and data.timeline:
            results.update([_learn_mix(race, two_digits(data.timeline.pace), not settings.publish.exclude_seen)])
        coefficients = again.result()
    best = simplest_of_the_best(results, previous)
    summary = f"Chose {_form(best)}, on {race.users:,} users in {len(race.trials)} held-out stretches."
    log.debug("%s", {_form(candidate): round(float(result.mean()), 4) for candidate, result in results.items()})

    _show("choosing variety")
    if options.variety_is_free:
        variety = choose_variety(race.trials, best, settings.publish.variety, previous.variety if previous else None)
        best = best.changed({"variety": variety})
    _show("learning from visits")
    visit = safe.visit and learn_visit(race.trials, best, settings.publish.min_shared_users)
    return Tuning(best.changed({"again": coefficients, "visit": visit}), summary, data.clock, trending)


def evaluate(
    data: Dataset, settings: Settings, now: float, catalog: Catalog | None = None, in_slices: bool = False
) -> Evaluation:
    """Measure every model side by side, tuned on the rows that come before the held-out ones."""

    def choose(past: Dataset) -> tuple[Choices, Choices]:
        tuning = tune(past, settings, now, None, catalog)
        return tuning.choices, tuning.trending

    return compare_models(data, settings, now, catalog, in_slices, choose)
