"""This module follows the source when it changes which spellings of an id are equal."""

from contextlib import suppress

from ease_pipeline.core.errors import EaseError, UsageError
from ease_pipeline.data.ids import TEXT
from ease_pipeline.data.source.relation import Relation
from ease_pipeline.data.source.schema import source_schema
from ease_pipeline.data.source.spellings import ID, Comparisons, erased_forms
from ease_pipeline.jobs.session.folders import Reloaded
from ease_pipeline.postgres.lock import COUNTING, RULING, take_turn
from ease_pipeline.publishing.comparing import compare_ids_as
from ease_pipeline.publishing.today_state import drop_events
from ease_pipeline.registry.installation import Installation


def comparing_as(installation: Reloaded, comparisons: Comparisons, *, is_dry_run: bool) -> Reloaded:
    """Record which ids the source takes for equal, if that has changed. A dry run may not change it for readers."""
    registry = installation.registry
    if comparisons.templates == registry.comparisons:
        return installation
    if is_dry_run and registry.live:
        raise UsageError(
            "The source would take other spellings for the same id than the live version does. That changes what "
            "readers get, so a dry run cannot try it.\nUse `ease run`, or try it under another publish.schema."
        )
    with installation.lock.transaction() as transaction:
        take_turn(transaction, registry.schema, COUNTING)
        take_turn(transaction, registry.schema, RULING)
        compare_ids_as(transaction, registry, comparisons)
        drop_events(transaction)  # They hold the ids' earlier forms.
    return installation.reloaded()


def _carry_erasures_over(installation: Installation, relation: Relation) -> None:
    """Erase the new form of each erased id, which can be found while the source still has that user."""
    erased = installation.registry.erased
    earlier = installation.comparisons.user
    if not erased or relation.comparisons.user == earlier:
        return
    users = f"SELECT {relation.fields['user_id']} FROM {relation.source}"
    allow_row_security = installation.settings.source.allow_row_security
    for template in {ID, earlier.template or ID}:
        with suppress(EaseError):  # The earlier collation may be gone.
            digests = erased_forms(relation.comparisons.user, users, [template], erased, allow_row_security)
            with installation.lock.transaction() as transaction:
                transaction.run("record_erasures", digests=digests)


def with_comparisons(installation: Reloaded, *, is_dry_run: bool = False) -> Reloaded:
    """Ask the source how it compares ids, before any row is read.

    If the source is out of reach, its last answer stands.
    """
    registry = installation.registry
    if TEXT not in (registry.user_type, registry.item_type):
        return installation
    try:
        with source_schema(installation.addresses.source, allow_row_security=True) as described:
            relation = Relation.describe(described, installation.settings.source)
        registry.require_types(relation.id_types["user_id"], relation.id_types["item_id"])
    except EaseError:
        return installation
    _carry_erasures_over(installation, relation)
    return comparing_as(installation, relation.comparisons, is_dry_run=is_dry_run)
