"""A folder is on disk or in an object store. Its files are written whole, and read back against a checksum."""

import json
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from ease_pipeline.core.checksums import Bytes, checksum, digest
from ease_pipeline.core.errors import DamagedFileError, StorageError, UsageError, storage_errors
from ease_pipeline.core.private import make_private


class CheckedReader:
    """This reader hashes what passes through it."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream: Any = stream
        self.hash = xxhash.xxh3_128()

    def read(self, size: int = -1, /) -> bytes:
        content: bytes = self._stream.read(size)
        self.hash.update(content)
        return content

    def fill(self, target: memoryview) -> None:
        """Read exactly as many bytes as `target` holds, straight into it."""
        if self._stream.readinto(target) != len(target):
            raise EOFError
        self.hash.update(target)


class Folder:
    """This is a folder that need not exist yet. Its failures are raised as StorageError.

    Args:
        place: A local path, or an fsspec URL such as "s3://bucket/ease".
    """

    def __init__(self, place: str) -> None:
        self.place = place
        self._is_local = "://" not in place or place.startswith("file://")
        try:
            if "://" in place:
                self._files, self._root = fsspec.url_to_fs(place, use_listings_cache=False)
            else:
                self._files = fsspec.filesystem("file")
                self._root = place
        except (ImportError, ValueError) as error:
            raise UsageError(f"Cannot open {place}: {error}.\nFor s3://, install the s3 extra.") from None

    def _path(self, name: str) -> str:
        return f"{self._root}/{name}"

    def create(self) -> None:
        if self._is_local:
            with storage_errors(self.place):
                make_private(Path(self._root))

    def is_here(self) -> bool:
        """Say whether the folder can be reached.

        A local one may be on another machine, but an object store is the same from everywhere.
        """
        return not self._is_local or Path(self._root).is_dir()

    def move_to(self, target: "Folder") -> None:
        """Move the files to another folder on the same file system."""
        target.create()
        with storage_errors(self.place):
            for name in self.names():
                self._files.mv(self._path(name), target._path(name))
            if self._is_local:
                self._files.rmdir(self._root)

    def names(self) -> list[str]:
        """List the files and folders in it. A folder that does not exist has none."""
        with storage_errors(self.place), suppress(FileNotFoundError):
            return [path.rstrip("/").rpartition("/")[2] for path in self._files.ls(self._root, detail=False)]
        return []

    def write(self, name: str, pieces: Iterable[Bytes]) -> str:
        """Write a file, and return its checksum.

        The file appears whole or not at all, and a failure leaves an older one as it was.
        """
        with storage_errors(self.place):
            if self._is_local:
                return self._write_by_renaming(name, pieces)
            content = b"".join(pieces)  # An open remote file would upload what it has even after an error.
            self._files.pipe_file(self._path(name), content)
            return checksum(content)

    def _write_by_renaming(self, name: str, pieces: Iterable[Bytes]) -> str:
        draft = self._path(f"{name}.{secrets.token_hex(4)}.partial")
        hasher = xxhash.xxh3_128()
        try:
            self.create()
            with self._files.open(draft, "wb") as stream:
                for piece in pieces:
                    hasher.update(piece)
                    stream.write(piece)
            self._files.mv(draft, self._path(name))
        except BaseException:
            with suppress(OSError):
                self._files.rm_file(draft)
            raise
        return hasher.hexdigest()

    @contextmanager
    def reading(self, name: str, expected: str | None) -> Iterator[CheckedReader]:
        """Open a file. Its checksum is compared when the block ends, so trust nothing that was read before then.

        Args:
            name: The file's name in this folder.
            expected: The checksum that `write` returned, or None to compare nothing.
        """
        with storage_errors(self.place):
            try:
                with self._files.open(self._path(name), "rb") as stream:
                    reader = CheckedReader(stream)
                    yield reader
                    reader.read()
            except FileNotFoundError:
                raise DamagedFileError(f"{self.place}/{name} is missing.") from None
            except (EOFError, ValueError):
                raise DamagedFileError(f"{self.place}/{name} is damaged.") from None
        if expected is not None and reader.hash.hexdigest() != expected:
            raise DamagedFileError(f"{self.place}/{name} is damaged: its checksum differs.")

    def write_json(self, name: str, content: dict[str, Any]) -> None:
        self.write(name, [json.dumps(content | {"checksum": digest(content)}, indent=1).encode()])

    def read_json(self, name: str) -> dict[str, Any]:
        with self.reading(name, None) as reader:
            content = json.loads(reader.read())
            if not isinstance(content, dict) or content.pop("checksum", None) != digest(content):
                raise ValueError(name)
        return content

    def write_table(self, stem: str, table: pa.Table, **options: Any) -> str:
        """Write a Parquet file and return its name.

        The name holds the checksum, so that a rewrite never touches a file in use.
        """
        sink = pa.BufferOutputStream()
        pq.write_table(table, sink, compression="lz4", use_dictionary=False, write_statistics=False, **options)
        content = memoryview(sink.getvalue())
        name = f"{stem}-{checksum(content)}.parquet"
        self.write(name, [content])
        return name

    def read_table(self, name: str) -> pa.Table:
        """Read a file that `write_table` wrote, against the checksum in its name."""
        expected = name.removesuffix(".parquet").rpartition("-")[2]
        with self.reading(name, expected) as reader:
            content = reader.read()
        return pq.ParquetFile(pa.BufferReader(content)).read()

    def remove(self, names: Iterable[str]) -> None:
        """Remove those files, and those folders with all that they hold. A missing one is no error."""
        with storage_errors(self.place):
            for name in names:
                with suppress(FileNotFoundError):
                    if self._files.isdir(self._path(name)):
                        inside = Folder(f"{self.place}/{name}")
                        inside.remove(inside.names())
                        if self._is_local:
                            self._files.rmdir(self._path(name))
                    else:
                        self._files.rm_file(self._path(name))

    def remove_old_versions(self) -> None:
        """Remove what an S3 bucket with versioning still holds of files that were replaced or removed here."""
        if not self.place.startswith(("s3://", "s3a://")):
            return
        bucket, _, key = self._root.partition("/")
        with storage_errors(self.place):
            try:
                for old in list(self._old_versions(bucket, f"{key}/")):
                    self._files.call_s3("delete_object", Bucket=bucket, Key=old["Key"], VersionId=old["VersionId"])
            except PermissionError:
                # A bucket without versioning needs no such rights. One with it gives each new file a version.
                written = self._files.call_s3("put_object", Bucket=bucket, Key=f"{key}/probe", Body=b"")
                self._files.rm_file(self._path("probe"))
                if written.get("VersionId", "null") != "null":
                    raise StorageError(
                        f"{self.place} keeps old versions of its files, and we may not remove them.\n"
                        "Allow s3:ListBucketVersions and s3:DeleteObjectVersion there."
                    ) from None

    def _old_versions(self, bucket: str, prefix: str) -> Iterator[dict[str, Any]]:
        after: dict[str, str] = {}
        while True:
            page = self._files.call_s3("list_object_versions", Bucket=bucket, Prefix=prefix, **after)
            yield from (version for version in page.get("Versions", []) if not version["IsLatest"])
            if not page.get("IsTruncated"):
                return
            after = {"KeyMarker": page["NextKeyMarker"], "VersionIdMarker": page["NextVersionIdMarker"]}
