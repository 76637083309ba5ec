"""This module finds where the items are described, and which of them are on offer."""

import re
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from ease_pipeline.data.source.schema import Category, SourceSchema
from ease_pipeline.data.source.times import MOMENTS
from ease_pipeline.onboarding.init import values as words
from ease_pipeline.onboarding.init.draft import Draft
from ease_pipeline.onboarding.init.nested import JSON_TYPES, first_text
from ease_pipeline.onboarding.init.roles import LANGUAGE, labels, options
from ease_pipeline.onboarding.init.sampling import Option, Sample, Selection, bounded, multiplies, read_sample
from ease_pipeline.onboarding.init.tables import PLAIN_CATEGORIES, Field, Link, Table, letters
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
LARGEST_FAMILY = 12  # This limits the median size.
LEAST_ON_OFFER = 0.02  # If a column leaves a smaller share of the items, it is not kept up or means something else.
MOST_COLUMNS = 150
ITEMS_LOOKED_UP = 200
# Words are not taken from a larger source, since each night would have to group all its rows.
MOST_ROWS_FOR_WORDS = 20_000_000


@dataclass
class Description:
    """This is what was found out about the items.

    Attributes:
        catalog: The keys of [catalog].
        publish: The keys of [publish].
        suggestions: Keys of [publish] that would work, and are left to the user.
        notes: What to tell the user.
    """

    catalog: dict[str, Any] = field(default_factory=dict)
    publish: dict[str, str] = field(default_factory=dict)
    suggestions: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def item_link(table: Table, option: Option) -> Link | None:
    """Give the link that leads on from an option of that table, if there is one."""
    return option.home(table).parents.get(option.column.name)


def _item_table(draft: Draft, tables: list[Table]) -> tuple[Table, Field] | None:
    """Find the table that has a row for each item, and its key."""
    item = draft.candidate.chosen["item"]
    table = draft.candidate.table
    # Beside item_id there may be an item_type, whose value names the table.
    kind_word = item.column.word.removesuffix("id") + "type"
    kinds = [option for option in draft.sample if option.column.word == kind_word]
    link = item_link(table, item)
    if kinds and not item.path and not (link and link.is_declared) and draft.values(kinds[0]).count():
        kind = letters(draft.values(kinds[0]).dropna().iloc[0])
        for other in tables:
            if other.word in (kind, kind + "s") and (key := other.named("id")):
                return other, key
        if not link:
            return None
    if link:
        return link.parent, link.key
    for other in sorted(tables, key=lambda other: other.rows):
        key = other.named(item.column.name)
        if not key or key.category != item.column.category or other.sql == item.home(table).sql:
            continue
        names = labels(other)
        if names and names[0] != key and not options(other)["user"]:
            return other, key
    return None


def _in_one_language(schema: SourceSchema, texts: Table, link: Link, language: str) -> Option | None:
    """Join each item to one row of its translations: that of the commonest language, if it has one."""
    codes = f"SELECT CAST({language} AS text) AS code FROM {texts.sql} WHERE {language} IS NOT NULL"
    found = bounded(schema, f"SELECT code FROM ({codes}) AS codes GROUP BY 1 ORDER BY count(*) DESC, code !~* '^en', 1")
    if not found:
        return None
    commonest = found[0][0]
    name = labels(texts)[0]
    key_columns = [link.column, *(own for own, _ in link.others)]
    keys = ", ".join(own.sql() for own in key_columns)
    order = f"{keys}, {language} = {plain_literal(commonest)} DESC NULLS LAST, {language}"
    sql = f"(SELECT DISTINCT ON ({keys}) {keys}, {name.sql()} FROM {texts.sql} ORDER BY {order})"
    # The link leads from the translations to the items, and the join goes the other way.
    backwards = Link(
        column=link.key,
        parent=Table(sql, rows=0, is_stored=False),
        key=link.column,
        others=tuple((key, own) for own, key in link.others),
    )
    return Option((backwards,), name)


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


def _on_offer_by(column: Field, values: pd.Series) -> tuple[str, pd.Series] | None:
    """If a column says which items are on offer, write that condition, and mark the sampled rows that pass it."""
    sql = column.sql()
    is_time = column.type_name in MOMENTS
    is_set = words.is_set(column, values)
    if words.marks(words.GONE, column, values):
        if is_time and "discont" in column.word:  # That day may be yet to come.
            return f"({sql} <= now()) IS NOT TRUE", ~is_set
        return words.unless_set(sql, column), ~is_set
    if words.marks(ON_OFFER, column, values):
        if not is_time:
            return words.unless_cleared(sql, column), is_set | values.isna()
        if re.match("publish|availabl", column.word):
            return f"{sql} <= now()", is_set
    counts = words.few_values(values)
    off = [] if counts is None else words.matching(words.OFF_OFFER, counts.index)
    if off and words.STATE_NAME.search(column.word):
        return words.none_of(sql, off), ~values.isin(off)
    return None


def _offer(table: Table, sample: Sample, found: Description) -> list[str]:
    """Write the conditions that leave out what is deleted, disabled, unpublished or sold."""
    conditions = []
    rows = max(map(len, sample.values()), default=0)
    kept = pd.Series(True, range(rows))
    for option, values in sample.items():
        if option.path or option.column not in table.fields:
            continue
        rule = _on_offer_by(option.column, values)
        if rule is None:
            continue
        condition, passes = rule
        if (kept & passes).mean() >= LEAST_ON_OFFER:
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
    option, shop = draft.shop
    source = draft.source()
    in_key = [to for own, to in link.others if own.name == option.column.name] if link else []
    column = in_key[0] if in_key else table.named(option.column.name)
    if column:
        return [f"{column.sql()} = {plain_literal(shop)}"]
    # The items do not say whose they are, so the shop's are those that its rows have.
    origin = source.get("table") or f"({source['query']})"
    rows = f"{origin} AS source WHERE {draft.sql(option)} = {plain_literal(shop)}"
    return [f"{key.sql()} IN (SELECT {draft.sql(draft.candidate.chosen['item'])} FROM {rows})"]


def _described_in(schema: SourceSchema, draft: Draft, table: Table, key: Field, tables: list[Table]) -> Description:
    """Propose the catalogue and the stock from the items' own table, in which `key` is an item's id."""
    found = Description()
    named = _name_of_items(schema, table, tables)
    texts = [
        Option((), column)
        for column in table.fields
        if column.category == Category.STRING and WORDS.fullmatch(column.word)
    ]
    for link in table.parents.values():
        is_code_of_words = WORDS.fullmatch(link.column.word) and link.column.category != Category.STRING
        if is_code_of_words and labels(link.parent) and not multiplies(schema, link):
            texts.append(Option((link,), labels(link.parent)[0]))
    plain = [Option((), column) for column in table.fields[:MOST_COLUMNS] if column.category in PLAIN_CATEGORIES]
    sample = read_sample(schema, table, plain)
    if not sample:
        return found
    shop = _of_shop(draft, table, key, item_link(draft.candidate.table, draft.candidate.chosen["item"]))
    conditions = _offer(table, sample, found)
    select = f"SELECT {key.sql()} FROM {table.sql} WHERE "
    stock = [
        option.column
        for option, values in sample.items()
        if STOCK.fullmatch(option.column.word) and (pd.to_numeric(values, errors="coerce") > 0).mean() > 0.5
    ]
    if conditions:
        found.publish["eligible_items"] = select + " AND ".join([*shop, *conditions])
    elif stock and stock[0].category == Category.NUMBER:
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
        is_family = FAMILY.fullmatch(option.column.word) and option.column != key and _is_family(values)
        if is_image or is_family:
            keys.setdefault("image" if is_image else "family", option.column.name)
            columns[option.column.name] = option
    if not shop and all(not option.path and option.column.is_column for option in columns.values()):
        found.catalog = {"table": table.sql} | keys
    else:
        selection = Selection(table, list(columns.values()))
        origin = f"(SELECT * FROM {table.sql} WHERE {shop[0]})" if shop else None
        listed = [selection.named(column, option) for column, option in columns.items()]
        found.catalog = {"query": selection.text(listed, origin)} | keys
    return found


def _lacks_most_items(schema: SourceSchema, draft: Draft, table: Table, key: Field) -> bool:
    """Say whether a table is seen to lack most of the sampled items, and so is not theirs."""
    some = draft.of_role("item").dropna().unique()[:ITEMS_LOOKED_UP]
    if not len(some):
        return False
    listed = ", ".join(map(plain_literal, some))
    sql = f"SELECT count(DISTINCT CAST({key.sql()} AS text)) FROM {table.sql} WHERE {key.sql()} IN ({listed})"
    known = bounded(schema, sql)
    return known is not None and known[0][0] < len(some) / 2


def describe_items(schema: SourceSchema, draft: Draft, tables: list[Table]) -> Description:
    """Propose the keys of [catalog] and the stock, as far as there are any."""
    found = Description()
    home = _item_table(draft, tables)
    if home and not _lacks_most_items(schema, draft, *home):
        found = _described_in(schema, draft, *home, tables)
    # Without a table that names the items, the rows themselves may do so.
    item = draft.candidate.chosen["item"]
    table = item.home(draft.candidate.table)
    taken = [option.column for option in draft.candidate.chosen.values()]
    names = [
        column
        for column in labels(table)
        if column not in taken and column.word != "name" and not words.KIND_NAME.search(column.word)
    ]
    if not found.catalog and names and table.rows <= MOST_ROWS_FOR_WORDS and not draft.shop:
        key = item.column
        name = names[0]
        selection = Selection(table, [])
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
