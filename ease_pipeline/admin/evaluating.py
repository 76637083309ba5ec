"""`ease evaluate`: every model side by side. Nothing is published."""

from ease_pipeline.evaluation.comparison import Evaluation
from ease_pipeline.runs.job import Job
from ease_pipeline.runs.runner import Runner
from ease_pipeline.stages.extracting import build, extract
from ease_pipeline.tuning.search import evaluate


def run_evaluation(job: Job, runner: Runner) -> Evaluation:
    extraction, data = runner.step("build", build, job, runner.step("extract", extract, job))
    return runner.step("evaluate", evaluate, data.events(), job.settings, extraction.now)
