"""Whatever runs all day follows edits of the settings file."""

from collections.abc import Collection
from pathlib import Path

from ease_pipeline.core.broken_settings import load_needed_settings
from ease_pipeline.core.errors import EaseError
from ease_pipeline.core.settings import Settings
from ease_pipeline.core.settings_file import read_text

LOOK_SECONDS = 1  # An edit takes effect after this long.


class FollowedSettings:
    """These are the last settings that the file gave, and that could be used.

    Args:
        config: The file.
        settings: The settings to begin with.
        needs: The sections and keys that must be sound, besides those that name the schema.
    """

    def __init__(self, config: Path, settings: Settings, needs: Collection[str] = ()) -> None:
        self.settings = settings
        self._config = config
        self._needs = needs
        self._text: str | None = None  # the file, as the settings were last read from it

    def follow(self) -> bool:
        """Read the file if it was edited, and say whether it can be used. If not, the settings note its fault."""
        try:
            text = read_text(self._config)
            if text != self._text:
                self.settings = load_needed_settings(self._config, self._needs)
                self._text = text
        except EaseError as error:
            self._text = None
            self.settings = self.settings.model_copy().with_fault(str(error))
            return False
        return True
