"""The step `impact` works through the new showings, and drops those that are too old."""

import logging

from ease_pipeline.core.durations import parse_duration
from ease_pipeline.impact.log import new_showings
from ease_pipeline.jobs.job import Job
from ease_pipeline.jobs.placements import choose_explore_items
from ease_pipeline.postgres.lock import RULING, take_turn

log = logging.getLogger(__name__)


def work_through_log(job: Job) -> None:
    new = new_showings(job.database)
    if new.must_wait:
        log.warning("A transaction that writes to the log is still open, so new showings wait for the next run.")
    with job.lock.transaction() as transaction:
        transaction.run("count_showings", counted=new.counted, last=new.last)
        transaction.run("delete_old_showings", keep=parse_duration(job.settings.impact.keep))
    with job.lock.transaction() as transaction:
        take_turn(transaction, job.database.schema, RULING)
        choose_explore_items(transaction, [row["name"] for row in transaction.rows("placements")])
