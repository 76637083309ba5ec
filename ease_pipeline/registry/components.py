"""An artifact's folder holds named components, each of plain values, arrays and id maps. Every file has a checksum."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pyarrow as pa

from ease_pipeline.core.arrays import NamedArrays
from ease_pipeline.core.errors import FormatError
from ease_pipeline.core.files import Folder
from ease_pipeline.data.ids import Ids
from ease_pipeline.registry.arrays import read_array, write_array

FORMAT = 3
MANIFEST = "manifest.json"
LOST = "lost.txt"
SIGNAL_PREFIX = "signal-"


@dataclass(frozen=True)
class Component:
    """This is one part of an artifact. `values` may be anything that JSON holds."""

    values: dict[str, Any] = field(default_factory=dict)
    arrays: NamedArrays = field(default_factory=dict)
    ids: Mapping[str, Ids] = field(default_factory=dict)


class ComponentFolder:
    """This is a folder of components, with a manifest that lists their files. `place` is its path or URL."""

    def __init__(self, place: str) -> None:
        self.folder = Folder(place)
        self._parent, _, self.name = place.rpartition("/")

    def remove(self) -> None:
        Folder(self._parent).remove([self.name])

    def give_up(self) -> None:
        """Leave only a mark, which tells an erasure that this artifact is gone and not merely out of reach."""
        self.folder.write(LOST, [b"The files of this artifact were lost or damaged.\n"])
        self.folder.remove(set(self.folder.names()) - {LOST})

    @cached_property
    def manifest(self) -> dict[str, Any]:
        manifest = self.folder.read_json(MANIFEST)
        if manifest["format"] != FORMAT:
            advice = "Upgrade ease-pipeline." if manifest["format"] > FORMAT else "Run `ease upgrade` on this machine."
            raise FormatError(f"{self.folder.place} has format {manifest['format']}, not {FORMAT}.\n{advice}")
        return manifest

    @property
    def entries(self) -> dict[str, Any]:
        """Give the manifest's description of each component, in the order in which they were written."""
        return dict(self.manifest["components"])

    def _write_files(self, stem: str, component: Component) -> dict[str, Any]:
        arrays = {name: write_array(self.folder, f"{stem}.{name}", array) for name, array in component.arrays.items()}
        ids = {
            name: {"type": ids.type_name, "file": self.folder.write_table(name, pa.table({"id": ids.values}))}
            for name, ids in component.ids.items()
        }
        return {"values": component.values, "arrays": arrays, "ids": ids}

    def _commit(self, description: dict[str, Any], entries: dict[str, Any]) -> None:
        manifest = description | {"format": FORMAT, "components": entries}
        self.folder.write_json(MANIFEST, manifest)
        self.manifest = manifest

    def write(self, components: Mapping[str, Component], description: dict[str, Any]) -> None:
        """Write every component. The manifest comes last, so a folder without one is a leftover."""
        self._commit(description, {name: self._write_files(name, component) for name, component in components.items()})

    def rewrite(self, name: str, component: Component) -> None:
        """Replace one component.

        Its files get new names, so the old ones stay whole until the manifest has moved on.
        """
        entry = self._write_files(f"{name}-{secrets.token_hex(4)}", component)
        self._commit(self.manifest, self.entries | {name: entry})

    def read_ids(self, name: str) -> dict[str, Ids]:
        maps = self.entries[name]["ids"]
        return {key: Ids.of(entry["type"], self.folder.read_table(entry["file"])["id"]) for key, entry in maps.items()}

    def read(self, name: str) -> Component:
        component = self.entries[name]
        arrays = {key: read_array(self.folder, entry) for key, entry in component["arrays"].items()}
        return Component(component["values"], arrays, self.read_ids(name))

    def remove_unlisted_files(self) -> None:
        listed = {MANIFEST}
        for entry in self.entries.values():
            listed |= {listing["file"] for listing in entry["ids"].values()}
            listed |= {part["file"] for array in entry["arrays"].values() for part in array["parts"]}
        self.folder.remove(set(self.folder.names()) - listed)
