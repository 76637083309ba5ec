"""This module completes the erasures of earlier releases."""

from ease_pipeline.data.ids import TEXT, Ids
from ease_pipeline.data.source.lineage import source_marks
from ease_pipeline.data.source.relation import Relation
from ease_pipeline.data.source.schema import source_schema
from ease_pipeline.data.source.spellings import ID, erased_forms
from ease_pipeline.postgres.lock import COUNTING, take_turn
from ease_pipeline.registry.installation import Installation


def erase_other_spellings(installation: Installation) -> bool:
    """Erase the form that all spellings of an erased id share. Release 0.1.0 erased only the one that it was given.

    It can be found while the source still has the erased spelling.
    """
    erased = installation.registry.erased
    if not erased or installation.registry.user_type != TEXT:
        return True
    source = installation.settings.source
    with source_schema(installation.addresses.source, source.allow_row_security) as described:
        relation = Relation.describe(described, source)
    if not relation.comparisons.user.template:
        return True
    cases = [ID, f'lower({ID} COLLATE "default")', f'upper({ID} COLLATE "default")']
    users = f"SELECT {relation.fields['user_id']} FROM {relation.source}"
    digests = erased_forms(relation.comparisons.user, users, cases, erased, source.allow_row_security)
    with installation.lock.transaction() as transaction:
        transaction.run("record_erasures", digests=digests)
    return True


def erase_late_showings(installation: Installation) -> bool:
    """Erase what release 0.3.0 kept of users whose showings were being written while they were erased."""
    with installation.lock.transaction() as transaction:
        take_turn(transaction, installation.database.schema, COUNTING)
        users = list(transaction.run("erased_users_in_log").scalars())
        if users:
            forms = installation.comparisons.user.comparable(Ids.of(installation.registry.user_type, users))
            transaction.run("delete_log_of", users=users, comparable=forms.texts())
    return True


def mark_source(installation: Installation) -> bool:
    """Note where the users come from, so that a new schema for the same ones finds these erasures."""
    marks = source_marks(installation.addresses.source, installation.settings.source)
    with installation.lock.transaction() as transaction:
        transaction.run("add_source_marks", marks=marks)
    return True
