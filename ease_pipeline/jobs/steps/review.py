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
from ease_pipeline.models.popularity import ItemCounts
from ease_pipeline.publishing.reading import read_lists
from ease_pipeline.registry.installation import Installation
from ease_pipeline.scoring.rules import ListRules
from ease_pipeline.scoring.scorer import Scorer

log = logging.getLogger(__name__)

MOST_USERS = 5000
NO_ITEM = -1  # This fills a list that is too short.


def _done_since(then: Dataset, now: Dataset, *, repeats_count: bool) -> tuple[Positions, Matrix]:
    """Sample the users who have new items, and return them with those items, in the rows and columns of `then`.

    If `repeats_count`, an item that a user has had again is new too. Only rows with times can show that.
    """
    rows_then = then.users.positions(now.users)
    user_count = len(rows_then)
    done = now.matrix
    if repeats_count and now.ages is not None and now.timeline and then.timeline:
        days_since = np.float32((now.timeline.clock - then.timeline.clock) / DAY)
        done = keep_entries(done, now.ages < days_since)
        has_moved = row_sizes(done)[:user_count] > 0
    else:
        repeats_count = False
        has_moved = row_hashes(done, now.items.keys)[:user_count] != row_hashes(then.matrix, then.items.keys)[rows_then]
    # R may have further rows after those of the users, and they have no lists.
    is_eligible = np.zeros(len(now.row_keys), bool)
    is_eligible[:user_count] = has_moved & (rows_then >= 0)
    users = rows_then[now.sample(MOST_USERS, is_eligible)]
    done = now.aligned(done, then, users)
    if not repeats_count:
        done = without(done, then.seen[users])
    return users, done


def score_live_lists(installation: Installation, data: Dataset) -> None:
    """Record how well the live lists, and two baselines, foresaw tonight's new rows."""
    live = installation.registry.live
    if not live or data_digest(installation.saved_sql.settings_of(live)) != data_digest(installation.settings):
        return
    try:
        then = installation.artifacts.open(live).read_data()
    except StorageError as error:
        log.warning("The live lists were not scored. %s", error)
        return
    exclude_seen = live.settings["publish"]["exclude_seen"]
    users, truth = _done_since(then, data, repeats_count=not exclude_seen)
    has_done_some = row_sizes(truth) > 0
    users = users[has_done_some]
    truth = truth[has_done_some]
    with installation.lock.transaction() as transaction:
        published = read_lists(transaction, live.version, then, users, CUTOFF)
        has_list = published[:, 0] != NO_ITEM
        if not has_list.any():
            return
        published[published >= len(then.items)] = NO_ITEM  # Items that had no rows then are not judged.
        baselines = {
            "popularity": Scorer(ItemCounts.fit(then.matrix), then, live.choices),
            "trending": Scorer.trending(then, live.choices),
        }
        rules = ListRules.unseen(then, CUTOFF, exclude_seen=exclude_seen)
        lists = {"published": published[has_list]}
        for name, scorer in baselines.items():
            lists[name] = scorer.lists(users[has_list], rules).items
        metrics = {name: measure(items, truth[has_list], then.item_shares).values for name, items in lists.items()}
        transaction.run("record_live_metrics", version=live.version, users=int(has_list.sum()), metrics=metrics)
