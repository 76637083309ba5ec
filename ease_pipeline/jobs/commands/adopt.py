"""`ease adopt` takes the operator's word that no other database uses this store, and no other store has our files."""

from ease_pipeline.data.streams.store import Streams
from ease_pipeline.jobs.session.folders import claim_folders
from ease_pipeline.jobs.session.forget_files import earlier_caches, erase_files, require_nothing_left
from ease_pipeline.jobs.session.job import Job
from ease_pipeline.jobs.session.runner import Runner
from ease_pipeline.registry.artifacts import Artifact
from ease_pipeline.upgrade.steps import finish_upgrade


def adopt_files(job: Job, runner: Runner) -> str:
    """Take over the files of the database that this one was copied from, and return a sentence on what was done."""
    if not job.registry.is_installed:
        return f"The schema {job.registry.schema} holds nothing yet, so there is nothing to adopt."
    with job.lock.transaction() as transaction:
        transaction.run("adopt_files")
    job = finish_upgrade(claim_folders(job.reloaded()))
    for cache in earlier_caches(job, job.registry.adopted):
        cache.clear()
        Streams(cache.folder.place).clear()
    job.store.folder.create()
    detail = "This database now looks after every artifact of its versions, and removes them as those expire."
    lost = [version for version in job.registry.every_kept if not job.artifacts.open(version).folder.names()]
    if lost:
        for version in lost:
            Artifact(f"{job.artifacts.folder.place}/{version.artifact_name}").give_up()
        detail += f" No artifact was found for version {', '.join(str(version.version) for version in lost)}."
    with job.lock.transaction() as transaction:
        job.run_line(runner).record(transaction, status="done", detail=detail)
    if job.registry.erased or job.registry.erased_visitors:
        require_nothing_left(erase_files(job))
    return detail
