"""The step `score` makes every list of a version, and copies it into Postgres."""

from ease_pipeline.compute.workers import Workers
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.jobs.session.job import Job
from ease_pipeline.publishing.rules import Rules
from ease_pipeline.publishing.upload import FinalRows, upload
from ease_pipeline.scoring.scorer import Scorer
from ease_pipeline.scoring.signals.mix import available_links

CLUSTER_BLOCKS = 16


def load_live(job: Job, rules: Rules) -> tuple[Scorer, Rules]:
    """Load the live version's scorer for a refresh, and spell the rules' ids as its data does."""
    scorer = job.artifacts.read_scorer(job.registry.require_live())
    return scorer, rules.spelled_as(scorer.data, job.comparisons, job.registry.erased)


def work_ahead(data: Dataset, may_mix: bool) -> object:
    """Have the dataset work out what the scorer will ask it for.

    That needs no model, so there is more memory for it now.
    """
    return data.habits, may_mix and data.timeline and available_links(data)


def score(job: Job, scorer: Scorer, rules: Rules, workers: Workers) -> FinalRows:
    fewest_blocks = CLUSTER_BLOCKS if job.settings.model.dask_scheduler else 1
    return upload(job, scorer, rules, job.registry.next_number, workers, fewest_blocks)
