"""This module finds the tables of views, carts and wish lists beside the source.

Names propose a table, and its rows decide: it needs a time, the source's items, and its users or visitors.
"""

import re
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

import pandas as pd

from ease_pipeline.core.setting_types import LONGEST_NAME
from ease_pipeline.data.source.schema import Category, SourceSchema
from ease_pipeline.data.source.times import MOMENTS
from ease_pipeline.onboarding.init import values as words
from ease_pipeline.onboarding.init.candidates import Candidate, evidence, is_tracker
from ease_pipeline.onboarding.init.catalogs import item_link
from ease_pipeline.onboarding.init.draft import Draft
from ease_pipeline.onboarding.init.kinds import BOUGHT, WISH_LIST_KEEP, sign_of, sign_of_table, without_interest
from ease_pipeline.onboarding.init.nested import is_nested, opened
from ease_pipeline.onboarding.init.roles import BEHIND_COST, LEAST_FIT, options, toward_people
from ease_pipeline.onboarding.init.sampling import Option, Sample, is_whole, multiplies, read_sample
from ease_pipeline.onboarding.init.tables import WORD_CATEGORIES, Link, Table, letters, tables_by_word
from ease_pipeline.onboarding.init.visitors import choose_visitor, may_be_browsers, visitor_options
from ease_pipeline.postgres.queries import plain_literal

SAMPLED_TABLES = 6
COPY = r"backup|bak|archive\w*|tmp|temp|old"
CHANGED = re.compile("updated|modified")  # A cart often has no other time.
LEAST_SHARED = {"item": 0.2, "user": 0.05, "visitor": 0.05}  # Many look, and never buy.
NO_USER = ("0", "-1", "")  # Shops write these for somebody who is not logged in.
IN_WORDS = {"view": "views", "click": "clicks", "cart": "additions to carts", "wishlist": "entries of wish lists"}


@dataclass
class Signs:
    """These are the signs of interest that were found beside one source.

    Attributes:
        sections: The keys of each [events.NAME].
        notes: What to tell the user.
    """

    sections: dict[str, dict[str, Any]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Sampled:
    """This is a table that may hold signs, with the options for each role and a sample of them."""

    table: Table
    options: dict[str, list[Option]]
    sample: Sample


class _UnfitError(Exception):
    """The message says why a table cannot be used."""


def _share_sampled(table: Table, rows: int) -> float:
    return 1 if is_whole(table, rows) or not rows else rows / max(table.rows, rows)


def _shared(source: Draft, ours: pd.Series, seen: _Sampled, theirs: pd.Series) -> float:
    """Estimate the share of one table's rows whose value the other has too, whichever way round it is larger."""
    in_source = theirs.dropna().isin(ours).sum() / max(theirs.count(), 1)
    in_seen = ours.dropna().isin(theirs).sum() / max(ours.count(), 1)
    # A sample has only some of its table's values, so a match in it stands for several.
    in_source /= _share_sampled(source.candidate.table, source.rows)
    in_seen /= _share_sampled(seen.table, len(theirs))
    return float(max(in_source, in_seen))


def _resolving(source: Draft, seen: _Sampled, role: str) -> Option | None:
    """Choose the column that holds the source's users, or its items."""
    goal = source.candidate.chosen[role]
    home = item_link(source.candidate.table, goal)
    is_partial = not is_whole(source.candidate.table, source.rows)
    shares = {}
    for option in seen.options[role]:
        values = seen.sample.get(option)
        link = item_link(seen.table, option)
        if values is None or not values.count() or (home and link and home.parent is not link.parent):
            continue
        share = _shared(source, source.values(goal), seen, values)
        is_declared = home and link and home.is_declared and link.is_declared and home.key == link.key
        # The samples of two long tables may have little in common, so then a name will do.
        is_unseen = is_partial and not is_whole(seen.table, len(values)) and option.column.word == goal.column.word
        if share >= LEAST_SHARED[role] or is_declared or is_unseen:
            shares[option] = (link is not None, share, option.fit)
    return max(shares, key=shares.__getitem__, default=None)


def _by_another_key(table: Table, home: Link) -> list[Option]:
    """List the ways to an item's id from another column of the items' table, such as a SKU."""
    found = []
    for column in table.fields:
        key = home.parent.named(column.name.removeprefix("product_"))
        if key and key.category == column.category and key.word in ("sku", "slug", "handle"):
            found.append(Option((Link(column=column, parent=home.parent, key=key),), home.key, fit=LEAST_FIT))
    return found


def _with_nulls(option: Option, sample: Sample) -> Option:
    """Turn a code for "not logged in" into NULL, so that all such people do not become one user."""
    commonest = sample[option].mode()[0]
    if commonest not in NO_USER:
        return option
    column = replace(option.column, expression=f"NULLIF({option.column.expression}, {plain_literal(commonest)})")
    blanked = Option(option.path, column)
    sample[blanked] = sample[option].where(sample[option] != commonest)
    return blanked


def _visitor(source: Draft, seen: _Sampled, user: Option | None) -> Option | None:
    """Choose a table's visitor. If the source turns out to have the same ids, that column becomes its visitor."""
    rows = max(map(len, seen.sample.values()))
    users = seen.sample[user] if user else pd.Series(None, range(rows), dtype=object)
    known = [option for option in visitor_options(source.candidate.table) if option in source.sample]
    for option in seen.options["visitor"]:
        if option not in seen.sample or not may_be_browsers(seen.sample[option], users):
            continue
        for other in known:
            is_shared = _shared(source, source.sample[other], seen, seen.sample[option]) >= LEAST_SHARED["visitor"]
            if is_shared and may_be_browsers(source.values(other), source.of_role("user")):
                source.keys.setdefault("visitor", source.name(other))
                return option
    return choose_visitor(seen.table, seen.options["visitor"], seen.sample, users=users, times=None)


def _roles(source: Draft, seen: _Sampled) -> dict[str, Option]:
    """Choose the item, the time, and the user or the visitor or both."""
    item = _resolving(source, seen, "item")
    if item is None:
        raise _UnfitError(f"it does not seem to have the items of {source.candidate.table.sql}")
    scores = {option: evidence("time", option, seen.sample.get(option)) for option in seen.options["time"]}
    times = [option for option, score in scores.items() if option in seen.sample and score > float("-inf")]
    if not times:
        raise _UnfitError("it has no time")
    user = _resolving(source, seen, "user")
    user = user and _with_nulls(user, seen.sample)
    visitor = _visitor(source, seen, user)
    if not (user or visitor):
        raise _UnfitError(f"it has neither the users of {source.candidate.table.sql} nor a browser's id")
    chosen = {"user": user, "visitor": visitor, "item": item, "time": max(times, key=scores.__getitem__)}
    return {role: option for role, option in chosen.items() if option}


def _keep_to(draft: Draft, option: Option, values: list[str]) -> None:
    listed = ", ".join(map(plain_literal, values))
    condition = f"IN ({listed})" if len(values) > 1 else f"= {listed}"
    draft.keep(f"{draft.sql(option)} {condition}", draft.values(option).isin(values))


def _narrowed(source: Draft, seen: _Sampled, chosen: dict[str, Option]) -> Draft:
    """Make a draft that keeps to the source's shop, and to its kind of thing where ids name several kinds."""
    draft = Draft(Candidate(seen.table, chosen, score=0), seen.sample)
    if source.shop:
        column, shop = source.shop
        own = next((option for option in seen.sample if option.column.name == column.column.name), None)
        if own is None:
            raise _UnfitError(f"it has no {column.column.name} to tell the shops apart")
        _keep_to(draft, own, [shop])
    home = item_link(source.candidate.table, source.candidate.chosen["item"])
    for option in seen.options["telling"]:
        if option.column.word == chosen["item"].column.word.removesuffix("id") + "type":
            types = list(draft.values(option).value_counts().index)
            named = [name for name in types if home and home.parent.word.startswith(letters(name))]
            if len(types) > 1:
                _keep_to(draft, option, (named or types)[:1])
    return draft


def _drafts(source: Draft, seen: _Sampled) -> dict[str, Draft]:
    """Give a draft for each sign in a table. A tracker's table has several, which a column tells apart."""
    chosen = _roles(source, seen)
    own_sign = sign_of_table(seen.table)
    for option in seen.options["telling"]:
        is_named = words.KIND_NAME.fullmatch(option.column.word) or (option.column.word == "name" and not own_sign)
        if not is_named or option not in seen.sample:
            continue
        kinds = sorted(seen.sample[option][seen.sample[chosen["item"]].notna()].dropna().unique())
        void = [*words.matching(words.AGAINST, kinds), *without_interest(kinds)]
        signs = {kind: own_sign or sign_of(kind) for kind in kinds if kind not in void}
        if (own_sign and not void) or not any(signs.values()):
            continue
        drafts = {sign: _narrowed(source, seen, chosen) for sign in signs.values() if sign}
        for sign, draft in drafts.items():
            _keep_to(draft, option, [kind for kind in signs if signs[kind] == sign])
        return drafts
    return {own_sign: _narrowed(source, seen, chosen)} if own_sign else {}


def _note(sign: str, draft: Draft) -> str:
    table = draft.candidate.table
    count = (draft.of_role("item").notna()).sum()
    size = f"{count:,}" if is_whole(table, draft.rows) else f"about {table.rows * count / draft.rows:,.0f}"
    note = f"{table.sql} has {size} {IN_WORDS[sign]}, which count as signs of interest under [events.{sign}]."
    if "user" not in draft.keys:
        return f"{note} They name only a browser, in {draft.keys['visitor']}."
    strangers = draft.of_role("user").isna().mean()
    if strangers > 0:
        fate = f"{draft.keys['visitor']} names their browser" if "visitor" in draft.keys else "are left out"
        note += f" {strangers:.0%} have no user, and {fate}."
    return note


class SignFinder:
    """This samples the few likeliest tables once, and holds them against each source that is proposed."""

    def __init__(self, schema: SourceSchema, tables: list[Table]) -> None:
        self._schema = schema
        self._tables = tables
        self._sampled = cache(self._sample)
        self._multiplies = cache(partial(multiplies, schema))
        named = [
            table
            for table in tables
            if is_tracker(table) and not words.matching(f"{BOUGHT}|{COPY}|{words.AGAINST}", [table.name])
        ]
        possible = [table for table in named if options(table)["item"] or any(map(is_nested, table.fields))]
        # Each sign's largest table comes first, so that many tables of views crowd out no cart.
        by_size = sorted(possible, key=lambda table: -table.rows)
        largest = {sign_of_table(table): table for table in reversed(by_size)}
        self._likeliest = sorted(by_size, key=lambda table: table not in largest.values())[:SAMPLED_TABLES]

    def _sample(self, table: Table, home: Link | None, shop: str | None) -> _Sampled:
        """Sample a table. `home` leads to the source's items, and `shop` names the source's column of shops."""
        if not options(table)["item"]:
            views = opened(self._schema, table, tables_by_word(self._tables))
            table = next((view for view in views if options(view)["item"]), table)
        found = options(table)
        found["item"] += _by_another_key(table, home) if home else []
        found["visitor"] = visitor_options(table)
        found["user"] += [option for option in found["visitor"] if option not in found["user"]]
        found["time"] += [
            Option(path, column, fit=LEAST_FIT)
            for place, path, cost in toward_people(table)
            for column in place.fields
            if cost < BEHIND_COST and column.type_name in MOMENTS and CHANGED.search(column.word)
        ]
        found["telling"] = [
            Option((), column)
            for column in table.fields
            if column.category in WORD_CATEGORIES and (words.KIND_NAME.search(column.word) or column.word == "name")
        ]
        found["shop"] = [Option((), column) for column in table.fields if column.name == shop]
        found = {
            role: [option for option in some if not any(map(self._multiplies, option.path))]
            for role, some in found.items()
        }
        wanted = [option for some in found.values() for option in some]
        return _Sampled(table, found, read_sample(self._schema, table, wanted))

    def beside(self, source: Draft) -> Signs:
        """Propose a section for each sign that the source does not hold itself. The source may gain a visitor."""
        found = Signs()
        if "time" not in source.keys:
            return found
        for kind in source.signs:
            if sign_of(kind) == "wishlist" and kind.isprintable() and len(kind) <= LONGEST_NAME:
                found.sections[kind] = {"keep": WISH_LIST_KEEP}
        candidate = source.candidate
        used = {candidate.table.sql, *(link.parent.sql for option in source.names for link in option.path)}
        held = {sign_of_table(candidate.table), *map(sign_of, [*source.goal, *source.signs])}
        home = item_link(candidate.table, candidate.chosen["item"])
        for table in self._likeliest:
            own_sign = sign_of_table(table)
            if table.sql in used or (own_sign and own_sign in held):
                continue
            seen = self._sampled(table, home, source.shop[0].column.name if source.shop else None)
            try:
                drafts = _drafts(source, seen) if seen.sample else {}
            except _UnfitError as error:
                if own_sign:
                    found.notes.append(f"{table.sql} may hold {IN_WORDS[own_sign]}, but is left out, since {error}.")
                continue
            for sign, draft in drafts.items():
                if sign in held:
                    continue
                if sign in found.sections:
                    found.notes.append(f"{table.sql} has {IN_WORDS[sign]} too. They may get a section of their own.")
                else:
                    found.sections[sign] = _section(sign, draft, source)
                    found.notes.append(_note(sign, draft))
        return found


def _section(sign: str, draft: Draft, source: Draft) -> dict[str, Any]:
    keys = draft.source()
    time = draft.candidate.chosen["time"].column
    if "timezone" in source.keys and time.category == Category.TIME and time.type_name != "timestamp with time zone":
        keys["timezone"] = source.keys["timezone"]
    if sign == "wishlist":
        keys["keep"] = WISH_LIST_KEEP
    return keys
