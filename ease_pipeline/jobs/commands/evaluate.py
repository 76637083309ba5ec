"""`ease evaluate` measures every kind of model side by side, and publishes nothing."""

from ease_pipeline.data.source.catalog import read_catalog
from ease_pipeline.evaluation.comparison import Evaluation
from ease_pipeline.jobs.session.job import Job
from ease_pipeline.jobs.session.runner import Runner
from ease_pipeline.jobs.steps.build import build
from ease_pipeline.jobs.steps.extract import extract
from ease_pipeline.tuning.search import evaluate


def run_evaluation(job: Job, runner: Runner, *, in_slices: bool) -> Evaluation:
    """Judge every kind of model on held-out rows. With `in_slices`, each is trained again before each slice of time."""
    extraction = runner.step("extract", extract, job, is_dry_run=True)
    extraction, data, _ = runner.step("build", build, job, extraction)
    catalog = read_catalog(job.addresses.source, job.settings, data.items, extraction.comparisons.item)
    return runner.step("evaluate", evaluate, data, job.settings, extraction.now, catalog, in_slices=in_slices)
