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
        self._registry = registry
        # Named for the installation too: the same schema name in another database must not sweep our files away.
        self.folder = Folder(f"{settings.artifacts_place}/{settings.folder_name}-{registry.installation}")

    def new_place(self, version: int) -> str:
        return f"{self.folder.place}/v{version:06}-{secrets.token_hex(4)}"

    def open(self, version: Version) -> Artifact:
        """Looks here first, in case the store was moved."""
        is_here = version.artifact_name in self.folder.names()
        return Artifact(f"{self.folder.place}/{version.artifact_name}" if is_here else version.artifact)

    def read_scorer(self, version: Version) -> Scorer:
        try:
            return self.open(version).read_scorer(self._registry.erased)
        except DamagedFileError as damage:
            raise DamagedFileError(
                f"The artifact of version {version.version} cannot be used: {damage} Its lists are still served.\n"
                "`ease run --force` trains a new one."
            ) from None

    def unused(self) -> list[str]:
        """Those of expired versions, and those that a run left behind when it died."""
        used = {version.artifact_name for version in self._registry.kept}
        return [name for name in self.folder.names() if re.fullmatch(r"v\d+-[0-9a-f]{8}", name) and name not in used]
