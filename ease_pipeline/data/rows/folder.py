"""The interaction store and each stream keep rows in the same way: in files that a manifest names, with id maps."""

import re
from typing import TypeVar

import pyarrow as pa
from pydantic import BaseModel, ValidationError

from ease_pipeline.core.errors import DamagedFileError
from ease_pipeline.core.files import Folder
from ease_pipeline.data.ids import Ids

MANIFEST = "manifest.json"
OUR_FILES = re.compile(r"(manifest\.json|(rows|logins|partitions|\w+_id)-[0-9a-f]{32}\.parquet)(\.\w+\.partial)?")


class Listing(BaseModel):
    """This is what every manifest has.

    Attributes:
        format: The version of the layout.
        identity: A digest of all that decides which rows there are. The rows are read anew if it changes.
        id_types: The Postgres types of user_id, item_id and perhaps guest_id.
        id_files: The file of each of those id maps. It is empty before the first rows.
        verified_at: When all rows were last compared with the table, in seconds since 1970.
    """

    format: int
    identity: str
    id_types: dict[str, str]
    id_files: dict[str, str] = {}
    verified_at: float = 0.0

    @property
    def files(self) -> set[str]:
        return set(self.id_files.values())


Parsed = TypeVar("Parsed", bound=Listing)


class RowFolder:
    """This is a folder of rows.

    Args:
        place: Its path or its URL.
    """

    def __init__(self, place: str) -> None:
        self.folder = Folder(place)

    def has_manifest(self) -> bool:
        """Say whether any rows have been committed. Without a manifest, the files are leftovers, as of a dry run."""
        return MANIFEST in self.folder.names()

    def _read_manifest(self, shape: type[Parsed], expected_format: int) -> Parsed:
        if not self.has_manifest():
            raise DamagedFileError("No rows are stored.")
        content = self.folder.read_json(MANIFEST)
        if content.get("format") != expected_format:
            raise DamagedFileError(f"{self.folder.place} has format {content.get('format')}, not {expected_format}.")
        try:
            manifest = shape.model_validate(content)
        except ValidationError:
            raise DamagedFileError(f"{self.folder.place}/{MANIFEST} is damaged.") from None
        if missing := manifest.files - set(self.folder.names()):
            raise DamagedFileError(f"{self.folder.place}/{min(missing)} is missing.")
        return manifest

    def commit(self, manifest: Listing) -> None:
        """Make the manifest's files the folder's content, and remove all others."""
        self.folder.write_json(MANIFEST, manifest.model_dump(mode="json"))
        self.clear(keep=manifest.files | {MANIFEST})

    def clear(self, keep: frozenset[str] | set[str] = frozenset()) -> None:
        """Remove our files, but for those to keep. A file that is not named like ours is left alone."""
        self.folder.remove(name for name in self.folder.names() if name not in keep and OUR_FILES.fullmatch(name))

    def read_ids(self, manifest: Listing) -> dict[str, Ids]:
        ids = {}
        for name, type_name in manifest.id_types.items():
            values = self.folder.read_table(manifest.id_files[name])["id"] if manifest.id_files else []
            ids[name] = Ids.of(type_name, values)
        return ids

    def write_ids(self, name: str, ids: Ids) -> str:
        return self.folder.write_table(name, pa.table({"id": ids.values}))

    def write_grown_ids(self, manifest: Listing, before: dict[str, Ids], after: dict[str, Ids]) -> dict[str, str]:
        """Write the maps that an encoder has added to, and return the file of every map."""
        files = dict(manifest.id_files)
        for name, ids in after.items():
            if ids is not before[name] or name not in files:
                files[name] = self.write_ids(name, ids)
        return files
