"""A race compares choices on some folds, user by user, and keeps the best so far."""

from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from ease_pipeline.compute.overlap import in_two_threads
from ease_pipeline.core.arrays import UserValues
from ease_pipeline.core.errors import PrecisionError
from ease_pipeline.evaluation.metrics import CLEAR, standard_error
from ease_pipeline.evaluation.splits import Fold
from ease_pipeline.scoring.choices import Choices
from ease_pipeline.scoring.signal import Values
from ease_pipeline.tuning.options import Options
from ease_pipeline.tuning.trials import Judged, Trials

# A change that shows a tenth fewer items must gain 1% of NDCG, but none need gain more than 3%.
COVERAGE_PRICE = 0.1
HIGHEST_PRICE = 0.03
# Many candidates first meet in a heat, with at least this many users and folds. Only its finalists meet every fold.
USERS_IN_HEAT = 2000
FOLDS_IN_HEAT = 2
FINALISTS = 3


def is_better(rival: UserValues, current: UserValues, evidence: float) -> bool:
    """Say whether the rival wins by more than `evidence` standard errors, user by user."""
    lead = rival - current
    return bool(lead.mean() > evidence * standard_error(lead))


def _net(rival: Judged, current: Judged) -> UserValues:
    """Give the rival's NDCG, less a price if it shows fewer items. A gain that small is not worth duller lists."""
    price = np.clip(COVERAGE_PRICE * np.log(current.shown / rival.shown), 0, HIGHEST_PRICE)
    return np.asarray(rival.ndcg - price * current.ndcg.mean())


def _results(trials: Sequence[Trials], candidates: Sequence[Choices]) -> list[Judged]:
    """Judge each candidate on the users of all those folds."""

    def judge_all(trial: Trials) -> list[Judged]:
        return [trial.judged(choices) for choices in candidates]

    by_fold = in_two_threads(judge_all, trials)
    return [Judged.joined(parts) for parts in zip(*by_fold, strict=True)]


class Race:
    """A race holds the best choices so far, and lets rivals challenge them.

    Args:
        folds: The held-out rows to judge on.
        options: These say which choices may change.
        start: The choices to beat at first.
        evidence: By how many standard errors a rival must win, unless a challenge names its own number.
        models_kept: How many fitted models each fold keeps in memory.

    Attributes:
        best: The best choices so far.
        trials: The trials of each fold.
        users: How many users are judged in all folds together.
    """

    def __init__(self, folds: list[Fold], options: Options, start: Choices, evidence: float, models_kept: int) -> None:
        self.trials = [Trials(fold, options.settings, models_kept) for fold in folds]
        self.best = start
        self.options = options
        self.evidence = evidence
        self.users = sum(len(fold.users) for fold in folds)

    def ndcg(self, choices: Choices) -> UserValues:
        """Give each user's NDCG under those choices, fold after fold."""
        [result] = _results(self.trials, [choices])
        return result.ndcg

    def beats(self, rival: Choices, current: Choices, evidence: float) -> bool:
        """Say whether the rival wins by more than `evidence` standard errors, net of any price for fewer items."""
        of_current, of_rival = _results(self.trials, [current, rival])
        return is_better(_net(of_rival, of_current), of_current.ndcg, evidence)

    def _strongest(self, trials: Sequence[Trials], candidates: list[Choices], count: int) -> list[Choices]:
        """List up to that many candidates, strongest first, but none that clearly loses to the best so far."""
        best, *results = _results(trials, [self.best, *candidates])
        nets = {choices: _net(result, best) for choices, result in zip(candidates, results, strict=True)}
        hopeful = [choices for choices, net in nets.items() if not is_better(best.ndcg, net, CLEAR)]
        return sorted(hopeful, key=lambda choices: -nets[choices].mean())[:count]

    @property
    def _heat(self) -> list[Trials]:
        """Pick enough folds to tell the losers. They lie apart in time, so that one odd week does not decide."""
        spread = self.trials[::2] + self.trials[1::2]
        users = np.cumsum([len(trial.fold.users) for trial in spread])
        enough_folds = int(np.searchsorted(users, USERS_IN_HEAT)) + 1
        return spread[: max(enough_folds, FOLDS_IN_HEAT)]

    def consider(self, changes: list[Values], evidence: float | None = None) -> None:
        """Take the strongest of those changes, if it beats the best so far by enough. Only a few meet every fold.

        Args:
            changes: Each is applied to the best choices so far, on its own.
            evidence: By how many standard errors it must win. None means the race's own number.
        """
        if evidence is None:
            evidence = self.evidence
        candidates = [self.options.vary(self.best, change) for change in changes]
        if len(candidates) > FINALISTS:
            candidates = self._strongest(self._heat, candidates, FINALISTS)
        for rival in self._strongest(self.trials, candidates, 1):
            if self.beats(rival, self.best, evidence):
                self.best = rival

    def climb(self, steps: Sequence[Choices], goes_on: Callable[[Choices, Choices], bool]) -> list[Choices]:
        """Take those steps from the best so far, while `goes_on` holds for a step and the one before it.

        Return the steps that were taken. One that cannot be fitted accurately ends the way.
        """
        taken = [self.best]
        with suppress(PrecisionError):
            for step in steps:
                if not goes_on(step, taken[-1]):
                    break
                taken.append(step)
        return taken[1:]
