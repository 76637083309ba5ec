"""`ease compare` judges two settings files on the same held-out users. It writes nothing, and so needs no lock."""

import logging
import secrets
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ease_pipeline.compute.matrices import resized
from ease_pipeline.core.arrays import ListItems
from ease_pipeline.core.errors import DataError
from ease_pipeline.core.settings import Settings
from ease_pipeline.data.building import build_dataset, require_something_to_learn
from ease_pipeline.data.catalog import Catalog
from ease_pipeline.data.cleaning import without_strays
from ease_pipeline.data.events import Events
from ease_pipeline.data.ids import Ids
from ease_pipeline.data.source.catalog import read_catalog
from ease_pipeline.data.store.segments import InteractionStore
from ease_pipeline.data.store.sync import synchronize
from ease_pipeline.evaluation.metrics import CLEAR, ndcg, standard_error
from ease_pipeline.evaluation.splits import Fold, Split, split_rows
from ease_pipeline.jobs.session.job import Job, job_beside_runs
from ease_pipeline.jobs.steps.measure import FEWEST_USERS, rules_for
from ease_pipeline.jobs.steps.strays import find_strays
from ease_pipeline.publishing.answers import ask_both
from ease_pipeline.publishing.names import item_names
from ease_pipeline.publishing.rules import Rules
from ease_pipeline.scoring.choices import Choices
from ease_pipeline.tuning.folds import MOST_ROWS, last_slices, narrow_fold
from ease_pipeline.tuning.search import tune
from ease_pipeline.tuning.trials import Trials

log = logging.getLogger(__name__)

SLICES, MOST_USERS = 5, 2000
EXAMPLES, EXAMPLE_HISTORY = 3, 3
TOO_FEW = f"There is too little data to compare: under {FEWEST_USERS} users can be judged.\nTry again with more rows."


@dataclass(frozen=True)
class _Side:
    """This holds all that one settings file would be trained on."""

    job: Job
    events: Events
    catalog: Catalog | None
    rules: Rules
    now: float

    @classmethod
    def read(cls, settings: Settings) -> Self:
        job, store = job_beside_runs("compare", settings), InteractionStore(f"memory://{secrets.token_hex(8)}")
        source = job.addresses.source
        try:
            extraction = synchronize(store, source, settings.source, job.registry.erased)
            if not extraction.manifest.segments:
                raise DataError(TOO_FEW)
            events = extraction.read_events(store)
        finally:
            store.clear()
        registry = replace(job.registry, user_type=events.users.type_name, item_type=events.items.type_name)
        job = replace(job, registry=replace(registry, comparisons=extraction.comparisons.templates))
        events = without_strays(replace(events, cleaning=find_strays(job, extraction, events)[0])).sample(MOST_ROWS)
        require_something_to_learn(
            data := build_dataset(lambda: events, settings.source, settings.model, extraction.now)
        )
        catalog = read_catalog(source, settings, data.items, extraction.comparisons.item)
        rules = Rules.read(source, settings, job.registry, ask_both(source, settings, job.registry))
        return cls(job, events, catalog, rules.spelled_as(data, job.comparisons, job.registry.erased), extraction.now)

    def split_at(self, cutoff: float | None) -> Split:
        if cutoff is None or self.events.seconds is None:
            return split_rows(replace(self.events, seconds=None))
        return Split(~(later := self.events.seconds >= cutoff), later, cutoff)

    def fold(self, split: Split) -> Fold | None:
        return narrow_fold(self.events, split, self.job.settings, self.now, MOST_USERS, self.catalog)

    def tuned(self, cutoff: float | None) -> Choices:
        """Tune on the rows that come before all that are held out."""
        settings, past = self.job.settings, self.events.subset(self.split_at(cutoff).before)
        data = build_dataset(lambda: past, settings.source, settings.model, self.now)
        require_something_to_learn(data)
        return tune(data.described_by(self.catalog), settings, self.now, None, self.catalog).choices

    def top_tens(self, own: Fold, choices: Choices, users: Ids, among: Ids) -> tuple[ListItems, Ids]:
        """Make those users' lists, as places in `among` and further ids, which are returned too."""
        scorer, rules = Trials(own, self.job.settings.model).scorer(choices), rules_for(own, self.rules)
        rows = own.past.users.positions(users)
        items = np.tile(scorer.popular(rules).items, (len(rows), 1))
        if (rows >= 0).any():
            items[rows >= 0] = scorer.lists(rows[rows >= 0], rules).items
        every = among.including(own.past.items)
        return np.append(every.positions(own.past.items), -1).astype(np.int32)[items], every


def _examples(judged: Fold, lists: list[ListItems], items: Ids, job: Job) -> list[dict[str, list[str]]]:
    """Show a few users' latest items and their two lists, by name. The users themselves are not named."""
    past, found = judged.past, []
    for row, user in enumerate(judged.users[:EXAMPLES]):
        own = slice(*past.matrix.indptr[user : user + 2])
        had = past.matrix.indices[own][slice(None) if past.ages is None else np.argsort(past.ages[own], kind="stable")]
        columns = {"had": had[:EXAMPLE_HISTORY], "a": lists[0][row], "b": lists[1][row]}
        found.append({key: items.take(places[places >= 0]).texts() for key, places in columns.items()})
    shown = [item for example in found for ids in example.values() for item in ids]
    names = item_names(job.addresses.source, job.settings, shown, job.registry)
    return [{key: [names.get(item, item) for item in ids] for key, ids in example.items()} for example in found]


def compare(first: Settings, second: Settings) -> dict[str, Any]:
    """Compare the two. The first one's source and `exclude_seen` decide who is judged, and on which rows."""
    a, b = sides = _Side.read(first), _Side.read(second)
    a.job.registry.require_types(b.job.registry.user_type, b.job.registry.item_type)
    splits = last_slices(a.events, SLICES) if b.events.seconds is not None else []
    splits = splits or [a.split_at(None)]
    log.info("Tuning both on the rows that are not held out.")
    choices = [side.tuned(splits[-1].cutoff) for side in sides]
    scores, shown, shared, examples = [list[float](), list[float]()], [set[str](), set[str]()], list[float](), None
    for split in splits:
        if not ((judged := a.fold(split)) and (other := b.fold(b.split_at(split.cutoff)))):
            continue
        users = judged.past.users.take(judged.users)
        of_a, items = a.top_tens(judged, choices[0], users, judged.past.items)
        of_b, items = b.top_tens(other, choices[1], users, items)
        for lists, own_scores, own_items in zip((of_a, of_b), scores, shown, strict=True):
            own_scores.extend(ndcg(lists, resized(judged.truth, columns=len(items))))
            own_items.update(items.take(np.unique(lists[lists >= 0])).texts())
        shared.extend((of_a[:, :, None] == of_b[:, None]).any(axis=2).mean(axis=1))
        examples = examples or _examples(judged, [of_a, of_b], items, a.job)
    if len(shared) < FEWEST_USERS:
        raise DataError(TOO_FEW)
    gain, item_count = np.subtract(scores[1], scores[0]), len(a.events.items.including(b.events.items))
    margin = CLEAR * standard_error(gain)
    answer: dict[str, Any] = {
        name: {
            "ndcg": float(np.mean(own)),
            "margin": CLEAR * standard_error(np.array(own)),
            "coverage": len(own_items) / item_count,
            "choices": str(chosen),
        }
        for name, own, own_items, chosen in zip("ab", scores, shown, choices, strict=True)
    }
    return answer | {
        "users": len(gain),
        "difference": float(gain.mean()),
        "low": float(gain.mean() - margin),
        "high": float(gain.mean() + margin),
        "verdict": "better" if gain.mean() > margin else "worse" if -gain.mean() > margin else "undecided",
        "overlap": float(np.mean(shared)),
        "examples": examples,
    }
