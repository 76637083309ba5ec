"""This module converts an earlier release's store: the names and permissions of its folders, and its artifacts."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from ease_pipeline.compute.matrices import entry_rows
from ease_pipeline.core.durations import DAY
from ease_pipeline.core.errors import DamagedFileError
from ease_pipeline.core.files import Folder
from ease_pipeline.core.private import OWNER_ONLY
from ease_pipeline.core.settings import Settings
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.data.sequences import Baskets
from ease_pipeline.registry.artifact_store import ArtifactStore
from ease_pipeline.registry.artifacts import Artifact, data_component
from ease_pipeline.registry.components import FORMAT, MANIFEST
from ease_pipeline.registry.installation import Installation
from ease_pipeline.registry.versions import Registry
from ease_pipeline.upgrade.formats import converted_manifest

OUR_NAMES = {"artifacts", "cache", "postgres", "prefect", "reports", "sql", "tmp"}


def unconverted_place(place: str, identity: str) -> str:
    """Give the name that a folder had before release 0.3.0, when it was named after the schema alone."""
    return place.removesuffix(f"-{identity}")


def rename_folders(settings: Settings, registry: Registry) -> None:
    """Add the identity to the names of the interaction store and the reports. A copy's folders have it already."""
    if registry.inherited or registry.adopted:
        return
    for place in (settings.cache_place(registry.identity), settings.reports_place(registry.identity)):
        old = Folder(unconverted_place(place, registry.identity))
        if old.is_here():
            old.move_to(Folder(place))


def _close_folders(settings: Settings, registry: Registry, artifacts: ArtifactStore) -> None:
    """Close our folders to other accounts.

    store.path itself may be a folder of the user's, and is then left as it is.
    """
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


def _copied(artifact: Artifact, folder: Folder) -> Artifact:
    """Copy an artifact into our own folder, because another database's artifact must not be changed."""
    copy = Artifact(f"{folder.place}/{artifact.name}")
    for name in artifact.folder.names():
        with artifact.folder.reading(name, None) as file:
            copy.folder.write(name, [file.read()])
    return copy


def _single_item_baskets(data: Dataset) -> Baskets:
    """Make a basket of each entry of R, at its own time, because format 1 holds no baskets."""
    matrix = data.matrix
    days_ago = np.zeros(matrix.nnz) if data.ages is None else data.ages.astype(float)
    seconds = (data.clock or 0) - days_ago * DAY
    users = entry_rows(matrix)
    order = np.lexsort((seconds, users))
    return Baskets(np.arange(matrix.nnz + 1), order, users, seconds[order])


def _convert_artifact(artifact: Artifact, erased: frozenset[str]) -> None:
    """Bring an artifact to today's format.

    Each part checks whether it is needed, so a conversion that was cut short can be taken up again.
    """
    manifest = artifact.folder.read_json(MANIFEST)
    if manifest["format"] < FORMAT:
        artifact.folder.write_json(MANIFEST, converted_manifest(manifest))
    if "baskets_starts" not in artifact.entries["data"]["arrays"]:
        data = artifact.read_data()
        artifact.rewrite("data", data_component(replace(data, stored_baskets=_single_item_baskets(data))))
        artifact.remove_unlisted_files()
    if erased:  # The earlier releases left an erased user's row in a model that holds R.
        artifact.erase(erased)


def convert_files(installation: Installation) -> bool:
    """Convert the store, and return whether every artifact was within reach."""
    settings = installation.settings
    registry = installation.registry
    artifacts = installation.artifacts
    rename_folders(settings, registry)
    _close_folders(settings, registry, artifacts)
    found = [artifact for artifact in map(artifacts.open, registry.kept) if artifact.folder.names()]
    by_name = {artifact.name: artifact for artifact in found}  # Refreshes share an artifact.
    for artifact in by_name.values():
        with suppress(DamagedFileError):  # The command that needs it says so.
            own = artifact if artifacts.owns(artifact) else _copied(artifact, artifacts.folder)
            _convert_artifact(own, registry.erased)
    return len(found) == len(registry.kept)
