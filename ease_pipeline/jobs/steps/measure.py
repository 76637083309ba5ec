"""The step `measure` makes lists as tonight's version will, without the newest rows, and judges them on those rows."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ease_pipeline.core.errors import DataError, PrecisionError, TooLargeError
from ease_pipeline.core.settings import Settings
from ease_pipeline.data.cleaning import without_strays
from ease_pipeline.evaluation.metrics import CUTOFF, AgainstTrending, ndcg
from ease_pipeline.evaluation.splits import Fold, split_rows
from ease_pipeline.jobs.steps.prepare import Inputs
from ease_pipeline.publishing.rules import Rules
from ease_pipeline.scoring.choices import Choices
from ease_pipeline.scoring.rules import ListRules
from ease_pipeline.scoring.scorer import Scorer
from ease_pipeline.tuning.folds import last_slices, narrow_fold
from ease_pipeline.tuning.trials import Trials

MOST_ROWS = 2_000_000
MOST_USERS = 2000  # in one slice of time
MOST_SLICES = 3
ENOUGH_USERS = 500  # No further slice is judged once this many users have been.
FEWEST_USERS = 20
SPLIT_SEED = 2  # for rows without times, of which a random part is held out


def rules_for(fold: Fold, rules: Rules) -> ListRules:
    """Give today's rules for a fold. Bans are left out, since they often follow from the held-out rows."""
    rules = replace(rules, bans=None)
    with suppress(DataError):  # Nothing of that time may be on offer any more.
        return replace(rules.recipients(fold.past).rules, k=CUTOFF)
    without_stock = replace(rules, offered=None)
    return replace(without_stock.recipients(fold.past).rules, k=CUTOFF)


def _for_sample(choices: Choices, share: float) -> Choices:
    """Shrink λ and the words with RᵀR, so that a sample of the users gives about the same W."""
    return choices.changed(
        {"regularization": choices.regularization * share, "words": choices.words * math.sqrt(share)}
    )


def measure(settings: Settings, inputs: Inputs, choices: Choices) -> AgainstTrending | None:
    """Compare the lists with what is trending, on held-out rows. Return None if too few users can be judged."""
    events = without_strays(inputs.data.events()).sample(MOST_ROWS)
    own = np.empty(0)  # each judged user's NDCG
    trending = np.empty(0)
    unreminded = np.empty(0)
    signs = inputs.data.signs.of_sample(events.share) if inputs.data.signs and choices.interest else None
    for split in last_slices(events, MOST_SLICES, signs) or [split_rows(events, seed=SPLIT_SEED)]:
        fold = narrow_fold(events, split, settings, inputs.extraction.now, MOST_USERS, inputs.catalog, signs=signs)
        if fold is None:
            continue
        fold = replace(fold, rules=rules_for(fold, inputs.rules))
        with suppress(PrecisionError, TooLargeError):  # Training says so, if the whole model has that trouble too.
            scorer = Trials(fold, settings.model).scorer(_for_sample(choices, events.share))
            own = np.append(own, ndcg(fold.top_tens(scorer), fold.truth))
            if signs:
                unreminded = np.append(unreminded, ndcg(fold.without_reminders().top_tens(scorer), fold.truth))
            trending_lists = fold.top_tens(Scorer.trending(fold.past, choices))
            trending = np.append(trending, ndcg(trending_lists, fold.truth))
        if len(own) >= ENOUGH_USERS:
            break
    return AgainstTrending.of(own, trending, unreminded if signs else None) if len(own) >= FEWEST_USERS else None
