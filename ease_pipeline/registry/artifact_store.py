"""The folder that holds one schema's artifacts."""

import re
import secrets

from ease_pipeline.core.errors import DamagedFileError
from ease_pipeline.core.files import Folder
from ease_pipeline.core.settings import Settings
from ease_pipeline.registry.artifacts import Artifact
from ease_pipeline.registry.versions import Registry, Version
from ease_pipeline.scoring.scorer import Scorer


class ArtifactStore:
    def __init__(self, settings: Settings, registry: Registry) -> None:
        # Named for the installation too: the same schema name in another database must not sweep our files away.
        def folder(installation: str | None) -> Folder:
            return Folder(f"{settings.artifacts_place}/{settings.folder_name}-{installation}")

        self._registry, self.folder = registry, folder(registry.installation)
        self._own = [self.folder, *map(folder, registry.adopted)]
        self._inherited = list(map(folder, registry.inherited))

    def new_place(self, version: int) -> str:
        return f"{self.folder.place}/v{version:06}-{secrets.token_hex(4)}"

    def open(self, version: Version) -> Artifact:
        """Looks here first, in case the store was moved."""
        for folder in (*self._own, *self._inherited):
            if version.artifact_name in folder.names():
                return Artifact(f"{folder.place}/{version.artifact_name}")
        return Artifact(version.artifact)

    def owns(self, version: Version) -> bool:
        """Whether its artifact may be changed. That of the database that this one was copied from may only be read."""
        return version.artifact.split("/")[-2] in {folder.place.rpartition("/")[2] for folder in self._own}

    def read_scorer(self, version: Version) -> Scorer:
        try:
            return self.open(version).read_scorer(self._registry.erased)
        except DamagedFileError as damage:
            raise DamagedFileError(
                f"The artifact of version {version.version} cannot be used: {damage} Its lists are still served.\n"
                "`ease run --force` trains a new one."
            ) from None

    def unused(self) -> list[tuple[Folder, str]]:
        """Those of expired versions, and those that a run left behind when it died."""
        used = {version.artifact_name for version in self._registry.kept}
        found = [(folder, name) for folder in self._own for name in folder.names() if name not in used]
        return [(folder, name) for folder, name in found if re.fullmatch(r"v\d+-[0-9a-f]{8}", name)]


def remove_artifacts(unused: list[tuple[Folder, str]]) -> None:
    for folder, name in unused:
        folder.remove([name])
