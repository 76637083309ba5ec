"""The step `review` scores the live lists against what their users have done since."""

import logging

import numpy as np

from ease_pipeline.compute.hashing import row_hashes
from ease_pipeline.compute.matrices import Matrix, keep_entries, row_sizes, without
from ease_pipeline.core.arrays import Positions
from ease_pipeline.core.durations import DAY
from ease_pipeline.core.errors import StorageError
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.evaluation.metrics import CUTOFF, measure
from ease_pipeline.gate.source import data_digest
from ease_pipeline.jobs.session.job import Job
from ease_pipeline.models.popularity import ItemCounts
from ease_pipeline.publishing.reading import read_lists
from ease_pipeline.scoring.rules import ListRules
from ease_pipeline.scoring.scorer import Scorer

log = logging.getLogger(__name__)

MOST_USERS = 5000


def _done_since(then: Dataset, now: Dataset, repeats_count: bool) -> tuple[Positions, Matrix]:
    """Sample the users who have new items, and return them with those items, in the rows and columns of `then`."""
    rows = then.users.positions(now.users)
    source = now.matrix
    if repeats_count and now.ages is not None and now.timeline and then.timeline:
        source = keep_entries(source, now.ages < np.float32((now.timeline.clock - then.timeline.clock) / DAY))
        moved = row_sizes(source)[: len(rows)] > 0
    else:
        repeats_count = False
        moved = row_hashes(source, now.items.keys)[: len(rows)] != row_hashes(then.matrix, then.items.keys)[rows]
    users = rows[now.sample(MOST_USERS, np.append(moved & (rows >= 0), np.zeros(len(now.row_keys) - len(rows), bool)))]
    done = now.aligned(source, then, users)
    return users, done if repeats_count else without(done, then.seen[users])


def score_live_lists(job: Job, data: Dataset) -> None:
    """Record how well the live lists, and two baselines, foresaw tonight's new rows."""
    live = job.registry.live
    if not live or data_digest(job.saved_sql.settings_of(live)) != data_digest(job.settings):
        return
    try:
        then = job.artifacts.open(live).read_data()
    except StorageError as error:
        log.warning("The live lists were not scored. %s", error)
        return
    repeats_count = not live.settings["publish"]["exclude_seen"]
    users, truth = _done_since(then, data, repeats_count)
    users, truth = users[row_sizes(truth) > 0], truth[row_sizes(truth) > 0]
    with job.lock.transaction() as transaction:
        items = read_lists(transaction, live.version, then, users, CUTOFF)
        if not (listed := items[:, 0] != -1).any():
            return
        items[items >= len(then.items)] = -1  # New items are not judged.
        baselines = {
            "popularity": Scorer(ItemCounts.fit(then.matrix), then, live.choices),
            "trending": Scorer.trending(then, live.choices),
        }
        rules = ListRules.unseen(then, CUTOFF, not repeats_count)
        lists = {"published": items[listed]} | {
            name: scorer.lists(users[listed], rules).items for name, scorer in baselines.items()
        }
        metrics = {name: measure(items, truth[listed], then.item_shares).values for name, items in lists.items()}
        transaction.run("record_live_metrics", version=live.version, users=int(listed.sum()), metrics=metrics)
