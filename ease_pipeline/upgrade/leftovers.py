"""An erasure must also reach what an earlier release stored, while the steps that convert it are still pending."""

from ease_pipeline.core.settings import Settings
from ease_pipeline.data.store.segments import InteractionStore
from ease_pipeline.registry.installation import Installation
from ease_pipeline.upgrade.files import rename_folders, unconverted_place
from ease_pipeline.upgrade.old_tables import OLD_TABLES, erase_from_old_tables
from ease_pipeline.upgrade.steps import FILES


def unconverted_stores(settings: Settings, identities: list[str]) -> list[InteractionStore]:
    """List where the databases of those identities keep their interaction stores if they have not been upgraded."""
    places = {unconverted_place(settings.cache_place(identity), identity) for identity in identities}
    return [InteractionStore(place) for place in sorted(places)]


def erase_from_unconverted(installation: Installation) -> None:
    """Erase the users from the old tables, and move the old interaction store to where an erasure looks for it.

    An artifact of an earlier format cannot be read, so the erasure reports it. Its conversion takes the users out.
    """
    with installation.lock.transaction() as transaction:
        pending = set(transaction.run("pending_upgrades").scalars())
    if OLD_TABLES in pending:
        erase_from_old_tables(installation.lock)
    if FILES in pending:
        rename_folders(installation.settings, installation.registry)
