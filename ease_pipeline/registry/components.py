"""An artifact's folder: named components, each of plain values, arrays and id maps, with a checksum for every file."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pyarrow as pa

from ease_pipeline.core.arrays import NamedArrays
from ease_pipeline.core.errors import DamagedFileError
from ease_pipeline.core.files import Folder
from ease_pipeline.data.ids import Ids
from ease_pipeline.registry.arrays import read_array, write_array

FORMAT = 2
MANIFEST, LOST = "manifest.json", "lost.txt"
SIGNAL_PREFIX = "signal-"


@dataclass(frozen=True)
class Component:
    values: dict[str, Any] = field(default_factory=dict)  # anything that JSON holds
    arrays: NamedArrays = field(default_factory=dict)
    ids: Mapping[str, Ids] = field(default_factory=dict)


def _from_format_1(old: dict[str, Any]) -> dict[str, Any]:
    """The same files, described as components."""
    manifest = dict(old)

    def moved(*names: str) -> dict[str, Any]:
        return {name: manifest.pop(name) for name in names}

    data = {"values": moved("timeline", "source_rows"), "arrays": manifest.pop("data"), "ids": manifest.pop("ids")}
    adjustments = manifest.pop("adjustments")
    components = {
        "data": data,
        "model": {"values": moved("layout"), "arrays": manifest.pop("model")},
        "choices": {"values": manifest.pop("choices")},
        f"{SIGNAL_PREFIX}trend": {"arrays": {"scale": adjustments["scale"]}},
        f"{SIGNAL_PREFIX}recency": {},
        f"{SIGNAL_PREFIX}blend": {"arrays": {"bias": adjustments["bias"]}},
    }
    blank: dict[str, Any] = {"values": {}, "arrays": {}, "ids": {}}
    return manifest | {"format": 2, "components": {name: blank | entry for name, entry in components.items()}}


class ComponentFolder:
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
        if manifest["format"] > FORMAT:
            raise DamagedFileError(
                f"{self.folder.place} has format {manifest['format']}, not {FORMAT}. Upgrade ease-pipeline."
            )
        return _from_format_1(manifest) if manifest["format"] == 1 else manifest

    @property
    def entries(self) -> dict[str, Any]:
        """The manifest's description of each component, in the order in which they were written."""
        return dict(self.manifest["components"])

    def _write_files(self, stem: str, component: Component) -> dict[str, Any]:
        arrays = {name: write_array(self.folder, f"{stem}.{name}", array) for name, array in component.arrays.items()}
        ids = {
            name: {"type": each.type_name, "file": self.folder.write_table(name, pa.table({"id": each.values}))}
            for name, each in component.ids.items()
        }
        return {"values": component.values, "arrays": arrays, "ids": ids}

    def _commit(self, description: dict[str, Any], entries: dict[str, Any]) -> None:
        manifest = description | {"format": FORMAT, "components": entries}
        self.folder.write_json(MANIFEST, manifest)
        self.manifest = manifest

    def write(self, components: Mapping[str, Component], description: dict[str, Any]) -> None:
        """The manifest comes last, so a folder without one is a leftover."""
        self._commit(description, {name: self._write_files(name, each) for name, each in components.items()})

    def rewrite(self, name: str, component: Component) -> None:
        """New file names keep the old files whole until the manifest has moved on."""
        self._commit(
            self.manifest, self.entries | {name: self._write_files(f"{name}-{secrets.token_hex(4)}", component)}
        )

    def describe_anew(self, changes: dict[str, Any]) -> None:
        if self.manifest | changes != self.manifest:
            self._commit(self.manifest | changes, self.entries)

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
            listed |= {each["file"] for each in entry["ids"].values()}
            listed |= {part["file"] for array in entry["arrays"].values() for part in array["parts"]}
        self.folder.remove(set(self.folder.names()) - listed)
