"""This module chooses W, the formula and the mix on held-out rows. A choice moves only on evidence."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from ease_pipeline.compute.overlap import in_two_threads, two_threads
from ease_pipeline.core.arrays import UserValues
from ease_pipeline.core.progress import show_progress
from ease_pipeline.core.settings import Settings
from ease_pipeline.data.catalog import Catalog
from ease_pipeline.data.cleaning import without_strays
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.data.events import Events
from ease_pipeline.evaluation.comparison import Evaluation, compare_models
from ease_pipeline.evaluation.metrics import ndcg
from ease_pipeline.evaluation.splits import Fold
from ease_pipeline.scoring.choices import NO_TODAY, Choices
from ease_pipeline.scoring.features import HALF_LIFE_SHARES, WEIGHTINGS
from ease_pipeline.scoring.scorer import Scorer
from ease_pipeline.scoring.signal import Values, days_of, two_digits
from ease_pipeline.scoring.signals import SIGNALS
from ease_pipeline.scoring.signals.blend import TRENDING_ONLY
from ease_pipeline.scoring.signals.interest import Interest
from ease_pipeline.scoring.signals.mix import available_links
from ease_pipeline.scoring.signals.variety import Variety
from ease_pipeline.tuning.examples import Examples
from ease_pipeline.tuning.folds import enough_rows, tenths, tomorrows
from ease_pipeline.tuning.interests import learn_interest
from ease_pipeline.tuning.learning import learn_mixes
from ease_pipeline.tuning.options import Options, words_cost_too_much
from ease_pipeline.tuning.race import Race, is_better
from ease_pipeline.tuning.repeats import learn_again
from ease_pipeline.tuning.today import learn_today
from ease_pipeline.tuning.together import choose_together_power
from ease_pipeline.tuning.trials import Trials
from ease_pipeline.tuning.variety import choose_variety
from ease_pipeline.tuning.visits import learn_visit
from ease_pipeline.tuning.weights import choose_weights

log = logging.getLogger(__name__)

FEWEST_USERS = 50  # With fewer users to judge, nothing is tuned.
FEWEST_FOR_MIX = 300  # With fewer, no mix is learned.
PLENTY_OF_USERS = 1000  # With this many, a signal must show a gain to stay on.
FORMULA_ROUNDS = 2  # Each signal is tuned this often, since its best values depend on the others'.
# Evidence is a lead in standard errors of the paired difference.
EVIDENCE = 1.5  # This much is needed to leave a value that was tuned before.
FIRST_EVIDENCE = 0.5  # This much is needed to leave a value that never was.
FORM_EVIDENCE = 1.0  # The form that is in force stays unless it loses by this much.
NEAR = 0.9  # Plain scores are tried on a W of their own only if they come this near on the weighted one.
PHASES = (
    "holding rows out",
    "choosing λ and the weighting of W",
    "choosing the formula",
    "learning the mix",
    "choosing variety",
    "learning from visits",
    "learning from signs of interest",
    "replaying the last days",
)


@dataclass(frozen=True)
class Tuning:
    """This is the outcome of tuning.

    Attributes:
        choices: The values for the lists.
        summary: A sentence for the log, on what was chosen and on how many users.
        data_clock: The clock of the data that was tuned on, in seconds since 1970. It is None for data without times.
        trending: The best values for trending items alone, against which the lists are measured.
    """

    choices: Choices
    summary: str
    data_clock: float | None
    trending: Choices


def _choose_formula(race: Race) -> None:
    # A signal must earn its place: with many users by a clear gain, with few by doing no harm.
    benefit_of_doubt = FIRST_EVIDENCE if race.users >= PLENTY_OF_USERS else 0.0
    for _ in range(FORMULA_ROUNDS):
        for signal in SIGNALS:
            race.consider(signal.candidates(race.options.data))
        for signal in reversed(SIGNALS):
            off = race.options.vary(race.best, signal.off)
            if not race.beats(race.best, off, benefit_of_doubt):
                race.best = off


def _best_trending(folds: list[Fold], candidates: list[Choices]) -> Choices:
    """Find the candidate whose half-life suits trending items alone best."""

    def judged(fold: Fold) -> list[float]:
        return [ndcg(fold.top_tens(Scorer.trending(fold.past, choices)), fold.truth).sum() for choices in candidates]

    totals = np.sum(in_two_threads(judged, folds), axis=0)
    return candidates[int(totals.argmax())]


def _simple_forms(race: Race, trending: Choices) -> dict[Choices, UserValues]:
    """Give each user's NDCG under the forms that need no mix, simplest first.

    Those are trending items, plain scores if they have a chance, and the formula that is the race's best.
    """
    options = race.options
    formula = race.best
    no_signal = Values()
    for signal in SIGNALS:
        no_signal |= signal.off
    forms = [options.vary(trending, no_signal, {"blend": TRENDING_ONLY})]
    if race.ndcg(options.vary(formula, no_signal)).mean() >= NEAR * race.ndcg(formula).mean():
        forms.append(options.vary(formula.plain()))
    forms.append(formula)
    return {form: race.ndcg(form) for form in forms}


def _learn_mix(race: Race, pace: float, *, with_repeats: bool) -> tuple[Choices, UserValues]:
    """Learn the mix from all slices, and return it with each user's NDCG.

    It is judged on each half of them as the other half taught it, so that it cannot flatter itself.
    """

    def examples_of(trial: Trials) -> Examples:
        scorer = trial.scorer(race.best)
        trial.forget_scores()  # The examples need that memory.
        return Examples.of(trial.fold, scorer, pace, with_repeats=with_repeats)

    names = [*WEIGHTINGS, *available_links(race.trials[0].fold.past)]
    examples = in_two_threads(examples_of, race.trials)
    mixes = learn_mixes(examples[1::2], examples[::2], names, pace)
    from_all, from_odd, from_even = [race.best.changed({"mix": mix}) for mix in mixes]

    def judge(number: int) -> UserValues:
        from_other_half = from_odd if number % 2 == 0 else from_even
        return race.trials[number].ndcg(from_other_half)

    judged = in_two_threads(judge, range(len(race.trials)))
    return from_all, np.concatenate(judged)


def _show(phase: str) -> None:
    show_progress(PHASES.index(phase), len(PHASES), phase)


def _form(choices: Choices) -> str:
    """Name the form of those choices, as the summary does."""
    if choices.mix:
        return "a learned mix"
    if choices.blend >= TRENDING_ONLY:
        return "trending items"
    if choices.trend or choices.blend or choices.recency_half_life or choices.model_extra:
        return "the tuned formula"
    return "plain scores" if choices.of_model == choices.plain().of_model else "a weighted W with no signal"


def simplest_of_the_best(results: dict[Choices, UserValues], previous: Choices | None) -> Choices:
    """Choose a form. A more complex one must show that it is better.

    Args:
        results: Each user's NDCG under each form, with the simplest form first.
        previous: The choices in force, or None. Their form has the benefit of the doubt, so that the choice does
            not flap.
    """
    in_force = _form(previous) if previous else None
    winner, *rivals = results
    for rival in rivals:
        if _form(rival) == in_force:
            evidence = -FORM_EVIDENCE
        elif _form(winner) == in_force:
            evidence = FORM_EVIDENCE
        else:
            evidence = FIRST_EVIDENCE
        if is_better(results[rival], results[winner], evidence):
            winner = rival
    return winner


def _tune_for_goal(
    events: Events, options: Options, now: float, previous: Choices | None, catalog: Catalog | None
) -> Tuning:
    """Choose all values but those for signs of interest. `events` are the rows of `options.data` to tune on."""
    data = options.data
    settings = options.whole
    safe = options.safe()
    evidence = EVIDENCE if previous else FIRST_EVIDENCE
    start = options.vary(safe, (previous or safe).of_model)
    race = Race(tenths(events, settings, now, catalog), options, start, evidence, models_kept=2)
    if race.users < FEWEST_USERS:
        summary = f"Safe defaults: {race.users} users can be judged, and tuning needs {FEWEST_USERS}."
        return Tuning(choices=safe, summary=summary, data_clock=data.clock, trending=safe)

    _show("choosing λ and the weighting of W")
    choose_weights(race)

    _show("choosing the formula")
    formula = safe
    if previous and _form(previous.changed({"mix": None})) == "the tuned formula":
        formula = previous
    start = options.vary(formula, race.best.of_model, {"mix": None}, Variety.off)
    race.best = start
    # Slices suit the signals best. If they have too few users the tenths serve, if possible without the local ones.
    folds = [] if settings.model.plain else tomorrows(events, settings, now, catalog)
    in_slices = sum(len(fold.users) for fold in folds) >= FEWEST_USERS
    if in_slices:
        race = Race(folds, options, start, evidence, models_kept=1)
    else:
        not_local = [trial.fold for trial in race.trials if not trial.fold.is_local]
        if 0 < len(not_local) < len(race.trials):
            race = Race(not_local, options, start, evidence, models_kept=2)
    _choose_formula(race)
    half_lives = [race.best.changed({"trend_half_life": days_of(data, share)}) for share in HALF_LIFE_SHARES]
    trending = _best_trending([trial.fold for trial in race.trials], half_lives)
    results = _simple_forms(race, trending)

    _show("learning the mix")
    # Both threads below need the habits, which are cached, so they are worked out once beforehand.
    in_two_threads(lambda fold: fold.past.habits, folds)
    with two_threads() as pool:
        again = pool.submit(learn_again, folds)
        may_mix = "mix" not in options.fixed and in_slices and len(folds) > 1 and race.users >= FEWEST_FOR_MIX
        if may_mix and data.timeline:
            pace = two_digits(data.timeline.pace)
            with_mix, ndcg_with_mix = _learn_mix(race, pace, with_repeats=not settings.publish.exclude_seen)
            results[with_mix] = ndcg_with_mix
        coefficients = again.result()
    best = simplest_of_the_best(results, previous)
    summary = f"Chose {_form(best)}, on {race.users:,} users in {len(race.trials)} held-out stretches."
    log.debug("%s", {_form(candidate): round(float(result.mean()), 4) for candidate, result in results.items()})

    _show("choosing variety")
    if options.variety_is_free:
        in_force = previous.variety if previous else None
        variety = choose_variety(race.trials, best, settings.publish.variety, in_force)
        best = best.changed({"variety": variety})

    _show("learning from visits")
    in_force = previous.together_power if previous else None
    power = choose_together_power([trial.fold for trial in race.trials], settings.publish.min_shared_users, in_force)
    best = best.changed({"together_power": power})
    visit = learn_visit(race.trials, best, settings.publish.min_shared_users) if safe.visit else None
    best = best.changed({"again": coefficients, "visit": visit})
    return Tuning(choices=best, summary=summary, data_clock=data.clock, trending=trending)


def tune(
    data: Dataset,
    settings: Settings,
    now: float,
    previous: Choices | None = None,
    catalog: Catalog | None = None,
    given: Values | None = None,
) -> Tuning:
    """Choose all values.

    Args:
        data: The dataset to tune for. It must be able to read the source's rows.
        settings: These may fix some of the choices.
        now: The time of the run, in seconds since 1970.
        previous: The choices in force, or None. The search starts from them, since an unchanged W lets the next nights
            update the inverse.
        catalog: The items' words, or None.
        given: Further choices that are fixed, such as those of a W that another version shares.
    """
    options = Options(
        whole=settings, data=data, keeps_words_out=words_cost_too_much(settings.model, data), given=given or {}
    )
    safe = options.safe()
    if not options.anything_is_free:
        return Tuning(choices=safe, summary="Every choice is fixed.", data_clock=data.clock, trending=safe)
    if options.keeps_words_out:
        log.info("The catalogue's words stay out of R, because they would take too much time or memory to fit.")

    _show("holding rows out")
    events = enough_rows(without_strays(data.events())).by_user()
    for_goal = replace(options, given=options.given | Interest.off | NO_TODAY)
    tuning = _tune_for_goal(events, for_goal, now, previous, catalog)
    if safe.interest is not None and data.signs is not None:
        _show("learning from signs of interest")
        choices = tuning.choices.changed({"interest": safe.interest})
        values, users = learn_interest(events, data.signs, settings, choices, now, catalog)
        learned = f"Signs of interest were judged on {users:,} users. {values}" if users else str(values)
        tuning = replace(tuning, choices=choices.changed({"interest": values}), summary=f"{tuning.summary} {learned}")
    if options.today_is_free:
        _show("replaying the last days")
        today = learn_today(data, events, settings, tuning.choices, now, catalog)
        choices = tuning.choices.changed({"today": today.values_under(settings.model), "today_gain": today.gain})
        tuning = replace(tuning, choices=choices, summary=f"{tuning.summary} {choices.today_in_words}")
    return tuning


def evaluate(
    data: Dataset, settings: Settings, now: float, catalog: Catalog | None = None, in_slices: bool = False
) -> Evaluation:
    """Measure every model side by side, tuned on the rows that come before the held-out ones.

    Args:
        data: All rows, of which the newest are held out.
        settings: These name the model that is tuned, and may fix some of its choices.
        now: The time of the run, in seconds since 1970.
        catalog: The items' words, or None.
        in_slices: Whether to hold out several short slices in turn, and not the last tenth at once.
    """

    def choose(past: Dataset) -> tuple[Choices, Choices]:
        tuning = tune(past, settings, now, previous=None, catalog=catalog, given=NO_TODAY)
        return tuning.choices, tuning.trending

    return compare_models(data, settings, now, catalog, in_slices=in_slices, choose=choose)
