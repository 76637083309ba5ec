"""The steps that make a variant's version need to know a little of the main settings and their version."""

from dataclasses import dataclass

from ease_pipeline.core.settings import Settings
from ease_pipeline.registry.versions import Version


@dataclass(frozen=True)
class Variant:
    """This is the variant that a step works on. A step for the main settings gets None in its place.

    Attributes:
        name: Its name under [variants].
        follows: The live version of the main settings.
        main_settings: The main settings, as they stand in the file.
    """

    name: str
    follows: Version
    main_settings: Settings


def shared_model(variant: Variant | None) -> Version | None:
    """Give the version whose W a variant must use, if the variant changes only how lists are scored."""
    if variant and variant.main_settings.variants[variant.name].only_scores:
        return variant.follows
    return None
