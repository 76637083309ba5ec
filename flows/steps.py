"""Each stage as a task, under the name that the Prefect UI and the run's timings show."""

from prefect.artifacts import create_markdown_artifact

from ease_pipeline.flows.runtime import stage
from ease_pipeline.registry.versions import Version
from ease_pipeline.report.page import markdown
from ease_pipeline.stages import concluding, extracting, gate, live_scores, releasing, switching, training, tuning
from ease_pipeline.stages.job import Job
from ease_pipeline.validation.checks import Check


def _report(job: Job, status: str, version: Version, fresh_checks: list[Check] | None = None) -> None:
    text = markdown(concluding.conclude(job, status, version, fresh_checks))
    create_markdown_artifact(text, key="ease-report", description=f"Version {version.version}: {status}")


extract = stage("extract", extracting.extract)
build = stage("build", extracting.build)
prepare = stage("prepare", extracting.prepare)
read_rules = stage("prepare", extracting.read_rules)
screen = stage("screen", gate.screen)
search = stage("tune", tuning.search)
load_model = stage("load", releasing.load_live)
train = stage("train", training.train)
validate = stage("validate", gate.validate)
score_live_lists = stage("review", live_scores.score_live_lists)
score = stage("score", releasing.score)
score_trained = stage("score", releasing.score_trained)
store = stage("store", releasing.store)
publish = stage("publish", releasing.publish)
tidy = stage("tidy", releasing.tidy)
report = stage("report", _report)
rollback = stage("rollback", switching.rollback)
promote = stage("promote", switching.promote)
