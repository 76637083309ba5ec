"""The step `score` makes every list of a version, and copies it into Postgres."""

from ease_pipeline.compute.workers import Workers
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.publishing.rules import Rules
from ease_pipeline.publishing.upload import FinalRows, upload
from ease_pipeline.registry.installation import Installation
from ease_pipeline.scoring.scorer import Scorer
from ease_pipeline.scoring.signals.mix import available_links

CLUSTER_BLOCKS = 16  # On a cluster, even a small shop is cut into this many blocks, so that every worker gets some.


def load_live(installation: Installation, rules: Rules) -> tuple[Scorer, Rules]:
    """Load the live version's scorer for a refresh, and spell the rules' ids as its data does."""
    registry = installation.registry
    scorer = installation.artifacts.read_scorer(registry.require_live())
    return scorer, rules.spelled_as(scorer.data, installation.comparisons, registry.erased)


def work_ahead(data: Dataset, *, may_mix: bool) -> None:
    """Have the dataset work out, and keep, what the scorer will ask it for.

    That needs no model, so there is more memory for it now.
    """
    _habits = data.habits
    if may_mix and data.timeline:
        available_links(data)


def score(installation: Installation, scorer: Scorer, rules: Rules, workers: Workers) -> FinalRows:
    """Write the lists under the next version's number, and return the rows that `publish` must add to them."""
    fewest_blocks = CLUSTER_BLOCKS if installation.settings.model.dask_scheduler else 1
    number = installation.registry.next_number
    return upload(installation, scorer, rules, number, workers, fewest_blocks=fewest_blocks)
