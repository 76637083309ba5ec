"""The live lists, scored against what their users have done since."""

import json
import logging

import numpy as np

from ease_pipeline.errors import StorageError
from ease_pipeline.interactions.matrix import Interactions
from ease_pipeline.models.baselines import ItemCounts
from ease_pipeline.models.hashing import row_hashes
from ease_pipeline.models.matrices import Array, Matrix, empty, keep_entries, row_sizes, without
from ease_pipeline.models.ranking import Ranking
from ease_pipeline.source.ids import Ids
from ease_pipeline.stages.job import Job
from ease_pipeline.units import DAY
from ease_pipeline.validation.metrics import CUTOFF, measure
from ease_pipeline.validation.profile import DataProfile
from ease_pipeline.validation.splits import lowest_keys

log = logging.getLogger(__name__)

MOST_USERS = 5000


def _done_since(then: Interactions, now: Interactions, repeats_count: bool) -> tuple[Array, Matrix]:
    """Some of the users who have new items, and those items, in the rows and columns of `then`."""
    rows = then.users.positions(now.users)
    source = now.matrix
    if repeats_count and now.ages is not None and now.timeline and then.timeline:
        source = keep_entries(source, now.ages < np.float32((now.timeline.clock - then.timeline.clock) / DAY))
        moved = row_sizes(source)[: len(rows)] > 0
    else:
        repeats_count = False
        moved = row_hashes(source, now.items.keys)[: len(rows)] != row_hashes(then.matrix, then.items.keys)[rows]
    users = rows[lowest_keys(now.row_keys, moved & (rows >= 0), MOST_USERS)]
    done = now.aligned(source, then, users)
    return users, done if repeats_count else without(done, then.seen[users])


def score_live_lists(job: Job, data: Interactions, profile: DataProfile) -> None:
    live = job.registry.live
    if not (live and live.profile and live.profile.data.settings == profile.settings):
        return
    try:
        then = job.shelf.open(live).read_data()
    except StorageError as error:
        log.warning("The live lists were not scored. %s", error)
        return
    repeats_count = not live.settings["publish"]["exclude_seen"]
    users, truth = _done_since(then, data, repeats_count)
    users, truth = users[row_sizes(truth) > 0], truth[row_sizes(truth) > 0]
    with job.lock.transaction() as transaction:
        found = transaction.rows("top_tens", version=live.version, users=then.users.take(users).texts())
        if not found:
            return
        listed = then.users.take(users).positions(Ids.of(then.users.type_name, [row["user_id"] for row in found]))
        items = np.full((len(found), CUTOFF), -1, np.int32)
        entries = Ids.of(then.items.type_name, [item for row in found for item in row["item_ids"]])
        items[np.arange(CUTOFF) < np.array([[len(row["item_ids"])] for row in found])] = then.items.positions(entries)
        nothing = empty(len(found), len(then.items))
        blocked = nothing if repeats_count else then.seen[users[listed]]
        popular = ItemCounts.fit(then.matrix).rank(nothing, blocked, Ranking.plain(len(then.items), CUTOFF)).items
        shares = then.item_users / len(then.row_keys)
        lists = {"published": items, "popularity": popular}
        metrics = {name: measure(each, truth[listed], shares).values for name, each in lists.items()}
        transaction.run("record_live_metrics", version=live.version, users=len(found), metrics=json.dumps(metrics))
