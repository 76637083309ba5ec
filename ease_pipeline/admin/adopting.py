"""`ease adopt`: a restored database takes over the files of the original, which is gone."""

from ease_pipeline.admin.erasing import erase_files
from ease_pipeline.data.store.segments import InteractionStore
from ease_pipeline.runs.job import Job
from ease_pipeline.runs.runner import Runner
from ease_pipeline.stages.tidying import redact_records


def adopt(job: Job, runner: Runner) -> str:
    """Returns what was done, in words."""
    if not job.registry.inherited and not job.registry.adopted:
        return "This database is no copy, so its files are its own already."
    detail = "This database now looks after the original's artifacts, and removes them as their versions expire."
    with job.lock.transaction() as transaction:
        transaction.run("adopt_files")
        job.record(transaction, "done", None, detail, runner.cost)
    job = job.reloaded()
    for suffix in ("", *(f"-{installation}" for installation in job.registry.adopted)):
        InteractionStore(job.settings.cache_place + suffix).clear()
    if job.registry.erased:
        erase_files(redact_records(job))
    return detail
