"""This module keeps the user's SQL as earlier versions had it, since a hold and the gate run it again after an edit.

SQL can hold a password, so no table and no artifact has it. Each text is a file in the local store, encrypted with its
own digest. Only the database has the digests, so neither it nor the store gives a password away by itself.
"""

from base64 import urlsafe_b64encode
from collections.abc import Iterable
from contextlib import suppress

from cryptography.fernet import Fernet, InvalidToken

from ease_pipeline.core.errors import StorageError
from ease_pipeline.core.files import Folder
from ease_pipeline.core.hidden_settings import with_sql
from ease_pipeline.core.redaction import HIDDEN, text_digest, without_ids
from ease_pipeline.core.settings import Settings
from ease_pipeline.registry.versions import Registry, Version


def _cipher(digest: str) -> Fernet:
    return Fernet(urlsafe_b64encode(bytes.fromhex(digest)))


def _file_name(digest: str) -> str:
    """Hash a digest again, since the digest itself is the file's key."""
    return text_digest(digest)


class SavedSql:
    """These are the saved texts of one schema. `settings` are today's, whose texts need no file."""

    def __init__(self, settings: Settings, registry: Registry) -> None:
        self._folder = Folder(f"{settings.home}/sql/{settings.folder_name}-{registry.identity}")
        self._today = {text_digest(text): text for text in settings.sql_texts().values()}
        self._registry = registry

    def _may_keep(self, text: str) -> bool:
        return without_ids(text, self._registry.erased, is_ours=False) == text

    def _read(self, digest: str) -> str:
        """Give the text that has that digest, or HIDDEN if it is not saved here."""
        with suppress(StorageError, InvalidToken), self._folder.reading(_file_name(digest), None) as file:
            return _cipher(digest).decrypt(file.read()).decode()
        return HIDDEN

    def save(self, texts: Iterable[str]) -> None:
        """Save those texts, except any that names an erased user."""
        saved = self._folder.names()
        for text in texts:
            digest = text_digest(text)
            if _file_name(digest) not in saved and self._may_keep(text):
                self._folder.write(_file_name(digest), [_cipher(digest).encrypt(text.encode())])

    def update(self) -> None:
        """Hold the texts that kept versions have, apart from those that name an erased user."""
        wanted = {digest for version in self._registry.every_kept for digest in version.digests.sql.values()}
        self.save(text for digest, text in self._today.items() if digest in wanted)
        kept = {_file_name(digest) for digest in wanted if self._may_keep(self._read(digest))}
        self._folder.remove(set(self._folder.names()) - kept)

    def settings_of(self, version: Version) -> Settings:
        """Give the settings that a version was made with, apart from the gate's, which shaped nothing in it.

        Secrets stay HIDDEN, and so does SQL that was edited since and is not saved here.
        """
        sections = {name: keys for name, keys in version.settings.items() if name != "gate"}
        texts = {name: self._today.get(digest) or self._read(digest) for name, digest in version.digests.sql.items()}
        return Settings.model_validate(with_sql(Settings, sections, texts))
