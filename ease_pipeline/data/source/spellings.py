"""The source may hold differently spelled ids to be equal, as citext, char(n) and some collations do."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ease_pipeline.core.arrays import Mask, Positions
from ease_pipeline.data.ids import TEXT, Ids
from ease_pipeline.data.source.collations import folding
from ease_pipeline.data.source.schema import Category, Column, SourceSchema, source_schema
from ease_pipeline.data.source.snapshot import snapshot
from ease_pipeline.postgres.address import Address
from ease_pipeline.postgres.queries import literal, query

ID = "$id"  # In a template, this stands where the id goes.


@dataclass(frozen=True)
class Comparison:
    """Postgres works out an id's comparable form, which is the same text for all of its spellings.

    Attributes:
        address: The database that works it out.
        template: The SQL of that form. None if ids are equal only when they are spelled alike.
    """

    address: Address
    template: str | None = None

    @classmethod
    def of(cls, schema: SourceSchema, source: str, column: Column) -> Self:
        """Find out how Postgres compares a column of `source`, which is whatever may follow FROM."""
        if column.category != Category.STRING:
            return cls(schema.address)
        if column.type_name.endswith(".citext"):
            return cls(schema.address, f'lower({ID} COLLATE "default")')
        trimmed = f"rtrim({ID})" if column.type_name == "character" else None
        [(name,)] = schema.run(f"SELECT pg_collation_for((SELECT CAST({column.sql} AS text) FROM {source} LIMIT 0))")
        if loose := schema.connection.execute(query("loose_collation"), [name]).fetchone():
            return cls(schema.address, folding(schema, loose[0], trimmed or ID))
        return cls(schema.address, trimmed)

    def sql(self, expression: str) -> str:
        """Write the SQL for the comparable form of an expression."""
        return (self.template or ID).replace(ID, expression, 1)

    def comparable(self, ids: Ids) -> Ids:
        if not self.template or not len(ids):
            return ids
        forms = f"SELECT {self.sql('id').replace('%', '%%')} FROM unnest(%b::text[]) WITH ORDINALITY AS given (id, n)"
        with source_schema(self.address) as source:
            [(found,)] = source.connection.execute(f"SELECT ARRAY({forms} ORDER BY n)", [ids.texts()], binary=True)
        return Ids.of(TEXT, found)

    def groups(self, ids: Ids) -> Positions:
        """Give, for each id, the place of the first that equals it."""
        forms = self.comparable(ids)
        return forms.positions(forms)

    def respelled(self, given: Ids, known: Ids) -> Ids:
        """Spell each given id as `known` does. Those that it lacks get one spelling each."""
        if not self.template:
            return given
        spellings = known.including(given)
        return spellings.take(self.groups(spellings)[spellings.positions(given)])

    def equal_to(self, wanted: Ids, among: Ids) -> Ids:
        """Pick those of `among` that equal a wanted id, however either is spelled."""
        return among.take(np.flatnonzero(self.comparable(wanted).positions(self.comparable(among)) >= 0))

    def erased(self, ids: Ids, digests: frozenset[str]) -> Mask:
        """Mark the ids that have one of these digests, either as they are spelled or in their comparable form."""
        found = ids.erased(digests)
        if not self.template or not digests:
            return found
        return found | self.comparable(ids).erased(digests)


def erased_forms(
    comparison: Comparison, select: str, templates: list[str], erased: frozenset[str], allow_row_security: bool
) -> list[str]:
    """Find erased users among the source's ids, and give the digests of their comparable forms.

    A digest cannot be turned back into its id. So when ids come to be compared in another way, the new digest can only
    be had from an id that the source still has.

    Args:
        comparison: How ids are compared now.
        select: A SELECT of the source's user ids, as text.
        templates: The SQL of each form in which an id may have been digested when it was erased, with ID in its place.
            Everyday code passes one at a time. Only an upgrade passes several, to try each case of the letters.
        erased: The digests that were recorded.
        allow_row_security: Whether a policy may hide rows. Otherwise that is an error.
    """
    digests = literal("{" + ",".join(erased) + "}")

    def digest_of(template: str | None) -> str:
        return f"encode(sha256(convert_to({(template or ID).replace(ID, 'id', 1)}, 'UTF8')), 'hex')"

    with snapshot(comparison.address, allow_row_security=allow_row_security) as source:
        return source.values(f"""
            SELECT DISTINCT {digest_of(comparison.template)}
            FROM (SELECT DISTINCT id COLLATE "C" AS id FROM ({select}) AS users (id)) AS ids
            WHERE ARRAY[{", ".join(map(digest_of, templates))}] && CAST({digests} AS text[])
        """)


@dataclass(frozen=True)
class Comparisons:
    user: Comparison
    item: Comparison

    @classmethod
    def from_templates(cls, address: Address, templates: dict[str, str]) -> Self:
        return cls(user=Comparison(address, templates.get("user")), item=Comparison(address, templates.get("item")))

    @property
    def templates(self) -> dict[str, str]:
        """Give the SQL of each role's comparable form. For nearly every source there is none."""
        return {role: spelling.template for role, spelling in vars(self).items() if spelling.template}
