"""An earlier release's store: the names and permissions of its folders, and its artifacts."""

from contextlib import suppress
from pathlib import Path

from ease_pipeline.core.errors import DamagedFileError
from ease_pipeline.core.files import Folder
from ease_pipeline.core.private import OWNER_ONLY
from ease_pipeline.core.settings import Settings, hide_sql
from ease_pipeline.registry.artifact_store import ArtifactStore
from ease_pipeline.registry.versions import Registry

OUR_NAMES = {"artifacts", "cache", "postgres", "prefect", "reports", "sql", "tmp"}


def _rename_folders(settings: Settings, registry: Registry) -> None:
    """The cache and the reports were named after the schema alone, unless it was a copy."""
    if not registry.inherited and not registry.adopted:
        for place in (settings.cache_place(registry.identity), settings.reports_place(registry.identity)):
            if (old := Folder(place.removesuffix(f"-{registry.identity}"))).is_here():
                old.move_to(Folder(place))


def _close_folders(settings: Settings, registry: Registry, artifacts: ArtifactStore) -> None:
    """store.path itself may be a folder of the user's, which is left as it is."""
    places = [
        settings.cache_place(registry.identity),
        settings.reports_place(registry.identity),
        artifacts.folder.place,
    ]
    folders = [Path(place.removeprefix("file://")) for place in places]
    if set(Folder(str(settings.home)).names()) <= OUR_NAMES:
        folders.append(settings.home)
    for folder in filter(Path.is_dir, folders):
        with suppress(PermissionError):  # Only its owner can, who will come by later.
            folder.chmod(OWNER_ONLY)


def convert_files(settings: Settings, registry: Registry) -> bool:
    """Returns whether every artifact was within reach. If not, a later command tries again."""
    artifacts, is_done = ArtifactStore(settings, registry), True
    _rename_folders(settings, registry)
    _close_folders(settings, registry, artifacts)
    for artifact in map(artifacts.open, registry.kept):
        if not (artifacts.owns(artifact) and artifact.folder.names()):
            is_done = False
            continue
        with suppress(DamagedFileError):  # The command that needs it says so.
            artifact.describe_anew({"settings": hide_sql(artifact.manifest["settings"])})
            if registry.erased:  # An erasure left the users' rows in a model that holds R.
                artifact.erase(registry.erased)
    return is_done
