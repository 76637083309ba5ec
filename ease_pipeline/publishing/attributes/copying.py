"""This module says which attributes are copied from the catalogue, and how."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Self

from ease_pipeline.publishing.attributes.columns import CatalogColumns
from ease_pipeline.publishing.attributes.kinds import AttributeTypes
from ease_pipeline.publishing.catalog_copy import CatalogCopy
from ease_pipeline.registry.installation import Installation


@dataclass(frozen=True, eq=False, kw_only=True)
class AttributeCopy(CatalogCopy):
    """This copies the attributes of those types.

    One whose column is gone, or has another type by now, is *frozen*. Each item keeps the value that it has of it.

    Attributes:
        spoilt: These are frozen too. Each has the rest of a sentence on what a broken import would do to it.
    """

    catalog: CatalogColumns
    types: AttributeTypes
    spoilt: Mapping[str, str]

    @classmethod
    def of(
        cls,
        installation: Installation,
        catalog: CatalogColumns,
        types: AttributeTypes,
        spoilt: Mapping[str, str] = MappingProxyType({}),
    ) -> Self:
        usable = sorted(found for found in catalog.usable.items() if found[0] not in spoilt)
        copied = {name: found for name, found in usable if found.type == types.by_name.get(name)}
        return cls(
            installation=installation,
            table="item_attributes",
            relation=catalog.relation,
            item=catalog.item,
            columns=[found.column for found in copied.values()],
            values={name: found.copied(found.column.sql, types.zone) for name, found in copied.items()},
            frozen=sorted(types.by_name.keys() - copied.keys()),
            catalog=catalog,
            types=types,
            spoilt=spoilt,
        )
