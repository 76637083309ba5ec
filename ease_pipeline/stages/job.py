"""What every stage of one command shares: the settings, the databases, the lock and the registry."""

import json
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from ease_pipeline.errors import EaseError, RejectedError, describe_failure
from ease_pipeline.interactions.store import InteractionStore
from ease_pipeline.interactions.sync import Extraction
from ease_pipeline.postgres.address import Addresses
from ease_pipeline.postgres.database import Database, Transaction
from ease_pipeline.postgres.lock import RunLock, run_lock
from ease_pipeline.registry.shelf import Shelf
from ease_pipeline.registry.versions import Registry
from ease_pipeline.settings import Settings

REPORTED_STAGES = ("extract", "train", "validate", "score", "publish")


class Job:
    def __init__(self, command: str, settings: Settings, addresses: Addresses, lock: RunLock) -> None:
        self.command, self.settings, self.addresses, self.lock = command, settings, addresses, lock
        self.database = lock.database
        self.store = InteractionStore(settings.cache_place)
        self.seconds = dict.fromkeys(REPORTED_STAGES, 0.0)
        self.extraction: Extraction | None = None
        self.outcome: dict[str, Any] | None = None  # set once the work is done and recorded
        self.resources = ExitStack()  # closed when the job ends
        self.reload()

    def reload(self) -> None:
        with self.lock.transaction() as transaction:
            self.registry = Registry.read(transaction, self.database.schema)

    @property
    def shelf(self) -> Shelf:
        return Shelf(self.settings, self.registry)

    @property
    def extracted(self) -> Extraction:
        assert self.extraction is not None, "the extract stage comes first"
        return self.extraction

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        started = time.perf_counter()
        try:
            yield
        finally:
            self.seconds[stage] = round(self.seconds.get(stage, 0.0) + time.perf_counter() - started, 3)

    def record(self, transaction: Transaction, status: str, version: int | None, detail: str) -> int:
        """Returns the run's number."""
        facts = {"command": self.command, "status": status, "version": version, "detail": detail}
        rows_read = self.extraction.rows_read if self.extraction else None
        return int(transaction.value("record_run", **facts, rows_read=rows_read, seconds=json.dumps(self.seconds)))


@contextmanager
def open_job(command: str, settings: Settings) -> Iterator[Job]:
    """Holds the schema's lock, and leaves a line in the run history if the work fails."""
    addresses = Addresses.from_environment(settings.home)
    with run_lock(Database(addresses.ours, settings.publish.schema_name)) as lock:
        job = Job(command, settings, addresses, lock)
        try:
            with job.resources:
                yield job
        except BaseException as error:
            if job.registry.installation and not job.outcome and not isinstance(error, RejectedError):
                with suppress(EaseError), job.database.transaction() as transaction:
                    job.record(transaction, "failed", None, describe_failure(error))
            raise


@contextmanager
def inspecting(settings: Settings) -> Iterator[tuple[Transaction, Registry]]:
    """For commands that only look. They take no lock, so they work during a run."""
    address = Addresses.from_environment(settings.home).ours
    with Database(address, settings.publish.schema_name).transaction() as transaction:
        yield transaction, Registry.read(transaction, settings.publish.schema_name)
