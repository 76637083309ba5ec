"""Each stream has a folder with a Parquet file for each day, its id maps, and a manifest that names them.

As in the interaction store, files are never changed, and the manifest is written last.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ease_pipeline.compute.kernels import in_threads
from ease_pipeline.core.arrays import Array, Mask, Positions
from ease_pipeline.core.checksums import digest
from ease_pipeline.core.errors import DamagedFileError
from ease_pipeline.core.files import Folder
from ease_pipeline.data.ids import Ids
from ease_pipeline.data.rows.folder import RowFolder
from ease_pipeline.data.rows.visitors import NO_VISITOR, of_visitors, without_visitors
from ease_pipeline.data.streams.manifest import FORMAT, Day, StreamManifest

FOLDER = "events"
ID_COLUMNS = {"user_id": "user", "item_id": "item"}  # the column that holds each map's positions
NO_USER = -1
NO_ITEM = -1
GONE = -2  # This is the new position of an id that leaves its map.


@dataclass(frozen=True)
class Erased:
    """These are the people whom no file may hold.

    Attributes:
        users: The digests of the users' ids.
        visitors: The keys of the visitors.
        marks: Given some ids and those digests, it marks the erased ones, however they are spelled.
    """

    users: frozenset[str]
    visitors: frozenset[int]
    marks: Callable[[Ids, frozenset[str]], Mask]

    @property
    def digest(self) -> str:
        return digest(sorted(self.users), sorted(self.visitors))

    def among(self, users: Ids) -> Mask:
        return self.marks(users, self.users)


def _without(ids: Ids, is_gone: Mask) -> tuple[Ids, Positions]:
    """Take ids out of a map. The last ones move into their places, so that few files need rewriting.

    Return the new map, and each old position's new one. That array ends in -1, so NO_USER and NO_ITEM stay.
    """
    size = np.count_nonzero(~is_gone)
    order = np.arange(size)
    order[is_gone[:size]] = size + np.flatnonzero(~is_gone[size:])
    moves = np.full(len(ids) + 1, GONE, np.int32)
    moves[order] = np.arange(size)
    moves[-1] = NO_USER
    return ids.take(order), moves


class StreamStore(RowFolder):
    """This keeps a copy of one stream's recent days."""

    def read_manifest(self) -> StreamManifest:
        return self._read_manifest(StreamManifest, FORMAT)

    def write_day(self, rows: pa.Table, day: Day) -> Day:
        """Store a day's rows, and return its entry with their file and their counts."""
        has_rows = len(rows) > 0
        stored = {
            "file": self.folder.write_table("rows", rows) if has_rows else None,
            "rows": len(rows),
            "visitor_rows": int(np.count_nonzero(rows["visitor"].to_numpy() != NO_VISITOR)),
            "newest": float(rows["seconds"].to_numpy().max()) if has_rows else None,
        }
        return day.model_copy(update=stored)

    def write_logins(self, rows: pa.Table, day: Day) -> Day:
        """Store a day's logins, and return its entry with their file. It has the columns that a file of events has."""
        rows = rows.filter(rows["visitor"].to_numpy() != NO_VISITOR)  # An erased visitor links nothing.
        no_items = pa.array(np.full(len(rows), NO_ITEM, np.int32))
        rows = rows.set_column(rows.column_names.index("item"), "item", no_items)
        return day.model_copy(update={"login_file": self.folder.write_table("logins", rows) if len(rows) else None})

    def read_day(self, file: str) -> pa.Table:
        """Read a day's rows. A damaged file is removed, so that the next reading of the table finds it missing."""
        try:
            return self.folder.read_table(file)
        except DamagedFileError:
            self.folder.remove([file])
            raise

    def _rewritten(self, manifest: StreamManifest, gone: dict[str, Mask], visitors: frozenset[int]) -> StreamManifest:
        """Take some ids out of the maps with their rows, and some visitors. Only the files that change are written."""
        id_files = dict(manifest.id_files)
        moves = {}
        for name, ids in self.read_ids(manifest).items():
            if name in gone and gone[name].any():
                staying, moves[ID_COLUMNS[name]] = _without(ids, gone[name])
                id_files[name] = self.write_ids(name, staying)
        if not moves and not visitors:
            return manifest

        def with_file_rewritten(day: Day, file: str | None, write: Callable[[pa.Table, Day], Day]) -> Day:
            if file is None:
                return day
            before = self.read_day(file)
            rows = without_visitors(before, visitors)
            for column, new_positions in moves.items():
                positions = new_positions[rows[column].to_numpy()]
                rows = rows.set_column(rows.column_names.index(column), column, pa.array(positions))
                rows = rows.filter(positions != GONE)
            return day if rows.equals(before) else write(rows, day)

        def rewritten(day: Day) -> Day:
            day = with_file_rewritten(day, day.file, self.write_day)
            return with_file_rewritten(day, day.login_file, self.write_logins)

        def each(days: dict[int, Day]) -> dict[int, Day]:
            return dict(zip(days, in_threads(rewritten, days.values()), strict=True))

        changes = {"id_files": id_files, "days": each(manifest.days), "waiting": each(manifest.waiting)}
        return manifest.model_copy(update=changes)

    def without_erased(self, manifest: StreamManifest, erased: Erased) -> StreamManifest:
        """Take people out of the files, and return a manifest that is not committed yet.

        The fingerprints stay those of the table, so nothing is read from it again.
        """
        if manifest.erased == erased.digest:
            return manifest
        gone = {"user_id": erased.among(self.read_ids(manifest)["user_id"])}
        return self._rewritten(manifest, gone, erased.visitors).model_copy(update={"erased": erased.digest})

    def without_expired_ids(self, manifest: StreamManifest) -> StreamManifest:
        """Take the ids that no file uses out of the maps, so that those do not grow with the table's age."""
        is_unused: dict[str, Array] = {name: np.ones(len(ids), bool) for name, ids in self.read_ids(manifest).items()}
        for file in manifest.day_files:
            rows = self.read_day(file)
            for name, column in ID_COLUMNS.items():
                positions = rows[column].to_numpy()
                is_unused[name][positions[positions >= 0]] = False
        in_use = sum(int(np.count_nonzero(~unused)) for unused in is_unused.values())
        return self._rewritten(manifest, is_unused, frozenset()).model_copy(update={"ids_in_use": in_use})

    def may_hold(self, erased: Erased) -> bool:
        """Say whether the files hold one of those people. Files that cannot be read are assumed to."""
        try:
            manifest = self.read_manifest()
            if erased.among(self.read_ids(manifest)["user_id"]).any():
                return True
            files = manifest.day_files if erased.visitors else ()
            return any(of_visitors(self.folder.read_table(file), erased.visitors).any() for file in files)
        except DamagedFileError:
            return bool(self.folder.names())


class Streams:
    """These are the streams of one schema. Their folders are inside that of its interaction store.

    Args:
        place: The path or the URL of the interaction store's folder.
    """

    def __init__(self, place: str) -> None:
        self._parent = Folder(place)
        self.folder = Folder(f"{place}/{FOLDER}")

    @staticmethod
    def _name(kind: str, origin: str) -> str:
        """Name a stream's folder. A kind's own name is the user's text, and may be no name of a file."""
        return f"{origin}-{digest(kind)}"

    def store(self, kind: str, origin: str) -> StreamStore:
        return StreamStore(f"{self.folder.place}/{self._name(kind, origin)}")

    def stores(self) -> list[StreamStore]:
        return [StreamStore(f"{self.folder.place}/{name}") for name in self.folder.names()]

    def manifests(self) -> list[StreamManifest]:
        """Read the manifest of each stream that is whole."""
        manifests = []
        for store in self.stores():
            with suppress(DamagedFileError):
                manifests.append(store.read_manifest())
        return manifests

    def commit(self, manifests: list[StreamManifest]) -> None:
        """Make those the streams, and remove all others."""
        if not manifests:
            self.clear()
            return
        for manifest in manifests:
            self.store(manifest.kind, manifest.origin).commit(manifest)
        kept = {self._name(manifest.kind, manifest.origin) for manifest in manifests}
        self.folder.remove(set(self.folder.names()) - kept)

    def clear(self) -> None:
        self._parent.remove([FOLDER])

    def erase(self, erased: Erased) -> None:
        """Take people out of every stream's files. A stream that cannot be read is removed, and is read again."""
        for store in self.stores():
            try:
                store.commit(store.without_erased(store.read_manifest(), erased))
            except DamagedFileError:
                store.clear()

    def may_hold(self, erased: Erased) -> bool:
        return any(store.may_hold(erased) for store in self.stores())
