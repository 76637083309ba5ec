"""Release 0.1.0 erased only the spelling of an id that it was given, though the source may take several for one."""

from ease_pipeline.data.ids import TEXT
from ease_pipeline.data.source.relation import Relation
from ease_pipeline.data.source.schema import source_schema
from ease_pipeline.data.source.snapshot import snapshot
from ease_pipeline.postgres.queries import literal
from ease_pipeline.registry.installation import Installation


def _digest_of(sql: str) -> str:
    return f"encode(sha256(convert_to({sql}, 'UTF8')), 'hex')"


def erase_other_spellings(installation: Installation) -> bool:
    """Erase the form that all spellings of an erased id share.

    It can be found while the source still has the erased spelling.
    """
    address, source, erased = installation.addresses.source, installation.settings.source, installation.registry.erased
    if not erased or installation.registry.user_type != TEXT:
        return True
    with source_schema(address, source.allow_row_security) as described:
        relation = Relation.describe(described, source)
    if not relation.comparisons.user.template:
        return True
    cases = ", ".join(map(_digest_of, ("id", 'lower(id COLLATE "default")', 'upper(id COLLATE "default")')))
    with snapshot(address, source.allow_row_security) as rows:
        digests = rows.values(f"""
            SELECT DISTINCT {_digest_of(relation.comparisons.user.sql("id"))}
            FROM (SELECT DISTINCT {relation.fields["user_id"]} COLLATE "C" AS id FROM {relation.source}) AS ids
            WHERE ARRAY[{cases}] && CAST({literal("{" + ",".join(erased) + "}")} AS text[])
        """)
    with installation.lock.transaction() as transaction:
        transaction.run("record_erasures", digests=digests)
    return True
