"""Making every list of a version."""

from ease_pipeline.compute.workers import Workers
from ease_pipeline.publishing.blocks import RowMaker
from ease_pipeline.publishing.rules import Rules
from ease_pipeline.publishing.spool import Spool
from ease_pipeline.runs.job import Job
from ease_pipeline.scoring.scorer import Scorer

CLUSTER_BLOCKS = 16


def load_live(job: Job, rules: Rules) -> tuple[Scorer, Rules]:
    scorer = job.artifacts.read_scorer(job.registry.require_live())
    return scorer, rules.spelled_as(scorer.data, job.comparisons, job.registry.erased)


def score(job: Job, scorer: Scorer, rules: Rules, workers: Workers, spool: Spool) -> None:
    maker = RowMaker.of(scorer, rules)
    blocks = maker.blocks(CLUSTER_BLOCKS if job.settings.model.dask_scheduler else 1)
    spool.fill(job.database, maker, job.registry.next_number, workers, blocks)
