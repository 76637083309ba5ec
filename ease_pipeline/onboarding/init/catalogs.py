"""This module finds where the items are described, and which of them are on offer."""

import re
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from ease_pipeline.data.source.schema import SourceSchema
from ease_pipeline.data.source.times import MOMENTS
from ease_pipeline.onboarding.init import values as words
from ease_pipeline.onboarding.init.draft import Draft
from ease_pipeline.onboarding.init.nested import JSON_TYPES, first_text
from ease_pipeline.onboarding.init.roles import LANGUAGE, labels, options
from ease_pipeline.onboarding.init.sampling import Option, Sample, Selection, bounded, multiplies, read_sample
from ease_pipeline.onboarding.init.tables import Field, Link, Table, letters
from ease_pipeline.postgres.queries import identifier, plain_literal

WORDS = re.compile(r"(product|item)?(brand|category|categories|department|genres?|tags|author|artist|type)(name|id)?")
FAMILY = re.compile(
    r"(parent|producttmpl|family|style|collection|series|saga|franchise)(id|sku|code)|family|series|franchise"
)
IMAGE = re.compile(r"(main|cover|product)?(image|img|picture|photo|thumbnail|poster|cover)(url|link|src)?")
ON_OFFER = r"enabl|activ|public|publish|visibl|availabl|instock|forsale|saleok|list|status"
STOCK = re.compile(
    r"(num|units|qty|quantity)?(in)?stock(count|quantity|qty|level)?|quantity|inventory(count|quantity)?"
)
LARGEST_FAMILY = 12
# Words are not taken from a larger source, since each night would have to group all its rows.
MOST_ROWS_FOR_WORDS = 20_000_000


@dataclass
class Description:
    catalog: dict[str, Any] = field(default_factory=dict)
    publish: dict[str, str] = field(default_factory=dict)
    suggestions: dict[str, str] = field(default_factory=dict)  # for [publish]
    notes: list[str] = field(default_factory=list)


def item_link(table: Table, option: Option) -> Link | None:
    return (option.path[-1].parent if option.path else table).parents.get(option.column.name)


def _item_table(draft: Draft, tables: list[Table]) -> tuple[Table, Field] | None:
    """Find the table that has a row for each item, and its key."""
    item, table = draft.candidate.chosen["item"], draft.candidate.table
    kinds = [option for option in draft.sample if option.column.word == item.column.word.removesuffix("id") + "type"]
    link = item_link(table, item)
    if kinds and not item.path and not (link and link.is_declared) and draft.values(kinds[0]).count():
        kind = letters(draft.values(kinds[0]).dropna().iloc[0])
        named = [(other, key) for other in tables if other.word in (kind, kind + "s") and (key := other.named("id"))]
        if named or not link:
            return next(iter(named), None)
    if link:
        return link.parent, link.key
    for other in sorted(tables, key=lambda other: other.rows):
        key, is_home = other.named(item.column.name), other.sql == (item.path[-1].parent if item.path else table).sql
        if (
            key
            and key.category == item.column.category
            and not is_home
            and labels(other)[:1] not in ([], [key])
            and not options(other)["user"]
        ):
            return other, key
    return None


def _in_one_language(schema: SourceSchema, texts: Table, link: Link, language: str) -> Option | None:
    """Join each item to one row of its translations: that of the commonest language, if it has one."""
    codes = f"SELECT CAST({language} AS text) AS code FROM {texts.sql} WHERE {language} IS NOT NULL"
    if not (
        found := bounded(
            schema, f"SELECT code FROM ({codes}) AS codes GROUP BY 1 ORDER BY count(*) DESC, code !~* '^en', 1"
        )
    ):
        return None
    name, keys = labels(texts)[0], ", ".join(own.sql() for own in (link.column, *(own for own, _ in link.others)))
    order = f"{keys}, {language} = {plain_literal(found[0][0])} DESC NULLS LAST, {language}"
    chosen = Table(f"(SELECT DISTINCT ON ({keys}) {keys}, {name.sql()} FROM {texts.sql} ORDER BY {order})", 0, False)
    return Option((Link(link.key, chosen, link.column, tuple((key, own) for own, key in link.others)),), name)


def _name_of_items(schema: SourceSchema, table: Table, tables: list[Table]) -> Option | None:
    """Find the items' names in their own table, in a table of translations, or in JSON."""
    own = next((Option((), column) for column in labels(table)), None)
    if own and own.column.word in ("name", "title"):
        return own
    for other in tables:
        links = [link for link in other.parents.values() if link.parent is table]
        languages = [column for column in other.fields if LANGUAGE.fullmatch(column.word)]
        if links and languages and labels(other):
            return _in_one_language(schema, other, links[0], languages[0].sql()) or own
    columns = [column for column in table.fields if column.type_name in JSON_TYPES and column.word in ("name", "title")]
    inner = first_text(schema, table, columns[0]) if columns else None
    return Option((), inner) if inner else own


def _offer(table: Table, sample: Sample, found: Description) -> list[str]:
    """Write the conditions that leave out what is deleted, disabled, unpublished or sold."""
    conditions, kept = [], pd.Series(True, range(max(map(len, sample.values()), default=0)))
    for column, values in (
        (option.column, values)
        for option, values in sample.items()
        if not option.path and option.column in table.fields
    ):
        sql, is_time, counts = column.sql(), column.type_name in MOMENTS, words.few_values(values)
        is_set, off = (
            words.is_set(column, values),
            words.matching(words.OFF_OFFER, [] if counts is None else counts.index),
        )
        if words.marks(words.GONE, column, values):
            condition, passes = (
                f"({sql} <= now()) IS NOT TRUE"
                if is_time and "discont" in column.word
                else words.unless_set(sql, column),
                ~is_set,
            )
        elif words.marks(ON_OFFER, column, values) and (not is_time or re.match("publish|availabl", column.word)):
            condition, passes = (
                (f"{sql} <= now()", is_set) if is_time else (words.unless_cleared(sql, column), is_set | values.isna())
            )
        elif off and words.STATE_NAME.search(column.word):
            condition, passes = words.none_of(sql, off), ~values.isin(off)
        else:
            continue
        if (kept & passes).mean() >= 0.02:  # Otherwise the column is not kept up, or means something else.
            conditions.append(condition)
            kept &= passes
    if conditions and not kept.all():
        found.notes.append(
            f"{(~kept).mean():.0%} of the rows of {table.sql} are not on offer, by publish.eligible_items."
        )
    return conditions


def _is_family(values: pd.Series) -> bool:
    """A family is a few variants or parts. A collection of a whole season is none."""
    sizes = values.value_counts()
    return len(sizes) > 1 and sizes.max() > 1 and bool(sizes.median() <= LARGEST_FAMILY)


def _of_shop(draft: Draft, table: Table, key: Field, link: Link | None) -> list[str]:
    """Write the condition that keeps the items to the chosen shop's."""
    if not draft.shop:
        return []
    (option, shop), source = draft.shop, draft.source()
    columns = [to for own, to in link.others if own.name == option.column.name] if link else []
    if column := next(iter(columns), table.named(option.column.name)):
        return [f"{column.sql()} = {plain_literal(shop)}"]
    origin = source.get("table") or f"({source['query']})"
    rows = f"{origin} AS source WHERE {draft.sql(option)} = {plain_literal(shop)}"
    return [f"{key.sql()} IN (SELECT {draft.sql(draft.candidate.chosen['item'])} FROM {rows})"]


def _described_in(schema: SourceSchema, draft: Draft, table: Table, key: Field, tables: list[Table]) -> Description:
    named, found = _name_of_items(schema, table, tables), Description()
    texts = [Option((), column) for column in table.fields if column.category == "S" and WORDS.fullmatch(column.word)]
    linked = [
        link for link in table.parents.values() if WORDS.fullmatch(link.column.word) and link.column.category != "S"
    ]
    texts += [
        Option((link,), labels(link.parent)[0])
        for link in linked
        if labels(link.parent) and not multiplies(schema, link)
    ]
    plain = [Option((), column) for column in table.fields[:150] if column.category in "SEBNDU"]
    if not (sample := read_sample(schema, table, plain)):
        return found
    shop = _of_shop(draft, table, key, item_link(draft.candidate.table, draft.candidate.chosen["item"]))
    conditions, select = _offer(table, sample, found), f"SELECT {key.sql()} FROM {table.sql} WHERE "
    stock = [
        option.column
        for option, values in sample.items()
        if STOCK.fullmatch(option.column.word) and (pd.to_numeric(values, errors="coerce") > 0).mean() > 0.5
    ]
    if conditions:
        found.publish["eligible_items"] = select + " AND ".join([*shop, *conditions])
    elif stock and stock[0].category == "N":
        found.suggestions["eligible_items"] = select + " AND ".join([*shop, f"{stock[0].sql()} > 0"])
    if named is None:
        return found

    name = named.column
    columns = {key.name: Option((), key), name.name: named}
    for option in texts:
        columns.setdefault(f"{option.path[0].column.name}_name" if option.path else option.column.name, option)
    keys: dict[str, Any] = {"item": key.name, "name": name.name, "text": list(columns)[1:] or [name.name]}
    for option, values in sample.items():
        is_image = IMAGE.fullmatch(option.column.word) and values.dropna().str.match("https?://").mean() > 0.5
        if is_image or (FAMILY.fullmatch(option.column.word) and option.column != key and _is_family(values)):
            keys.setdefault("image" if is_image else "family", option.column.name)
            columns[option.column.name] = option
    if not shop and all(not option.path and option.column.is_column for option in columns.values()):
        found.catalog = {"table": table.sql} | keys
    else:
        selection = Selection(table, list(columns.values()))
        origin = f"(SELECT * FROM {table.sql} WHERE {shop[0]})" if shop else None
        found.catalog = {"query": selection.text([selection.named(*entry) for entry in columns.items()], origin)} | keys
    return found


def describe_items(schema: SourceSchema, draft: Draft, tables: list[Table]) -> Description:
    """Propose the keys of [catalog] and the stock, as far as there are any."""
    item, found = draft.candidate.chosen["item"], Description()
    if home := _item_table(draft, tables):
        listed = f"SELECT count(DISTINCT CAST({home[1].sql()} AS text)) FROM {home[0].sql} WHERE {home[1].sql()} IN "
        some = draft.of_role("item").dropna().unique()[:200]
        known = bounded(schema, f"{listed}({', '.join(map(plain_literal, some))})") if len(some) else None
        if not known or known[0][0] >= len(some) / 2:  # A table that lacks most of the items is not theirs.
            found = _described_in(schema, draft, *home, tables)
    table = item.path[-1].parent if item.path else draft.candidate.table
    taken = [option.column for option in draft.candidate.chosen.values()]
    names = [
        column
        for column in labels(table)
        if column not in taken and column.word != "name" and not words.KIND_NAME.search(column.word)
    ]
    if not found.catalog and names and table.rows <= MOST_ROWS_FOR_WORDS and not draft.shop:
        key, name, selection = item.column, names[0], Selection(table, [])
        # The rows may spell a name in several ways.
        listed_columns = [
            selection.named(key.name, Option((), key)),
            f"mode() WITHIN GROUP (ORDER BY {name.sql('line')}) AS {identifier(name.name)}",
        ]
        found.catalog = {
            "query": f"{selection.text(listed_columns)} GROUP BY 1",
            "item": key.name,
            "name": name.name,
            "text": [name.name],
        }
    return found
