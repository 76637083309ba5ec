"""This module manages the folders that hold one schema's artifacts.

Only an artifact that the database has a record of is ever removed.
"""

import re
import secrets

from ease_pipeline.core.errors import DamagedFileError
from ease_pipeline.core.files import Folder
from ease_pipeline.core.settings import Settings
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.postgres.lock import RunLock
from ease_pipeline.registry.artifacts import Artifact
from ease_pipeline.registry.versions import Registry, Version
from ease_pipeline.scoring.scorer import Scorer

NAME = re.compile(r"v(\d+)-[0-9a-f]{8}")


def _artifacts_in(folders: list[Folder]) -> list[Artifact]:
    found = []
    for folder in folders:
        found += [Artifact(f"{folder.place}/{name}") for name in folder.names() if NAME.fullmatch(name)]
    return found


class ArtifactStore:
    """These are the folders with a schema's artifacts: its own, and those of any database that it was copied from.

    Attributes:
        folder: Where new artifacts go.
    """

    def __init__(self, settings: Settings, registry: Registry) -> None:
        def folder(identity: str) -> Folder:
            return Folder(f"{settings.artifacts_place}/{settings.folder_name}-{identity}")

        self._registry = registry
        self.folder = folder(registry.identity)
        self._own = [self.folder, *map(folder, registry.adopted)]
        self._inherited = list(map(folder, registry.inherited))

    def begin(self, transaction: Transaction, version: int) -> str:
        """Choose a new artifact's place. It is recorded first, so that what a killed run leaves is known as ours."""
        name = f"v{version:06}-{secrets.token_hex(4)}"
        transaction.run("begin_artifact", name=name)
        return f"{self.folder.place}/{name}"

    def open(self, version: Version) -> Artifact:
        """Find a version's artifact. Our folders are tried before the recorded place, in case the store was moved."""
        for folder in (*self._own, *self._inherited):
            if version.artifact_name in folder.names():
                return Artifact(f"{folder.place}/{version.artifact_name}")
        return Artifact(version.artifact)

    def owns(self, artifact: Artifact) -> bool:
        """Say whether we may change an artifact. One of the database that this one was copied from may only be read."""
        parent_name = artifact.folder.place.split("/")[-2]
        return parent_name in {folder.place.rpartition("/")[2] for folder in self._own}

    @property
    def own_folders(self) -> list[Folder]:
        return self._own

    def inherited(self) -> list[Artifact]:
        return _artifacts_in(self._inherited)

    def read_scorer(self, version: Version) -> Scorer:
        """Read a version's scorer, without the erased users. If its files are damaged, the error says what to do."""
        try:
            return self.open(version).read_scorer(self._registry.erased)
        except DamagedFileError as damage:
            if version.version != self._registry.live_number:
                advice = "Choose another version."
            elif self._registry.is_held:
                advice = "`ease run --force` trains a new version, and `ease promote` with its number ends the hold."
            else:
                advice = "`ease run --force` trains a new one."
            cause = f"The artifact of version {version.version} cannot be used: {damage} Its lists are still served."
            raise DamagedFileError(f"{cause}\n{advice}") from None

    def _not_kept(self, transaction: Transaction) -> tuple[list[Artifact], set[str]]:
        """Return our folders' artifacts that no kept version uses, and the names that the database has on record."""
        used = {version.artifact_name for version in self._registry.every_kept}
        found = [artifact for artifact in _artifacts_in(self._own) if artifact.name not in used]
        numbers = [int(artifact.name[1:].partition("-")[0]) for artifact in found]
        return found, set(transaction.run("recorded_artifacts", versions=numbers).scalars())

    def remove_unused(self, lock: RunLock) -> None:
        """Remove the artifacts of expired versions, and those that a run left behind when it died."""
        with lock.transaction() as transaction:
            found, recorded = self._not_kept(transaction)
        for artifact in found:
            if artifact.name in recorded:
                artifact.remove()

    def unknown(self, transaction: Transaction) -> list[Artifact]:
        """List the artifacts that another database wrote, or that this one did before it was restored."""
        found, recorded = self._not_kept(transaction)
        return [artifact for artifact in found if artifact.name not in recorded]
