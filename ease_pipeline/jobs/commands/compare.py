"""`ease compare` judges two settings files on the same held-out users. It writes nothing, and so needs no lock."""

import logging
import secrets
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, Self

import numpy as np

from ease_pipeline.compute.matrices import resized
from ease_pipeline.core.arrays import ListItems
from ease_pipeline.core.errors import DataError
from ease_pipeline.core.settings import Settings
from ease_pipeline.data.building import build_dataset, require_something_to_learn
from ease_pipeline.data.catalog import Catalog
from ease_pipeline.data.cleaning import without_strays
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.data.events import Events
from ease_pipeline.data.ids import Ids
from ease_pipeline.data.signs import Signs
from ease_pipeline.data.source.catalog import read_catalog
from ease_pipeline.data.store.segments import InteractionStore
from ease_pipeline.data.store.sync import Extraction, synchronize
from ease_pipeline.data.streams.store import Streams
from ease_pipeline.evaluation.metrics import CLEAR, ndcg, standard_error
from ease_pipeline.evaluation.splits import Fold, Split, split_rows
from ease_pipeline.jobs.session.job import Job, job_beside_runs
from ease_pipeline.jobs.steps.kinds import KindReader, has_kinds
from ease_pipeline.jobs.steps.measure import FEWEST_USERS, rules_for
from ease_pipeline.jobs.steps.people import people_in
from ease_pipeline.jobs.steps.strays import find_strays
from ease_pipeline.postgres.address import Address
from ease_pipeline.publishing.answers import ask_both
from ease_pipeline.publishing.names import item_names
from ease_pipeline.publishing.rules import Rules
from ease_pipeline.registry.versions import Registry
from ease_pipeline.scoring.choices import Choices
from ease_pipeline.tuning.folds import MOST_ROWS, last_slices, narrow_fold
from ease_pipeline.tuning.search import tune
from ease_pipeline.tuning.trials import Trials

log = logging.getLogger(__name__)

SLICES = 5
MOST_USERS = 2000  # in one slice
EXAMPLES = 3
EXAMPLE_HISTORY = 3  # An example shows this many of its user's latest items.
NO_ITEM = -1  # This fills a list that is too short.
TOO_FEW = f"There is too little data to compare: under {FEWEST_USERS} users can be judged.\nTry again with more rows."


def _read_rows(job: Job, store: InteractionStore) -> Extraction:
    """Read the source and the further kinds of event into that store."""
    registry = job.registry
    extraction = synchronize(
        store, job.addresses.source, job.settings.source, registry.erased, erased_visitors=registry.erased_visitors
    )
    if not extraction.manifest.segments:
        raise DataError(TOO_FEW)
    if not has_kinds(job.settings):
        return extraction
    reader = KindReader(
        settings=job.settings,
        addresses=job.addresses,
        registry=registry,
        store=store,
        extraction=extraction,
        force=False,
    )
    extraction, _ = reader.read()
    for trouble in extraction.troubles.values():
        log.warning("%s", trouble)
    return extraction


@dataclass(frozen=True)
class _Side:
    """This holds all that one settings file would be trained on."""

    source: Address
    settings: Settings
    registry: Registry
    events: Events
    signs: Signs | None
    catalog: Catalog | None
    rules: Rules
    now: float

    @classmethod
    def read(cls, settings: Settings) -> Self:
        """Read through a store in memory, since only the holder of the run lock may touch the real one."""
        store = InteractionStore(f"memory://{secrets.token_hex(8)}")
        try:
            return cls._read_through(store, job_beside_runs("compare", settings))
        finally:
            store.clear()
            Streams(store.folder.place).clear()

    @classmethod
    def _read_through(cls, store: InteractionStore, job: Job) -> Self:
        settings = job.settings
        source = job.addresses.source
        extraction = _read_rows(job, store)
        events = extraction.read_events(store)
        # The schema may not exist yet, so the source says what its ids are like.
        registry = replace(
            job.registry,
            user_type=events.users.type_name,
            item_type=events.items.type_name,
            comparisons=extraction.comparisons.templates,
        )
        cleaning, _ = find_strays(source, settings, registry, extraction, events)
        people = people_in(job, extraction, replace(events, cleaning=cleaning))
        if people:
            cleaning = replace(cleaning, joins=people.joins)
        events = without_strays(replace(events, cleaning=cleaning)).sample(MOST_ROWS)
        data = build_dataset(lambda: events, settings.source, settings.model, extraction.now)
        require_something_to_learn(data)
        catalog = read_catalog(source, settings, data.items, extraction.comparisons.item)
        rules = Rules.read(source, settings, registry, ask_both(source, settings, registry))
        return cls(
            source=source,
            settings=settings,
            registry=registry,
            events=events,
            signs=people.signs.of_sample(events.share) if people and people.signs else None,
            catalog=catalog,
            rules=rules.spelled_as(data, job.with_registry(registry).comparisons, registry.erased),
            now=extraction.now,
        )

    def split_at(self, cutoff: float | None) -> Split:
        """Hold out the rows from that time on. Without times, hold out a random part."""
        if cutoff is None or self.events.seconds is None:
            return split_rows(replace(self.events, seconds=None))
        is_later = self.events.seconds >= cutoff
        return Split(~is_later, is_later, cutoff)

    def fold(self, split: Split, other: "_Side") -> Fold | None:
        """Make a fold. Without signs of its own it knows the users of the other side's, which change no list here."""
        signs = self.signs or other.signs
        return narrow_fold(self.events, split, self.settings, self.now, MOST_USERS, self.catalog, signs=signs)

    def tuned(self, cutoff: float | None) -> Choices:
        """Tune on the rows that come before all that are held out."""
        past = self.events.subset(self.split_at(cutoff).before)
        signs = None if self.signs is None or cutoff is None else self.signs.before(cutoff)
        data = build_dataset(lambda: past, self.settings.source, self.settings.model, self.now, signs=signs)
        require_something_to_learn(data)
        return tune(data.described_by(self.catalog), self.settings, self.now, None, self.catalog).choices

    def top_tens(self, own: Fold, choices: Choices, users: Ids, among: Ids) -> tuple[ListItems, Ids]:
        """Make those users' lists, as places in `among` and further ids, which are returned too."""
        scorer = Trials(own, self.settings.model).scorer(choices)
        rules = rules_for(own, self.rules)
        rows = own.past.users.positions(users)
        is_known = (rows >= 0) & scorer.knows[rows]
        lists = np.tile(scorer.popular(rules).items, (len(rows), 1))  # A user who is not known keeps this list.
        if is_known.any():
            lists[is_known] = scorer.lists(rows[is_known], rules).items
        every = among.including(own.past.offered)
        # As an index, NO_ITEM finds the last place, and so stays what it is.
        places = np.append(every.positions(own.past.offered), NO_ITEM).astype(np.int32)
        return places[lists], every


@dataclass
class _Tally:
    """This collects what one side has achieved over the slices: each user's NDCG, and every item that was listed."""

    choices: Choices
    scores: list[float] = field(default_factory=list)
    shown: set[str] = field(default_factory=set)

    def add(self, lists: ListItems, judged: Fold, items: Ids) -> None:
        self.scores.extend(ndcg(lists, resized(judged.truth, columns=len(items))))
        self.shown.update(items.take(np.unique(lists[lists != NO_ITEM])).texts())

    def as_json(self, item_count: int) -> dict[str, Any]:
        return {
            "ndcg": float(np.mean(self.scores)),
            "margin": CLEAR * standard_error(np.array(self.scores)),
            "coverage": len(self.shown) / item_count,
            "choices": str(self.choices),
        }


def _latest_items(past: Dataset, user: int) -> ListItems:
    entries = slice(past.matrix.indptr[user], past.matrix.indptr[user + 1])
    had: ListItems = past.matrix.indices[entries]
    if past.ages is not None:
        had = had[np.argsort(past.ages[entries], kind="stable")]
    return had[:EXAMPLE_HISTORY]


def _latest_interests(past: Dataset, user: int) -> ListItems:
    if past.interests is None:
        return np.empty(0, np.int32)
    freshness = past.interests.freshness(np.array([user]))
    viewed: ListItems = freshness.indices[np.argsort(-freshness.data, kind="stable")]
    return viewed[:EXAMPLE_HISTORY]


def _examples(side: _Side, judged: Fold, of_a: ListItems, of_b: ListItems, items: Ids) -> list[dict[str, list[str]]]:
    """Show a few users' latest items and their two lists, by name. The users themselves are not named."""
    examples = []
    shown = []
    for row, user in enumerate(judged.users[:EXAMPLES]):
        columns = {
            "had": _latest_items(judged.past, user),
            "viewed": _latest_interests(judged.past, user),
            "a": of_a[row],
            "b": of_b[row],
        }
        example = {key: items.take(places[places != NO_ITEM]).texts() for key, places in columns.items()}
        examples.append(example)
        for ids in example.values():
            shown += ids
    names = item_names(side.source, side.settings, shown, side.registry)
    for example in examples:
        for key, ids in example.items():
            example[key] = [names.get(item, item) for item in ids]
    return examples


def _verdict(difference: float, margin: float) -> str:
    if difference > margin:
        return "better"
    if difference < -margin:
        return "worse"
    return "undecided"


def compare(first: Settings, second: Settings) -> dict[str, Any]:
    """Compare the two. The first one's source and `exclude_seen` decide who is judged, and on which rows."""
    a = _Side.read(first)
    b = _Side.read(second)
    a.registry.require_types(b.registry.user_type, b.registry.item_type)
    splits = last_slices(a.events, SLICES, a.signs or b.signs) if b.events.seconds is not None else []
    splits = splits or [a.split_at(None)]
    log.info("Tuning both on the rows that are not held out.")
    tally_a = _Tally(a.tuned(splits[-1].cutoff))
    tally_b = _Tally(b.tuned(splits[-1].cutoff))

    overlaps: list[float] = []  # for each user, the share of the first list that the second has too
    examples = None
    for split in splits:
        judged = a.fold(split, b)
        if judged is None:
            continue
        other = b.fold(b.split_at(split.cutoff), a)
        if other is None:
            continue
        users = judged.past.users.take(judged.users)
        of_a, items = a.top_tens(judged, tally_a.choices, users, judged.past.offered)
        of_b, items = b.top_tens(other, tally_b.choices, users, items)
        tally_a.add(of_a, judged, items)
        tally_b.add(of_b, judged, items)
        is_in_both = (of_a[:, :, None] == of_b[:, None]).any(axis=2)
        overlaps.extend(is_in_both.mean(axis=1))
        examples = examples or _examples(a, judged, of_a, of_b, items)
    if len(overlaps) < FEWEST_USERS:
        raise DataError(TOO_FEW)

    gains = np.subtract(tally_b.scores, tally_a.scores)
    difference = float(gains.mean())
    margin = float(CLEAR * standard_error(gains))
    all_items = [side.items for side in (a.events, b.events, a.signs, b.signs) if side]
    item_count = len(reduce(Ids.including, all_items))
    return {
        "a": tally_a.as_json(item_count),
        "b": tally_b.as_json(item_count),
        "users": len(gains),
        "difference": difference,
        "low": difference - margin,
        "high": difference + margin,
        "verdict": _verdict(difference, margin),
        "overlap": float(np.mean(overlaps)),
        "has_reminders": any(side.signs and side.settings.publish.reminders for side in (a, b)),
        "examples": examples,
    }
