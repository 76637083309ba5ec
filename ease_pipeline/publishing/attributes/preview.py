"""This module shows what other rules by attribute would do to a placement's list. It writes nothing."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from pydantic import TypeAdapter, ValidationError

from ease_pipeline.client import ItemId, Lists, PlacedEntry, UserId
from ease_pipeline.core.setting_types import Count
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.publishing.attributes.doubts import doubt_about
from ease_pipeline.publishing.attributes.expressions import (
    Compiled,
    RuleError,
    compile_caps,
    compile_condition,
    compile_factor,
    try_out,
)
from ease_pipeline.publishing.attributes.kinds import AttributeTypes
from ease_pipeline.publishing.attributes.records import read_attribute_types


@dataclass(frozen=True, kw_only=True)
class TriedRules:
    """These take the place of all three of a placement's rules by attribute. A blank one is no rule."""

    where: str | None = None
    boost: str | None = None
    max_per: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Preview:
    """These are one request's lists, under the rules that are in force and under the tried ones.

    Attributes:
        doubts: Why a tried rule may be a mistake although it is valid, by its key.
    """

    before: list[PlacedEntry]
    after: list[PlacedEntry]
    doubts: dict[str, str]


def rules_in_force(lists: Lists, placement: str) -> TriedRules:
    """Give a placement's last good rules, as the settings had them."""
    for row in lists.transaction.rows("rules_by_attribute"):
        if row["placement"] == placement:
            return TriedRules(where=row["where_text"], boost=row["boost_text"], max_per=row["max_per"])
    return TriedRules()


@contextmanager
def _naming(key: str) -> Iterator[None]:
    try:
        yield
    except RuleError as error:
        raise RuleError(f"The {key} cannot be used. {error}") from None


def _usable_types(transaction: Transaction, names: Collection[str] | None) -> AttributeTypes:
    """Give the types of the copied attributes, without any that is copied only for a rule that was refused."""
    types = read_attribute_types(transaction)
    if names is None:
        return types
    named = {types.find(name) for name in names}
    return replace(types, by_name={name: found for name, found in types.by_name.items() if name in named})


def _compiled(transaction: Transaction, tried: TriedRules, types: AttributeTypes) -> dict[str, Compiled]:
    """Check and compile the `where` and the `boost` as applying them would."""
    compiled = {}
    for key, text, compile_rule in (("where", tried.where, compile_condition), ("boost", tried.boost, compile_factor)):
        if text and text.strip():
            with _naming(key):
                compiled[key] = compile_rule(text, types)
                try_out(transaction, compiled[key])
    return compiled


def _as_row(tried: TriedRules, types: AttributeTypes, compiled: dict[str, Compiled]) -> dict[str, object]:
    """Put the rules into the columns of attribute_rules."""
    row: dict[str, object] = {"where_reads_page": False, "boost_reads_page": False}
    for key, rule in compiled.items():
        row |= {f"{key}_sql": rule.sql, f"{key}_reads_page": rule.reads_page}
    with _naming("max_per"):
        try:
            caps = TypeAdapter(dict[str, Count]).validate_python(tried.max_per)
        except ValidationError as error:
            raise RuleError(f"{error.errors()[0]['msg']}. Give each attribute a number of entries.") from None
        row["max_per"] = compile_caps(caps, types)
    return row


def preview(
    lists: Lists,
    placement: str,
    tried: TriedRules,
    *,
    attributes: Collection[str] | None = None,
    user: UserId | None = None,
    visitor: str | None = None,
    items: Sequence[ItemId] = (),
    among: Sequence[ItemId] | None = None,
    segment: str | None = None,
) -> Preview:
    """Make one request twice. `attributes` is catalog.attributes, and the other options are those of `Lists.page`.

    The two lists are the same for somebody whose arm shows another placement, since an edit would not reach them.

    Raises:
        RuleError: A tried rule has a mistake. The message names the rule, and the transaction can go on.
    """
    transaction = lists.transaction
    types = _usable_types(transaction, attributes)
    compiled = _compiled(transaction, tried, types)
    row = _as_row(tried, types, compiled)
    before = lists.page([placement], user, visitor=visitor, items=items, among=among, segment=segment)[placement]
    after = transaction.rows(
        "tried_list",
        placement=placement,
        user=user,
        visitor=visitor,
        items=list(items),
        among=None if among is None else list(among),
        segment=segment,
        tried=row,
    )
    # The list itself shows what a rule does on this page, so no others are tried.
    doubts = {key: doubt_about(transaction, key, rule, tries_pages=False) for key, rule in compiled.items()}
    return Preview(
        before=before,
        after=[PlacedEntry(**entry) for entry in after],
        doubts={key: doubt for key, doubt in doubts.items() if doubt},
    )
